"""Calling a function that a user wrote."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import inspect
import re
import types
import typing
from collections.abc import Callable
from types import CodeType
from typing import Any

from oxynb.base import threads
from oxynb.base.errors import InvalidValue, OxyError
from oxynb.base.main_loop import is_tied_to
from oxynb.records.for_model import settled
from oxynb.records.values import excerpt
from oxynb.runtime.context import Context, frame_of
from oxynb.runtime.frame import Frame
from oxynb.runtime.late import left_in_thread, with_its_threads

_TIED = re.compile(r"used in that same thread|a different (?:event )?loop")
_USE_MAIN_THREAD = (
    "That object belongs to the cell that made it. To run this there, give it --main-thread, or "
    "main_thread=True in Python."
)


class UserFunction:
    """A user's function, sync or async, as something to await."""

    def __init__(
        self, function: Callable[..., Any], *, main_thread: bool = False, is_tool: bool = False
    ) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise InvalidValue(
                f"The function {getattr(function, '__name__', '')} yields. Return its result, and "
                "show progress with ctx.stream."
            )
        self._function, self._main_thread, self._is_tool = function, main_thread, is_tool
        self._tied = "", False  # the run in which that was last looked into, and the finding
        self._is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))

    async def __call__(self, ctx: Context, /, *args: Any, **kwargs: Any) -> Any:
        frame = frame_of(ctx)
        try:
            if self._is_async:
                result = self._function(*args, **kwargs)
            else:
                result = await self._in_thread(frame, args, kwargs)
                # A lambda or a decorator around an async function gives a coroutine all the same.
                if type(result) is not types.CoroutineType:
                    return result
            there = threads.cells_loop()
            if there and (self._main_thread or self._is_tied(there, frame.node.run_id)):
                result = await threads.on_cells_loop(result, there)
            else:
                result = await (with_its_threads(frame, result) if self._is_tool else result)
            if type(result) is types.CoroutineType:  # its last `await` was forgotten
                result = await result
            return settled(result) if frame.is_for_a_model else result
        except Exception as error:
            if not self._main_thread:
                advise_main_thread(error)
            raise

    async def _in_thread(self, frame: Frame, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        def call() -> Any:
            result = self._function(*args, **kwargs)
            return settled(result) if frame.is_for_a_model else result

        frame.used_thread = True
        left = functools.partial(left_in_thread, frame) if self._is_tool else None
        return await threads.in_thread(call, main=self._main_thread, if_left=left)

    def _is_tied(self, loop: asyncio.AbstractEventLoop, run_id: str) -> bool:
        if self._tied[0] != run_id:
            self._tied = run_id, is_tied_to(loop, self._function)
        return self._tied[1]


def advise_main_thread(error: Exception) -> None:
    """Add the fix to the error of an object that was used on another thread than its own."""
    if not isinstance(error, OxyError) and len(error.args) == 1 and _TIED.search(str(error)):
        error.args = (f"{str(error).rstrip('.')}. {_USE_MAIN_THREAD}",)


def signature_of(function: Callable[..., Any], name: str) -> inspect.Signature:
    """With its annotations resolved, and without the keywords that a partial has fixed."""
    try:
        signature = inspect.signature(function, eval_str=True)
        inner, fixed = unwrapped(function)
        hints = _hints(inner)
    except (NameError, SyntaxError) as error:
        raise InvalidValue(
            f"An annotation of {name!r} cannot be read: {error}. Define or import that type first."
        ) from None
    except (TypeError, ValueError):
        raise InvalidValue(
            f"{name!r} needs a function with a signature, not {excerpt(repr(function), 60)}."
        ) from None
    free = (p for p in signature.parameters.values() if p.name not in fixed)
    return signature.replace(
        parameters=[p.replace(annotation=hints[p.name]) if p.name in hints else p for p in free],
        return_annotation=hints.get("return", signature.return_annotation),
    )


def unwrapped(function: Any) -> tuple[Any, set[str]]:
    """The function inside any partials, and the keywords that they bind."""
    fixed: set[str] = set()
    while isinstance(inner := inspect.unwrap(function), functools.partial) or isinstance(
        inner := function, functools.partial
    ):
        function = inner.func
        fixed |= inner.keywords.keys()
    return function, fixed


def _hints(function: Any) -> dict[str, Any]:
    """Unlike a signature, these resolve a name in quotes inside another type."""
    if getattr(function, "__signature__", None):  # one that is stated outranks the annotations
        return {}
    is_object = not (inspect.isroutine(function) or inspect.isclass(function))
    with contextlib.suppress(TypeError, SyntaxError):  # an annotation may be anything
        return typing.get_type_hints(
            function.__call__ if is_object else function, include_extras=True
        )
    return {}


def fingerprint(function: object) -> Any:
    """The same in every process until the function is edited."""
    return _fingerprint(getattr(function, "__code__", None))


def _fingerprint(code: object) -> Any:
    if isinstance(code, frozenset):
        return sorted(map(repr, code))
    if not isinstance(code, CodeType):
        return repr(code)
    return [code.co_code.hex(), code.co_names, [_fingerprint(each) for each in code.co_consts]]
