"""A request as the parts that a plan's steps stand for.

A small model chooses well who should do a step, but words the step badly: asked to "delete the
file old.txt", it tells its agent only "old.txt". So the user's own words are passed on.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

BACKGROUND = "\n\nBackground:\n"  # what follows is known, and asks for nothing

_THEN = r"(?:and )?(?:then|after that|afterwards)\b"
_BREAK = re.compile(rf"(?<=[.?!;])\s+|\n+|,?(?<! and)\s+(?={_THEN})", re.IGNORECASE)
_TURN = re.compile(rf"[,;]?(?<! and)\s+(?={_THEN},? \w)", re.IGNORECASE)
_STARTS_LATER = re.compile(rf"{_THEN},?\s*", re.IGNORECASE)


def parts_of(request: str, count: int) -> list[str] | None:
    """The request in this many parts, if it falls into them."""
    asked, heading, background = request.partition(BACKGROUND)
    parts = [asked] if count == 1 else [part for part in _BREAK.split(asked) if part.strip()]
    return [part + heading + background for part in parts] if len(parts) == count else None


def stated_steps(request: str) -> int:
    """How many sentences and clauses it has, if a "then" shows that they are steps."""
    found = [part for part in _BREAK.split(request.partition(BACKGROUND)[0]) if part.strip()]
    return len(found) if any(map(starts_later, found[1:])) else 0


def in_turn(request: str) -> list[str]:
    """What it asks for first, and then what follows each "then"."""
    asked, heading, background = request.partition(BACKGROUND)
    return [as_task(part) + heading + background for part in _TURN.split(asked)]


def starts_later(part: str) -> bool:
    return _STARTS_LATER.match(part) is not None


def as_task(part: str) -> str:
    """Without the "then", which means nothing to whoever is told only this part."""
    match = _STARTS_LATER.match(part)
    return part[match.end() :] if match else part


def with_background(task: str, facts: Sequence[str]) -> str:
    if not facts:
        return task
    return task + ("\n" if BACKGROUND in task else BACKGROUND) + "\n".join(facts)
