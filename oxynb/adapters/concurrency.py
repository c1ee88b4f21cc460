"""The tasks and pooled threads that watched code starts are watched too, each on its own strand."""

from __future__ import annotations

import contextvars
import functools
from collections.abc import Callable
from typing import Any

from oxynb.adapters.calls import Original
from oxynb.adapters.watch import Place
from oxynb.base import strands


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
