"""A budget over many runs."""

from __future__ import annotations

import time

from oxynb.aspects.budget import Budget
from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue, LimitError
from oxynb.evolve.report import Row


class Allowance:
    """A number of runs, or a Budget. A run that has started is let finish, as it is paid for.

    So one starts only if there is room for it, and for those under way, at the most that any has
    taken so far.
    """

    def __init__(self, budget: Budget | int | None) -> None:
        self._runs: int | None = None
        self._limits: dict[str, float] = {}
        self._deadline = float("inf")
        if isinstance(budget, Budget):
            self._limits = {k: v for k, v in vars(budget).items() if v and k != "seconds"}
            self._deadline = time.monotonic() + (budget.seconds or self._deadline)
        elif isinstance(budget, int):
            self._runs = whole_number(budget, 1, "budget")
        elif budget is not None:
            raise InvalidValue(f"budget= takes a number of runs or a Budget, not {budget!r}.")
        self._spent = dict.fromkeys(self._limits, 0.0)
        self._most: dict[str, float] | None = None
        self._started = self.under_way = 0

    def admit(self) -> bool:
        if self._started == self._runs or time.monotonic() > self._deadline:
            return False
        if self._limits and self._most is None and self.under_way:
            return False  # the first goes alone, to show what one takes
        for what, most in (self._most or {}).items():
            if self._spent[what] + most * (self.under_way + 1) > self._limits[what]:
                return False
        self._started += 1
        self.under_way += 1
        return True

    def settle(self, row: Row) -> None:
        self.under_way -= 1
        if row.uncounted and self._limits.keys() & {"tokens", "cost"}:
            raise LimitError(
                "The budget cannot be kept, since a call's tokens are unknown. Give it in runs."
            )
        if "cost" in self._limits and row.cost is None:
            raise LimitError("The budget is in dollars, but a price is unknown. Give it in tokens.")
        took = {what: getattr(row, what) for what in self._limits}
        self._spent = {what: self._spent[what] + took[what] for what in took}
        self._most = {what: max(took[what], (self._most or took)[what]) for what in took}
