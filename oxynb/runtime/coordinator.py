"""For a component whose callees work on its own state, as a team's members do on its board.

Such calls are joined: a fork runs them whenever it runs their coordinator, and keeps them in their
recorded order. What comes from outside the calls is recorded too, so a fork rebuilds that state.
"""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator, Callable
from typing import Any, NamedTuple, TypeVar

from oxynb.records.node import JOINED
from oxynb.records.snapshots import snapshot
from oxynb.records.values import plain
from oxynb.runtime.call_scopes import scopes_of
from oxynb.runtime.context import Context, frame_of
from oxynb.runtime.gather import mark
from oxynb.runtime.namespace import Namespace
from oxynb.runtime.oxy import Oxy
from oxynb.runtime.slots import Slots

T = TypeVar("T")
EVENTS = "outside"  # their key in the coordinator's own scope, as stored runs have it


class Outcome(NamedTuple):
    """A call that has ended. Its failure, if any, is in `ctx.record`."""

    ctx: Context
    oxy: Oxy
    output: Any


class Coordinator:
    def __init__(self, ctx: Context) -> None:
        self._frame = frame_of(ctx)
        self._execution = self._frame.execution

    @property
    def namespace(self) -> Namespace:
        """What each component may call."""
        return self._frame.namespace

    async def call(self, name: str, input: Any) -> Outcome:
        """Call any component, such as one that a member has added."""
        callee = await self._execution.call(self._frame, name, input, permitted=True)
        return Outcome(Context(callee), callee.oxy, callee.output)

    def has_called(self, ctx: Context) -> bool:
        return frame_of(ctx).parent is self._frame

    async def join(self, ctx: Context) -> None:
        """For a callee, before it touches the shared state. A retry joins again."""
        marks = ctx.record.marks
        await mark(frame_of(ctx), f"{JOINED} {len(marks)}" if JOINED in marks else JOINED)

    def record_event(self, event: dict[str, Any]) -> None:
        """Something that came from outside the calls, such as a person's edit or a timeout."""
        scopes_of(self._frame).record("node", "extend", (EVENTS,), [snapshot(event)])
        self._execution.emit("updated", self._frame.node)

    @property
    def is_in_fork(self) -> bool:
        return self._execution.replay is not None

    async def recorded_events(self) -> AsyncIterator[dict[str, Any]]:
        """In a fork: the original's events, each at its moment."""
        assert self._execution.replay is not None
        async for (event,) in self._execution.replay.changes_to(self._frame, EVENTS):
            yield plain(event)

    async def sleep(self, seconds: float) -> None:
        """Pauses do not count. A fork first replays its record, which says which waits ran out."""
        await self._execution.debugger.sleep(seconds)
        if self._execution.replay is not None:
            await self._execution.replay.caught_up()

    def run_inside(self, act: Callable[[], T]) -> T:
        """For code that comes from outside the run, so that the run's masks apply to it."""
        return self._execution.context.copy().run(act)


async def call_part(
    ctx: Context,
    part: Oxy,
    input: Any,
    refusal: Exception | None = None,
    slots: Slots | None = None,
) -> Outcome:
    """A part of a call has its own node, needs no definition, and has its caller's permissions.

    With a `refusal`, it is recorded as refused. With `slots`, its caller holds one meanwhile.
    """
    frame = frame_of(ctx)
    async with slots.held_by(frame) if slots else contextlib.nullcontext():
        callee = await frame.execution.call(frame, part.name, input, part=part, refusal=refusal)
    return Outcome(Context(callee), callee.oxy, callee.output)


def is_part(ctx: Context) -> bool:
    return frame_of(ctx).is_part
