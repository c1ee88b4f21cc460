"""What an evaluation found, and how two of them differ."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from oxynb.bank.bank import Bank
from oxynb.bank.data.dataset import frame_of
from oxynb.bank.labelling.agreement import Agreement
from oxynb.core.errors import InvalidValue
from oxynb.core.mas import MAS
from oxynb.core.messages import canonical_json
from oxynb.core.run import Run
from oxynb.core.values import plain
from oxynb.evolve.scorers import text_of
from oxynb.evolve.statistics import interval, p_value

MOST_CLASSES = 20
OTHER, FAILED = "(other)", "(failed)"


@dataclass(frozen=True)
class Row:
    """One run on one item. Its values are snapshots."""

    item: int  # its place in the data
    repeat: int
    input: Any
    expected: Any
    output: Any
    error: str | None
    score: float
    reason: str
    run_id: str
    seconds: float
    tokens: int
    cost: float | None  # in US dollars. None where a price is unknown.
    calls: int
    practice: bool


@dataclass(eq=False, repr=False)
class Report:
    name: str
    data: str
    scorer: str
    planned: int  # runs
    rows: list[Row] = field(default_factory=list)
    agreement: Agreement | None = None  # of its scorer with people
    _mas: MAS | None = None
    _runs: dict[str, Run] = field(default_factory=dict)  # those that are in no bank

    @property
    def complete(self) -> bool:
        return len(self.rows) == self.planned

    @property
    def score(self) -> float:
        """From 0 to 1: the mean over its items. A run that failed scores 0."""
        scores = [_mean(rows) for rows in self._by_item().values()]
        return sum(scores) / len(scores) if scores else 0.0

    @property
    def interval(self) -> tuple[float, float]:
        """Of 95% confidence. Repeats of an item count as that one item."""
        return interval([_mean(rows) for rows in self._by_item().values()])

    @property
    def failures(self) -> list[Row]:
        return [row for row in self.rows if row.error is not None]

    @property
    def tokens(self) -> int:
        return sum(row.tokens for row in self.rows)

    @property
    def cost(self) -> float | None:
        costs = [row.cost for row in self.rows]
        return None if None in costs else sum(filter(None, costs))

    @property
    def latency(self) -> tuple[float, float]:
        """In seconds: the median, and the 95th percentile."""
        times = sorted(row.seconds for row in self.rows) or [0.0]
        return statistics.median(times), times[min(len(times) - 1, int(0.95 * len(times)))]

    @property
    def practice(self) -> bool:
        """Whether the practice model took part. Then the score says nothing of a real one."""
        return any(row.practice for row in self.rows)

    @property
    def confusion(self) -> dict[str, dict[str, int]] | None:
        """Counts by what was expected, then by what came. None unless those are a few labels."""
        labels = Counter(text_of(row.expected) for row in self.rows if row.expected is not None)
        fits = 1 < len(labels) <= min(MOST_CLASSES, len(self._by_item()) - 1)
        given = [FAILED if row.error is not None else text_of(row.output) for row in self.rows]
        if not fits or max(map(len, labels)) > 40 or not any(each in labels for each in given):
            return None
        given = [each if each in labels or each == FAILED else OTHER for each in given]
        counts = Counter(zip((text_of(row.expected) for row in self.rows), given, strict=True))
        columns = [*sorted(labels), *(each for each in (OTHER, FAILED) if each in given)]
        return {label: {each: counts[label, each] for each in columns} for label in sorted(labels)}

    def run(self, row: Row | int) -> Run:
        """The run behind a row. Display it to get the debugger."""
        run_id = (self.rows[row] if isinstance(row, int) else row).run_id
        bank = self._mas and self._mas.bank
        return (
            bank.load(run_id)
            if run_id not in self._runs and isinstance(bank, Bank)
            else self._runs[run_id]
        )

    def compare(self, after: Report) -> Difference:
        """Item by item, with this report as the one before."""
        mine, theirs = (
            {
                canonical_json(plain([rows[0].input, rows[0].expected])): rows
                for rows in each._by_item().values()
            }
            for each in (self, after)
        )
        pairs = [(mine[key], theirs[key]) for key in mine if key in theirs]
        if not pairs or self.scorer != after.scorer:
            raise InvalidValue("Two reports compare only if they share items, and have one scorer.")
        return Difference(self, after, pairs)

    def to_pandas(self) -> Any:
        return frame_of([vars(row) for row in self.rows])

    def _by_item(self) -> dict[int, list[Row]]:
        rows = defaultdict[int, list[Row]](list)
        for row in self.rows:
            rows[row.item].append(row)
        return rows

    def __str__(self) -> str:
        (low, high), (median, slow) = self.interval, self.latency
        cost = "cost unknown" if self.cost is None else f"${self.cost:.4f}"
        lines = [
            f"{self.name} on {self.data}, by {self.scorer}: {self.score:.1%} "
            f"(95% interval {low:.1%} to {high:.1%})",
            f"{len(self.rows):,} runs, {len(self.failures):,} failed · {self.tokens:,} tokens · "
            f"{cost} · median {median:.2f} s, 95th percentile {slow:.2f} s",
        ]
        return "\n".join(lines + self._remarks())

    def _remarks(self) -> list[str]:
        remarks = []
        if not self.complete:
            done = f"{len(self.rows):,} of {self.planned:,} runs"
            remarks.append(f"Incomplete: the score covers {done}. Evaluate again to carry on.")
        if self.rows and len(self.failures) * 2 > len(self.rows):
            remarks.append(f"Most runs failed. The first: {self.failures[0].error}")
        if self.practice:
            remarks.append("The practice model took part, so this says nothing about a real model.")
        if self.agreement:
            remarks.append(f"{self.scorer} {self.agreement.with_people}.")
        elif self.scorer.startswith("judge"):
            remarks.append("This judge has not been checked against people's labels.")
        return remarks

    __repr__ = __str__

    def _ipython_display_(self) -> None:
        from oxynb.views.evolution.showing import show_report

        show_report(self)


def _mean(rows: Sequence[Row]) -> float:
    return sum(row.score for row in rows) / len(rows)


class Difference:
    """Two reports on the same items. `fixed` and `broke` hold pairs of rows: before and after."""

    def __init__(
        self, before: Report, after: Report, pairs: list[tuple[list[Row], list[Row]]]
    ) -> None:
        self.before, self.after, self.items = before, after, len(pairs)
        changes = [_mean(new) - _mean(old) for old, new in pairs]
        self.change = sum(changes) / len(changes)
        self.p_value = p_value(changes)
        self.fixed, self.broke = (
            [
                # Of an item's repeats, the two that show the change.
                (min(old, key=lambda r: sign * r.score), max(new, key=lambda r: sign * r.score))
                for (old, new), change in zip(pairs, changes, strict=True)
                if sign * change > 1e-9
            ]
            for sign in (1, -1)
        )

    @property
    def significant(self) -> bool:
        """Whether chance alone would give such a change less than one time in 20."""
        return self.p_value < 0.05

    def __str__(self) -> str:
        noise = "more than noise" if self.significant else "which may be noise"
        chance = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.3f}"
        return (
            f"{self.change * 100:+.1f} points on {self.items:,} items: {len(self.fixed):,} fixed "
            f"and {len(self.broke):,} broke, {noise} ({chance})."
        )

    __repr__ = __str__

    def _ipython_display_(self) -> None:
        from oxynb.views.evolution.showing import show_difference

        show_difference(self)
