"""The tasks and pooled threads that watched code starts are watched too, each on its own strand.

While the notebook's own thread waits for one of them, it serves the widget, which may show a pause.
"""

from __future__ import annotations

import contextvars
import functools
from collections.abc import Callable
from typing import Any

from oxynb.adapters.calls import Original
from oxynb.adapters.watch import Place
from oxynb.base import strands, threads


def on_a_new_strand(place: Place, original: Original) -> Callable[[], Any]:
    """For a function that starts work in a copy of its caller's context."""
    context = contextvars.copy_context()
    context.run(strands.split)
    return functools.partial(context.run, original)


def create_task(place: Place, original: Original) -> Callable[[], Any] | None:
    return on_a_new_strand(place, original) if original.kwargs.get("context") is None else None


def submit(place: Place, original: Original) -> Callable[[], Any]:
    function, position = original.args[0], strands.next_to_this()

    def job(*args: Any, **kwargs: Any) -> Any:
        with place.entered(), strands.on(position):
            return function(*args, **kwargs)

    return original.replacing(0, "fn", job)


def result(place: Place, original: Original) -> Callable[[], Any] | None:
    future = original.instance
    if not _holds_the_kernel() or future.done():
        return None
    future.add_done_callback(lambda _: threads.announce())
    return functools.partial(_serving, future.done, original)


def wait(place: Place, original: Original) -> Callable[[], Any] | None:
    def soon() -> bool:  # an event cannot announce itself
        return bool(original.function(min(0.02, timeout or 0.02)))

    timeout = original.argument(0, "timeout")
    return (
        functools.partial(_serving, soon, original)
        if _holds_the_kernel() and timeout != 0
        else None
    )


def _holds_the_kernel() -> bool:
    return threads.is_main() and threads.while_waiting is not None


def _serving(is_done: Callable[[], bool], original: Original) -> Any:
    threads.wait_until(is_done, original.argument(0, "timeout"), hold_tasks=True)
    return original.function(0)
