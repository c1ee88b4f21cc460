"""Fine-tuning, as a proposal to give one agent a new model."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from oxynb.base import threads
from oxynb.evolve.cases import Data, as_dataset
from oxynb.evolve.finetuning.material import REPLY, held_out_part
from oxynb.evolve.finetuning.settings import BASE, Settings
from oxynb.evolve.finetuning.tuning import ORIGIN, Tuning, contamination, hidden_keys
from oxynb.evolve.measuring import Measure
from oxynb.evolve.proposal import Candidate, Proposal
from oxynb.evolve.report import Report
from oxynb.evolve.scorers import as_scorer
from oxynb.evolve.scoring import Scorer
from oxynb.evolve.versions import text_in_force
from oxynb.llms.local.model import CONTEXT
from oxynb.records.messages import calls_by
from oxynb.runtime.mas import MAS


def finetune(
    mas: MAS,
    name: str,
    data: Data | None = None,
    base: str | os.PathLike[str] = BASE,
    *,
    test: Data | None = None,
    scorer: Scorer | str | Callable[..., Any] = "exact",
    method: str = "sft",
    epochs: float | None = None,
    learning_rate: float | None = None,
    rank: int = 16,
    batch_size: int = 8,
    context: int = CONTEXT,
    seed: int = 0,
    practice: bool = False,
    edited: bool = False,
    fresh: bool = False,
    progress: bool = True,
) -> Proposal:
    """Train a LoRA adapter on the model `base` to do the work of the agent `name`, and measure it.

    It trains on `data`, or else on the agent's approved samples, for which `practice` and `edited`
    are as in `Bank.export`. `method` is "sft", or "dpo" for preferences. `scorer` compares the
    result with the current agent, on `test` or else on a held-out part of the data.

    By default, `epochs` and `learning_rate` are chosen from the sizes of the data and the model.
    `rank` is the LoRA rank, `batch_size` the rows in a step, and `context` the context window in
    tokens. `seed` sets the row order and the initial weights. Repeating the call resumes an
    interrupted training, unless `fresh` is true. `progress` shows the loss during training.
    """
    threads.refuse_on_loop("finetune", "a plain `def`, which runs in a thread")
    settings = Settings(method, epochs, learning_rate, rank, batch_size, context, seed)
    tuning = Tuning(mas, name, base, settings)
    if data is None:
        data = tuning.approved(practice=practice, edited=edited)
    rows = as_dataset(mas, data)
    held = held_out_part(rows) if test is None else as_dataset(mas, test)
    measure = Measure(mas, name, held, as_scorer(scorer), hidden_keys(held), progress=progress)
    old = text_in_force(mas, tuning.target)
    new = tuning.train(rows, held, fresh=fresh, progress=progress).text

    proposal = Proposal(name, mas, origin=ORIGIN, notes=tuning.notes, training=tuning.training)
    proposal.candidates.append(Candidate(0, {}, None, None, 0))
    # The tuned model goes first, since an interrupt then wastes no call that was paid for.
    proposal.before = after = measure("the tuned model", {tuning.target: new})
    if new == old:
        proposal.after, proposal.spent = after, len(held)
        proposal.notes.append(f"This model is the one that {name!r} has now.")
        return proposal
    proposal.before, proposal.spent = measure(f"{name} as it is", {}), 2 * len(held)
    proposal.prefer(proposal.add_alternative(tuning.target, old, new), after)
    proposal.notes += [*contamination(mas, name, held), *_by_kind_of_reply(proposal.before, after)]
    in_prose = (row for row in after.wrong_rows() if not calls_by(row.expected))
    if after.scorer == "exact" and tuning.agent.output is None and any(in_prose):
        proposal.notes.append("An answer in other words counts as wrong, unless a judge scores it.")
    if method == "sft" and (unused := len(tuning.bank.preferences())):
        proposal.notes.append(f'The bank has {unused:,} preferences, which only "dpo" trains on.')
    return proposal


def _by_kind_of_reply(before: Report, after: Report) -> list[str]:
    if REPLY not in after.columns() or len(new := after.by(REPLY)) < 2:
        return []
    old = before.by(REPLY)
    scores = (
        f"On {len(new[kind].rows):,} {kind}s: {old[kind].score:.1%} → {new[kind].score:.1%}."
        for kind in ("call", "answer")
        if kind in new
    )
    return [" ".join(scores)]
