"""A live value as a model is given it. Unlike a snapshot, this has no stand-in for any object."""

from __future__ import annotations

import array
import collections
import itertools
import sys
from collections.abc import Collection, Iterable, Iterator, MappingView, Sequence, Set, ValuesView
from typing import Any

from oxynb.base.libraries import ARRAYS, SEQUENCES, TABLES, is_a
from oxynb.records.images import Image, figure_of, is_picture
from oxynb.records.snapshots import MAX_ITEMS, Copier, Ids
from oxynb.records.tables import array_data, table_text
from oxynb.records.values import PICTURE, SCALARS, as_text

MAX_MODEL_TEXT = 20_000
ROOM_FOR_A_NOTE = 200
MOST_PARTS = 100

_LISTS = (Sequence, Set, ValuesView, collections.deque, array.array)


class _Reading(Copier):
    def __init__(self, limit: int) -> None:
        self.mask, self.limit = False, limit
        self.pictures: list[Any] = []

    def composite(self, value: Any, within: Ids) -> Any:
        if isinstance(value, Image) or is_picture(value):
            self.pictures.append(value)
            return PICTURE
        if isinstance(value, BaseException):
            return f"{type(value).__name__}: {value}"
        try:
            return super().composite(value, within)
        except Exception as error:  # a value's own code may raise anything
            return f"[a {type(value).__name__} that could not be read: {type(error).__name__}]"

    def other_key(self, key: Any, within: Ids) -> Any:
        return as_text(self.copy(key, within))

    def other(self, value: Any, within: Ids) -> Any:
        value = value.data if is_a(value, "pandas.io.formats.style.Styler") else value
        if is_a(value, *TABLES):
            return table_text(value, self.limit)
        if is_a(value, *ARRAYS):
            return self.copy(array_data(value, self.limit), within)
        if is_a(value, "sqlite3.Row"):
            return self.copy(dict(value), within)
        if isinstance(value, (bytes, bytearray, Iterator)):  # to read an iterator would empty it
            return super().other(value, within)
        has_text, is_mute = _defines(value, "__str__"), _is_mute(value)
        is_list = isinstance(value, _LISTS) and not (has_text and isinstance(value, Sequence))
        if is_list or is_a(value, *SEQUENCES):
            return self.elements(value, within)
        if is_mute and isinstance(value, Collection):
            return self.elements(value, within)
        return super().other(value, within) if is_mute else self.text(str(value))


def _defines(value: Any, method: str) -> bool:
    return getattr(type(value), method) is not getattr(object, method)


def _is_mute(value: Any) -> bool:
    """Whether its text would be only its class and its address."""
    return not (_defines(value, "__str__") or _defines(value, "__repr__"))


def _read(value: Any, limit: int) -> tuple[str, list[Any]]:
    reading = _Reading(limit)
    return as_text(reading.copy(value, ())), reading.pictures


def uncut_text(value: Any) -> str:
    """A live value as text, with no secret masked, and nothing of any sensible size left out."""
    return _read(value, 10 * MAX_ITEMS)[0]


def _for_model(value: Any) -> tuple[str, list[Any]]:
    limit = MAX_MODEL_TEXT - ROOM_FOR_A_NOTE
    text, pictures = (str(value), []) if isinstance(value, str) else _read(value, limit)
    if len(text) <= MAX_MODEL_TEXT:
        return text, pictures
    note = f"[truncated: these are the first {MAX_MODEL_TEXT:,} of {len(text):,} characters]"
    return f"{text[:MAX_MODEL_TEXT]}\n{note}", pictures


def text_for_model(value: Any) -> str:
    """A result as a model is given it: capped, with a note if it was cut."""
    return _for_model(value)[0]


def content_for_model(value: Any) -> str | list[dict[str, Any]]:
    """A message's content: text, or parts if the value holds pictures."""
    text, pictures = _for_model(value)
    if not pictures:
        return text
    is_sequence = type(value) in (list, tuple) and len(value) <= MOST_PARTS
    parts: list[dict[str, Any]] = []
    for text, pictures in map(_for_model, value if is_sequence else [value]):
        if text != PICTURE:
            parts.append({"type": "text", "text": text})
        for picture in pictures:
            url = (picture if isinstance(picture, Image) else Image(picture)).url
            parts.append({"type": "image_url", "image_url": {"url": url}})
    return parts


def settled(result: Any, depth: int = 0) -> Any:
    """A function's result, with its iterators read and its figures drawn.

    That must be done on the function's own thread, and only if a model is to read the result.
    """
    kind = type(result)
    if kind in SCALARS:
        return result
    if isinstance(result, MappingView):
        return list(result)  # type: ignore[call-overload]
    if kind in (dict, list, tuple) and not figure_of(result):
        if depth > 2 or len(result) > MOST_PARTS:
            return result
        before = list(result.values() if kind is dict else result)
        after = [settled(item, depth + 1) for item in before]
        if all(old is new for old, new in zip(before, after, strict=True)):
            return result
        return dict(zip(result, after, strict=True)) if kind is dict else kind(after)
    if is_picture(result):
        image = Image(result)
        if (figure := figure_of(result)) and (pyplot := sys.modules.get("matplotlib.pyplot")):
            pyplot.close(figure)  # or the next chart would be drawn over it
        return image
    if is_a(result, "polars.LazyFrame"):
        return result.collect()
    is_lazy = (
        _is_mute(result) and isinstance(result, Iterable) and not isinstance(result, Collection)
    )
    return _read_ahead(iter(result)) if is_lazy or isinstance(result, Iterator) else result


def _read_ahead(items: Iterator[Any]) -> list[Any]:
    read, room = list[Any](), MAX_MODEL_TEXT - ROOM_FOR_A_NOTE
    for item in itertools.islice(items, MAX_MODEL_TEXT):
        room -= len(uncut_text([item := settled(item, 2)]))
        if room < 0 and read:
            return [*read, f"[truncated: these are the first {len(read):,} items, and more follow]"]
        read.append(item)
    return read
