"""What a run tells its subscribers, and the queue that keeps them off its path."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import threading
import warnings
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

from oxynb.base import threads
from oxynb.base.errors import OxyError, OxyWarning
from oxynb.base.secrets import redact

if TYPE_CHECKING:
    from oxynb.records.node import Node
    from oxynb.records.run import RunRecord
    from oxynb.runtime.run import Run

T = TypeVar("T")
EventType = Literal["opened", "streamed", "paused", "resumed", "updated", "closed", "ended"]


class Event(NamedTuple):
    """An event of a run, as a subscriber gets it. `node` is live, so it may have changed since."""

    type: EventType
    run: Run
    node: Node
    text: str = ""


class Feed:
    """Hands events to one subscriber, in order and in batches, on another thread."""

    def __init__(
        self,
        deliver: Callable[[list[Event]], None],
        name: str,
        *,
        interval: float = 0.0,
        patience: float | None = 1.0,
    ) -> None:
        self.patience = patience  # how long a finished run waits for its last events to arrive
        self._deliver, self._name, self._interval = deliver, name, interval
        self._events: deque[Event] = deque()
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._lock = threading.Lock()
        self._hurry = threading.Event()
        self._draining = False

    def push(self, event: Event) -> None:
        self._events.append(event)
        if not self._draining:
            self._begin_draining()

    def _begin_draining(self) -> None:
        with self._lock:
            idle, self._draining = not self._draining, True
        if idle:
            threads.submit(self._drain)

    async def flush(self, timeout: float | None) -> None:
        """Wait until all that was pushed has been delivered, or the time is up."""
        delivered: asyncio.Future[None] = threads.loop().create_future()
        self._waiting.append(delivered)
        if not self._hurry.is_set():
            self._hurry.set()
        if not self._draining:
            self._begin_draining()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await delivered

    def _drain(self) -> None:
        while True:
            self._hurry.wait(self._interval)
            self._hurry.clear()
            waiting = _taken(self._waiting)  # first, so that all their events are in this batch
            if events := _taken(self._events):
                try:
                    self._deliver(events)
                except BaseException as error:
                    for run in {event.run for event in events}:
                        report(run, self._name, error)
            if waiting:
                threads.loop().call_soon_threadsafe(_resolve_all, waiting)
            with self._lock:
                self._draining = False  # first, so that a push cannot slip past the next line
                if not self._events and not self._waiting:
                    return
                self._draining = True


Subscriber = Callable[[Event], object] | Feed


def _taken(queue: deque[T]) -> list[T]:
    return [queue.popleft() for _ in range(len(queue))]


def _resolve_all(futures: list[asyncio.Future[None]]) -> None:
    for future in futures:
        threads.resolve(future)


def feed_for(subscriber: Subscriber) -> Feed:
    if isinstance(subscriber, Feed):
        return subscriber
    name = f"Subscriber {getattr(subscriber, '__name__', type(subscriber).__name__)!r}"

    def deliver(events: list[Event]) -> None:
        for event in events:
            try:
                subscriber(event)
            except Exception as error:
                report(event.run, name, error)

    return Feed(deliver, name)


def report(run: RunRecord, who: str, error: BaseException) -> None:
    """Warn, once a run, that something beside it failed."""
    if any(warning.startswith(who) for warning in run.warnings):
        return
    cause = str(error) if isinstance(error, OxyError) else f"{type(error).__name__}: {error}"
    warn(run, f"{who} failed, and the run went on. {cause}")


# Set around runs that the user did not start, whose warnings show only when one is opened.
keeps_warnings = contextvars.ContextVar("oxynb_keeps_warnings", default=False)


def warn(run: RunRecord, text: str) -> None:
    if (text := redact(text)) not in run.warnings:
        run.warnings.append(text)
        if keeps_warnings.get():
            return
        with contextlib.suppress(OxyWarning):  # warnings may be set to raise
            warnings.warn_explicit(text, OxyWarning, "oxynb", 0)
