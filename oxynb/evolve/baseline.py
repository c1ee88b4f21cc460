"""Copying the answer of the nearest example. Whatever costs more should do better than this."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from oxynb.base import threads
from oxynb.base.errors import NotFound
from oxynb.datasets.dataset import Dataset
from oxynb.evolve.evaluation import Evaluation
from oxynb.evolve.ledger import reachable
from oxynb.evolve.report import Report
from oxynb.evolve.scoring import Scorer
from oxynb.records.retrieval import held_out
from oxynb.retrieval.examples import Examples
from oxynb.runtime.context import Context
from oxynb.runtime.mas import MAS
from oxynb.runtime.oxy import Oxy


class _Nearest(Oxy):
    def __init__(self, name: str, examples: Dataset) -> None:
        super().__init__(name)
        self._examples = Examples(examples, k=1)

    async def execute(self, ctx: Context, input: Any) -> Any:
        hidden = held_out.get()
        found = await threads.in_thread(lambda: self._examples.nearest("", None, input, hidden))
        if not found:
            raise NotFound("There is no other example to copy from.")
        ctx.note(f"Copied from “{found[0]['input']}”.")
        return found[0]["output"]


def nearest_label(
    mas: MAS, name: str, examples: Dataset, data: Dataset, scorer: Scorer, hidden: Collection[str]
) -> Report:
    """Its runs stay out of the bank, since it is no part of the system."""
    copier = _Nearest(f"{name}.nearest", examples)
    judges = (mas[each] for used in scorer.uses for each in reachable(mas.definitions(), used))
    alone = MAS(copier, *dict.fromkeys(judges))
    return Evaluation(alone, copier.name, data, scorer, hidden=hidden).finish(lambda *_: None, 1)
