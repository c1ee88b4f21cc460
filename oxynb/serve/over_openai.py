"""Each component as a model of an OpenAI-compatible chat endpoint."""

from __future__ import annotations

import base64
import json
from collections.abc import AsyncIterator
from typing import Any, Literal

from pydantic import BaseModel
from sse_starlette import EventSourceResponse
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from oxynb.core.errors import InvalidValue, NotFound
from oxynb.core.images import Image, content_for_model
from oxynb.core.oxy import Oxy
from oxynb.core.typed import Declared
from oxynb.serve.exchange import Exchange
from oxynb.serve.gateway import Gateway
from oxynb.serve.guard import HANGUP, Refusal
from oxynb.serve.inputs import input_from_text
from oxynb.views.markup import PRACTICE_LABEL, printable


class _Picture(BaseModel):
    url: str


class _Part(BaseModel):
    type: Literal["text", "image_url"]
    text: str = ""
    image_url: _Picture | None = None

    def value(self) -> str | Image:
        if self.image_url is None:
            return self.text
        try:
            return Image(base64.b64decode(self.image_url.url.partition(";base64,")[2]))
        except ValueError:
            raise InvalidValue("Send a PNG, JPEG, GIF or WebP picture, as a data: URL.") from None


class _Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[_Part] | None = None

    def value(self) -> str | list[str | Image]:
        if not isinstance(self.content, list):
            return self.content or ""
        parts = [part.value() for part in self.content]
        return parts if any(isinstance(p, Image) for p in parts) else "\n".join(map(str, parts))


class _Completion(BaseModel):
    model: str
    messages: list[_Message]
    stream: bool | None = None
    stream_options: dict[str, Any] | None = None
    n: Literal[1] | None = None
    tools: list[Any] | None = None

    def input_for(self, oxy: Oxy) -> Any:
        if self.tools:
            raise InvalidValue("An agent calls its own tools. Send the request without any.")
        if not self.messages or self.messages[-1].role != "user":
            raise InvalidValue("The last message must be the user's.")
        value = self.messages[-1].value()
        return input_from_text(oxy, value) if isinstance(value, str) else value

    def history(self) -> list[dict[str, Any]]:
        """Without system messages, since an agent's prompt is not its client's to set."""
        earlier = (
            (m.role, m.value()) for m in self.messages[:-1] if m.role in ("user", "assistant")
        )
        return [
            {"role": role, "content": value if isinstance(value, str) else content_for_model(value)}
            for role, value in earlier
        ]


_COMPLETION = Declared(_Completion)


class Chat:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self.routes = [
            Route("/v1/models", self._models),
            Route("/v1/chat/completions", self._complete, methods=["POST"]),
        ]

    async def _models(self, request: Request) -> Response:
        rest = {"object": "model", "created": 0, "owned_by": "oxynb"}
        models = [{"id": name, **rest} for name in self._gateway.offered]
        return JSONResponse({"object": "list", "data": models})

    async def _complete(self, request: Request) -> Response:
        try:
            asked: _Completion = _COMPLETION.validate(await request.json(), "request")
            oxy = self._gateway.find(asked.model)
            input, history = asked.input_for(oxy), asked.history()
        except NotFound as error:
            return Refusal(404, str(error)).response()
        except InvalidValue as error:
            return Refusal(400, printable(str(error))).response()
        except (ValueError, RecursionError):
            return Refusal(400, "The request is not JSON.").response()
        exchange = self._gateway.start(oxy, input, request.scope[HANGUP], history=history)
        if asked.stream:
            with_usage = bool((asked.stream_options or {}).get("include_usage"))
            return EventSourceResponse(_chunks(exchange, with_usage))
        await exchange.ended.wait()
        if exchange.problem:
            return Refusal(500, exchange.problem).response()
        message = {"role": "assistant", "content": exchange.text}
        choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
        return JSONResponse(_reply(exchange, "chat.completion", choices) | _usage(exchange))


async def _chunks(exchange: Exchange, with_usage: bool) -> AsyncIterator[str]:
    def chunk(delta: dict[str, str], finish: str | None = None) -> str:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        return json.dumps(_reply(exchange, "chat.completion.chunk", choices))

    yield chunk({"role": "assistant", "content": ""})
    async for piece in exchange.pieces():
        yield chunk({"content": piece})
    if exchange.problem:
        yield json.dumps(Refusal(500, exchange.problem).body)
        return
    yield chunk({}, "stop")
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
        }
    }
