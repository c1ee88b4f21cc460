"""What a run must do to pass."""

from __future__ import annotations

import contextlib
import json
import re
from dataclasses import dataclass
from typing import Any

from oxynb.bank.bank import Bank
from oxynb.base.errors import Failure, InvalidValue, NotFound, OxyError, with_advice
from oxynb.datasets.dataset import Item
from oxynb.evolve.cases import output_of
from oxynb.evolve.scorers import Scoring, as_scorer
from oxynb.evolve.scoring import Case, Scorer
from oxynb.records.conversations import as_line
from oxynb.records.retrieval import input_key
from oxynb.records.snapshots import snapshot
from oxynb.records.values import excerpt
from oxynb.runtime.mas import MAS
from oxynb.runtime.run import Run
from oxynb.store import tables

RECENT_EVALUATIONS = 20  # whose datasets are searched for a run's input


@dataclass(frozen=True)
class Goal:
    """With no `scorer`, a run passes if it does not fail. `origin` says where `item` is from."""

    item: Item
    scorer: Scorer | None
    origin: str = ""

    async def judge(self, mas: MAS, run: Run) -> tuple[bool, str]:
        """Whether it passes, and the scorer's reason."""
        if run.status != "done" or self.scorer is None:
            return run.status == "done", ""
        root = run.nodes[0]
        try:
            case = Case(output_of(mas, run, root), self.item, root, run, mas)
            score = await self.scorer.score(case)
        except Exception as error:
            raise OxyError(f"The scorer failed: {Failure.of(error, '')}") from error
        return score.value == 1, score.reason

    def __str__(self) -> str:
        if self.scorer is None:
            return "A run passes if it does not fail."
        expected = excerpt(as_line(snapshot(self.item.expected)), 80)
        origin = f" (from {self.origin})" * bool(self.origin)
        expecting = f", expecting {expected!r}{origin}" * (self.item.expected is not None)
        return f"Scored by {self.scorer.name}{expecting}."


def goal_for(mas: MAS, run: Run, expected: Any, scorer: Scoring | None) -> Goal:
    """What the caller says comes first, and then what the bank knows."""
    chosen = None if scorer is None else as_scorer(scorer)
    if expected is not None:
        return Goal(Item(run.input, expected), chosen or as_scorer("exact"))
    if known := known_goal(mas, run):
        if (chosen := chosen or known.scorer) is None:
            raise InvalidValue(
                f"This input is in {known.origin}, which was scored by a function or a judge. "
                "Give that scorer again."
            )
        return Goal(known.item, chosen, known.origin)
    if (chosen is None and run.status != "done") or (chosen and not chosen.needs_expected):
        return Goal(Item(run.input), chosen)
    raise with_advice(
        InvalidValue,
        "Blame needs to know what a right answer is.",
        python="Give expected= (--expected), or a judge, or save a correction of the run.",
        widget="Type what you expected, or a rubric for a judge.",
    )


def known_goal(mas: MAS, run: Run) -> Goal | None:
    """From the run's annotation, or its row in a dataset that its component was evaluated on.

    It has no scorer if that evaluation's was the user's own.
    """
    if not isinstance(bank := mas.bank, Bank):
        return None
    sample = bank.samples.of_run(run)
    if sample and sample.status in ("annotated", "approved") and sample.expected is not None:
        return Goal(Item(run.input, sample.expected), as_scorer("exact"), "its annotation")
    own = tables.evaluations.select().where(tables.evaluations.c.name == run.name)
    latest = own.order_by(tables.evaluations.c.created.desc()).limit(RECENT_EVALUATIONS)
    scorers: dict[str, str] = {}  # by dataset
    for row in bank.database.fetch(latest):
        about = json.loads(row.body)
        if stored := re.match(r"[^@]+@\d+", about["data"]):  # the whole, of which it may be a part
            scorers.setdefault(stored[0], about["scorer"])
    key = input_key(run.input)
    for name, scorer in scorers.items():
        with contextlib.suppress(NotFound):  # it was another bank's
            for item in bank.dataset(name):
                if item.expected is not None and input_key(item.input) == key:
                    return Goal(item, _built_in(scorer), f"the dataset {name}")
    return None


def _built_in(name: str) -> Scorer | None:
    try:
        return as_scorer(name)
    except InvalidValue:
        return None
