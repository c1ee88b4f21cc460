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

_STREAM_STARTS = (b"data:", b"event:", b"id:", b"retry:", b":")
_KINDS = {str: "text", dict: "an object", list: "a list", int: "a whole number"}


async def payloads(chunks: AsyncIterator[bytes], url: str) -> AsyncGenerator[Json]:
    """The JSON objects of a response, be it an event stream or one plain body."""
    buffer, streaming = bytearray(), None
    async for chunk in chunks:
        buffer += chunk
        if streaming is None and len(start := buffer.lstrip()) >= 6:
            streaming = start.startswith(_STREAM_STARTS)
        if streaming and b"\n" in chunk:
            # Split as bytes: text may hold characters that str.splitlines takes for line ends.
            *lines, buffer = buffer.split(b"\n")
            for line in lines:
                if (payload := _event(line, url)) is not None:
                    yield payload
    if not streaming:
        yield _parse(buffer, url)
    elif buffer.rstrip().endswith((b"}", b"]")) and (payload := _event(buffer, url)) is not None:
        yield payload


def _event(line: bytearray, url: str) -> Json | None:
    data = bytes(line[5:].strip()) if line.startswith(b"data:") else b""
    if data == b"[DONE]":
        return {"done": True}
    return _parse(data, url) if data else None


def _parse(data: bytes | bytearray, url: str) -> Json:
    text = data.decode("utf-8", "replace")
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
