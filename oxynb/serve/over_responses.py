"""Each component as a model of OpenAI's Responses API."""

from __future__ import annotations

import itertools
import json
from collections.abc import AsyncIterator, Iterator
from typing import Any, Literal

from pydantic import BaseModel
from sse_starlette import EventSourceResponse
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from oxynb.base.errors import InvalidValue, NotFound
from oxynb.records.typed import Declared
from oxynb.serve.chats import ChatRequest, Message, read_request, start_turn
from oxynb.serve.exchange import Exchange
from oxynb.serve.gateway import Gateway, keep
from oxynb.serve.guard import Refusal
from oxynb.views.markup import PRACTICE_LABEL

MOST_KEPT = 1_000

Json = dict[str, Any]


class _Part(BaseModel):
    type: Literal["input_text", "output_text", "refusal", "input_image"]
    text: str = ""
    refusal: str = ""
    image_url: str = ""

    def for_chat(self) -> Json:
        if self.type == "input_image":
            return {"type": "image_url", "image_url": {"url": self.image_url}}
        return {"type": "text", "text": self.text or self.refusal}


class _Item(BaseModel):
    type: Literal["message", "function_call", "function_call_output", "reasoning"] = "message"
    role: Literal["system", "developer", "user", "assistant"] = "user"
    content: Any = ""
    output: Any = ""
    call_id: str = ""
    name: str = ""
    arguments: str = ""


class _Conversation(BaseModel):
    id: str


class _Request(ChatRequest):
    input: str | list[_Item]
    store: bool | None = None
    background: Literal[False] | None = None
    previous_response_id: str | None = None
    conversation: str | _Conversation | None = None

    def messages(self) -> list[Json]:
        items = [_Item(content=self.input)] if isinstance(self.input, str) else self.input
        messages: list[Json] = []
        for item in items:
            if item.type == "message":
                messages.append({"role": item.role, "content": _content(item.content)})
            elif item.type == "function_call_output":
                content = _content(item.output)
                messages.append({"role": "tool", "tool_call_id": item.call_id, "content": content})
            elif item.type == "function_call":
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": ""})
                function = {"name": item.name, "arguments": item.arguments}
                call = {"id": item.call_id, "function": function}
                messages[-1].setdefault("tool_calls", []).append(call)
        return messages


_PARTS = Declared(list[_Part])


def _content(given: Any) -> Any:
    if isinstance(given, str):
        return given
    return [part.for_chat() for part in _PARTS.validate(given, "content")]


class Responses:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._kept: dict[str, list[Message]] = {}  # each response's conversation, the oldest first
        self.routes = [Route("/v1/responses", self._respond, methods=["POST"])]

    async def _respond(self, request: Request) -> Response:
        oxy, asked = await read_request(self._gateway, request, _Request)
        messages = [*self._earlier(asked), *asked.messages()]
        named = asked.conversation
        session = named.id if isinstance(named, _Conversation) else named
        exchange = start_turn(self._gateway, oxy, messages, request, session)
        to_keep = None if asked.store is False else messages
        if asked.stream:
            return EventSourceResponse(_numbered(self._events(exchange, to_keep)))
        await exchange.ended.wait()
        if exchange.problem:
            return Refusal(500, exchange.problem).response()
        return JSONResponse(self._finished(exchange, to_keep))

    def _earlier(self, asked: _Request) -> list[Message]:
        if asked.previous_response_id is None:
            return []
        if asked.conversation:
            raise InvalidValue("Give previous_response_id or conversation, not both.")
        if asked.previous_response_id not in self._kept:
            raise NotFound(
                f"That previous response is not kept. The server keeps the last {MOST_KEPT:,} "
                "until it stops. Send the whole conversation."
            )
        return self._kept[asked.previous_response_id]

    def _finished(self, exchange: Exchange, to_keep: list[Message] | None) -> Json:
        usage = exchange.run.usage
        response: Json = _response(exchange, "incomplete" if exchange.is_cut else "completed") | {
            "output": [_item(exchange, exchange.markdown)],
            "incomplete_details": {"reason": "max_output_tokens"} if exchange.is_cut else None,
            "usage": {
                "input_tokens": usage.input_tokens,
                "input_tokens_details": {
                    "cached_tokens": usage.cached_tokens,
                    "cache_write_tokens": usage.cache_write_tokens,
                },
                "output_tokens": usage.output_tokens,
                "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
                "total_tokens": usage.total_tokens,
            },
        }
        if to_keep is not None:
            conversation = [*to_keep, {"role": "assistant", "content": exchange.text}]
            keep(self._kept, response["id"], MOST_KEPT, conversation)
        return response

    async def _events(
        self, exchange: Exchange, to_keep: list[Message] | None
    ) -> AsyncIterator[tuple[str, Json]]:
        begun = _item(exchange, None)
        place = {"item_id": begun["id"], "output_index": 0, "content_index": 0}
        yield "created", {"response": _response(exchange, "in_progress")}
        yield "output_item.added", {"output_index": 0, "item": begun}
        yield "content_part.added", {**place, "part": _text("")}
        async for piece in exchange.markdown_pieces():
            yield "output_text.delta", {**place, "delta": piece, "logprobs": []}
        if exchange.problem:
            error = {"code": "server_error", **Refusal(500, exchange.problem).body["error"]}
            yield "failed", {"response": _response(exchange, "failed") | {"error": error}}
            return
        response = self._finished(exchange, to_keep)
        (item,) = response["output"]
        yield "output_text.done", {**place, "text": item["content"][0]["text"], "logprobs": []}
        yield "content_part.done", {**place, "part": item["content"][0]}
        yield "output_item.done", {"output_index": 0, "item": item}
        yield response["status"], {"response": response}


async def _numbered(events: AsyncIterator[tuple[str, Json]]) -> AsyncIterator[Json]:
    numbers: Iterator[int] = itertools.count()
    async for name, fields in events:
        event = {"type": f"response.{name}", "sequence_number": next(numbers), **fields}
        yield {"event": event["type"], "data": json.dumps(event)}


def _response(exchange: Exchange, status: str) -> Json:
    run = exchange.run
    return {
        "id": f"resp_{run.id}",
        "object": "response",
        "created_at": int(run.started),
        "model": run.name,
        "status": status,
        "output": [],
        "tools": [],
        "tool_choice": "none",
        "parallel_tool_calls": False,
        "metadata": {"oxynb": PRACTICE_LABEL} if run.practice else {},
    }


def _item(exchange: Exchange, text: str | None) -> Json:
    return {
        "id": f"msg_{exchange.run.id}",
        "type": "message",
        "role": "assistant",
        "status": "in_progress" if text is None else "completed",
        "content": [] if text is None else [_text(text)],
    }


def _text(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}
