"""The editor that fits a value, and the value that an editor holds.

Editors hold text, which is parsed here, so that no number passes through JavaScript's floats.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from oxynb.agents.steps.calls import EDITABLE
from oxynb.base.errors import InvalidValue
from oxynb.records.conversations import calls_in, is_chat
from oxynb.records.messages import (
    NO_SETTINGS,
    LLMRequest,
    Messages,
    Reply,
    ToolCall,
    images_of,
    text_of,
)
from oxynb.records.node import Node
from oxynb.records.trace import calls_of
from oxynb.records.values import PICTURE, as_text, plain, to_json
from oxynb.runtime.oxy import Oxy
from oxynb.tools.function import NamedArguments
from oxynb.views.pictures import is_embedded, pictures_in
from oxynb.views.requests import Json, Payload
from oxynb.views.rows import pretty

_BLANKS: dict[Any, Any] = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}


class TextEditor(Payload):
    def __init__(self, text: str, *, is_json: bool = False, images: Iterable[str] = ()) -> None:
        self.type: Literal["text", "json"] = "json" if is_json else "text"
        self.text: str = text
        self.images: list[str] = list(images)


class Field(Payload):
    """One argument of a tool. If it was `given`, an empty text is a value, and not its absence."""

    def __init__(self, name: str, kept: Mapping[str, Any], schema: Mapping[str, Any]) -> None:
        part = declared = schema.get("properties", {}).get(name, {})
        if len(some := [p for p in part.get("anyOf", ()) if p.get("type") != "null"]) == 1:
            part = some[0]
        part = schema.get("$defs", {}).get(part.get("$ref", "").rpartition("/")[2], part)
        value = plain(kept.get(name))
        options = [True, False] if part.get("type") == "boolean" else part.get("enum")
        is_text = not options and (
            isinstance(value, str) if name in kept else part.get("type") == "string"
        )
        self.name: str = str(name)
        self.text: str = (value if is_text else pretty(value)) if name in kept else ""
        self.json: bool = not is_text or part.get("type") in ("integer", "number")
        self.options: list[str] | None = [*map(to_json, options)] if options else None
        self.required: bool = name in schema.get("required", ())
        self.given: bool = name in kept
        self.hint: str = str(part.get("type") or "")
        self.help: str = declared.get("description", "")
        self.default: str = to_json(declared["default"]) if "default" in declared else ""


class FormEditor(Payload):
    def __init__(self, kept: Mapping[str, Any], schema: Mapping[str, Any]) -> None:
        names = {**schema.get("properties", {}), **kept}
        self.type: Literal["form"] = "form"
        self.fields: list[Field] = [Field(name, kept, schema) for name in names]


class Message(Payload):
    """`source` is its place in the request. One that a person adds has none."""

    def __init__(self, index: int, message: Mapping[str, Any]) -> None:
        urls = (part["image_url"]["url"] for part in images_of(message))
        self.source: int | None = index
        self.role: str = message["role"]
        self.text: str = text_of(message)
        self.images: list[str] = list(filter(is_embedded, urls))
        self.calls: list[str] = calls_in(message)


class OfferedTool(Payload):
    def __init__(self, function: Mapping[str, Any]) -> None:
        self.name: str = function["name"]
        self.description: str = function.get("description", "")
        self.parameters: str = to_json(function.get("parameters"))


class MessagesEditor(Payload):
    def __init__(self, request: LLMRequest) -> None:
        self.type: Literal["messages"] = "messages"
        self.messages: list[Message] = [Message(*each) for each in enumerate(request.messages)]
        self.tools: list[OfferedTool] = [OfferedTool(tool["function"]) for tool in request.tools]
        self.schema: str | None = pretty(request.output_schema) if request.output_schema else None


@dataclass
class CallDraft(Payload):
    name: str
    arguments: str
    id: str = ""


class ReplyEditor(Payload):
    def __init__(self, reply: Reply, request: LLMRequest) -> None:
        self.type: Literal["reply"] = "reply"
        self.text: str = str(reply)
        self.reasoning: str = reply.reasoning
        self.calls: list[CallDraft] = [
            CallDraft(call.name, as_text(call.arguments), call.id) for call in reply.tool_calls
        ]
        self.tools: list[CallDraft] = [_blank_call(tool["function"]) for tool in request.tools]


Editor = TextEditor | FormEditor | MessagesEditor | ReplyEditor


def for_input(node: Node, oxy: Oxy | None, offered: Mapping[str, Any] = NO_SETTINGS) -> Editor:
    """`offered` is the schema that a model was shown, for a tool that we do not define."""
    kept = node.input
    if isinstance(kept, LLMRequest):
        return MessagesEditor(kept)
    if node.kind == "agent" and is_chat(kept) and all(map(_is_editable, kept)):
        with contextlib.suppress(KeyError, TypeError):  # its calls are in some other form
            return MessagesEditor(LLMRequest(Messages(kept)))
    if isinstance(kept, dict) and node.kind == "tool":
        return FormEditor(kept, oxy.parameters if isinstance(oxy, NamedArguments) else offered)
    if isinstance(kept, dict) and node.kind == "step":
        return FormEditor({key: kept[key] for key in EDITABLE if key in kept}, {})
    return _any(kept)


def _is_editable(message: Mapping[str, Any]) -> bool:
    return isinstance(message.get("content") or "", str)


def has_output(node: Node) -> bool:
    is_offered = node.phase == "repeat" and node.output is not None  # the first run's
    return node.status == "done" or node.phase == "after" or node.finished_late or is_offered


def for_output(node: Node, oxy: Oxy | None) -> Editor:
    if isinstance(node.input, LLMRequest):
        reply = node.output if isinstance(node.output, Reply) else Reply(as_text(node.output or ""))
        return ReplyEditor(reply, node.input)
    if calls_of(node):  # a run that ends at its model's reply
        return ReplyEditor(node.output, LLMRequest(Messages()))
    if has_output(node):
        return _any(node.output)
    is_text = node.kind in ("agent", "step") or (oxy is not None and oxy.gives_text)
    return TextEditor("", is_json=not is_text)


def _any(kept: Any) -> Editor:
    if isinstance(kept, str):
        return TextEditor(str(kept))
    if images := list(pictures_in(kept)):  # their text would be megabytes of nothing to read
        texts = map(as_text, kept if isinstance(kept, list) else [kept])
        return TextEditor("\n".join(text for text in texts if text != PICTURE), images=images)
    return TextEditor(pretty(kept), is_json=True)


def _blank_call(function: Mapping[str, Any]) -> CallDraft:
    schema = function.get("parameters") or {}
    types = {name: str(part.get("type")) for name, part in schema.get("properties", {}).items()}
    blank = {name: _BLANKS.get(types.get(name)) for name in schema.get("required", ())}
    return CallDraft(function["name"], to_json(blank))


def parse_json(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidValue(
            f"{what} is not valid JSON ({error}). Text needs double quotes."
        ) from None


def value_of(editor: Json, node: Node) -> Any:
    """What an editor holds, when the page sends it back."""
    kind = editor["type"]
    if kind == "text":
        return editor["text"]
    if kind == "json":
        return parse_json(editor["text"], "The value")
    if kind == "form":
        return {
            field["name"]: _field_value(field)
            for field in editor["fields"]
            if field["text"] != "" or (not field["json"] and (field["required"] or field["given"]))
        }
    if kind == "reply":
        calls = []
        for call in editor["calls"]:
            arguments = parse_json(call["arguments"], f"The call to {call['name']!r}")
            if not isinstance(arguments, dict):
                raise InvalidValue(f"The arguments for {call['name']!r} must be a JSON object.")
            calls.append(ToolCall(call["name"], arguments, call["id"]))
        if not calls and not editor["text"].strip():
            raise InvalidValue("A reply needs an answer, or a tool call.")
        return Reply(editor["text"], calls)
    if isinstance(node.input, LLMRequest):
        return _request(editor["messages"], node.input)
    return plain(_request(editor["messages"], LLMRequest(Messages(node.input))).messages)


def _field_value(field: Mapping[str, Any]) -> Any:
    if not field["json"]:
        return field["text"]
    try:
        return parse_json(field["text"], f"The value of {field['name']!r}")
    except InvalidValue:
        if field["hint"] not in ("integer", "number"):
            raise
        return field["text"]  # for the tool's own validation to explain


def _request(edited: list[Mapping[str, Any]], request: LLMRequest) -> LLMRequest:
    messages: list[Mapping[str, Any]] = []
    for item in edited:
        message = {} if item["source"] is None else request.messages[item["source"]]
        if not message or (message["role"], text_of(message)) != (item["role"], item["text"]):
            pictures = images_of(message)
            parts = [{"type": "text", "text": item["text"]}, *pictures]
            message = {
                **message,
                "role": item["role"],
                "content": parts if pictures else item["text"],
            }
        messages.append(message)
    # Servers refuse a call without its result, and a result without its call.
    asked = {call["id"] for message in messages for call in message.get("tool_calls") or ()}
    whole = asked & {message.get("tool_call_id") for message in messages}
    kept: list[Mapping[str, Any]] = []
    for message in messages:
        if message.get("tool_calls"):
            calls = [call for call in message["tool_calls"] if call["id"] in whole]
            message = {key: value for key, value in message.items() if key != "tool_calls"}
            if calls or message.get("content"):
                kept.append({**message, "tool_calls": calls} if calls else message)
        elif message["role"] != "tool" or message.get("tool_call_id") in whole:
            kept.append(message)
    if not kept:
        raise InvalidValue("A model needs at least one message.")
    return replace(request, messages=Messages(kept))
