"""Bounds on what one run may spend."""

from __future__ import annotations

import weakref
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from oxynb.base.checks import positive
from oxynb.base.errors import InvalidValue, LimitError
from oxynb.records.prices import cost
from oxynb.runtime.context import Call
from oxynb.runtime.run import Run

Proceed = Callable[[], Awaitable[Any]]


@dataclass
class _Spent:
    calls: int = 0
    tokens: int = 0
    cost: float = 0.0
    unpriced: str | None = None


_spent = weakref.WeakKeyDictionary[Run, dict["Budget", _Spent]]()


@dataclass(eq=False, kw_only=True)
class Budget:
    """Fails a run that has used up its tokens, US dollars, calls or seconds.

    On one component, a budget covers that component's calls and all the calls under them. Tokens
    and dollars are known only after a call, so calls in progress may exceed the limit. Reused and
    cached calls are free, and so is time spent paused.
    """

    tokens: int | None = None
    cost: float | None = None
    calls: int | None = None
    seconds: float | None = None
    after_cache: ClassVar[bool] = True

    def __post_init__(self) -> None:
        limits = [positive(value, f"budget's {name}") for name, value in vars(self).items()]
        if not any(limits):
            raise InvalidValue("A Budget needs a limit: tokens=, cost=, calls= or seconds=.")

    async def __call__(self, call: Call, proceed: Proceed) -> Any:
        node = call.ctx.record
        spent = _spent.setdefault(call.ctx.run, {}).setdefault(self, _Spent())
        self._check(spent, call.name)
        spent.calls += 1
        is_outermost, before = not call.is_under(self), node.usage.total_tokens
        try:
            with call.extend(self):
                if is_outermost and self.seconds is not None:
                    output = await call.ctx.within(self.seconds, proceed(), self._out_of_time)
                else:
                    output = await proceed()
            if node.server and not node.usage and (self.tokens or self.cost):
                raise LimitError(
                    f"The budget cannot be kept: {call.name!r} reports no token counts."
                )
            return output
        finally:
            spent.tokens += node.usage.total_tokens - before
            if self.cost is not None and node.usage:
                price = cost(node)
                spent.cost += price or 0.0
                spent.unpriced = spent.unpriced or (repr(call.name) if price is None else None)

    def _check(self, spent: _Spent, name: str) -> None:
        if spent.unpriced:
            raise LimitError(
                f"The budget is in dollars, but the price of {spent.unpriced} is unknown. "
                "Give it in tokens."
            )
        for what, unit in (("tokens", "tokens"), ("cost", "dollars"), ("calls", "calls")):
            limit = getattr(self, what)
            if limit is not None and getattr(spent, what) >= limit:
                raise LimitError(f"The budget of {limit:,} {unit} was used up before {name!r}.")

    def _out_of_time(self) -> LimitError:
        return LimitError(f"The budget of {self.seconds:g} seconds was used up.")
