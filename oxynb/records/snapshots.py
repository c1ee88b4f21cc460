"""Copies of values for the record: bounded, free of secrets, and safe from later mutation.

A snapshot is built-in data. Where it is less than the value, a marker type says so, and that is
how a fork knows what it may reuse.
"""

from __future__ import annotations

import collections
import contextlib
import copy
import dataclasses
import datetime
import decimal
import enum
import functools
import itertools
import math
import numbers
import operator
import pathlib
import re
import uuid
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from oxynb.base.libraries import ARRAYS, CELLS, CELLS_TYPES, SEQUENCES, TABLES, is_a
from oxynb.base.secrets import MASK, is_secret_field, redact
from oxynb.records.images import Image, is_picture
from oxynb.records.messages import FrozenDict, LLMRequest, Messages, Reply, ToolCall, freeze, masked

MAX_CHARACTERS = 4_000_000
MAX_ITEMS = 200_000
MAX_DEPTH = 64
MAX_CELLS = 5_000_000  # of the tables and arrays in one result, to be held for forks
EXCERPT = 2_000

_WRITTEN_AS_TEXT = (
    enum.Enum,
    datetime.date,
    datetime.time,
    datetime.timedelta,
    decimal.Decimal,
    uuid.UUID,
    pathlib.PurePath,
)
_HELD = (*TABLES, *ARRAYS, *SEQUENCES, *CELLS, *CELLS_TYPES)
_MOST_BITS = 10_000  # Python refuses to print very long integers
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")

Ids = tuple[int, ...]


class StandIn(str):
    """Readable text in the place of a value that could not be kept."""

    __slots__ = ()


class Held(StandIn):
    """For a table or an array. The process that saw it has a copy in `original`."""

    original: Any


class ObjectText(str):
    """An object such as a date, as text. Only the process that saw it has `original`."""

    original: Any = None


class ObjectFields(dict[Any, Any]):
    """An object such as a dataclass, by field. Only the process that saw it has `rebuild`."""

    rebuild: Callable[[dict[Any, Any]], Any] | None = None


def as_object_text(text: str, original: Any) -> ObjectText:
    made = ObjectText(text)
    made.original = original
    return made


def snapshot(value: Any, *, mask: bool = True, is_result: bool = False) -> Any:
    """A call's result is taken only once, so its tables are copied, and its figures drawn."""
    try:
        if type(value) is LLMRequest:
            return _request(value, mask)
        return (_ResultCopier if is_result else Copier)(mask).copy(value, ())
    except Exception:  # a value's own code may raise anything, and the run must go on
        return _describe(value, mask)


def has_changed(value: Any, kept: Any) -> bool:
    """Whether a value is no longer what its snapshot says."""
    if value is kept or isinstance(value, (str, LLMRequest)):
        return False
    try:
        if type(value) is type(kept) and value == kept:
            return False
    except Exception:  # as arrays raise, when asked for one truth value
        pass
    return bool(snapshot(value) != kept)


def holds_the_same(kept: Any, value: Any) -> bool:
    """Whether a dict's snapshot is of this dict too, as when validation changed no argument."""
    if type(kept) is not dict or type(value) is not dict or list(kept) != list(value):
        return False
    # A snapshot shares with a value only what is immutable, and needed no masking.
    return all(map(operator.is_, kept.values(), value.values()))


class Copier:
    """Copies one value. Each method's `within` has the ids of the containers around that part."""

    characters, items = MAX_CHARACTERS, MAX_ITEMS  # how many more of each it has room for

    def __init__(self, mask: bool) -> None:
        self.mask = mask

    def copy(self, value: Any, within: Ids) -> Any:
        kind = type(value)
        if kind is str:
            return self.text(value)
        if kind is int:
            bits = value.bit_length()
            return value if bits < _MOST_BITS else StandIn(f"<an integer of {bits:,} bits>")
        if kind is LLMRequest:
            return _request(value, self.mask)
        if kind is Reply:
            return self.reply(value)
        if kind is float:
            return value if math.isfinite(value) else as_object_text(str(value), value)
        if value is None or kind is bool or kind in (StandIn, Held, ObjectText):
            return value
        if kind is Messages:
            return value.masked() if self.mask else value
        if id(value) in within:
            return StandIn(f"<the {kind.__name__} that holds this>")
        if len(within) > MAX_DEPTH:
            return StandIn("<nested too deeply>")
        if kind is dict or kind is FrozenDict:
            return self.fields(value, (*within, id(value)))
        return self.composite(value, (*within, id(value)))

    def text(self, text: str) -> str:
        kept = redact(text) if self.mask else text
        if (length := len(kept)) > EXCERPT:
            if text.startswith("data:image/"):  # an Image has a limit of its own
                return text
            if length > self.characters:
                return StandIn(f"{kept[:EXCERPT]}… [{len(text):,} characters in all]")
        self.characters -= length
        return text if kept is text or kept == text else StandIn(kept)

    def reply(self, reply: Reply) -> Reply:
        calls = [ToolCall(c.name, self.copy(c.arguments, ()), c.id) for c in reply.tool_calls]
        if not self.mask:
            return reply.changed(tool_calls=calls)
        text, reasoning = redact(str(reply)), reply.reasoning and redact(reply.reasoning)
        state = reply.state and masked(freeze(reply.state))
        return Reply(text, calls, reply.usage, reasoning, state)

    def composite(self, value: Any, within: Ids) -> Any:
        kind = type(value)
        if kind is list:
            return self.elements(value, within)
        if isinstance(value, _WRITTEN_AS_TEXT):
            is_missing = value != value  # pandas' NaT, which pydantic fails on
            kept = as_object_text(
                str(value) if is_missing else to_jsonable_python(value, fallback=str), value
            )
            shown = redact(str(kept)) if self.mask else kept
            return kept if shown == kept else StandIn(shown)
        if kind is bytes and len(value) <= MAX_CHARACTERS:
            return as_object_text(_describe(value, self.mask), value)
        if (parts := _parts(value)) is not None:
            fields = ObjectFields(self.fields(parts[0], within))
            fields.rebuild = parts[1]
            return fields
        if isinstance(value, (list, tuple)):
            items = self.elements(value, within)
            return tuple(items) if isinstance(value, tuple) else items
        if kind is set and all(type(item) in (str, int, bool) for item in value):
            return set(self.elements(value, within))
        if is_a(value, "numpy.datetime64", "numpy.timedelta64"):
            return as_object_text(str(value), value)
        if is_a(value, "numpy.bool_", "numpy.floating"):  # by its text, or 0.1 gains digits
            return self.copy(bool(value) if value.dtype == bool else float(str(value)), within)
        for base, convert in ((str, str.__str__), (numbers.Integral, int), (float, float)):
            if isinstance(value, base):
                return self.copy(convert(value), within)
        return self.other(value, within)

    def other(self, value: Any, within: Ids) -> Any:
        return _describe(value, self.mask)

    def other_key(self, key: Any, within: Ids) -> Any:
        return _describe(key, self.mask)

    def room_for(self, count: int) -> int:
        room = count if count <= self.items else min(count, max(0, min(self.items, 100)))
        self.items -= room
        return room

    def elements(self, values: Any, within: Ids) -> list[Any]:
        room = self.room_for(len(values))
        copied = [self.copy(item, within) for item in itertools.islice(values, room)]
        if room < len(values):
            copied.append(StandIn(f"… [{len(values):,} items in all]"))
        return copied

    def fields(self, values: Mapping[Any, Any], within: Ids) -> dict[Any, Any]:
        room = self.room_for(count := len(values))
        copied: dict[Any, Any] = {}
        items = values.items() if room == count else itertools.islice(values.items(), room)
        for key, item in items:
            if type(key) is str:
                if self.mask:
                    if type(item) is str and item and is_secret_field(key):
                        item = StandIn(MASK)
                    key = self.text(key)
            elif type(key) is not int:
                plain = isinstance(key, (str, numbers.Integral))
                key = self.copy(key, within) if plain else self.other_key(key, within)
            if type(key) is StandIn and key in copied:  # two that read alike once they are masked
                key = StandIn(f"{key} {len(copied) + 1}")
            copied[key] = self.copy(item, within)
        if room < count:
            copied[StandIn("…")] = StandIn(f"[{count:,} items in all]")
        return copied


class _ResultCopier(Copier):
    cells = MAX_CELLS

    def other_key(self, key: Any, within: Ids) -> Any:
        is_kept = isinstance(key, _WRITTEN_AS_TEXT) or is_a(key, *CELLS)
        return self.copy(key, within) if is_kept else _describe(key, self.mask)

    def other(self, value: Any, within: Ids) -> Any:
        with contextlib.suppress(Exception):  # then the stand-in is all that there is
            if is_picture(value):  # to be shown. A fork could not make the figure from it.
                return ObjectFields(url=StandIn(Image(value).url))
            if (
                is_a(value, *_HELD)
                and (cells := math.prod(getattr(value, "shape", ()))) <= self.cells
            ):
                self.cells -= cells
                held = Held(_describe(value, self.mask))
                held.original = copy.deepcopy(value)
                return held
        return _describe(value, self.mask)


def _request(request: LLMRequest, mask: bool) -> LLMRequest:
    messages = request.messages.masked() if mask else request.messages
    if messages is request.messages and not request.settings:
        return request
    settings = freeze(snapshot(dict(request.settings), mask=mask))
    return dataclasses.replace(request, messages=messages, settings=settings)


def _parts(value: Any) -> tuple[Mapping[Any, Any], Callable[[dict[Any, Any]], Any] | None] | None:
    """An object's fields, and how to make such an object from them."""
    kind = type(value)
    if isinstance(value, BaseModel):
        return dict(value), lambda fields: kind.model_construct(**fields)
    if dataclasses.is_dataclass(kind):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
        return fields, functools.partial(_assemble, kind)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return value._asdict(), lambda fields: kind(**fields)
    if kind is collections.defaultdict:
        return value, functools.partial(kind, value.default_factory)
    if kind is ObjectFields:
        return value, value.rebuild
    if isinstance(value, Mapping):
        return value, kind if kind in (collections.Counter, collections.OrderedDict) else None
    return None


def _assemble(kind: type, fields: dict[str, Any]) -> Any:
    made: object = object.__new__(kind)
    for name, item in fields.items():
        object.__setattr__(made, name, item)
    return made


def _describe(value: Any, mask: bool) -> StandIn:
    if isinstance(value, (bytes, bytearray)):
        head = repr(bytes(value[:400]))
        return StandIn(f"<{len(value):,} bytes: {(redact(head) if mask else head)[:80]}>")
    try:
        # Without the address, equal calls in two runs have equal records.
        text = _ADDRESS.sub("", repr(value)[: EXCERPT * 2])
    except Exception:
        text = f"<{type(value).__name__}>"
    text = redact(text) if mask else text
    return StandIn(text if len(text) <= EXCERPT else f"{text[:EXCERPT]}…")
