"""Anthropic's Messages API."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from oxynb.adapters.forms.form import (
    Form,
    Group,
    Json,
    Message,
    assistant_turn,
    calls_in,
    content_of,
    other_part,
    picture_part,
    text_part,
)
from oxynb.llms.content import parse_arguments
from oxynb.llms.protocols.messages import MessagesReader, picture_block
from oxynb.records.messages import Reply, ToolCall, images_of, text_of
from oxynb.records.values import plain, to_json

# The fields of a block that come in pieces, with the type of those pieces.
_DELTAS = {"text": "text_delta", "thinking": "thinking_delta", "signature": "signature_delta"}


class AnthropicForm(Form):
    reader = MessagesReader
    instructions_key = "system"

    def groups(self, history: Sequence[Json]) -> list[Group]:
        return [Group([message], list(_as_chat(message))) for message in history]

    def from_chat(self, message: Message) -> list[Json]:
        text = text_of(message)
        blocks = [text_part(text)] if text.strip() else []
        if message["role"] == "assistant":
            return [{"role": "assistant", "content": [*blocks, *map(_use, calls_in(message))]}]
        blocks += [picture_block(part["image_url"]["url"]) for part in images_of(message)]
        if message["role"] == "tool":
            answer = {"tool_use_id": message["tool_call_id"], "content": blocks}
            blocks = [{"type": "tool_result", **answer}]
        return [{"role": "user", "content": blocks}]

    def write(self, reply: Reply, original: Message) -> Json:
        kept = [b for b in original.get("content") or () if b["type"] not in ("text", "tool_use")]
        said = [text_part(str(reply))] if reply or not reply.tool_calls else []
        return {
            "id": "",
            "type": "message",
            "role": "assistant",
            "usage": {"input_tokens": 0, "output_tokens": 0},
            **original,
            "content": [*kept, *said, *map(_use, reply.tool_calls)],
            "stop_reason": "tool_use" if reply.tool_calls else "end_turn",
        }

    def join(self, events: Sequence[Json]) -> Json:
        response: Json = {"type": "message", "usage": {}}
        blocks: dict[int, Json] = {}
        pieces = defaultdict[tuple[int, str], list[str]](list)
        for event in events:
            response |= event.get("message", {})
            if event["type"] == "content_block_start":
                blocks[event["index"]] = dict(event["content_block"])
            elif event["type"] == "content_block_delta":
                for name in event["delta"].keys() & {*_DELTAS, "partial_json"}:
                    pieces[event["index"], name].append(event["delta"][name])
                if citation := event["delta"].get("citation"):
                    block = blocks[event["index"]]
                    block["citations"] = [*(block.get("citations") or ()), citation]
            elif event["type"] == "message_delta":
                counts = {k: n for k, n in (event.get("usage") or {}).items() if n is not None}
                response |= {**event["delta"], "usage": response["usage"] | counts}
        for (index, name), texts in pieces.items():
            if name == "partial_json":
                blocks[index]["input"] = parse_arguments("".join(texts))
            else:
                blocks[index][name] = blocks[index].get(name, "") + "".join(texts)
        return response | {"content": list(blocks.values())}

    def split(self, response: Json) -> Iterator[Json]:
        yield {"type": "message_start", "message": response | {"content": [], "stop_reason": None}}
        for index, block in enumerate(response["content"]):
            names = [name for name in _DELTAS if name in block]
            deltas = [{"type": _DELTAS[name], name: block[name]} for name in names]
            blank = block | dict.fromkeys(names, "")
            if "input" in block:
                blank["input"] = {}
                deltas.append({"type": "input_json_delta", "partial_json": to_json(block["input"])})
            yield {"type": "content_block_start", "index": index, "content_block": blank}
            yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
            yield {"type": "content_block_stop", "index": index}
        ending = {name: response.get(name) for name in ("stop_reason", "stop_sequence")}
        yield {"type": "message_delta", "delta": ending, "usage": response["usage"]}
        yield {"type": "message_stop"}


def _as_chat(message: Json) -> Iterator[Json]:
    role, blocks = message["role"], _blocks(message["content"])
    if role == "assistant":
        calls = [
            ToolCall(b["name"], b["input"], b["id"]) for b in blocks if b["type"] == "tool_use"
        ]
        yield assistant_turn("".join(b["text"] for b in blocks if b["type"] == "text"), calls)
        return
    results = [block for block in blocks if block["type"] == "tool_result"]
    for result in results:
        content = _content(_blocks(result.get("content")))
        yield {"role": "tool", "tool_call_id": result["tool_use_id"], "content": content}
    if (rest := [block for block in blocks if block["type"] != "tool_result"]) or not results:
        yield {"role": role, "content": _content(rest)}


def _blocks(content: Any) -> list[Json]:
    return [text_part(content)] if isinstance(content, str) else content or []


def _content(blocks: Sequence[Json]) -> Any:
    return content_of([_part(block) for block in blocks])


def _part(block: Json) -> Json:
    if block["type"] == "text":
        return text_part(block["text"])
    source = block.get("source") if block["type"] == "image" else None
    if source and "data" in source:
        return picture_part(f"data:{source['media_type']};base64,{source['data']}")
    if source and "url" in source:
        return picture_part(source["url"])
    return other_part(block["type"], block)


def _use(call: ToolCall) -> Json:
    given = parse_arguments(call.arguments) if isinstance(call.arguments, str) else call.arguments
    input = {} if isinstance(given, str) else plain(given)
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": input}
