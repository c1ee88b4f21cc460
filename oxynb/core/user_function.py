"""Calling a function that a user wrote."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable
from types import CodeType
from typing import Any

from oxynb.core import threads
from oxynb.core.context import Context
from oxynb.core.errors import InvalidValue
from oxynb.core.values import excerpt


class UserFunction:
    """A user's function, sync or async, as something to await."""

    def __init__(self, function: Callable[..., Any], *, main_thread: bool = False) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise InvalidValue(
                "This function yields. Return its result, and show progress with ctx.stream."
            )
        self._function, self._main_thread = function, main_thread
        self._is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))

    async def __call__(self, ctx: Context, /, *args: Any, **kwargs: Any) -> Any:
        if self._is_async:
            result = await self._function(*args, **kwargs)
        else:
            ctx._frame.used_thread = True
            call = functools.partial(self._function, *args, **kwargs)
            result = await threads.in_thread(call, main=self._main_thread)
        # From a lambda or a decorator around an async function, or from `return ctx.call(...)`.
        return await result if type(result) is types.CoroutineType else result


def signature_of(function: Callable[..., Any], name: str) -> inspect.Signature:
    try:
        return inspect.signature(function, eval_str=True)
    except NameError as error:
        raise InvalidValue(
            f"An annotation of {name!r} cannot be read: {error}. Define or import that type first."
        ) from None
    except (TypeError, ValueError):
        raise InvalidValue(
            f"{name!r} needs a function with a signature, not {excerpt(repr(function), 60)}."
        ) from None


def fingerprint(function: object) -> Any:
    """The same in every process until the function is edited."""
    return _fingerprint(getattr(function, "__code__", None))


def _fingerprint(code: object) -> Any:
    if isinstance(code, frozenset):
        return sorted(map(repr, code))
    if not isinstance(code, CodeType):
        return repr(code)
    return [code.co_code.hex(), code.co_names, [_fingerprint(each) for each in code.co_consts]]
