"""The messages of one agent's call, kept within a budget."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from oxynb.core.messages import (
    STATE,
    FrozenDict,
    FrozenList,
    Messages,
    Reply,
    freeze,
    images_of,
    text_of,
)

Message = Mapping[str, Any]

CHARACTERS_A_TOKEN = 4
TOKENS_AN_IMAGE = 1_000
# Trimming well below the budget lets the next turns share one history, in the bank and in the
# server's own prompt cache.
TRIM_TO = 0.75


def estimate(messages: Iterable[Message]) -> int:
    tokens = 0
    for message in messages:
        content = message.get("content") or ""
        if isinstance(content, str):
            characters = len(content)
        else:
            characters = len(text_of(message))
            tokens += TOKENS_AN_IMAGE * len(images_of(message))
        for call in message.get("tool_calls") or ():
            characters += len(call["function"]["arguments"])
        tokens += 4 + characters // CHARACTERS_A_TOKEN
    return tokens


def assistant_turn(reply: Reply, calls: Sequence[FrozenDict] = ()) -> FrozenDict:
    message: dict[str, Any] = {"role": "assistant", "content": str(reply)}
    if calls:
        message["content"], message["tool_calls"] = message["content"] or None, FrozenList(calls)
    if reply.state:
        message[STATE] = freeze(reply.state)
    return FrozenDict(message)


class History:
    """The prompt, the user's request and the latest round always stay. The rest go oldest first."""

    def __init__(
        self, system: Sequence[FrozenDict], earlier: Messages, request: FrozenDict, budget: int
    ) -> None:
        self.own = [request]  # this call's turns, untrimmed
        heard = earlier.as_list()
        self.messages = Messages(first := [*system, *heard, request])
        self._system, self._budget, self._size = len(system), budget, estimate(first)
        self._ids = {m["tool_call_id"] for m in heard if m.get("tool_call_id") is not None}

    def unique_id(self, call_id: str) -> str:
        if not call_id or call_id in self._ids:
            # Counted, not random, so that the same run sends the same requests again.
            call_id = f"call_{len(self.messages)}_{len(self._ids)}"
        self._ids.add(call_id)
        return call_id

    def add(self, messages: list[FrozenDict]) -> None:
        self.messages = self.messages.extended(messages)
        self.own += messages
        self._size += estimate(messages)

    def trim(self) -> int:
        """Bring it within the budget, if it can be. Returns how many messages were dropped."""
        if self._size <= self._budget:
            return 0
        request, groups = self.own[0], list[list[Message]]()
        current = False
        for message in self.messages[self._system :]:
            current = current or message is request
            # An earlier exchange goes whole; of this one, a call goes with its results.
            if not groups or message["role"] in (("user", "assistant") if current else ("user",)):
                groups.append([])
            groups[-1].append(message)
        kept: list[Message] = []
        for group in groups:
            if (
                self._size > self._budget * TRIM_TO
                and group[0] is not request
                and group is not groups[-1]
            ):
                self._size -= estimate(group)
            else:
                kept += group
        dropped = len(self.messages) - self._system - len(kept)
        if dropped:
            self.messages = self.messages.prefix(self._system) + kept
        return dropped
