"""A response's bytes as JSON objects, and their fields as the types that they should have."""

from __future__ import annotations

import json
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from typing import Any, TypeVar

from oxynb.base.errors import ModelError
from oxynb.base.secrets import redact
from oxynb.records.values import excerpt, to_json

T = TypeVar("T")
Json = Mapping[str, Any]

_KINDS = {str: "text", dict: "an object", list: "a list", int: "a whole number"}


async def payloads(chunks: AsyncIterator[bytes], url: str) -> AsyncGenerator[Json]:
    """The JSON objects of a response, be it an event stream or one plain body."""
    import httpx2

    body, has_events = bytearray(), False

    async def kept() -> AsyncIterator[bytes]:
        async for chunk in chunks:
            body.extend(chunk)
            yield chunk
        if body.rstrip().endswith((b"}", b"]")):  # the last event may lack its blank line
            yield b"\n\n"

    # A Content-Type may be wrong, so each body is read as a stream, and kept in case it is none.
    label, request = {"content-type": "text/event-stream"}, httpx2.Request("POST", url)
    stream = httpx2.Response(200, headers=label, content=kept(), request=request)
    async for event in httpx2.EventSource(stream, max_event_size=None):
        has_events = True
        for data in filter(None, map(str.strip, event.data.split("\n"))):
            yield {"done": True} if data == "[DONE]" else _parse(data, url)
    broke_off = body.lstrip().startswith((b":", b"data:", b"event:"))  # before its first event
    if not (has_events or broke_off):
        yield _parse(body.decode("utf-8", "replace"), url)


def _parse(text: str, url: str) -> Json:
    try:
        payload = json.loads(text)
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        what = "a web page" if text.lstrip().startswith("<") else repr(excerpt(redact(text), 100))
        raise ModelError(
            f"{url} answered with {what}, not a model's reply. "
            "Check the base URL, which usually ends in /v1."
        )
    return payload


def _wrong_shape(name: str, value: Any, wanted: str) -> ModelError:
    return ModelError(
        f"The server's reply has the wrong shape: its {name!r} should be {wanted}, but is "
        f"{excerpt(redact(to_json(value)), 80)}. Check the base URL, and the --api that it speaks."
    )


def field(holder: Json, name: str, kind: type[T]) -> T:
    """One that is missing or null is empty."""
    if (value := holder.get(name)) is None:
        return kind()
    if not isinstance(value, kind):
        raise _wrong_shape(name, value, _KINDS[kind])
    return value


def objects(holder: Json, name: str) -> list[dict[str, Any]]:
    items = field(holder, name, list)
    if not all(isinstance(item, dict) for item in items):
        raise _wrong_shape(name, items, "a list of objects")
    return items
