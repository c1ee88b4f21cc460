"""Snapshots as JSON text. Messages and long texts are stored once each, by their digest.

What JSON lacks is written as {"$": tag, "v": value}. Nothing here runs code from a bank.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from typing import Any

from oxynb.core.json_writer import json_writer
from oxynb.core.messages import (
    FrozenDict,
    LLMRequest,
    Messages,
    Reply,
    ToolCall,
    Usage,
    digest,
    freeze,
)
from oxynb.core.snapshots import ObjectFields, ObjectText, StandIn, as_object_text

LONG_TEXT = 1_000

Blob = tuple[str, str | None, str]  # digest, parent, body

_compact = json_writer(ensure_ascii=False, separators=(",", ":"), default=str)
_AS_IT_IS = frozenset({int, float, bool, type(None)})


def dumps(data: Any) -> str:
    text = _compact(data)
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:  # a lone surrogate, which only an escape can carry
            return json.dumps(data, separators=(",", ":"), default=str)
    return text


def _tagged(tag: str, value: Any) -> dict[str, Any]:
    return {"$": tag, "v": value}


class Encoder:
    """Encodes the values of one run. With `inline`, a value stands alone, and needs no blob."""

    def __init__(self, *, inline: bool = False) -> None:
        self._inline = inline
        self._seen: set[str] = set()
        self._tool_lists: dict[int, tuple[Any, str]] = {}
        self._blobs: list[Blob] = []

    def text(self, kept: Any) -> str:
        return "null" if kept is None else dumps(self.encode(kept))

    def take_blobs(self) -> list[dict[str, Any]]:
        """The rows that what was encoded since the last call refers to."""
        blobs, self._blobs = self._blobs, []
        return [{"digest": name, "parent": parent, "body": body} for name, parent, body in blobs]

    def encode(self, kept: Any) -> Any:
        kind = type(kept)
        if kind is str:
            return kept if len(kept) < LONG_TEXT or self._inline else self._shared(kept)
        if kind in _AS_IT_IS:
            return kept
        if isinstance(kept, dict):
            return self._pairs("fields", kept) if kind is ObjectFields else self._object(kept)
        if kind is LLMRequest:
            rest = [self.encode(kept.output_schema), self.encode(kept.settings)]
            return _tagged("request", [self._chain(kept.messages), self._tools(kept.tools), *rest])
        if kind is Reply:
            calls = [[c.name, self.encode(c.arguments), c.id] for c in kept.tool_calls]
            tokens = [kept.usage.input_tokens, kept.usage.output_tokens]
            more = self.encode([kept.reasoning, kept.state]) if kept.reasoning or kept.state else ()
            return _tagged("reply", [self.encode(str(kept)), calls, *tokens, *more])
        if isinstance(kept, (list, tuple, set)):
            items = list(map(self.encode, kept))
            return items if isinstance(kept, list) else _tagged(kind.__name__, items)
        if kind is StandIn:
            return _tagged("stand-in", self.encode(str(kept)))
        if kind is ObjectText:
            tag = {float: "float", bytes: "stand-in"}.get(type(kept.original), "text")
            return _tagged(tag, self.encode(str(kept)))
        if kind is Messages:
            return _tagged("messages", self._chain(kept))
        return kept

    def _object(self, kept: dict[Any, Any]) -> dict[str, Any]:
        for key in kept:
            if type(key) is not str or key == "$":
                return self._pairs("dict", kept)
        encoded = {**kept}
        for key, item in kept.items():
            if type(item) not in _AS_IT_IS and (type(item) is not str or len(item) >= LONG_TEXT):
                encoded[key] = self.encode(item)
        return encoded

    def _pairs(self, tag: str, kept: dict[Any, Any]) -> dict[str, Any]:
        return _tagged(tag, [[self.encode(key), self.encode(item)] for key, item in kept.items()])

    def _shared(self, data: Any) -> dict[str, Any]:
        body = dumps(data)
        name = digest(f"value:{body}")
        self._keep((name, None, body))
        return _tagged("blob", name)

    def _keep(self, blob: Blob) -> None:
        if blob[0] not in self._seen:
            self._seen.add(blob[0])
            self._blobs.append(blob)

    def _tools(self, tools: tuple[Any, ...]) -> Any:
        if not tools:
            return []
        if id(tools) not in self._tool_lists:  # the entry keeps that id from being used again
            blobs = _blobs_of(_Offer(tools), self._inline)
            for blob in blobs:
                self._keep(blob)
            self._tool_lists[id(tools)] = tools, blobs[-1][0]
        return _tagged("blob", self._tool_lists[id(tools)][1])

    def _chain(self, messages: Messages) -> str:
        head = ""
        for name, parent, message in messages.links():
            head = head or name
            if name in self._seen:
                break
            self._seen.add(name)
            self._blobs.append((name, parent, self.text(message)))
        return head


class _Offer:
    """A list of tools, which equals another only if it holds the very same frozen ones."""

    def __init__(self, tools: tuple[Any, ...]) -> None:
        self.tools = tools
        self._ids = tuple(id(tool if type(tool) is FrozenDict else self) for tool in tools)

    def __hash__(self) -> int:
        return hash(self._ids)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Offer) and self._ids == other._ids


@functools.lru_cache(maxsize=128)
def _blobs_of(offer: _Offer, inline: bool) -> list[Blob]:
    """Its own blob last. An agent offers the same tools in run after run."""
    encoder = Encoder(inline=inline)
    encoder._shared(encoder.encode(list(offer.tools)))
    return encoder._blobs


class Decoder:
    """`fetch` gives a blob and all those before it, by digest, as (parent, body)."""

    def __init__(self, fetch: Callable[[str], dict[str, tuple[str | None, str]]]) -> None:
        self.fetch = fetch
        self._values: dict[str, Any] = {}
        self._histories: dict[str, Messages] = {"": Messages()}
        self._read = json.JSONDecoder(object_hook=self._untag).decode

    def value(self, text: str | None) -> Any:
        return None if text is None else self._read(text)

    def _untag(self, data: dict[str, Any]) -> Any:
        if "$" not in data:
            return data
        tag, value = data["$"], data["v"]
        if tag == "blob":
            if value not in self._values:
                self._values[value] = self._read(self.fetch(value)[value][1])
            return self._values[value]
        if tag == "reply":
            text, calls, tokens_in, tokens_out, *more = value
            usage = Usage(int(tokens_in), int(tokens_out))
            return Reply(text, [ToolCall(*call) for call in calls], usage, *freeze(more))
        if tag == "messages":
            return self._history(value)
        if tag == "request":
            head, tools, schema, settings = value
            history = self._history(head)
            return LLMRequest(history, tuple(freeze(tools)), freeze(schema), freeze(settings))
        return _SIMPLE[tag](value)

    def _history(self, head: str) -> Messages:
        if head not in self._histories:
            rows, names, name = self.fetch(head), [], head
            while name not in self._histories:
                names.append(name)
                name = rows[name][0] or ""
            history = self._histories[name]
            for name in reversed(names):
                history = self._histories[name] = history + [self._read(rows[name][1])]  # noqa: RUF005
        return self._histories[head]


def decode_inline(text: str | None) -> Any:
    """A value that `Encoder(inline=True)` wrote."""
    return Decoder(lambda _: {}).value(text)


_SIMPLE: dict[str, Callable[[Any], Any]] = {
    "stand-in": StandIn,
    "text": ObjectText,
    "float": lambda text: as_object_text(text, float(text)),
    "fields": ObjectFields,
    "dict": dict,
    "tuple": tuple,
    "set": set,
}
