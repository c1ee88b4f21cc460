"""A list of chat messages, given to an agent as its input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from oxynb.base.errors import InvalidValue
from oxynb.records.for_model import content_for_model
from oxynb.records.messages import ROLES, STATE, FrozenDict, Messages, freeze, images_of, text_of
from oxynb.records.values import to_json

Message = Mapping[str, Any]

_PARTS = {"text": "text", "input_text": "text", "output_text": "text", "image_url": "image_url"}


class Conversation(NamedTuple):
    instructions: str  # from its system messages
    earlier: Messages
    current: list[FrozenDict]  # the user's last message, and any calls and results since


def is_conversation(value: Any) -> bool:
    if not isinstance(value, (list, tuple, Messages)) or not value:
        return False
    if not all(isinstance(each, Mapping) and each.get("role") in ROLES for each in value):
        return False
    # A table of people may have roles too, and a finished transcript is something to read.
    roles = [each["role"] for each in value if each["role"] not in ("system", "developer")]
    return any("content" in each for each in value) and "user" in roles and roles[-1] != "assistant"


def last_request(messages: Sequence[Message]) -> Message:
    return next((each for each in reversed(messages) if each["role"] == "user"), messages[-1])


def read_conversation(given: Sequence[Message]) -> Conversation:
    messages = [_message(number, each) for number, each in enumerate(given, 1)]
    instructions = [m for m in messages if m["role"] in ("system", "developer")]
    turns = [m for m in messages if m["role"] not in ("system", "developer")]
    asked = [at for at, turn in enumerate(turns) if turn["role"] == "user"]
    if not asked or turns[-1]["role"] == "assistant":
        raise InvalidValue("The last message must be the user's, or a tool's result.")
    _check_calls(turns)
    prompt = "\n\n".join(map(text_of, instructions))
    return Conversation(prompt, Messages(turns[: asked[-1]]), turns[asked[-1] :])


def _message(number: int, given: Message) -> FrozenDict:
    """With only the fields that every server takes."""
    content = given.get("content")
    is_parts = isinstance(content, list) and all(
        isinstance(part, Mapping) and _PARTS.get(str(part.get("type"))) in part for part in content
    )
    if is_parts and not images_of(given):
        content = text_of(given)
    elif not (is_parts or isinstance(content, str)):
        content = "" if content is None else content_for_model(content)
    message = {"role": given["role"], "content": content}
    try:
        if given["role"] == "tool":
            message["tool_call_id"] = str(given["tool_call_id"])
        if calls := [_call(call) for call in given.get("tool_calls") or ()]:
            message |= {"content": content or None, "tool_calls": calls}
    except (KeyError, TypeError):
        raise InvalidValue(
            f"Message {number} is not in OpenAI's form. A call has an id, and a function with a "
            "name and arguments. A result has that id as its tool_call_id."
        ) from None
    if STATE in given:
        message[STATE] = given[STATE]
    return freeze(message)  # type: ignore[no-any-return]


def _call(call: Message) -> Message:
    name, arguments = call["function"]["name"], call["function"].get("arguments") or "{}"
    text = arguments if isinstance(arguments, str) else to_json(arguments)
    function = {"name": str(name), "arguments": text}
    return {"id": str(call["id"]), "type": "function", "function": function}


def _check_calls(turns: Sequence[Message]) -> None:
    """Servers refuse a call without its result, and a result without its call."""
    waiting: list[str] = []
    for turn in (*turns, {"role": "user"}):
        if turn["role"] == "tool":
            if (answered := turn["tool_call_id"]) not in waiting:
                raise InvalidValue(f"The result for {answered!r} follows no call with that id.")
            waiting.remove(answered)
        elif waiting:
            raise InvalidValue(f"The call {waiting[0]!r} has no result. Add it, or drop the call.")
        else:
            waiting = [call["id"] for call in turn.get("tool_calls", ())]
