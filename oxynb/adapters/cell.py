"""Cells of Python that are watched, as a component."""

from __future__ import annotations

import inspect
from collections.abc import Iterable
from types import CodeType
from typing import Any, NamedTuple

from oxynb.adapters.running import run_watched
from oxynb.base.errors import InvalidValue
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Oxy


class Code(NamedTuple):
    statements: CodeType
    last: CodeType | None  # the expression that it ends with
    variables: dict[str, Any]
    repeatable_tools: Iterable[str]
    main_thread: bool

    @property
    def awaits(self) -> bool:
        parts = filter(None, (self.statements, self.last))
        return any(part.co_flags & inspect.CO_COROUTINE for part in parts)

    def run(self) -> Any:
        exec(self.statements, self.variables)
        return self.last and eval(self.last, self.variables)

    async def arun(self) -> Any:
        value = None
        for part in filter(None, (self.statements, self.last)):
            value = eval(part, self.variables)
            value = await value if part.co_flags & inspect.CO_COROUTINE else value
        return value


class WatchedCell(Oxy):
    """A run's input is its cell's text, so a fork runs the very cell that its original did.

    It runs no other text than it has been given here: none from a bank, a model or a request.
    """

    kind = "agent"
    calls_any_name = True

    def __init__(self, name: str) -> None:
        super().__init__(name, description="The cells that were run under %%oxy watch.")
        self.known: dict[str, Code] = {}

    async def execute(self, ctx: Context, input: Any) -> Any:
        is_as_run = ctx.record.parent_number is None and not ctx.record.input_edited
        text = ctx.run.originals.input if is_as_run else input  # an aspect may have hidden a part
        if not isinstance(text, str) or (code := self.known.get(text)) is None:
            raise InvalidValue(
                f"{self.name!r} runs only a cell that this kernel has run under %%oxy watch, "
                "just as it was then. Run that cell first, or define an External."
            )
        return await run_watched(
            ctx,
            code.arun if code.awaits else code.run,
            is_async=code.awaits,
            repeatable=code.repeatable_tools,
            main_thread=code.main_thread,
        )
