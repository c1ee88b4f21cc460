"""Code that was written for another framework, as a component."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from typing import Any, Unpack

from oxynb.adapters.running import run_watched
from oxynb.base.errors import InvalidValue
from oxynb.records.typed import Declared
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Options
from oxynb.runtime.typed_function import TypedFunction
from oxynb.runtime.user_function import signature_of


class External(TypedFunction):
    """A component made from `function(input)`, sync or async, which runs any framework's agent.

    Its model and tool calls become nodes, so they can be paused, edited, forked and counted.
    `repeatable_tools` names those of its tools that a fork may run again without asking. With
    `main_thread=True`, sync code runs on the notebook's own thread.
    """

    kind = "agent"
    calls_any_name = True

    def __init__(
        self,
        name: str,
        function: Callable[[Any], Any],
        *,
        repeatable_tools: Iterable[str] = (),
        main_thread: bool = False,
        **options: Unpack[Options],
    ) -> None:
        if not callable(function):
            raise InvalidValue(
                f"External({name!r}, ...) takes a function that runs the agent, such as "
                f"lambda text: agent.invoke(text), not a {type(function).__name__}."
            )
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise InvalidValue(f"The function of {name!r} yields. Have it return its answer.")
        if inspect.isroutine(function):
            options.setdefault("description", inspect.cleandoc(function.__doc__ or ""))
        super().__init__(name, **options)
        signature = signature_of(function, name)
        try:
            (first,) = signature.bind(None).arguments
        except TypeError:
            raise InvalidValue(
                f"The function of {name!r} must take one argument, its input, not {signature}."
            ) from None
        self.function, self.main_thread = function, main_thread
        is_one = isinstance(repeatable_tools, str)
        self.repeatable_tools = (str(repeatable_tools),) if is_one else tuple(repeatable_tools)
        self._takes = Declared(signature.parameters[first].annotation)
        self._returns = Declared(signature.return_annotation)

    async def execute(self, ctx: Context, input: Any) -> Any:
        return await run_watched(
            ctx,
            lambda: self.function(input),
            is_async=inspect.iscoroutinefunction(self.function),
            repeatable=self.repeatable_tools,
            main_thread=self.main_thread,
        )

    def details(self) -> dict[str, str]:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return {"watches": name, "repeatable tools": ", ".join(self.repeatable_tools)}
