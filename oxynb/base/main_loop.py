"""Running async code on the notebook's own event loop, for clients that a cell has tied to it."""

from __future__ import annotations

import asyncio
import functools
import gc
import inspect
import types
from collections.abc import Callable
from typing import Any

MOST_OBJECTS = 2_000
TURN_SECONDS = 0.01

_SHARED_BY_ALL = (type, types.ModuleType, types.FunctionType, types.FrameType, str, int, float)
_NOT_CLIENTS = ("oxynb", "IPython", "ipykernel", "ipywidgets", "logging", "contextvars")


def is_tied_to(loop: asyncio.AbstractEventLoop, function: Callable[..., Any]) -> bool:
    """Whether an object that a function names holds this loop, as an open connection does.

    That must be known beforehand. On another loop, a request is sent, and then its reply is lost.
    """
    waiting = _named_by(function, 2)
    seen: set[int] = set()
    for each in waiting:
        if each is loop:
            return True
        if len(seen) > MOST_OBJECTS:
            break
        kind: type = type(each)
        if id(each) not in seen and _may_be_a_client(kind):
            seen.add(id(each))
            if kind not in (list, dict, tuple, set) or len(each) < 100:  # or it is data
                waiting += filter(gc.is_tracked, gc.get_referents(each))
    return False


@functools.lru_cache(maxsize=1024)
def _may_be_a_client(kind: type) -> bool:
    package = str(kind.__module__).partition(".")[0]
    is_dead_end = issubclass(kind, (*_SHARED_BY_ALL, asyncio.AbstractEventLoop))
    return not (is_dead_end or package in _NOT_CLIENTS)


def _named_by(function: Any, depth: int) -> list[Any]:
    """With what the functions beside it name, which it may call."""
    if not inspect.isfunction(inner := getattr(function, "__func__", function)):
        bound = getattr(function, "func", None)  # of a partial
        return [function, *(_named_by(bound, depth) if bound else ())]
    names = inner.__globals__
    found = [names[name] for name in inner.__code__.co_names if name in names]
    found += gc.get_referents(*inner.__closure__ or ())
    for each in list(found) if depth else ():
        if inspect.isfunction(each):
            found += _named_by(each, depth - 1)
    return [*found, getattr(function, "__self__", None), inner.__defaults__]


def take_a_turn(loop: Any) -> None:
    """Let a loop go round once, from inside the cell that holds it up, as `await` there would.

    asyncio has no public way to do this.
    """
    ready, cell = loop._ready, asyncio.current_task(loop)
    owed = len(ready)  # the round that runs the cell will take as many from the queue
    held = []
    for place in reversed(range(owed)):  # by place, as other threads add to the end meanwhile
        if _is_entered(ready[place]._context):
            held.append(ready[place])
            del ready[place]
    tasks: Any = asyncio.tasks
    if cell is not None:
        tasks._leave_task(loop, cell)
    timer = loop.call_later(TURN_SECONDS, int)
    try:
        loop._run_once()
    finally:
        timer.cancel()
        if cell is not None:
            tasks._enter_task(loop, cell)
        ready.extendleft(held)
        while len(ready) < owed:
            loop.call_soon(int)


def _is_entered(context: Any) -> bool:
    """A kernel runs its cells in one context, and nothing else can run in that just now."""
    try:
        context.run(int)
    except RuntimeError:
        return True
    return False
