"""What an evaluation found, and how two of them differ."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from oxynb.bank.bank import Bank
from oxynb.base import registry
from oxynb.base.errors import InvalidValue, did_you_mean
from oxynb.datasets.dataset import Item, frame_of
from oxynb.datasets.table import column_key
from oxynb.datasets.turns import is_turn
from oxynb.evolve.scorers import label_of
from oxynb.evolve.scoring import Scorer
from oxynb.evolve.statistics import interval, p_value
from oxynb.labelling.agreement import Agreement
from oxynb.records.conversations import is_conversation, is_instruction
from oxynb.records.messages import canonical_json
from oxynb.records.prices import tokens_text
from oxynb.records.snapshots import snapshot
from oxynb.records.values import excerpt, plain
from oxynb.runtime.mas import MAS
from oxynb.runtime.run import Run

MOST_CLASSES = 20
OTHER, FAILED, EMPTY = "(other)", "(failed)", "(empty)"


@dataclass(frozen=True)
class Row:
    """One row of a report: one run on one item. Its values are snapshots."""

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
    scores: Mapping[str, float] = field(default_factory=dict)  # by scorer. `score` is the first.
    extra: Mapping[str, Any] = field(default_factory=dict)  # the item's other columns
    tool_error: str | None = None  # what its tools raised, even if the run got over it
    uncounted: int = 0  # calls whose tokens are unknown, and so are not in `tokens`


def item_fields(item: Item) -> dict[str, Any]:
    return {name: snapshot(getattr(item, name)) for name in ("input", "expected", "extra")}


@dataclass(eq=False, repr=False)
class Report(registry.HasView):
    """What `evaluate` found: a row for each run, and figures over all of them."""

    name: str
    data: str
    scorer: str
    planned: int  # runs
    rows: list[Row] = field(default_factory=list)
    agreement: Agreement | None = None  # of its scorer with people
    mas: MAS | None = None
    unstored_runs: dict[str, Run] = field(default_factory=dict)  # those in no bank, by id
    carried_over: int = 0  # runs that an earlier attempt made
    items: Sequence[Item] = ()  # with `scorers`, for blame to score its forks alike
    scorers: Sequence[Scorer] = ()

    @property
    def complete(self) -> bool:
        """Whether every planned run was made. A budget may have cut it short."""
        return len(self.rows) == self.planned

    @property
    def score(self) -> float:
        """From 0 to 1: the mean over its items. A run that failed scores 0."""
        scores = [_mean(rows) for rows in _by_item(self)]
        return sum(scores) / len(scores) if scores else 0.0

    @property
    def scores(self) -> dict[str, float]:
        """The score by each scorer."""
        items = _by_item(self)
        return {
            name: statistics.fmean(sum(r.scores[name] for r in rows) / len(rows) for rows in items)
            for name in (self.rows[0].scores if self.rows else ())
        }

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval of `score`. The repeats of an item count as one item."""
        return interval([_mean(rows) for rows in _by_item(self)])

    @property
    def failures(self) -> list[Row]:
        """The rows whose runs failed."""
        return [row for row in self.rows if row.error is not None]

    @property
    def tokens(self) -> int:
        """The tokens that the runs and the judges used. The `uncounted` calls are not included."""
        return sum(row.tokens for row in self.rows)

    @property
    def uncounted(self) -> int:
        """How many calls used an unknown number of tokens."""
        return sum(row.uncounted for row in self.rows)

    @property
    def cost(self) -> float | None:
        """The cost in US dollars, or None if a price is unknown."""
        costs = [row.cost for row in self.rows]
        return None if None in costs else sum(filter(None, costs))

    @property
    def latency(self) -> tuple[float, float]:
        """The median and the 95th percentile of the runs' durations, in seconds."""
        times = sorted(row.seconds for row in self.rows) or [0.0]
        return statistics.median(times), times[min(len(times) - 1, int(0.95 * len(times)))]

    @property
    def practice(self) -> bool:
        """Whether the practice model took part. Then the score says nothing of a real one."""
        return any(row.practice for row in self.rows)

    @property
    def confusion(self) -> dict[str, dict[str, int]] | None:
        """The confusion matrix: counts by expected label, then by output.

        It is None unless the expected outputs are a small set of labels.
        """
        labels = Counter(label_of(row.expected) for row in self.rows if row.expected is not None)
        fits = 1 < len(labels) <= min(MOST_CLASSES, len(_by_item(self)) - 1)
        given = [FAILED if row.error is not None else label_of(row.output) for row in self.rows]
        if not fits or max(map(len, labels)) > 40 or not any(each in labels for each in given):
            return None
        given = [each if each in labels or each == FAILED else OTHER for each in given]
        counts = Counter(zip((label_of(row.expected) for row in self.rows), given, strict=True))
        columns = [*sorted(labels), *(each for each in (OTHER, FAILED) if each in given)]
        return {label: {each: counts[label, each] for each in columns} for label in sorted(labels)}

    def run(self, row: Row | int) -> Run:
        """The run behind a row, or behind its index in `rows`. Display it to get the debugger."""
        run_id = (self.rows[row] if isinstance(row, int) else row).run_id
        if run_id not in self.unstored_runs and self.mas and isinstance(self.mas.bank, Bank):
            return self.mas.bank.load(run_id)
        return self.unstored_runs[run_id]

    def by(self, column: str) -> dict[str, Report]:
        """A report for each value in `column`, which is one of the dataset's other columns."""
        known = {column_key(name): name for name in self.columns()}
        if (name := known.get(column_key(column))) is None:
            hint = did_you_mean(column, known) or f" It has {', '.join(known) or 'none'}."
            raise InvalidValue(f"{self.data} has no other column {column!r}.{hint}")
        groups = defaultdict[str, list[Row]](list)
        for row in self.rows:
            value = row.extra.get(name)
            groups[EMPTY if value is None else label_of(value)].append(row)
        return {
            value: _part(self, groups[value], f"{self.data} where {name} is {value}")
            for value in sorted(groups)
        }

    def compare(self, after: Report) -> Difference:
        """How the report `after` differs from this one, on the items that both have."""
        if self.scorer != after.scorer and self.scorer in after.scores:
            rows = [replace(row, score=row.scores[self.scorer]) for row in after.rows]
            after = replace(after, scorer=self.scorer, rows=rows)
        mine, theirs = _by_content(self), _by_content(after)
        pairs = [(mine[key], theirs[key]) for key in mine if key in theirs]
        if not pairs or self.scorer != after.scorer:
            raise InvalidValue("Two reports compare only if they share items, and a scorer.")
        return Difference(self, after, pairs)

    def to_pandas(self) -> Any:
        """A line for each row, with the dataset's other columns, and a score for each scorer."""
        records = []
        for row in self.rows:
            own = {key: value for key, value in vars(row).items() if key not in ("scores", "extra")}
            if len(row.scores) > 1:
                own |= {f"score_{name}": value for name, value in row.scores.items()}
            records.append(own | {f"data_{k}" if k in own else k: v for k, v in row.extra.items()})
        return frame_of(records)

    def wrong_rows(self) -> list[Row]:
        """By any scorer, the worst first."""
        wrong = (row for row in self.rows if min(row.scores.values()) < 1)
        return sorted(wrong, key=lambda row: list(row.scores.values()))

    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row.extra))

    def __str__(self) -> str:
        (low, high), (median, slow) = self.interval, self.latency
        tokens = tokens_text(self.tokens, self.uncounted)
        cost = "cost unknown" if self.cost is None else f"${self.cost:.4f}"
        lines = [
            f"{self.name} on {self.data}, by {self.scorer}: {self.score:.1%} "
            f"(95% interval {low:.1%} to {high:.1%})",
            f"{len(self.rows):,} runs, {len(self.failures):,} failed · {tokens} · {cost} · "
            f"median {median:.2f} s, 95th percentile {slow:.2f} s",
        ]
        lines[1:1] = [f"By {name}: {score:.1%}" for name, score in list(self.scores.items())[1:]]
        return "\n".join(lines + self.remarks())

    def remarks(self) -> list[str]:
        """What a reader should know before trusting the score."""
        remarks = []
        if not self.complete:
            done = f"{len(self.rows):,} of {self.planned:,} runs"
            remarks.append(f"Incomplete: the score covers {done}. Evaluate again to carry on.")
        if self.carried_over:
            remarks.append(
                f"{self.carried_over:,} of the runs are from an attempt that was cut short. If "
                "data that a tool reads has changed since, evaluate again with --fresh "
                "(fresh=True)."
            )
        if raised := [row.tool_error for row in self.rows if row.tool_error]:
            first = excerpt(raised[0], 200)
            remarks.append(f"A tool raised in {len(raised):,} of the runs. The first: {first}")
        if self.rows and len(self.failures) * 2 > len(self.rows):
            remarks.append(f"Most runs failed. The first: {self.failures[0].error}")
        if turns := sum(is_turn(row.input, row.expected) for row in self.rows):
            remarks.append(
                f"{turns:,} of the runs are of one turn, so they stop at the model's first reply."
            )
        chats = (row.input for row in self.rows if is_conversation(row.input))
        if prompted := sum(any(map(is_instruction, chat)) for chat in chats):
            remarks.append(
                f"In {prompted:,} of the runs, the item has a system prompt. An agent reads it "
                "after its own prompt, so it may hide a change to that."
            )
        if self.practice:
            remarks.append("The practice model took part, so this says nothing about a real model.")
        if self.agreement:
            remarks.append(f"{self.scorer} {self.agreement.with_people}.")
        elif self.scorer.startswith("judge"):
            remarks.append("This judge has not been checked against people's labels.")
        if judges := [name for name in list(self.scores)[1:] if name.startswith("judge")]:
            remarks.append(f"Not checked here against people's labels: {', '.join(judges)}.")
        return remarks

    __repr__ = __str__

    def _ipython_display_(self) -> None:
        registry.find("report view")(self)


def _mean(rows: Sequence[Row]) -> float:
    return sum(row.score for row in rows) / len(rows)


def _by_item(report: Report) -> list[list[Row]]:
    """The repeats of each item."""
    rows = defaultdict[int, list[Row]](list)
    for row in report.rows:
        rows[row.item].append(row)
    return list(rows.values())


def _by_content(report: Report) -> dict[tuple[str, int], list[Row]]:
    """Equal items are numbered, so that each counts here as it does in the score."""
    found, seen = {}, Counter[str]()
    for rows in _by_item(report):
        seen[key := canonical_json(plain([rows[0].input, rows[0].expected]))] += 1
        found[key, seen[key]] = rows
    return found


def _part(report: Report, rows: list[Row], data: str) -> Report:
    return replace(report, data=data, planned=len(rows), rows=rows, carried_over=0)


class Difference(registry.HasView):
    """Two reports on the same items. `fixed` and `broke` hold pairs of rows: before and after."""

    def __init__(
        self, before: Report, after: Report, pairs: list[tuple[list[Row], list[Row]]]
    ) -> None:
        self.before, self.after, self.items = before, after, len(pairs)
        # Every figure of a comparison is on the items that both have.
        self.on_shared_items = [
            _part(report, [row for pair in pairs for row in pair[side]], report.data)
            for side, report in enumerate((before, after))
        ]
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

    def _remarks(self) -> list[str]:
        old, new = (report.scores for report in self.on_shared_items)
        others = [name for name in list(old)[1:] if name in new]
        remarks = [f"By {name}: {old[name]:.1%} → {new[name]:.1%}." for name in others]
        if alone := len(_by_item(self.before)) + len(_by_item(self.after)) - 2 * self.items:
            remarks.append(f"Left out, since only one report has them: {alone:,} of the items.")
        return remarks

    def __str__(self) -> str:
        noise = "more than noise" if self.significant else "which may be noise"
        chance = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.3f}"
        verdict = (
            f"{self.change * 100:+.1f} points on {self.items:,} items: {len(self.fixed):,} fixed "
            f"and {len(self.broke):,} broke, {noise} ({chance})."
        )
        return " ".join([verdict, *self._remarks()])

    __repr__ = __str__

    def _ipython_display_(self) -> None:
        registry.find("difference view")(self)
