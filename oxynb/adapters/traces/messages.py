"""Chat messages as loosely as logs hold them, put in the one form that a request has."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from oxynb.adapters.forms.form import (
    Json,
    Message,
    arguments_text,
    assistant_turn,
    calls_in,
    content_of,
    described_tool,
    other_part,
    picture_part,
    text_part,
)
from oxynb.base.errors import InvalidValue
from oxynb.llms.content import parse_arguments
from oxynb.records.conversations import is_instruction
from oxynb.records.messages import (
    ROLES,
    FrozenDict,
    Reply,
    ToolCall,
    freeze,
    masked,
    text_of,
)
from oxynb.records.snapshots import snapshot

# As LangChain, Gemini, smolagents and OpenAI's first function calls name them.
_OTHER_ROLES = {
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
    "tool-call": "assistant",
    "tool-response": "user",
    "function": "tool",
}


def chat_messages(given: Iterable[Message]) -> list[FrozenDict]:
    """Masked. Calls that have no ids get some, and their results are matched to them by name."""
    messages, waiting = list[FrozenDict](), list[ToolCall]()
    for number, each in enumerate(given, 1):
        role = str(each.get("role")).strip().lower()
        if (role := _OTHER_ROLES.get(role, role)) not in ROLES:
            raise InvalidValue(
                f"Message {number} has the role {each.get('role')!r}. "
                f"A role is one of {', '.join(ROLES)}."
            )
        message = {"role": role, "content": _content(each.get("content"))}
        if role == "assistant":
            waiting = _calls(each, number)
            message = assistant_turn(text_of(message) or str(each.get("refusal") or ""), waiting)
        elif role == "tool":
            message["tool_call_id"] = _answered(each, waiting)
        if role != "tool" and each.get("name"):
            message["name"] = str(each["name"])
        messages.append(masked(freeze(message)))
    return messages


def _content(content: Any) -> str | list[Json]:
    if isinstance(content, list) and all(isinstance(p, dict) and "type" in p for p in content):
        return content_of([_part(part) for part in content])
    return "" if content is None else arguments_text(snapshot(content, mask=False))


def _part(part: Json) -> Json:
    if isinstance(text := part.get("text", part.get("refusal")), str):
        return text_part(text)
    if picture := part.get("image_url"):
        return picture_part(str(picture["url"] if isinstance(picture, dict) else picture))
    return other_part(part["type"], part)


def _calls(message: Message, number: int) -> list[ToolCall]:
    entries = message.get("tool_calls") or filter(None, [message.get("function_call")])
    calls = []
    for index, entry in enumerate(entries):
        called = entry.get("function") or entry.get("custom") or entry
        if not called.get("name"):
            raise InvalidValue(f"Message {number} has a call with no name.")
        given = (called[key] for key in ("arguments", "args", "input") if key in called)
        arguments = arguments_text(next(given, None) or {})
        call_id = str(entry.get("id") or f"call_{number}_{index}")
        calls.append(ToolCall(str(called["name"]), arguments, call_id))
    return calls


def _answered(result: Message, waiting: list[ToolCall]) -> str:
    if not (call_id := str(result.get("tool_call_id") or "")):
        named = [call for call in waiting if call.name == result.get("name")]
        call_id = next((call.id for call in named or waiting), "")
    waiting[:] = [call for call in waiting if call.id != call_id]
    return call_id


def reply_of(message: Message) -> Reply:
    calls = [ToolCall(c.name, parse_arguments(str(c.arguments)), c.id) for c in calls_in(message)]
    return Reply(text_of(message), calls)


def offered(tools: Iterable[Message]) -> tuple[FrozenDict, ...]:
    return tuple(freeze(snapshot(described_tool(tool))) for tool in tools)


def tool_input(arguments: Any) -> Mapping[str, Any]:
    return arguments if isinstance(arguments, Mapping) else {"input": arguments}


def request_in(messages: Sequence[Message]) -> Any:
    """What an agent was given, if it sent these to its model: one text, or a conversation."""
    turns = [each for each in messages if not is_instruction(each)]
    asked = max((at for at, each in enumerate(turns) if each["role"] == "user"), default=None)
    if asked is None:
        return None
    is_one_text = asked == 0 and isinstance(turns[0]["content"], str)
    return turns[0]["content"] if is_one_text else turns[: asked + 1]


def answer_in(reply: Reply) -> str | Reply:
    """What an agent answered, if this was its model's last turn."""
    return Reply(reply, reply.tool_calls) if reply.tool_calls else str(reply)
