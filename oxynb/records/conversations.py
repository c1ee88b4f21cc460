"""A list of chat messages, given to an agent as its input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from oxynb.base.errors import InvalidValue
from oxynb.records.for_model import content_for_model
from oxynb.records.messages import (
    ROLES,
    STATE,
    FrozenDict,
    Messages,
    Reply,
    freeze,
    images_of,
    text_of,
)
from oxynb.records.values import as_text, plain, to_json

Message = Mapping[str, Any]

_PARTS = {"text": "text", "input_text": "text", "output_text": "text", "image_url": "image_url"}


class Conversation(NamedTuple):
    instructions: str  # from its system messages
    earlier: Messages
    current: list[FrozenDict]  # the user's last message, and any calls and results since


def is_instruction(message: Message) -> bool:
    return message["role"] in ("system", "developer")


def is_chat(value: Any) -> bool:
    """Whether it is a list of chat messages, whoever has the last word."""
    if not isinstance(value, (list, tuple, Messages)) or not value:
        return False
    if not all(isinstance(each, Mapping) and each.get("role") in ROLES for each in value):
        return False
    # A table of people may have roles too.
    return any("content" in m for m in value) and any(m["role"] == "user" for m in value)


def is_conversation(value: Any) -> bool:
    """Whether it is a chat that waits for a reply. A finished one is something to read."""
    if not is_chat(value):
        return False
    return bool(next(m for m in reversed(value) if not is_instruction(m))["role"] != "assistant")


def last_request(messages: Sequence[Message]) -> Message:
    return next((each for each in reversed(messages) if each["role"] == "user"), messages[-1])


def read_conversation(given: Sequence[Message]) -> Conversation:
    messages = [_message(number, each) for number, each in enumerate(given, 1)]
    instructions = [m for m in messages if is_instruction(m)]
    turns = [m for m in messages if not is_instruction(m)]
    asked = [at for at, turn in enumerate(turns) if turn["role"] == "user"]
    if not asked or turns[-1]["role"] == "assistant":
        raise InvalidValue("The last message must be the user's, or a tool's result.")
    _check_calls(turns)
    prompt = "\n\n".join(map(text_of, instructions))
    return Conversation(prompt, Messages(turns[: asked[-1]]), turns[asked[-1] :])


def portable(given: Sequence[Message], *, keep_prompt: bool) -> list[Message]:
    """A conversation that any agent can go on from, without what only its first server wanted."""
    instructions, earlier, current = read_conversation(given)
    system = [{"role": "system", "content": instructions}] if instructions and keep_prompt else []
    messages: list[Message] = [*system, *earlier, *current]
    return [{key: plain(part) for key, part in m.items() if key != STATE} for m in messages]


def calls_in(message: Message) -> list[str]:
    functions = (call["function"] for call in message.get("tool_calls") or ())
    return [f"{function['name']}({function['arguments']})" for function in functions]


def as_line(value: Any) -> str:
    """For a table's cell: a conversation by its last message, and a reply with its calls."""
    if isinstance(value, Reply) and value.tool_calls:
        calls = (f"{call.name}({as_text(call.arguments)})" for call in value.tool_calls)
        return f"{value} → {', '.join(calls)}".strip()
    if not is_conversation(value):
        return as_text(value)
    last = value[-1]
    said = text_of(last) or as_text(last.get("content") or "")
    return f"({len(value):,} messages) {last['role']}: {said}" if len(value) > 1 else said


def latest_of(messages: Sequence[Message], room: int) -> str:
    """A conversation as text, for a model to read. Where it is too long, its start is left out."""
    lines = [as_text({key: part for key, part in m.items() if key != STATE}) for m in messages]
    text, cut = "\n".join(lines), "[the start of the conversation is left out] …"
    return text if len(text) <= room else cut + text[len(cut) - room :]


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
