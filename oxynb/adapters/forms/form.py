"""What every form has. All values here are JSON data."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from oxynb.base.secrets import redact
from oxynb.llms.protocols.reading import Reader
from oxynb.records.messages import Reply, ToolCall, canonical_json, digest
from oxynb.records.values import plain, to_json

Json = dict[str, Any]
Message = Mapping[str, Any]


class Group(NamedTuple):
    """Some of a framework's messages, and the chat messages that say the same."""

    native: list[Any]
    chat: list[Json]


class Form:
    reader: type[Reader]
    history_key = "messages"  # in a request
    instructions_key = ""  # if the system prompt has a field of its own
    last_event = b""  # of a stream, if that is no JSON

    def groups(self, history: Sequence[Json]) -> list[Group]:
        raise NotImplementedError

    def from_chat(self, message: Message) -> list[Json]:
        raise NotImplementedError

    def write(self, reply: Reply, original: Message) -> Json:
        """A response that says this, with all else as in the `original`, which may be empty."""
        raise NotImplementedError

    def join(self, events: Sequence[Json]) -> Json:
        """The response that a stream comes to, as far as it went."""
        raise NotImplementedError

    def split(self, response: Json) -> Iterator[Json]:
        """The events of a stream that gives this response."""
        raise NotImplementedError

    def to_chat(self, history: Sequence[Json]) -> list[Json]:
        return [message for group in self.groups(history) for message in group.chat]

    def read(self, response: Message) -> Reply:
        reader = self.reader()
        reader.add(response)
        calls = [ToolCall(call.name, call.arguments, call.id) for call in reader.calls()]
        return Reply(reader.text, calls, reader.usage, reader.reasoning)


def text_part(text: str) -> Json:
    return {"type": "text", "text": text}


def picture_part(url: str) -> Json:
    return {"type": "image_url", "image_url": {"url": url}}


def other_part(kind: str, data: Any) -> Json:
    """For what chat messages have no part for. The digest tells two of a kind apart."""
    return text_part(f"({kind} {digest(canonical_json(data))[:8]}, not shown)")


def content_of(parts: Sequence[Json]) -> str | list[Json]:
    if all(part["type"] == "text" for part in parts):
        return "\n".join(part["text"] for part in parts)
    return list(parts)


def arguments_text(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else to_json(plain(arguments))


def call_entry(call: ToolCall) -> Json:
    """A call, as an assistant's message lists it."""
    function = {"name": call.name, "arguments": arguments_text(call.arguments)}
    return {"id": call.id, "type": "function", "function": function}


def assistant_turn(text: str, calls: Iterable[ToolCall]) -> Json:
    if entries := [call_entry(call) for call in calls]:
        return {"role": "assistant", "content": text or None, "tool_calls": entries}
    return {"role": "assistant", "content": text}


def calls_in(message: Message) -> list[ToolCall]:
    """With their arguments as text."""
    entries = message.get("tool_calls") or ()
    return [ToolCall(e["function"]["name"], e["function"]["arguments"], e["id"]) for e in entries]


def described(name: str, description: str | None, parameters: Any) -> Json:
    about = {"name": name, "description": redact(description or ""), "parameters": parameters or {}}
    return {"type": "function", "function": about}


def described_tool(tool: Message) -> Json:
    """From a tool as any of the forms lists it. One that the server runs has only a type."""
    about = tool.get("function") or tool
    parameters = about.get("parameters") or about.get("input_schema")
    return described(
        str(about.get("name") or tool.get("type")), about.get("description"), parameters
    )
