"""Bounds on what one run may spend."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from oxynb.core.errors import InvalidValue, LimitError
from oxynb.core.oxy import Call, positive
from oxynb.core.prices import cost

Proceed = Callable[[], Awaitable[Any]]


@dataclass
class _Spent:
    calls: int = 0
    tokens: int = 0
    cost: float = 0.0
    unpriced: str | None = None


@dataclass(eq=False, kw_only=True)
class Budget:
    """Fails a run that has used up its tokens, US dollars, calls or seconds.

    On one component, it covers that component's calls and all that they lead to. Tokens and
    dollars are known only after a call, so the calls under way may go past them. Reused and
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
        frame = call.ctx._frame
        spent = frame.execution.spent.setdefault(self, _Spent())
        self._check(spent, call.name)
        spent.calls += 1
        outermost, before = self not in frame.inherited, frame.node.usage.total_tokens
        frame.inherited += (self,) * outermost
        try:
            if outermost and self.seconds is not None:
                output = await frame.in_time(self.seconds, proceed(), self._out_of_time)
            else:
                output = await proceed()
            if frame.node.server and not frame.node.usage and (self.tokens or self.cost):
                raise LimitError(
                    f"The budget cannot be kept: {call.name!r} reports no token counts."
                )
            return output
        finally:
            if outermost:
                frame.inherited = tuple(each for each in frame.inherited if each is not self)
            spent.tokens += frame.node.usage.total_tokens - before
            if self.cost is not None and frame.node.usage:
                price = cost(frame.node)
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
