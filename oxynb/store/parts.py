"""The values in scopes, encoded so that a small change to a large one costs little.

Every run records the scopes that it started from. So a list or a dict is cut into a tree of parts,
each long part is a blob, and the next run needs new blobs only for the parts that have changed.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from oxynb.records.messages import Messages
from oxynb.store.codec import LONG_TEXT, Encoder, Json, references

WIDTH = 4  # the items in a part, or the parts in a larger one
LONG_PART = 200  # characters. A full part is likely to stay as it is, so it is worth a blob sooner.


class Encoded(NamedTuple):
    """A snapshot with its JSON, which `Encoder.text` takes in its place."""

    kept: Any
    json: Json
    inner: Sequence[Encoded] = ()


NOTHING = Encoded(None, Json("null"))


def encode(kept: Any, encoder: Encoder, last: Encoded = NOTHING, long: int = LONG_TEXT) -> Encoded:
    """`last` is an earlier state of the value. What they share is taken to be in the bank."""
    if _is_same(kept, last.kept):
        return last
    if type(kept) is Messages:
        return Encoded(kept, _conversation(kept, encoder, last))
    if type(kept) not in (list, dict):
        return Encoded(kept, encoder.json(kept))
    earlier = itertools.chain(last.inner, itertools.repeat(NOTHING))
    if len(kept) > WIDTH:
        size = _size_of_parts(len(kept))
        inner = [
            encode(part, encoder, next(earlier), LONG_PART if len(part) == size else LONG_TEXT)
            for part in _cut(kept, size)
        ]
        json = encoder.joined([part.json for part in inner])
    elif type(kept) is dict:
        inner = [encode(item, encoder, next(earlier)) for item in kept.values()]
        json = encoder.json({key: item.json for key, item in zip(kept, inner, strict=True)})
    else:
        inner = [encode(item, encoder, next(earlier)) for item in kept]
        json = encoder.json([item.json for item in inner])
    if len(json) >= long:
        json = encoder.blob(json)
    # What needs no blob is short, so it is quickly encoded again, and not worth the memory.
    return Encoded(kept, json, inner if references(json) else ())


def _is_same(kept: Any, earlier: Any) -> bool:
    """By identity, which a scope's snapshots keep for all that has not changed."""
    if kept is earlier or type(kept) is not type(earlier) or type(kept) not in (list, dict):
        return kept is earlier
    if len(kept) != len(earlier) or not all(map(operator.is_, kept, earlier)):
        return False
    return type(kept) is list or all(map(operator.is_, kept.values(), earlier.values()))


def _size_of_parts(length: int) -> int:
    """A power of WIDTH, so that the cuts stay where they are as the value grows."""
    size = WIDTH
    while size * WIDTH < length:
        size *= WIDTH
    return size


def _cut(kept: list[Any] | dict[Any, Any], size: int) -> list[Any]:
    items = iter(kept.items() if isinstance(kept, dict) else kept)
    return [type(kept)(itertools.islice(items, size)) for _ in range(0, len(kept), size)]


def _conversation(kept: Messages, encoder: Encoder, last: Encoded) -> Json:
    earlier = last.kept
    if type(earlier) is Messages and earlier.thread is kept.thread and len(earlier) <= len(kept):
        return encoder.history(kept[len(earlier) :], after="".join(references(last.json)))
    return encoder.json(kept)
