"""One round of improvement, from what people have approved."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oxynb.base.errors import InvalidValue
from oxynb.datasets.dataset import Dataset
from oxynb.evolve.cases import Data, as_dataset, bank_of
from oxynb.evolve.evaluation import Evaluation
from oxynb.evolve.optimiser import BUDGET, Search, split_three_ways
from oxynb.evolve.progress import progress_bar
from oxynb.evolve.proposal import Candidate, Proposal
from oxynb.evolve.report import Report
from oxynb.evolve.scorers import as_scorer
from oxynb.evolve.scoring import Scorer
from oxynb.evolve.versions import text_in_force
from oxynb.records.retrieval import input_key
from oxynb.retrieval.examples import NO_DATASET, follows_approvals
from oxynb.runtime.components import DEFAULT_MODEL
from oxynb.runtime.mas import MAS
from oxynb.runtime.revisions import Target, own_text


def improve(
    mas: MAS,
    name: str,
    data: Data | None = None,
    *,
    scorer: Scorer | str | Callable[..., Any] = "exact",
    optimize: bool = False,
    budget: int = BUDGET,
    llm: str = DEFAULT_MODEL,
    progress: bool = True,
) -> Proposal:
    """Freeze the approved samples of the agent `name` as its examples, and measure the gain.

    It is measured by `scorer` on `data`, or else on those samples, none of which is shown its own
    answer. With `optimize`, the model `llm` also rewrites its prompt, within `budget` runs.
    `progress` shows a bar.
    """
    bank, examples, chosen = bank_of(mas, "A round"), Target(name, "examples"), as_scorer(scorer)
    if own_text(mas[name], "examples") is None:
        raise InvalidValue(f"{name!r} takes no examples. Name an Agent.")
    title = f"{name.replace('@', '-')}-approved"
    last = bank.dataset(title) if title in bank.datasets() else None
    approved = bank.make_dataset(title, component=name)
    is_live = follows_approvals(getattr(mas[name], "examples", None))
    old = text_in_force(mas, examples)
    if is_live:  # it has the new ones already, so it is measured against what it had last time
        old = NO_DATASET if last is None else str(last)
    known = [] if old in ("", NO_DATASET) else list(bank.dataset(old))
    new = sum(item not in known for item in approved)
    measured_on = approved if data is None else as_dataset(mas, data)
    hidden, refreshed = set[str](), mas.on_trial({examples: str(approved)})
    proposal = Proposal(name, mas, candidates=[Candidate(0, {}, None, None, 0)])

    with progress_bar(f"Improving {name}", shown=progress) as show:

        def measure(system: MAS, items: Dataset) -> Report:
            job = Evaluation(system, name, items, chosen, hidden=hidden).keep_in_bank(fresh=False)
            return job.finish(show)

        if optimize:
            parts = split_three_ways(mas, measured_on, None, None, 0)
            hidden, measured_on = {input_key(i.input) for part in parts[1:] for i in part}, parts[2]
            # Part of the budget goes to measuring the agent as it was.
            search = Search(refreshed, name, None, parts, chosen, budget - len(measured_on), llm)
            proposal = search.finish(
                lambda p: show(p.spent, budget, f"{len(p.candidates)} candidates")
            )
            proposal.mas, proposal.budget = mas, budget
        else:
            proposal.after = measure(refreshed, measured_on)
        proposal.before = proposal.after
        if new or optimize:
            proposal.before = measure(mas.on_trial({examples: old}), measured_on)
    proposal.spent += len(measured_on)
    proposal.origin = "a round"
    told = f"Approved samples: {len(approved):,}, of which {new:,} are new."
    proposal.notes.insert(0, told + " As examples, they are in use already." * is_live)
    if not is_live and old != str(approved):
        proposal.add_change(examples, old, str(approved))
    return proposal
