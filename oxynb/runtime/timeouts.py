"""A call's timeouts, which stand still while it waits for a person or for the bank."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

from oxynb.base import threads
from oxynb.base.clock import timestamp
from oxynb.records.node import Delay
from oxynb.runtime.frame import Frame

T = TypeVar("T")


class Clock:
    """Several calls below one may stop its clock at once, so it counts them."""

    def __init__(self) -> None:
        self.timers: list[asyncio.Timeout] = []
        self.pauses, self.paused_since = 0, 0.0
        self._holds = 0
        self._time_left: dict[asyncio.Timeout, float] = {}

    def stop(self) -> None:
        self._holds += 1
        if self._holds == 1:
            now, running = threads.loop().time(), [t for t in self.timers if not t.expired()]
            self._time_left = {timer: (timer.when() or now) - now for timer in running}
            for timer in running:
                timer.reschedule(None)

    def start(self) -> None:
        self._holds -= 1
        for timer, left in self._time_left.items() if self._holds == 0 else ():
            if timer in self.timers:
                timer.reschedule(threads.loop().time() + left)


def _clock_of(frame: Frame) -> Clock:
    if frame.clock is None:
        frame.clock = Clock()
    return frame.clock


async def within(
    frame: Frame, seconds: float, work: Awaitable[T], late: Callable[[], Exception]
) -> T:
    """Await some work, or raise `late()`. Time in which the clock is stopped is free."""
    timer, timers = asyncio.timeout(seconds), _clock_of(frame).timers
    timers.append(timer)
    try:
        async with timer:
            output = await work
    except TimeoutError:
        if not timer.expired():
            raise
    finally:
        timers.remove(timer)
    if timer.expired():  # even if the work swallowed its cancellation
        raise late()
    return output


@contextlib.contextmanager
def clocks_stopped(*frames: Frame) -> Iterator[None]:
    """Keep this stretch from counting against the timeouts of these calls."""
    clocks = [frame.clock for frame in frames if frame.clock is not None]
    for clock in clocks:
        clock.stop()
    try:
        yield
    finally:
        for clock in clocks:
            clock.start()


@contextlib.contextmanager
def paused(frame: Frame) -> Iterator[None]:
    """A wait for a person. It is recorded in this call and its callers, and times none out."""
    clocks = {each: _clock_of(each) for each in frame.lineage()}
    for clock in clocks.values():
        clock.pauses += 1
        if clock.pauses == 1:
            clock.paused_since = timestamp()
    try:
        with clocks_stopped(*clocks):
            yield
    finally:
        for each, clock in clocks.items():
            clock.pauses -= 1
            if clock.pauses == 0:
                each.node.delays += (Delay("paused", clock.paused_since, timestamp()),)
                each.execution.emit("updated", each.node)


@contextlib.contextmanager
def waiting(frame: Frame) -> Iterator[None]:
    """Record this stretch as one in which the call did no work. Its clock goes on."""
    start = timestamp()
    try:
        yield
    finally:
        frame.node.delays += (Delay("waiting", start, timestamp()),)
