"""Running calls at once, in a way that a fork can put in the same order again."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
from collections.abc import Awaitable, Sequence
from typing import TypeVar

from oxynb.base.threads import cancel_and_wait
from oxynb.runtime.frame import Frame

T = TypeVar("T")

# Names the branch that a task runs, by its place among the gathers of one call.
_branch = contextvars.ContextVar[tuple[Frame | None, str]]("oxynb_branch", default=(None, ""))


def branch_in(frame: Frame) -> str:
    owner, branch = _branch.get()
    return branch if owner is frame else ""


async def gather(frame: Frame, calls: Sequence[Awaitable[T]]) -> list[T]:
    if len(calls) == 1:
        return [await calls[0]]
    branch = branch_in(frame)
    frame.gathers[branch] = count = frame.gathers.get(branch, 0) + 1
    name = f"{branch}{count}"

    async def run(index: int, call: Awaitable[T]) -> T:
        _branch.set((frame, f"{name}.{index}/"))
        await mark(frame, f"{name}.{index}")
        return await call

    tasks = [asyncio.create_task(run(index, call)) for index, call in enumerate(calls)]
    try:
        outputs = await asyncio.gather(*tasks)
    except BaseException as error:
        try:
            if frame.execution.replay is not None and isinstance(error, Exception):
                await frame.execution.replay.await_reuse(frame, name)
        finally:
            await cancel_and_wait({task for task in tasks if not task.done()})
        for call in calls:
            if inspect.iscoroutine(call) and inspect.getcoroutinestate(call) == "CORO_CREATED":
                call.close()  # cancelled before its turn; Python would warn of it
        if isinstance(error, Exception):
            await mark(frame, name)
        raise
    await mark(frame, name)
    return outputs


async def mark(frame: Frame, name: str) -> None:
    """Name this moment of a call, so that a fork comes to it in the same order."""
    if frame.execution.replay is not None:
        await frame.execution.replay.await_mark(frame, name)
    frame.node.marks[name] = frame.execution.tick()
