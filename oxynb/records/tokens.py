"""A history's size in tokens, estimated with no tokeniser, and what goes when it is too long."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from oxynb.records.messages import images_of, text_of

Message = Mapping[str, Any]

CHARACTERS_A_TOKEN = 4
TOKENS_A_MESSAGE = 4
TOKENS_AN_IMAGE = 1_000


def tokens_in(text: str) -> int:
    if text.isascii():
        return len(text) // CHARACTERS_A_TOKEN
    # Other scripts take more. This gives a Chinese character, of three bytes, one token.
    further_bytes = len(text.encode("utf-8", "replace")) - len(text)
    return (len(text) + further_bytes * 3 // 2) // CHARACTERS_A_TOKEN


def estimate(messages: Iterable[Message]) -> int:
    tokens = 0
    for message in messages:
        content = message.get("content") or ""
        if not isinstance(content, str):
            content = text_of(message)
            tokens += TOKENS_AN_IMAGE * len(images_of(message))
        tokens += TOKENS_A_MESSAGE + tokens_in(content)
        for call in message.get("tool_calls") or ():
            tokens += tokens_in(call["function"]["arguments"])
    return tokens


def without_oldest(
    messages: Sequence[Message], tokens: int, request: Message | None = None
) -> tuple[list[Message], list[Message]]:
    """What is kept, and what is dropped to save this many tokens, oldest first.

    The prompt, the request and the latest round of calls always stay. The request is the last
    message from the user, unless it is given.
    """
    start = int(messages[0]["role"] in ("system", "developer"))
    if request is None:
        request = next((m for m in reversed(messages) if m["role"] == "user"), None)
    groups: list[list[Message]] = []
    is_current = False
    for message in messages[start:]:
        is_current = is_current or message is request
        # An earlier exchange goes whole; of this one, a call goes with its results.
        if not groups or message["role"] in (("user", "assistant") if is_current else ("user",)):
            groups.append([])
        groups[-1].append(message)
    kept, dropped = list(messages[:start]), list[Message]()
    for group in groups:
        if tokens > 0 and group[0] is not request and group is not groups[-1]:
            tokens -= estimate(group)
            dropped += group
        else:
            kept += group
    return kept, dropped
