"""The editor that fits a value, and the value that an editor holds.

Editors hold text, which is parsed here, so that no number passes through JavaScript's floats.
"""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

from oxynb.agents.steps.calls import EDITABLE
from oxynb.base.errors import InvalidValue
from oxynb.records.messages import LLMRequest, Messages, Reply, ToolCall, images_of, text_of
from oxynb.records.node import Node
from oxynb.records.values import PICTURE, as_text, plain, to_json
from oxynb.runtime.oxy import Oxy
from oxynb.tools.function import NamedArguments
from oxynb.views.pictures import is_embedded, pictures_in
from oxynb.views.rows import pretty

Editor = dict[str, Any]

_BLANKS: dict[Any, Any] = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}


def for_input(node: Node, oxy: Oxy | None) -> Editor:
    kept = node.input
    if isinstance(kept, LLMRequest):
        return {
            "type": "messages",
            "messages": [*map(_message, enumerate(kept.messages))],
            "tools": [_offered(tool["function"]) for tool in kept.tools],
            "schema": kept.output_schema and pretty(kept.output_schema),
        }
    if isinstance(kept, dict) and node.kind == "tool":
        return _form(kept, oxy.parameters if isinstance(oxy, NamedArguments) else {})
    if isinstance(kept, dict) and node.kind == "step":
        return _form({key: kept[key] for key in EDITABLE if key in kept}, {})
    return _any(kept)


def has_output(node: Node) -> bool:
    is_offered = node.phase == "repeat" and node.output is not None  # the first run's
    return node.status == "done" or node.phase == "after" or node.finished_late or is_offered


def for_output(node: Node, oxy: Oxy | None) -> Editor:
    if isinstance(node.input, LLMRequest):
        reply = node.output if isinstance(node.output, Reply) else Reply(as_text(node.output or ""))
        return {
            "type": "reply",
            "text": str(reply),
            "reasoning": reply.reasoning,
            "calls": [
                {"name": call.name, "arguments": as_text(call.arguments), "id": call.id}
                for call in reply.tool_calls
            ],
            "tools": [_blank_call(tool["function"]) for tool in node.input.tools],
        }
    if has_output(node):
        return _any(node.output)
    is_text = node.kind in ("agent", "step") or (oxy is not None and oxy.gives_text)
    return {"type": "text" if is_text else "json", "text": ""}


def _any(kept: Any) -> Editor:
    if isinstance(kept, str):
        return {"type": "text", "text": str(kept)}
    if images := list(pictures_in(kept)):  # their text would be megabytes of nothing to read
        texts = map(as_text, kept if isinstance(kept, list) else [kept])
        text = "\n".join(text for text in texts if text != PICTURE)
        return {"type": "text", "text": text, "images": images}
    return {"type": "json", "text": pretty(kept)}


def _offered(function: Mapping[str, Any]) -> dict[str, str]:
    return {
        "name": function["name"],
        "description": function.get("description", ""),
        "parameters": to_json(function.get("parameters")),
    }


def _message(numbered: tuple[int, Mapping[str, Any]]) -> dict[str, Any]:
    index, message = numbered
    calls = [call["function"] for call in message.get("tool_calls") or ()]
    return {
        "source": index,
        "role": message["role"],
        "text": text_of(message),
        "images": [url for p in images_of(message) if is_embedded(url := p["image_url"]["url"])],
        "calls": [f"{call['name']}({call['arguments']})" for call in calls],
    }


def _blank_call(function: Mapping[str, Any]) -> dict[str, str]:
    schema = function.get("parameters") or {}
    types = {name: str(part.get("type")) for name, part in schema.get("properties", {}).items()}
    blank = {name: _BLANKS.get(types.get(name)) for name in schema.get("required", ())}
    return {"name": function["name"], "arguments": to_json(blank), "id": ""}


def _form(kept: Mapping[str, Any], schema: Mapping[str, Any]) -> Editor:
    properties, fields = schema.get("properties", {}), []
    for name in {**properties, **kept}:
        declared = properties.get(name, {})
        part = declared
        if len(some := [p for p in part.get("anyOf", ()) if p.get("type") != "null"]) == 1:
            part = some[0]
        part = schema.get("$defs", {}).get(part.get("$ref", "").rpartition("/")[2], part)
        value = plain(kept.get(name))
        options = [True, False] if part.get("type") == "boolean" else part.get("enum")
        is_text = not options and (
            isinstance(value, str) if name in kept else part.get("type") == "string"
        )
        text = (value if is_text else pretty(value)) if name in kept else ""
        fields.append(
            {
                "name": str(name),
                "text": text,
                "json": not is_text or part.get("type") in ("integer", "number"),
                "options": options and [to_json(option) for option in options],
                "required": name in schema.get("required", ()),
                "given": name in kept,
                "hint": str(part.get("type") or ""),
                "help": declared.get("description", ""),
                "default": to_json(declared["default"]) if "default" in declared else "",
            }
        )
    return {"type": "form", "fields": fields}


def parse_json(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InvalidValue(
            f"{what} is not valid JSON ({error}). Text needs double quotes."
        ) from None


def value_of(editor: Editor, node: Node) -> Any:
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
    return _request(editor["messages"], node.input)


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
    return dataclasses.replace(request, messages=Messages(kept))
