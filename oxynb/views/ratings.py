"""Good, Bad and the correction under a run. Equal runs share one sample, and so one verdict."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from oxynb.base.errors import InvalidValue
from oxynb.records.values import as_text
from oxynb.runtime.run import Run
from oxynb.store.people import me
from oxynb.views.requests import Payload

if TYPE_CHECKING:
    from oxynb.bank.bank import Bank


@dataclass
class Rating(Payload):
    seen: str
    score: float | None = None
    correction: str = ""
    note: str = ""


def standing(bank: Bank, run: Run) -> Rating:
    """What a click would replace. An annotation that was rejected is not shown."""
    sample = bank.samples.of_run(run)
    if sample is None or sample.status not in ("annotated", "approved") or sample.model_labelled:
        return Rating(sample.version if sample else "")
    is_own = any(each.author == sample.author for each in bank.annotations(run))
    note = "" if is_own and sample.author == me() else f"{sample.author} said this"
    note += " of an equal run" * (not is_own)
    if sample.conflict:
        note = "Annotations of this answer differ, and wait for %oxy review"
    correction = "" if sample.correction is None else as_text(sample.correction)
    seen = "" if sample.conflict else sample.version  # only one side of it is shown here
    return Rating(seen, sample.score, correction, note and f"{note}.")


def save(bank: Bank, run: Run, score: float | None, correction: str | None, seen: str) -> None:
    """A correction of None leaves it as it is, and an empty one takes it back."""
    if sample := bank.samples.of_run(run):
        if sample.author == me() and not sample.conflict:  # their last click, perhaps just made
            seen = sample.version
        if correction == "":
            score = sample.score if score is None else score
            if score is None and sample.author != me():
                raise InvalidValue("To replace someone else's correction, press Good or Bad.")
            while sample.author == me() and sample.correction is not None:
                sample = bank.samples.undo(sample)
    if score is not None or correction:
        bank.annotate(run, score=score, correction=correction or None, seen=seen)
