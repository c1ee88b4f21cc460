"""The plain `openai` and `anthropic` clients.

The client fetches the response and then parses it, as two steps. So a reply that was edited or
replayed is parsed by the client itself, into whatever its caller asked for.
"""

from __future__ import annotations

import contextlib
import datetime
import importlib
import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Generator, Iterable, Iterator
from typing import Any

import httpx2

from oxynb.adapters.calls import Original
from oxynb.adapters.forms.anthropic import AnthropicForm
from oxynb.adapters.forms.chat import ChatForm
from oxynb.adapters.forms.form import Form, Json, Message, described_tool
from oxynb.adapters.forms.responses import ResponsesForm
from oxynb.adapters.model_calls import as_data, without_login
from oxynb.adapters.streams import StreamedModel
from oxynb.adapters.watch import Place
from oxynb.base.libraries import http_library_of
from oxynb.records.messages import Reply, text_of

_FORMS: dict[str, Form] = {
    "/chat/completions": ChatForm(),
    "/responses": ResponsesForm(),
    "/v1/messages": AnthropicForm(),
}
_RAW = "X-Stainless-Raw-Response"
_OF_THE_BYTES = ("content-encoding", "content-length", "transfer-encoding")
# A response of the Responses API repeats these from its request, and a tool's may hold a key.
_ECHOED = ("tools", "instructions")


def request(place: Place, original: Original) -> Callable[[], Any] | None:
    return call.respond if (call := _call_in(place, original)) else None


def arequest(place: Place, original: Original) -> Callable[[], Any] | None:
    return call.arespond if (call := _call_in(place, original)) else None


def _call_in(place: Place, original: Original) -> ClientCall | None:
    options = original.argument(1, "options")
    form = _FORMS.get(options.url.partition("?")[0]) if options.method == "post" else None
    return ClientCall(place, original, form) if form else None


class ClientCall(StreamedModel):
    """Its native reply is a response's body, and its pieces are the bodies of events."""

    def __init__(self, place: Place, original: Original, form: Form) -> None:
        self._client = client = original.instance
        self._form, self._http = form, http_library_of(client._client)
        options = original.argument(1, "options").model_copy()
        self._cast_to = client._maybe_override_cast_to(original.argument(0, "cast_to"), options)
        self._options, self._is_stream = options, original.kwargs.get("stream", False)
        self._body = body = {**options.json_data, **(options.extra_json or {})}
        self._fetched: Any = None
        self._is_async = False
        self._reader = form.reader()

        settings = as_data(body)
        history, tools = settings.pop(form.history_key, []), settings.pop("tools", None) or ()
        if isinstance(history, str):
            history = [{"role": "user", "content": history}]
        self._tools = tools
        super().__init__(
            place,
            original,
            model=settings.pop("model", None) or "model",
            server=without_login(str(client.base_url)),
            groups=form.groups(history),
            instructions=text_of({"content": settings.pop(form.instructions_key, "")}),
            tools=map(described_tool, tools),
            settings=settings,
        )
        self.original = self._fetching(options)

    def identity(self) -> Any:
        return [*super().identity(), type(self._form).__name__, self._tools]

    def _fetching(self, options: Any) -> Original:
        """The call that only fetches."""
        headers = {name: value for name, value in (options.headers or {}).items() if name != _RAW}
        options = options.model_copy(update={"headers": headers})
        return self.original.replacing(0, "cast_to", self._http.Response).replacing(
            1, "options", options
        )

    def from_chat(self, message: Message) -> list[Any]:
        return self._form.from_chat(message)

    def takes_as_instructions(self, first: Message) -> bool:
        is_only_way = isinstance(self._form, AnthropicForm) and first["role"] == "system"
        return is_only_way or super().takes_as_instructions(first)

    def edited(self, instructions: str, history: list[Any], settings: Json) -> Original:
        changes = {**settings, self._form.history_key: history}
        if instructions != self.instructions:
            changes[self._form.instructions_key] = instructions or None
        body = {name: value for name, value in (self._body | changes).items() if value is not None}
        return self._fetching(
            self._options.model_copy(update={"json_data": body, "extra_json": None})
        )

    def make(self, input: Any) -> Any:
        if self._is_async:
            return self._afetch(input)
        self._fetched = response = super().make(input)
        return self._events(response) if self._is_stream else response.json()

    async def _afetch(self, input: Any) -> Any:
        self._fetched = response = await super().make(input)
        return self._aevents(response) if self._is_stream else response.json()

    async def amake(self, input: Any) -> Any:
        return await self._afetch(input)

    def _events(self, response: Any) -> Iterator[Json]:
        with contextlib.closing(response):
            for event in _event_source(response):
                yield from _payload(event)

    async def _aevents(self, response: Any) -> AsyncIterator[Json]:
        async with contextlib.aclosing(response):
            async for event in _event_source(response):
                for payload in _payload(event):
                    yield payload

    def reply_of(self, native: Json) -> tuple[Reply, Any]:
        return self._form.read(native), {k: v for k, v in native.items() if k not in _ECHOED}

    def revived(self, data: Any) -> Any:
        return data

    def rewritten(self, reply: Reply, native: Any | None) -> Any:
        return self._form.write(reply, native or {"model": self.model})

    def text_in(self, piece: Json) -> str:
        return self._reader.add(piece)

    def join(self, pieces: list[Json]) -> Json:
        for piece in pieces:
            if error := piece.get("error") or piece.get("response", {}).get("error"):
                sdk = importlib.import_module(self._options.__module__.partition(".")[0])
                message = error.get("message", "") if isinstance(error, dict) else error
                raise sdk.APIError(str(message), self._fetched.request, body=error)
        return self._form.join(pieces)

    def split(self, native: Json) -> Iterable[Json]:
        return self._form.split(native)

    # What the client's caller gets.

    def respond(self) -> Any:
        if not self._is_stream:
            return self._parsed(self._whole(self.call()))
        next(pieces := self.pieces())
        return self._parsed(self._response(stream=_bytes(self._http, pieces, self._form)))

    async def arespond(self) -> Any:
        self._is_async = True
        if not self._is_stream:
            return await self._parsed(self._whole(await self.acall()))
        await anext(pieces := self.apieces())
        return await self._parsed(self._response(stream=_abytes(self._http, pieces, self._form)))

    def _whole(self, body: Json) -> Any:
        is_as_fetched = self._made is not None and body is self._made[1]
        return self._fetched if is_as_fetched else self._response(content=json.dumps(body))

    def _response(self, **body: Any) -> Any:
        asked, headers = self._http.Request("POST", f"{self.server}{self._options.url}"), {}
        if (fetched := self._fetched) is not None:
            asked = fetched.request
            headers = {k: v for k, v in fetched.headers.items() if k not in _OF_THE_BYTES}
        headers["content-type"] = "text/event-stream" if self._is_stream else "application/json"
        response = self._http.Response(200, headers=headers, request=asked, **body)
        response.elapsed = datetime.timedelta(0)
        return response

    def _parsed(self, response: Any) -> Any:
        if raw := (self._options.headers or {}).get(_RAW):
            response.request.headers[_RAW] = raw
        return self._client._process_response(
            cast_to=self._cast_to,
            options=self._options,
            response=response,
            stream=self._is_stream,
            stream_cls=self.original.kwargs.get("stream_cls"),
        )


def _event_source(response: Any) -> httpx2.EventSource:
    response.headers["content-type"] = "text/event-stream"  # the clients do not look at it
    return httpx2.EventSource(response, max_event_size=None)


def _payload(event: httpx2.ServerSentEvent) -> list[Json]:
    return [] if event.data.strip() in ("", "[DONE]") else [json.loads(event.data)]


def _encoded(payload: Json) -> bytes:
    name = f"event: {payload['type']}\n" if "type" in payload else ""
    return f"{name}data: {json.dumps(payload)}\n\n".encode()


def _bytes(http: Any, pieces: Generator[Json], form: Form) -> Any:
    class Bytes(http.SyncByteStream):  # type: ignore[misc]
        def __iter__(self) -> Iterator[bytes]:
            yield from map(_encoded, pieces)
            yield form.last_event

        def close(self) -> None:
            pieces.close()

    return Bytes()


def _abytes(http: Any, pieces: AsyncGenerator[Json], form: Form) -> Any:
    class Bytes(http.AsyncByteStream):  # type: ignore[misc]
        async def __aiter__(self) -> AsyncIterator[bytes]:
            async for piece in pieces:
                yield _encoded(piece)
            yield form.last_event

        async def aclose(self) -> None:
            await pieces.aclose()

    return Bytes()
