"""A call through the pipeline whose work is done by the code that asked for it.

Another framework's code is on its own thread or loop, and must do its work there. So the pipeline
runs on our loop as always, and where it comes to `execute`, it gives that code a `Turn`.
"""

from __future__ import annotations

import asyncio
import queue
from typing import Any, NamedTuple

from oxynb.base import strands, threads
from oxynb.base.strands import Strand
from oxynb.records.messages import calls_by
from oxynb.records.node import Node
from oxynb.runtime import late
from oxynb.runtime.context import Context, frame_of
from oxynb.runtime.oxy import Oxy


class Turn(NamedTuple):
    """Do the work now, with this input. A person's retry brings another turn."""

    ctx: Context
    input: Any


class Ended(NamedTuple):
    node: Node | None  # None if the call was stopped
    output: Any = None
    exception: BaseException | None = None
    strands: tuple[Strand, ...] = ()  # one for each tool that a model's reply asks for


class Handover:
    """`work` and `ended` are for our loop. The rest is for the code that does the work."""

    def __init__(self, caller: Context, part: Oxy) -> None:
        self._caller, self._part = frame_of(caller), part
        self._news: queue.SimpleQueue[Turn | Ended] = queue.SimpleQueue()
        self._waiter: asyncio.Future[None] | None = None
        self._wakes_main = False
        self._task: asyncio.Task[None] | None = None
        self._result: threads.Outcome | None = None

    def start(self, input: Any, strand: Strand) -> None:
        execution = self._caller.execution
        context = execution.context.copy()
        context.run(strands.begin, execution.next_tick, strand)
        context.run(threads.inside_thread.set, True)

        def begin() -> None:
            self._task = execution.loop.create_task(self._call(input, strand), context=context)
            self._task.add_done_callback(self._tell_if_stopped)

        threads.post(execution.loop, begin)

    def next(self) -> Turn | Ended:
        if threads.is_main():  # which serves the widgets meanwhile
            self._wakes_main = True
            threads.wait_until(lambda: not self._news.empty(), hold_tasks=True)
        return self._news.get()

    async def anext(self) -> Turn | Ended:
        self._waiter = asyncio.get_running_loop().create_future()
        if self._news.empty():
            await self._waiter
        return self._news.get()

    def give(self, output: Any, error: Exception | None = None) -> None:
        """End a turn."""
        assert self._result is not None
        threads.post(threads.loop(), threads.resolve, self._result, (output, error))

    def abandon(self) -> None:
        threads.post(threads.loop(), self._cancel)

    def _cancel(self) -> None:
        assert self._task is not None
        self._task.cancel()

    async def work(self, ctx: Context, input: Any) -> Any:
        self._result = result = threads.loop().create_future()
        self._tell(Turn(ctx, input))
        try:
            output, error = await asyncio.shield(result)
        except asyncio.CancelledError:
            if self._part.kind == "tool":
                late.left_in_thread(frame_of(ctx), result, "its code may have gone on")
            raise
        if error is not None:
            raise error
        return output

    async def ended(self) -> None:
        assert self._task is not None
        await asyncio.wait([self._task])

    async def _call(self, input: Any, strand: Strand) -> None:
        execution, part = self._caller.execution, self._part
        frame = await execution.call(self._caller, part.name, input, part=part)
        # The tools of one turn never depend on each other, in whatever order they come to run.
        beside = tuple((*strand, execution.tick()) for _ in calls_by(frame.output))
        self._tell(Ended(frame.node, frame.output, frame.exception, beside))

    def _tell_if_stopped(self, task: asyncio.Task[None]) -> None:
        if task.cancelled() or task.exception():
            self._tell(Ended(None))

    def _tell(self, news: Turn | Ended) -> None:
        self._news.put(news)
        if (waiter := self._waiter) is not None:
            threads.post(waiter.get_loop(), threads.resolve, waiter)
        if self._wakes_main:
            threads.announce()


def output_may_change(ctx: Context) -> bool:
    """Whether a person or an aspect may yet put something else in the place of its output."""
    frame = frame_of(ctx)
    points = frame.execution.debugger.breakpoints
    if any(point.when != "before" and point.covers(frame.node) for point in points):
        return True
    aspects = (*frame.namespace.outer, *frame.inherited)
    return not all(
        getattr(each, "only_watches", False) or getattr(each, "after_cache", False)
        for each in aspects
    )


def position_of(ctx: Context) -> strands.Position:
    """Where the calls that this one makes begin."""
    frame = frame_of(ctx)
    return frame.execution.next_tick, frame.strand
