"""Which code is being watched, and under which node its calls go."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Callable, Collection, Iterator
from typing import Any

from oxynb.base import strands
from oxynb.base.errors import Failure
from oxynb.base.strands import Strand
from oxynb.records.messages import Messages, ToolCall
from oxynb.runtime.context import Context
from oxynb.runtime.handover import position_of


class Watch:
    """One attempt of one `External` call."""

    def __init__(self, repeatable: Collection[str]) -> None:
        self.repeatable = repeatable  # the names of tools
        self.is_over = False  # its function has returned, so what is left of it runs unwatched
        self.is_stopped = False  # what is left of it must make no call
        self.saw_a_model = False
        self.limit: Failure | None = None  # one that was reached, which a framework may swallow
        self.last_failure: tuple[BaseException, Failure] | None = None
        self.at_the_end: dict[object, Callable[[], None]] = {}  # for calls that were left open


class Place:
    """A call in progress, under which the calls of its own code go."""

    def __init__(self, watch: Watch, ctx: Context) -> None:
        self.watch, self.ctx, self._position = watch, ctx, position_of(ctx)
        self._history = Messages()
        self._asked: dict[Strand, ToolCall] = {}  # by a model here, and not yet made

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        token = _here.set(self)
        try:
            with strands.on(self._position):
                yield
        finally:
            _here.reset(token)

    def is_watching(self) -> bool:
        # What a model calls to do its work is that same call. A run begun here records its own.
        is_inside = self.ctx.record.kind == "llm" or not strands.is_of(self._position[0])
        return not (self.watch.is_over or is_inside)

    def shared(self, messages: list[dict[str, Any]]) -> Messages:
        """These, on top of the last request's, so that no message is copied or searched twice."""
        last = self._history
        if messages[: len(last)] != last.as_list():
            last = Messages()
        history = self._history = last + messages[len(last) :]
        return history

    def expect(self, calls: tuple[ToolCall, ...], beside: tuple[Strand, ...], own: Strand) -> None:
        """A model on the strand `own` has asked for these. Its turn before that is over."""
        kept = {strand: call for strand, call in list(self._asked.items()) if strand[:-1] != own}
        self._asked = kept | dict(zip(beside, calls, strict=True))

    def strand_for(self, name: str, arguments: Any, call_id: str) -> Strand | None:
        """The strand that was kept for a tool's call, if a model asked for it."""
        named = [(s, call) for s, call in reversed(list(self._asked.items())) if call.name == name]
        exact = (s for s, call in named if call.id == call_id or call.arguments == arguments)
        for strand in exact:
            if self._asked.pop(strand, None):
                return strand
        return None


_here = contextvars.ContextVar[Place | None]("oxynb_place", default=None)


def here() -> Place | None:
    """None for code that is not being watched."""
    place = _here.get()
    return place if place is not None and place.is_watching() else None
