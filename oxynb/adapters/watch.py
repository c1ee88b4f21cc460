"""Which code is being watched, and under which node its calls go."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Callable, Collection, Iterator
from typing import Any

from oxynb.base import strands
from oxynb.base.errors import CallError, Failure
from oxynb.base.strands import Strand
from oxynb.records.messages import Messages, Reply, ToolCall
from oxynb.runtime.context import Context
from oxynb.runtime.handover import Handover, position_of


class Watch:
    """One attempt of one `External` call."""

    def __init__(self, repeatable: Collection[str]) -> None:
        self.repeatable = repeatable  # the names of tools
        self.is_over = False  # its function has returned, so what is left of it runs unwatched
        self.is_stopped = False  # what is left of it must make no call
        self.saw_a_model = False
        self.threads: set[Any] = set()  # of a checkpointer, that it has used
        self.limit: Failure | None = None  # one that was reached, which a framework may swallow
        self.raised: list[tuple[BaseException, Failure]] = []  # by its calls, the latest last
        self.at_the_end: dict[Handover, Callable[[], object]] = {}  # for calls that were left open

    @property
    def is_left_running(self) -> bool:
        """Whether code that is still at work was left to it by a function that returned."""
        return self.is_over and not self.is_stopped

    async def end_open_calls(self) -> None:
        """A stream that its function left unread ends as far as it went."""
        for handover, finish in reversed(list(self.at_the_end.items())):
            finish()
            await handover.ended()

    def traced(self, error: Exception) -> Exception:
        """An error that only passes through a call stays the failure of the call that raised it."""
        failures = (failure for raised, failure in reversed(self.raised) if raised is error)
        return CallError(failure) if (failure := next(failures, None)) else error

    def untraced(self, failure: Failure) -> BaseException | None:
        return next((raised for raised, each in reversed(self.raised) if each is failure), None)


class Place:
    """A call in progress, under which the calls of its own code go."""

    def __init__(self, watch: Watch, ctx: Context) -> None:
        self.watch, self.ctx, self._position = watch, ctx, position_of(ctx)
        self._is_a_model = ctx.record.kind == "llm"
        self.last_reply: Reply | None = None
        self.owner: Any = None  # the framework's own object, while a second hook may see its call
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
        is_inside = self._is_a_model or not strands.is_of(self._position[0])
        return not is_inside and not self.watch.is_left_running

    def shared(self, messages: list[dict[str, Any]]) -> Messages:
        """These, on top of the last request's, so that no message is copied or searched twice."""
        last = self._history
        if messages[: len(last)] != last.as_list():
            last = Messages()
        history = self._history = last + messages[len(last) :]
        return history

    def heard(self, reply: Reply, beside: tuple[Strand, ...], own: Strand) -> None:
        """From a model on the strand `own`, whose turn before that is then over."""
        self.last_reply = reply
        kept = {strand: call for strand, call in list(self._asked.items()) if strand[:-1] != own}
        self._asked = kept | dict(zip(beside, reply.tool_calls, strict=True))

    def strand_for(self, name: str, arguments: Any, call_id: str) -> Strand | None:
        """The strand that was kept for a tool's call, if a model asked for it."""
        named = [(s, call) for s, call in reversed(list(self._asked.items())) if call.name == name]
        exact = (s for s, call in named if call_id and call.id == call_id)
        alike = (s for s, call in named if call.arguments == arguments)
        for strand in (*exact, *alike, *dict(named)):
            if self._asked.pop(strand, None):
                return strand
        return None


_here = contextvars.ContextVar[Place | None]("oxynb_place", default=None)


def here() -> Place | None:
    """None for code that is not being watched."""
    place = _here.get()
    return place if place is not None and place.is_watching() else None
