"""One round of improvement, from what people have approved."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from oxynb.agents.agent import Agent
from oxynb.base import extras
from oxynb.base.errors import InvalidValue
from oxynb.datasets.dataset import Dataset
from oxynb.datasets.turns import is_turn
from oxynb.evolve.baseline import nearest_label
from oxynb.evolve.cases import Data, as_dataset, bank_of
from oxynb.evolve.finetuning.material import held_out_part
from oxynb.evolve.finetuning.settings import BASE, Settings
from oxynb.evolve.finetuning.tuning import Tuning, contamination, hidden_keys
from oxynb.evolve.measuring import Measure
from oxynb.evolve.optimiser import BUDGET, Search, split_three_ways
from oxynb.evolve.progress import progress_bar
from oxynb.evolve.proposal import Candidate, Proposal
from oxynb.evolve.scorers import as_scorer, label_of
from oxynb.evolve.scoring import Scorer
from oxynb.evolve.versions import Versions, text_in_force
from oxynb.retrieval.examples import NO_DATASET, follows_approvals
from oxynb.runtime.components import DEFAULT_MODEL
from oxynb.runtime.mas import MAS
from oxynb.runtime.revisions import Target, own_text

ORIGIN = "a round"


def improve(
    mas: MAS,
    name: str,
    data: Data | None = None,
    *,
    scorer: Scorer | str | Callable[..., Any] = "exact",
    optimize: bool = False,
    budget: int = BUDGET,
    llm: str = DEFAULT_MODEL,
    finetune: bool = False,
    base: str | os.PathLike[str] = BASE,
    pool: str | None = None,
    progress: bool = True,
) -> Proposal:
    """Measure several ways for the agent `name` to learn from its approved samples.

    The samples are frozen as a dataset. They are tried as the agent's examples, and as training
    data for a classifier in front of the agent, which also learns from the unlabelled dataset named
    `pool`. With `optimize`, the model `llm` rewrites the prompt, within `budget` runs. With
    `finetune`, the model `base` is trained to replace the agent's model.

    `scorer` measures each option on `data`, or else on the samples. No option has seen the answer
    to a row that it is measured on. `progress` shows a bar.
    """
    from oxynb.learning.classifier import Classifier  # it loads NumPy, which is slow

    if isinstance(mas[name], Classifier):
        raise InvalidValue(
            f"{name!r} is a Classifier, which needs no round: it learns from its labels at once. "
            "%oxy eval measures it. To weigh it against other ways, name an Agent."
        )
    if own_text(mas[name], "examples") is None:
        raise InvalidValue(f"{name!r} takes no examples. Name an Agent.")
    tuning = Tuning(mas, name, base, Settings()) if finetune else None
    this = _Round(mas, name, as_scorer(scorer), progress)
    front = this.classifier(pool)
    this.data = this.approved if data is None else as_dataset(mas, data)
    if optimize:
        front = this.search(budget, llm, front, others=finetune)
    elif finetune:  # a trained model cannot be kept from one row at a time, as examples can
        this.data = held_out_part(this.approved) if data is None else this.data
        this.hidden = hidden_keys(this.data)
    this.weigh_examples()
    if front:
        this.weigh_classifier(front)
    if tuning:
        this.weigh_tuning(tuning)
    this.weigh_baseline()
    if data is None:
        this.proposal.notes.append(
            "It is measured on approved samples. If you chose hard ones, expect better on real "
            "traffic. --data (data=) takes rows that were drawn at random."
        )
    this.proposal.notes += contamination(mas, name, this.data)
    return this.proposal


class _Round:
    data: Dataset  # what every option is measured on

    def __init__(self, mas: MAS, name: str, scorer: Scorer, progress: bool) -> None:
        self._mas, self._name, self._scorer, self._progress = mas, name, scorer, progress
        self._bank = bank = bank_of(mas, "A round")
        title = f"{name.replace('@', '-')}-approved"
        last = bank.dataset(title) if title in bank.datasets() else None
        self.approved = bank.make_dataset(title, component=name)
        self._examples = Target(name, "examples")
        self._is_live = follows_approvals(getattr(mas[name], "examples", None))
        self._old = text_in_force(mas, self._examples)
        if self._is_live:  # it has the new ones already, so it is measured against the last round's
            self._old = NO_DATASET if last is None else str(last)
        self._add_version(self._examples, str(self.approved))
        self.hidden = set[str]()
        self._notes = list[str]()
        self.proposal = Proposal(name, mas, candidates=[Candidate(0, {}, None, None, 0)])

    @property
    def _measure(self) -> Measure:
        return Measure(
            self._mas, self._name, self.data, self._scorer, self.hidden, progress=self._progress
        )

    def _add_version(self, target: Target, text: str) -> None:
        """Before any run has it, which would list it as a version from the definition."""
        self._bank.prompt_store.add(target, text, ORIGIN, Versions(self._mas, target).active.id)

    def classifier(self, pool: str | None) -> str:
        """The text of one to put in front, or nothing if none suits."""
        agent = self._mas[self._name]
        labels = {label_of(item.expected) for item in self.approved}
        if not isinstance(agent, Agent) or agent.uses:
            why = "it goes only in front of an Agent with no tools"
        elif not 2 <= len(labels) <= len(self.approved) / 2:
            why = "it needs two labels or more, with two samples for each on average"
        elif not extras.has("learn"):
            why = "it needs scikit-learn (pip install scikit-learn)"
        else:
            return str(self.approved) + (f"\n{self._bank.dataset(pool)}" if pool else "")
        self._notes.append(f"No classifier was tried, since {why}.")
        return ""

    def search(self, budget: int, llm: str, front: str, others: int) -> str:
        """For a prompt to go with the examples. Gives `front` if the budget has room for it."""
        parts = split_three_ways(self._mas, self.data, None, None, 0)
        self.hidden, self.data = hidden_keys(parts[1]) | hidden_keys(parts[2]), parts[2]
        refreshed = self._mas.on_trial({self._examples: str(self.approved)})

        def leaving(measurements: int) -> Search:
            left = budget - measurements * len(self.data)
            return Search(refreshed, self._name, None, parts, self._scorer, left, llm)

        # Part of the budget goes to measuring the agent as it was, and the other options.
        search = leaving(1 + others)
        try:
            search = leaving(2 + others) if front else search
        except InvalidValue:
            self._notes.append("No classifier was tried, since the budget has no room for it.")
            front = ""
        with progress_bar(f"Improving {self._name}", shown=self._progress) as show:
            self.proposal = search.finish(
                lambda p: show(p.spent, budget, f"{len(p.candidates)} candidates")
            )
        self.proposal.mas, self.proposal.budget = self._mas, budget
        return front

    def weigh_examples(self) -> None:
        proposal, old, approved = self.proposal, self._old, self.approved
        known = [] if old in ("", NO_DATASET) else list(self._bank.dataset(old))
        new = sum(item not in known for item in approved)
        has_searched, with_prompt = proposal.before is not None, proposal.after
        refreshed = {self._examples: str(approved)}
        with_examples = proposal.before or self._measure("examples", refreshed)
        proposal.before, proposal.after = with_examples, with_prompt or with_examples
        if new or has_searched:
            proposal.before = self._measure(f"{self._name} as it was", {self._examples: old})
        proposal.spent += len(self.data)
        proposal.origin = ORIGIN
        told = f"Approved samples: {len(approved):,}, of which {new:,} are new."
        proposal.notes.insert(0, told + " As examples, they are in use already." * self._is_live)
        proposal.notes += self._notes
        is_change = not self._is_live and old != str(approved)
        if is_change:
            proposal.add_change(self._examples, old, str(approved))
        if self._is_live:
            proposal.add_option("before", "With the last round's examples", proposal.before)
            proposal.add_option("examples", "As it is, with these examples", with_examples)
        else:
            proposal.add_option("before", "As it is", proposal.before)
        if is_change:
            proposal.add_option("examples", "Examples", with_examples, 1)
        if with_prompt is not None and with_prompt is not with_examples:
            title = "Examples and a new prompt"
            proposal.add_option("prompt", title, with_prompt, proposal.best.number)

    def weigh(self, option: str, title: str, target: Target, text: str) -> None:
        """One change to the agent as it is."""
        old = text_in_force(self._mas, target)
        self._add_version(target, text)
        report = self._measure(title.lower(), {target: text})
        self.proposal.spent += len(self.data) * (self.proposal.budget is not None)
        number = None if text == old else self.proposal.add_alternative(target, old, text)
        self.proposal.add_option(option, title + ", in use" * (text == old), report, number)

    def weigh_classifier(self, text: str) -> None:
        self.weigh("classifier", "A classifier in front", Target(self._name, "classifier"), text)
        rows = self.proposal.options[-1].report.rows
        if handed := sum(row.calls > 2 for row in rows):  # beyond the agent's own, and the guess
            said = f"The classifier was unsure of {handed:,} of the {len(rows):,} rows"
            self.proposal.notes.append(f"{said}, and left those to the model.")

    def weigh_tuning(self, tuning: Tuning) -> None:
        proposal = self.proposal
        adapter = tuning.train(tuning.approved(), self.data, fresh=False, progress=self._progress)
        self.weigh("finetune", "A fine-tuned model", tuning.target, adapter.text)
        proposal.training = tuning.training
        proposal.notes += tuning.notes
        option = proposal.options[-1]
        if option.candidate and proposal.after and option.report.score > proposal.after.score:
            proposal.prefer(option.candidate, option.report)

    def weigh_baseline(self) -> None:
        if any(is_turn(item.input, item.expected) for item in self.data):
            self.proposal.notes.append("A model's turn has no nearest label to compare with.")
            return
        mas, name = self._mas, self._name
        report = nearest_label(mas, name, self.approved, self.data, self._scorer, self.hidden)
        self.proposal.add_option("nearest", "Baseline: copy the nearest label", report)
