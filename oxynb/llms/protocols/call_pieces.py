"""Putting streamed tool calls together, so that none runs twice, or on the wrong arguments.

A piece has an index and an id to say which call it belongs to. Servers leave out either, repeat
them, or change them as they go. Some send `{}` before the arguments, or all of a call once more.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from oxynb.llms.content import parse_arguments

MOST_CALLS = 1_000
# The model reads this, in the place of a result.
UNCLEAR = "(they arrived in unclear pieces, so nothing ran; make one call at a time)"

_SPACE = re.compile(r"\s*")
_decode = json.JSONDecoder().raw_decode


class Piece(NamedTuple):
    position: int | None  # its index
    id: str
    name: str
    text: str  # of the arguments
    extra: Mapping[str, Any] | None = None  # what its server wants back with the call


class Call(NamedTuple):
    name: str
    arguments: dict[str, Any] | str  # text, if it must not run
    id: str
    extra: Mapping[str, Any]


class _Broken(Exception):
    """Read this way, the pieces are not calls."""


class _Unclear(Exception):
    """They are calls, but may mean more than one thing."""


@dataclass
class _Group:
    """Pieces whose labels agree. That is one call, unless the server uses its labels again."""

    position: int | None
    id: str
    name: str = ""
    texts: list[str] = field(default_factory=list)
    length: int = 0
    named_at: set[int] = field(default_factory=set)  # places in its text
    extra: dict[str, Any] = field(default_factory=dict)

    def agrees_with(self, piece: Piece) -> bool:
        return (piece.position in (None, self.position) or self.position is None) and (
            piece.id in ("", self.id) or not self.id
        )

    def add(self, piece: Piece) -> None:
        self.id = self.id or piece.id
        if piece.name:
            self.name += piece.name * (piece.name != self.name)
            self.named_at.add(self.length)
        if piece.text:
            self.texts.append(piece.text)
            self.length += len(piece.text)
        self.extra |= piece.extra or {}

    def is_another_tool(self, name: str) -> bool:
        is_rest_of_name = bool(self.id) and not self.texts
        return bool(name and self.name) and name != self.name and not is_rest_of_name


def assembled(pieces: Sequence[Piece]) -> tuple[list[Call], str]:
    """The calls, and a remark if the pieces needed more than joining."""
    readings = (
        pieces,
        [piece._replace(id="") for piece in pieces],
        [piece._replace(position=None) for piece in pieces],
        [piece._replace(id="", position=None) for piece in pieces],
    )
    for reading in readings:
        try:
            groups = _groups(reading)
            _refuse_lost_arguments(groups)
            return _calls(groups)
        except _Broken:
            continue
        except _Unclear:
            remark = "The server sent its calls in pieces that could mean several things. None ran."
            return _spoilt(pieces), remark
    return _what_is_whole(pieces), ""


def _groups(pieces: Sequence[Piece]) -> list[_Group]:
    groups: list[_Group] = []
    for piece in pieces:
        group = next((each for each in reversed(groups) if each.agrees_with(piece)), None)
        if group is None or group.is_another_tool(piece.name):
            if not (piece.name or piece.text or piece.id):
                continue
            if len(groups) == MOST_CALLS:
                raise _Broken
            groups.append(group := _Group(piece.position, piece.id))
        group.add(piece)
    return groups


def _refuse_lost_arguments(groups: list[_Group]) -> None:
    """A call with no arguments would run on its defaults, so the next must not have taken them."""
    for group in groups:
        _values(group)  # if one is broken, that is the better explanation
    for group, following in itertools.pairwise(groups):
        if not group.texts and group.position == following.position:
            raise _Unclear


def _values(group: _Group) -> list[tuple[dict[str, Any], bool]]:
    """The objects in its text, each with whether the tool's name came just before it."""
    if not group.name:
        raise _Broken
    with contextlib.suppress(_Broken):
        found = _objects("".join(group.texts))
        return [(value, at in group.named_at) for at, value in found] or [({}, True)]
    # Some send all of the text so far in each piece.
    texts = [text for text in group.texts if text != "{}"]
    if all(longer.startswith(text) for text, longer in itertools.pairwise(texts)):
        return [(value, True) for _, value in _objects(texts[-1])]
    raise _Broken


def _objects(text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    at = 0
    while (start := _SPACE.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        try:
            end = _decode(text, start)[1]
        except (ValueError, RecursionError):
            raise _Broken from None
        if isinstance(value := parse_arguments(text[start:end]), str):
            raise _Broken
        yield at, value
        at = end


def _calls(groups: list[_Group]) -> tuple[list[Call], str]:
    calls: list[Call] = []
    remark = ""
    for group in groups:
        own: list[dict[str, Any]] = []
        for value, is_named in _values(group):
            like = next((each for each in own if _overlap(each, value)), None)
            if like is None:
                if own and not is_named:
                    raise _Unclear
                own.append(value)
            elif (is_named and not group.id) or (like and value and like != value):
                raise _Unclear  # a repeat, a correction or a second call
            else:
                like.update(value)
                remark = f"The server sent the call to {group.name} more than once. It counts once."
        twins = [c for c in calls if group.id and (c.id, c.name) == (group.id, group.name)]
        if any(_overlap(twin.arguments, value) for twin in twins for value in own):
            raise _Unclear  # its index says that it is another call, and its id that it is not
        calls += [Call(group.name, value, group.id, group.extra) for value in own]
    return calls, remark


def _overlap(one: Any, other: Any) -> bool:
    return bool(one.items() <= other.items() or other.items() <= one.items())


def _spoilt(pieces: Sequence[Piece]) -> list[Call]:
    named = {piece.name: piece for piece in reversed(pieces) if piece.name}
    return [Call(p.name, UNCLEAR, p.id, p.extra or {}) for p in reversed(named.values())]


def _what_is_whole(pieces: Sequence[Piece]) -> list[Call]:
    """The model broke its JSON, or was cut off. Its other calls stand, if they are surely whole."""
    try:
        groups = _groups(pieces)
    except _Broken:
        return _spoilt(pieces)
    if not all(group.name for group in groups):
        return _spoilt(pieces)
    return [
        Call(group.name, parse_arguments("".join(group.texts)) or UNCLEAR, group.id, group.extra)
        for group in groups
    ]
