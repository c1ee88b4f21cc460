"""Measuring several forms of one system on the same held-out rows."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from oxynb.base import threads
from oxynb.datasets.dataset import Dataset
from oxynb.evolve.evaluation import CONCURRENCY, Evaluation
from oxynb.evolve.ledger import reachable
from oxynb.evolve.progress import progress_bar
from oxynb.evolve.report import Report
from oxynb.evolve.scoring import Scorer
from oxynb.llms.local.model import LocalLLM
from oxynb.llms.local.tuned import TunedLLM, unload_all_but
from oxynb.runtime.mas import MAS
from oxynb.runtime.oxy import Oxy
from oxynb.runtime.revisions import Target


def models_of(mas: MAS, name: str) -> list[Oxy]:
    used = (mas[each] for each in reachable(mas.definitions(), name))
    return [oxy for oxy in used if oxy.kind == "llm"]


def is_local(model: Oxy) -> bool:
    return isinstance(model, (LocalLLM, TunedLLM))


class Measure:
    """`hidden` are the keys of inputs that no run may be shown as examples."""

    def __init__(
        self,
        mas: MAS,
        name: str,
        data: Dataset,
        scorer: Scorer,
        hidden: Collection[str],
        *,
        progress: bool,
    ) -> None:
        self._mas, self._name, self._data, self._scorer = mas, name, data, scorer
        self._hidden, self._progress = hidden, progress
        Evaluation(mas, name, data, scorer)  # which refuses now what it would refuse later

    def __call__(self, title: str, texts: Mapping[Target, str]) -> Report:
        system = self._mas.on_trial(texts)
        used = models_of(system, self._name)
        tuned = [oxy for oxy in used if isinstance(oxy, TunedLLM)]
        # A local model writes one reply at a time. Neither its queue nor its loading is timed.
        at_once = 1 if any(map(is_local, used)) else CONCURRENCY
        job = Evaluation(system, self._name, self._data, self._scorer, hidden=self._hidden)
        if tuned and texts:
            unload_all_but({*texts.values(), *self._mas.definitions().revisions.values()})
        with progress_bar(f"Measuring {title}", shown=self._progress) as show:
            for model in tuned:
                show(0, len(self._data), "loading the model")
                threads.run_on_loop(model.loaded(), "Measuring")
            return job.keep_in_bank(fresh=False).finish(show, at_once)
