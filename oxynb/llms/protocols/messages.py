"""Anthropic's Messages API."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from oxynb.llms.content import parse_arguments
from oxynb.llms.protocols.asking import Asking, Message, chosen_tool, in_order
from oxynb.llms.protocols.call_pieces import Call, Piece
from oxynb.llms.protocols.names import wire_name
from oxynb.llms.protocols.reading import Json, Reader, field, objects
from oxynb.records.images import media_of
from oxynb.records.messages import Usage, images_of, text_of

MAX_TOKENS = 16_384  # it insists on a limit, and thinking counts towards it
_LAYOUT = "messages"  # in a reply's state
_THOUGHTS = ("thinking", "redacted_thinking")

Block = dict[str, Any]


def messages_request(asked: Asking) -> dict[str, Any]:
    body = dict(asked.settings)
    body["max_tokens"] = body.pop("max_completion_tokens", body.get("max_tokens")) or MAX_TOKENS
    if stop := body.pop("stop", None):
        body["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    body.pop("stream_options", None)
    choice = _tool_choice(body.pop("tool_choice", None), body.pop("parallel_tool_calls", True))
    body |= {"tool_choice": choice} if choice else {}

    system: list[Block] = []
    turns: list[dict[str, Any]] = []
    for message in asked.messages:
        role, blocks = message["role"], list(_blocks(message, asked))
        speaker = "assistant" if role == "assistant" else "user"
        if role in ("system", "developer") and not turns:
            system += blocks
        elif turns and turns[-1]["role"] == speaker:
            turns[-1]["content"] += blocks
        elif blocks or not turns:
            turns.append({"role": speaker, "content": blocks})
    turns = turns or [{"role": "user", "content": []}]
    if not turns[0]["content"]:  # it refuses an empty text
        turns[0]["content"] = _text("(no request)")
    tools = [_tool(function) for function in asked.functions]

    # Other runs share the first mark, and this run's next turn the second.
    if "cache_control" not in body:
        for blocks in filter(None, (system or tools, turns[-1]["content"])):
            blocks[-1] = {**blocks[-1], "cache_control": {"type": "ephemeral"}}
    elif not body["cache_control"]:
        del body["cache_control"]
    parts = {"system": system, "tools": tools, "messages": turns}
    return body | {name: part for name, part in parts.items() if part}


def _tool(function: Message) -> Block:
    about = {"description": text} if (text := function.get("description")) else {}
    schema = {"type": "object", **function["parameters"]}
    return {"name": function["name"], **about, "input_schema": schema}


def _tool_choice(choice: Any, parallel: bool) -> Block | None:
    if chosen := chosen_tool(choice):
        choice = {"type": "tool", "name": wire_name(chosen)}
    elif isinstance(choice, str):
        choice = {"type": "any" if choice == "required" else choice}
    if parallel or choice == {"type": "none"}:
        return choice  # type: ignore[no-any-return]
    return {"type": "auto", **(choice or {}), "disable_parallel_tool_use": True}


def _text(text: str) -> list[Block]:
    return [{"type": "text", "text": text}] if text.strip() else []


def picture_block(url: str) -> Block:
    kind, data = media_of(url)
    embedded = {"type": "base64", "media_type": kind, "data": data}
    return {"type": "image", "source": embedded if data else {"type": "url", "url": url}}


def _blocks(message: Message, asked: Asking) -> Iterator[Block]:
    if message["role"] == "assistant":
        for entry, filling in in_order(message, asked.state_of(message).get(_LAYOUT, ())):
            if "call" in entry:
                yield _tool_use(filling)
            else:
                yield from [dict(entry)] if filling is None else _text(filling)
        return
    text = text_of(message)
    pictures = [picture_block(part["image_url"]["url"]) for part in images_of(message)]
    if message["role"] == "tool":
        call_id = wire_name(message["tool_call_id"])
        content = [*_text(text), *pictures] if pictures else text
        yield {"type": "tool_result", "tool_use_id": call_id, "content": content}
    else:
        yield from (*_text(text), *pictures)


def _tool_use(call: Message) -> Block:
    arguments = parse_arguments(call["function"]["arguments"])
    return {
        "type": "tool_use",
        "id": wire_name(call["id"]),
        "name": wire_name(call["function"]["name"]),
        "input": {} if isinstance(arguments, str) else arguments,
    }


class MessagesReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int, Json] = {}  # as each began
        self._deltas = defaultdict[tuple[int, str], list[str]](list)  # by block and field
        self._reported: dict[str, Any] = {}

    def _read(self, payload: Json) -> str:
        kind, index = field(payload, "type", str), field(payload, "index", int)
        if kind == "content_block_start":
            return self._begin(index, field(payload, "content_block", dict))
        if kind == "content_block_delta":
            return self._go_on(index, field(payload, "delta", dict))
        if kind == "message_start":
            self._learn(field(payload, "message", dict))
        elif kind == "message_delta":
            self._learn({**field(payload, "delta", dict), "usage": payload.get("usage")})
        elif kind == "message":
            self._learn(payload)
            self.complete = True
            return "".join(self._begin(*each) for each in enumerate(objects(payload, "content")))
        self.complete |= kind == "message_stop" or bool(self.ending)
        return ""

    def _learn(self, message: Json) -> None:
        self.answered = True
        self.ending = field(message, "stop_reason", str) or self.ending
        self.refusal = field(field(message, "stop_details", dict), "explanation", str)
        self._reported |= {key: n for key, n in field(message, "usage", dict).items() if n}
        fresh, cached, kept, written, thought = self._counts(
            self._reported,
            "input_tokens",
            "cache_read_input_tokens",
            "cache_creation_input_tokens",
            "output_tokens",
            "output_tokens_details.thinking_tokens",
        )
        self.usage = Usage(fresh + cached + kept, written, cached, kept, thought)

    def _begin(self, index: int, block: Json) -> str:
        self._blocks[index] = block
        if block.get("type") != "tool_use":
            return self._go_on(index, block)
        given = block.get("input")
        text = given if isinstance(given, str) else json.dumps(given) if given else ""
        self._pieces.append(Piece(index, field(block, "id", str), field(block, "name", str), text))
        return ""

    def _go_on(self, index: int, delta: Json) -> str:
        is_server_tool = self._blocks.get(index, {}).get("type") == "server_tool_use"
        if "partial_json" in delta and not is_server_tool:
            self._pieces.append(Piece(index, "", "", field(delta, "partial_json", str)))
        for name in delta.keys() & {"text", "thinking", "signature"}:
            self._deltas[index, name].append(field(delta, name, str))
        self._thoughts.append(field(delta, "thinking", str))
        return field(delta, "text", str)

    def state(self, calls: list[Call]) -> dict[str, Any]:
        layout: list[Json] = []
        for index, block in self._blocks.items():
            text, thinking, signature = (
                "".join(self._deltas[index, name]) for name in ("text", "thinking", "signature")
            )
            if block.get("type") == "thinking":
                layout.append({"type": "thinking", "thinking": thinking, "signature": signature})
            elif block.get("type") == "redacted_thinking":
                layout.append(block)
            elif text or block.get("type") == "tool_use":
                layout.append({"characters": len(text)} if text else {"call": True})
        return {_LAYOUT: layout} if any(e.get("type") in _THOUGHTS for e in layout) else {}
