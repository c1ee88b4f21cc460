"""Each task's strand: the ticks at which it, and the tasks that it came from, were started.

A fork tells from strands which calls could have depended on which.
"""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
from collections.abc import Callable, Iterator
from typing import Any

Strand = tuple[int, ...]
Position = tuple[Callable[[], int], Strand]  # a run's clock, and a strand of that run

_current = contextvars.ContextVar[Position | None]("strand", default=None)


def begin(clock: Callable[[], int], strand: Strand = ()) -> None:
    """Put this context on a strand of the run that has this clock: by default its first."""
    _current.set((clock, strand))


@contextlib.contextmanager
def on(position: Position | None) -> Iterator[None]:
    token = _current.set(position)
    try:
        yield
    finally:
        _current.reset(token)


def is_of(clock: Callable[[], int]) -> bool:
    """Whether this context comes from the run that has this clock."""
    return (known := _current.get()) is not None and known[0] is clock


def next_to_this() -> Position | None:
    """For work that is started now, and goes on by itself."""
    if known := _current.get():
        clock, strand = known
        return clock, (*strand, clock())
    return None


def split() -> None:
    """Make this context a strand of its own."""
    _current.set(next_to_this())


def current() -> Strand:
    return known[1] if (known := _current.get()) else ()


def new_task(loop: asyncio.AbstractEventLoop, work: Any, **options: Any) -> asyncio.Task[Any]:
    """The loop's task factory, so that asyncio's own gather and task groups count too."""
    if options.get("context") is None:
        options["context"] = contextvars.copy_context()
        options["context"].run(split)
    return asyncio.Task(work, loop=loop, **options)
