"""Snapshots as JSON text. Messages and long texts are stored once each, by their digest.

What JSON lacks is written as {"$": tag, "v": value}. Nothing here runs code from a bank.
"""

from __future__ import annotations

import functools
import itertools
import json
import re
from collections.abc import Callable, Collection, Iterable
from typing import Any

from oxynb.records.messages import (
    FrozenDict,
    LLMRequest,
    Messages,
    Reply,
    ToolCall,
    Usage,
    digest,
    freeze,
)
from oxynb.records.snapshots import ObjectFields, ObjectText, StandIn, as_object_text

LONG_TEXT = 1_000
SHARED_DIGITS = 6  # of a name's 32

Blob = tuple[str, str | None, str]  # digest, parent, body
Fetched = dict[str, tuple[str | None, str]]

_compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).encode
_quoted = json.encoder.encode_basestring
# No text of the user's can look like these, since the quotes in it are escaped.
_REFERENCE = re.compile(r'"\$":"(?:blob|messages|request)","v":\[?"([0-9a-f]{32})"')
_VALUE_REFERENCE = re.compile(r'"\$":"blob","v":"([0-9a-f]{32})"')


class Json(str):
    """A value that is encoded already."""

    __slots__ = ()


def references(text: str) -> list[str]:
    """The blobs that an encoded value names."""
    return _REFERENCE.findall(text)


def dumps(data: Any) -> str:
    return _storable(_compact(data))


def _storable(text: str) -> str:
    """Only an escape can carry a lone surrogate."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return json.dumps(json.loads(text), separators=(",", ":"))
    return text


def _tagged(tag: str, value: str) -> str:
    return f'{{"$":"{tag}","v":{value}}}'


class Encoder:
    """Encodes the values of one run. With `inline`, a value stands alone, and needs no blob."""

    __slots__ = ("_blobs", "_inline", "_links", "_seen", "_threads", "_tool_lists", "written")

    def __init__(self, *, inline: bool = False) -> None:
        self.written = 0  # characters, in values and in blobs
        self._inline = inline
        self._seen: set[str] = set()
        self._tool_lists: dict[int, tuple[Any, str]] = {}
        self._threads: dict[int, tuple[Any, list[str]]] = {}  # each with its messages' names
        self._links: dict[tuple[str, int], str] = {}  # for histories that begin alike
        self._blobs: list[Blob] = []

    def text(self, kept: Any) -> str:
        text = str(self._json(kept))
        self.written += len(text)
        return text if text.isascii() else _storable(text)

    def json(self, kept: Any) -> Json:
        return Json(self._json(kept))

    def joined(self, parts: list[Json]) -> Json:
        """The list, or the dict, that these are the parts of."""
        return Json(_tagged("joined", self._json(parts)))

    def history(self, messages: Iterable[FrozenDict], after: str) -> Json:
        """These messages, going on from the blob of an earlier one."""
        for message in messages:
            after = self._message(after, message)
        return Json(_tagged("messages", f'"{after}"'))

    def blob(self, value: Json) -> Json:
        return Json(self._shared(value))

    def take_blobs(self) -> list[Blob]:
        """The rows that what was encoded since the last call refers to."""
        blobs, self._blobs = self._blobs, []
        return blobs

    def _json(self, kept: Any) -> str:
        # Written as it is walked, which is quicker than to tag a copy for `json` to write.
        kind = type(kept)
        if kind is str:
            text = _quoted(kept)
            return text if len(kept) < LONG_TEXT or self._inline else self._shared(text)
        if kind is int:
            return str(kept)
        if kept is None:
            return "null"
        if kind is LLMRequest:
            return self._request(kept)
        if kind is Reply:
            return self._reply(kept)
        if isinstance(kept, dict):
            return self._pairs("fields", kept) if kind is ObjectFields else self._object(kept)
        if isinstance(kept, (list, tuple, set)):
            items = f"[{','.join(map(self._json, kept))}]"
            return items if isinstance(kept, list) else _tagged(kind.__name__, items)
        if isinstance(kept, StandIn):
            return _tagged("stand-in", self._json(str(kept)))
        if kind is ObjectText:
            tag = {float: "float", bytes: "stand-in"}.get(type(kept.original), "text")
            return _tagged(tag, self._json(str(kept)))
        if kind is Messages:
            return _tagged("messages", self._chain(kept))
        return kept if kind is Json else _compact(kept)

    def _object(self, kept: dict[Any, Any]) -> str:
        members = []
        for key, item in kept.items():
            if type(key) is not str or key == "$":
                return self._pairs("dict", kept)
            members.append(f"{_quoted(key)}:{item if type(item) is int else self._json(item)}")
        return f"{{{','.join(members)}}}"

    def _pairs(self, tag: str, kept: dict[Any, Any]) -> str:
        return _tagged(tag, self._json(list(map(list, kept.items()))))

    def _request(self, request: LLMRequest) -> str:
        messages, tools = self._chain(request.messages), self._tools(request.tools)
        schema = "null" if request.output_schema is None else self._json(request.output_schema)
        settings = self._json(request.settings) if request.settings else "{}"
        return _tagged("request", f"[{messages},{tools},{schema},{settings}]")

    def _reply(self, reply: Reply) -> str:
        write, usage, calls = self._json, reply.usage, []
        for call in reply.tool_calls:
            calls.append(f"[{write(call.name)},{write(call.arguments)},{write(call.id)}]")
        tokens = f"{write(usage.input_tokens)},{write(usage.output_tokens)}"
        parts = f"{write(str(reply))},[{','.join(calls)}],{tokens}"
        if reply.reasoning or reply.state:
            parts += f",{write(reply.reasoning)},{write(reply.state)}"
        counts = f',"tokens":{_compact(usage.breakdown)}' if any(usage.breakdown) else ""
        return _tagged("reply", f"[{parts}]{counts}")

    def _shared(self, text: str) -> str:
        body = _storable(str(text))
        name = digest(f"value:{body}")
        self._keep((name, None, body))
        return _tagged("blob", f'"{name}"')

    def _keep(self, blob: Blob) -> None:
        name, _, body = blob
        if name not in self._seen:
            self._seen.add(name)
            self.written += 2 * len(name) + len(body)
            self._blobs.append(blob)

    def _tools(self, tools: tuple[Any, ...]) -> str:
        if not tools:
            return "[]"
        if id(tools) not in self._tool_lists:  # the entry keeps that id from being used again
            reference, blobs = _blobs_of(_Offer(tools), self._inline)
            for blob in blobs:
                self._keep(blob)
            self._tool_lists[id(tools)] = tools, reference
        return self._tool_lists[id(tools)][1]

    def _chain(self, messages: Messages) -> str:
        thread, length = messages.thread, len(messages)
        if id(thread) not in self._threads:  # the entry keeps its messages' ids from being reused
            self._threads[id(thread)] = thread, []
        names = self._threads[id(thread)][1]
        for message in thread[len(names) : length]:
            link = (names[-1] if names else "", id(message))
            if link not in self._links:
                self._links[link] = self._message(link[0], message)
            names.append(self._links[link])
        return f'"{names[length - 1]}"' if length else '""'

    def _message(self, parent: str, message: FrozenDict) -> str:
        body = dumps(message)  # it is JSON data already, and seldom holds anything to tag
        if len(body) >= LONG_TEXT or '"$"' in body:
            body = _storable(self._json(message))
        name = digest(f"message:{parent}{body}")
        # The turns that answer one request start alike, so they fall on one page of the index.
        if parent and message.get("role") != "user":
            name = parent[:SHARED_DIGITS] + name[SHARED_DIGITS:]
        self._keep((name, parent or None, body))
        return name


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
def _blobs_of(offer: _Offer, inline: bool) -> tuple[str, list[Blob]]:
    """What stands for it, and the blobs behind that. An agent offers the same in run after run."""
    encoder = Encoder(inline=inline)
    return encoder.blob(encoder.json(list(offer.tools))), encoder.take_blobs()


class Decoder:
    """`fetch` gives some blobs and all those before them, by digest, as (parent, body)."""

    def __init__(self, fetch: Callable[[Collection[str]], Fetched]) -> None:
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
            self._load([value])
            return self._values[value]
        if tag == "reply":
            text, calls, tokens_in, tokens_out, *more = value
            usage = Usage(int(tokens_in), int(tokens_out), *map(int, data.get("tokens", ())))
            return Reply(text, [ToolCall(*call) for call in calls], usage, *freeze(more))
        if tag == "messages":
            return self._history(value)
        if tag == "request":
            head, tools, schema, settings = value
            history = self._history(head)
            return LLMRequest(history, tuple(freeze(tools)), freeze(schema), freeze(settings))
        return _SIMPLE[tag](value)

    def _load(self, names: Iterable[str]) -> None:
        """With one fetch for each level of a value that is in parts."""
        if new := {name for name in names if name not in self._values}:
            found = self.fetch(new)
            bodies = {name: found[name][1] for name in new}
            self._load(_VALUE_REFERENCE.findall(" ".join(bodies.values())))
            self._values |= {name: self._read(body) for name, body in bodies.items()}

    def _history(self, head: str) -> Messages:
        if head not in self._histories:
            rows, names, name = self.fetch([head]), [], head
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


def _joined(parts: list[Any]) -> Any:
    if isinstance(parts[0], dict):
        return {key: item for part in parts for key, item in part.items()}
    return list(itertools.chain.from_iterable(parts))


_SIMPLE: dict[str, Callable[[Any], Any]] = {
    "stand-in": StandIn,
    "text": ObjectText,
    "float": lambda text: as_object_text(text, float(text)),
    "fields": ObjectFields,
    "joined": _joined,
    "dict": dict,
    "tuple": tuple,
    "set": set,
}
