"""Running code with the model and tool calls of any framework in it taken through the pipeline."""

from __future__ import annotations

import asyncio
import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any

from oxynb.adapters import patches
from oxynb.adapters.watch import Place, Watch
from oxynb.base import threads
from oxynb.base.errors import CallError
from oxynb.records.node import UNKNOWN_SERVER
from oxynb.runtime.context import Context
from oxynb.runtime.user_function import advise_main_thread


async def run_watched(
    ctx: Context,
    code: Callable[[], Any],
    *,
    is_async: bool,
    repeatable: Iterable[str],
    main_thread: bool,
) -> Any:
    place = Place(watch := Watch(frozenset(repeatable)), ctx)
    try:
        work = code
        if not is_async:
            work = await threads.in_thread(functools.partial(_run, place, code), main=main_thread)
        if is_async or inspect.iscoroutine(work):  # as a lambda may give
            work = await _on_its_loop(_arun(place, work))
    except asyncio.CancelledError:
        watch.is_stopped = True
        raise
    except Exception as error:
        await _conclude(ctx, watch)
        if (traced := watch.traced(error)) is not error:
            raise traced from error
        if not main_thread:
            advise_main_thread(error)
        raise
    await _conclude(ctx, watch)
    return work


async def _on_its_loop(work: Any) -> Any:
    """The user's own, if there is one. A client's connections work on only one loop."""
    if there := threads.cells_loop():
        return await threads.on_cells_loop(work, there)
    return await threads.awaited_on(threads.guest_loop(), work)


# These two intercept on the code's own thread, so code that was stopped is held until it returns.


def _run(place: Place, code: Callable[[], Any]) -> Any:
    with patches.intercepting(), place.entered():
        return code()


async def _arun(place: Place, work: Any) -> Any:
    with patches.intercepting(), place.entered():
        try:
            return await (work if inspect.iscoroutine(work) else work())
        except KeyboardInterrupt:  # on the notebook's loop, it lands in whichever task is running
            place.ctx.run.cancel()
            raise asyncio.CancelledError from None


async def _conclude(ctx: Context, watch: Watch) -> None:
    watch.is_over = True
    await watch.end_open_calls()
    for remark in patches.unseen():
        ctx.warn(remark)
    if not watch.saw_a_model:
        ctx.record.server = UNKNOWN_SERVER
        ctx.note(
            "No call to a model was seen, so its tokens are unknown. Those are seen in LangChain, "
            "the Agents SDK, pydantic-ai, smolagents, and the openai and anthropic clients, but "
            "not in a threading.Thread or another process."
        )
    if watch.limit:  # the framework may have taken it for a tool's error, and gone on
        raise CallError(watch.limit)
