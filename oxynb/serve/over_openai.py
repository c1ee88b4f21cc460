"""Each component as a model of an OpenAI-compatible chat endpoint."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator
from typing import Any, Literal

from pydantic import BaseModel
from sse_starlette import EventSourceResponse
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from oxynb.serve.chats import ChatRequest, read_request, start_turn
from oxynb.serve.exchange import Exchange
from oxynb.serve.gateway import Gateway
from oxynb.serve.guard import Refusal
from oxynb.views.markup import PRACTICE_LABEL


class _Picture(BaseModel):
    url: str


class _Part(BaseModel):
    type: Literal["text", "image_url"]
    text: str = ""
    image_url: _Picture | None = None


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[_Part] | None = None
    tool_calls: list[dict[str, Any]] | None = None
    tool_call_id: str | None = None

    def fields(self) -> dict[str, Any]:
        given = self.model_dump(exclude_none=True)
        if isinstance(self.content, list):
            given["content"] = [
                {"type": "image_url", "image_url": {"url": part.image_url.url}}
                if part.image_url
                else {"type": "text", "text": part.text}
                for part in self.content
            ]
        return given


class _Completion(ChatRequest):
    messages: list[_Message]
    stream_options: dict[str, Any] | None = None
    n: Literal[1] | None = None


class Chat:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self.routes = [
            Route("/v1/models", self._models),
            Route("/v1/models/{name:path}", self._model),
            Route("/v1/chat/completions", self._complete, methods=["POST"]),
        ]

    async def _models(self, request: Request) -> Response:
        return JSONResponse({"object": "list", "data": [*map(_listed, self._gateway.offered)]})

    async def _model(self, request: Request) -> Response:
        if not (name := request.path_params["name"]):
            return await self._models(request)
        return JSONResponse(_listed(self._gateway.find(name).name))

    async def _complete(self, request: Request) -> Response:
        oxy, asked = await read_request(self._gateway, request, _Completion)
        messages = [message.fields() for message in asked.messages]
        exchange = start_turn(self._gateway, oxy, messages, request)
        if asked.stream:
            with_usage = bool((asked.stream_options or {}).get("include_usage"))
            return EventSourceResponse(_chunks(exchange, with_usage))
        await exchange.ended.wait()
        if exchange.problem:
            return Refusal(500, exchange.problem).response()
        message = {"role": "assistant", "content": exchange.markdown}
        choices = [{"index": 0, "message": message, "finish_reason": _finish(exchange)}]
        return JSONResponse(_reply(exchange, "chat.completion", choices) | _usage(exchange))


def _listed(name: str) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": 0, "owned_by": "oxynb"}


def _finish(exchange: Exchange) -> str:
    return "length" if exchange.is_cut else "stop"


async def _chunks(exchange: Exchange, with_usage: bool) -> AsyncIterator[str]:
    def chunk(delta: dict[str, str], finish: str | None = None) -> str:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        return json.dumps(_reply(exchange, "chat.completion.chunk", choices))

    yield chunk({"role": "assistant", "content": ""})
    async for piece in exchange.markdown_pieces():
        yield chunk({"content": piece})
    if exchange.problem:
        yield json.dumps(Refusal(500, exchange.problem).body)
        return
    yield chunk({}, _finish(exchange))
    if with_usage:
        yield json.dumps(_reply(exchange, "chat.completion.chunk", []) | _usage(exchange))
    yield "[DONE]"


def _reply(exchange: Exchange, kind: str, choices: list[Any]) -> dict[str, Any]:
    run = exchange.run
    return {
        "id": f"chatcmpl-{run.id}",
        "object": kind,
        "created": int(run.started),
        "model": run.name,
        "system_fingerprint": f"oxynb {PRACTICE_LABEL}" if run.practice else "oxynb",
        "choices": choices,
    }


def _usage(exchange: Exchange) -> dict[str, Any]:
    usage = exchange.run.usage
    return {
        "usage": {
            "prompt_tokens": usage.input_tokens,
            "completion_tokens": usage.output_tokens,
            "total_tokens": usage.total_tokens,
            "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
            "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        }
    }
