"""OpenAI's Responses API, which its Agents SDK uses with every model."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from oxynb.adapters.forms.form import (
    Form,
    Group,
    Json,
    Message,
    arguments_text,
    call_entry,
    calls_in,
    content_of,
    other_part,
    picture_part,
    text_part,
)
from oxynb.llms.protocols.responses import ResponsesReader
from oxynb.records.messages import Reply, ToolCall, images_of, text_of

_ENDINGS = ("response.completed", "response.incomplete")


class ResponsesForm(Form):
    reader = ResponsesReader
    history_key, instructions_key = "input", "instructions"

    def groups(self, history: Sequence[Json]) -> list[Group]:
        groups: list[Group] = []
        for item in history:
            kind, role = item.get("type", "message"), item.get("role", "assistant")
            if kind.endswith("_output"):
                result = {
                    "tool_call_id": item.get("call_id", ""),
                    "content": _content(item["output"]),
                }
                groups.append(Group([item], [{"role": "tool", **result}]))
            elif role != "assistant":
                groups.append(Group([item], [{"role": role, "content": _content(item["content"])}]))
            else:  # one turn is several items
                if not groups or groups[-1].chat[0]["role"] != "assistant":
                    groups.append(Group([], [{"role": "assistant", "content": None}]))
                groups[-1].native.append(item)
                _add_to_turn(groups[-1].chat[0], kind, item)
        return groups

    def from_chat(self, message: Message) -> list[Json]:
        role, text = message["role"], text_of(message)
        if role == "tool":
            answer = {"call_id": message["tool_call_id"], "output": text}
            return [{"type": "function_call_output", **answer}]
        if role == "assistant":
            said = [{"role": role, "content": text}] if text else []
            return [*said, *map(_call_item, calls_in(message))]
        urls = [part["image_url"]["url"] for part in images_of(message)]
        pictures = [{"type": "input_image", "image_url": url, "detail": "auto"} for url in urls]
        content = [{"type": "input_text", "text": text}, *pictures] if pictures else text
        return [{"role": role, "content": content}]

    def write(self, reply: Reply, original: Message) -> Json:
        was = original.get("output") or ()
        items = [item for item in was if item["type"] not in ("message", "function_call")]
        if reply or not reply.tool_calls:
            ids = (item.get("id") for item in was if item["type"] == "message")
            part = {"type": "output_text", "text": str(reply), "annotations": []}
            said = {
                "type": "message",
                "role": "assistant",
                "content": [part],
                "status": "completed",
            }
            items.append(said | {"id": next(ids, None) or f"msg_{uuid.uuid4().hex}"})
        calls = {item["call_id"]: item for item in was if item["type"] == "function_call"}
        items += [calls.get(call.id, {}) | _call_item(call) for call in reply.tool_calls]
        start = {"id": "", "object": "response", "created_at": 0}
        return {**start, **original, "status": "completed", "output": items}

    def join(self, events: Sequence[Json]) -> Json:
        done = [event["item"] for event in events if event["type"] == "response.output_item.done"]
        for event in reversed(events):
            if event["type"] in _ENDINGS:
                return {**event["response"], "output": event["response"].get("output") or done}
        deltas = (event for event in events if event["type"] == "response.output_text.delta")
        so_far = self.write(Reply("".join(event["delta"] for event in deltas)), {})
        calls = [item for item in done if item["type"] == "function_call"]
        return so_far | {"output": [*so_far["output"], *calls]}

    def split(self, response: Json) -> Iterator[Json]:
        for number, (kind, fields) in enumerate(_events(response)):
            yield {"type": f"response.{kind}", "sequence_number": number, **fields}


def _content(given: Any) -> Any:
    if not isinstance(given, list):
        return arguments_text(given)
    return content_of([_part(part) for part in given])


def _part(part: Json) -> Json:
    if isinstance(text := part.get("text", part.get("refusal")), str):
        return text_part(text)
    if isinstance(part.get("image_url"), str):
        return picture_part(part["image_url"])
    return other_part(part.get("type", "part"), part)


def _add_to_turn(turn: Json, kind: str, item: Json) -> None:
    if kind == "message":
        text = text_of({"content": _content(item["content"])})
        turn["content"] = "\n\n".join(filter(None, [turn["content"], text]))
    elif "call_id" in item:
        given: Any = item.get("arguments", item.get("input", item.get("action", {})))
        call = ToolCall(item.get("name", kind), given, item["call_id"])
        turn.setdefault("tool_calls", []).append(call_entry(call))


def _call_item(call: ToolCall) -> Json:
    named = {"name": call.name, "arguments": arguments_text(call.arguments)}
    return {"type": "function_call", "call_id": call.id, **named}


def _events(response: Json) -> Iterator[tuple[str, Json]]:
    yield "created", {"response": response | {"output": [], "status": "in_progress"}}
    for index, item in enumerate(response["output"]):
        where = {"output_index": index, "item_id": item.get("id", "")}
        blank = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"])
        yield "output_item.added", {"output_index": index, "item": item | (blank or {})}
        if item["type"] == "function_call":
            whole = {"name": item["name"], "arguments": item["arguments"]}
            yield "function_call_arguments.delta", where | {"delta": item["arguments"]}
            yield "function_call_arguments.done", where | whole
        for number, part in enumerate(item["content"] if item["type"] == "message" else ()):
            at = where | {"content_index": number}
            yield "content_part.added", at | {"part": part | {"text": ""}}
            if "text" in part:
                yield "output_text.delta", at | {"delta": part["text"], "logprobs": []}
                yield "output_text.done", at | {"text": part["text"], "logprobs": []}
            yield "content_part.done", at | {"part": part}
        yield "output_item.done", {"output_index": index, "item": item}
    ending = "incomplete" if response.get("status") == "incomplete" else "completed"
    yield ending, {"response": response}
