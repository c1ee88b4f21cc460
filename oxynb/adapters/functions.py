"""A plain function as a tool's node, for agents that have no framework."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, overload

from oxynb.adapters.calls import ForeignTool, Original
from oxynb.adapters.watch import Place, here
from oxynb.base.errors import InvalidValue
from oxynb.tools.function import Tool

F = TypeVar("F", bound=Callable[..., Any])


@overload
def watched(function: F, /) -> F: ...
@overload
def watched(
    *, name: str = "", repeatable: bool = False, confirm: bool = False
) -> Callable[[F], F]: ...
def watched(
    function: Any = None, /, *, name: str = "", repeatable: bool = False, confirm: bool = False
) -> Any:
    """A decorator that records each call of a function as a tool's node.

    It takes effect under `External` or `%%oxy watch`. Elsewhere the function behaves as before. The
    node has the function's name, or `name`. `repeatable` lets a fork run it again without asking,
    and `confirm` asks a person before each call.
    """
    if function is None:
        return functools.partial(watched, name=name, repeatable=repeatable, confirm=confirm)
    if not callable(function):
        raise InvalidValue(f"To name a tool, write @watched(name={function!r}).")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InvalidValue(f"{function.__name__} yields, and a tool's node needs a result.")
    signature = inspect.signature(function)
    name = name or getattr(function, "__name__", type(function).__name__)

    def seen(args: Any, kwargs: Any) -> _FunctionCall | None:
        if (place := here()) is None:
            return None
        call = _FunctionCall(place, name, signature.bind(*args, **kwargs), function)
        call.repeatable, call.confirm = repeatable or call.repeatable, confirm
        return call

    def plain(*args: Any, **kwargs: Any) -> Any:
        return call.call() if (call := seen(args, kwargs)) else function(*args, **kwargs)

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        return await (call.acall() if (call := seen(args, kwargs)) else function(*args, **kwargs))

    return functools.wraps(function)(awaited if inspect.iscoroutinefunction(function) else plain)


class _FunctionCall(ForeignTool):
    def __init__(
        self, place: Place, name: str, bound: inspect.BoundArguments, function: Callable[..., Any]
    ) -> None:
        self._bound, shown = bound, dict(bound.arguments)
        self._own = {key: shown.pop(key) for key in list(shown)[:1] if key in ("self", "cls")}
        parameters = bound.signature.parameters.values()
        self._rest = next((p.name for p in parameters if p.kind is p.VAR_KEYWORD), "")
        shown |= shown.pop(self._rest, {})
        super().__init__(place, name, shown, Original(function, None, bound.args, bound.kwargs))
        self.context = self._own.get("self")

    @functools.cached_property
    def _as_tool(self) -> Tool | None:
        """For its types, if they can be read."""
        try:
            return Tool(
                functools.partial(self.original.function, *self._own.values()), name=self.name
            )
        except InvalidValue:
            return None

    def validate_input(self, input: Any) -> Any:
        input = super().validate_input(input)
        if input is self.input or self._as_tool is None:
            return input
        lists = (
            p.name for p in self._bound.signature.parameters.values() if p.kind is p.VAR_POSITIONAL
        )
        apart = {name: input[name] for name in lists if name in input}
        rest = {name: value for name, value in input.items() if name not in apart}
        return self._as_tool.validate_input(rest) | apart

    def make(self, input: Any) -> Any:
        if input is self.input:
            return self.original()
        signature, given = self._bound.signature, self._own | input
        named = {key: given.pop(key) for key in list(given) if key in signature.parameters}
        bound = inspect.BoundArguments(signature, named | ({self._rest: given} if given else {}))
        return self.original.function(*bound.args, **bound.kwargs)

    def validate_output(self, output: Any) -> Any:
        return self._as_tool.validate_output(output) if self._as_tool else output

    def revive_output(self, kept: Any) -> Any:
        return self._as_tool.revive_output(kept) if self._as_tool else super().revive_output(kept)
