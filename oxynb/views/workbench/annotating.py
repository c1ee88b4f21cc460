"""What the workbench asks while someone annotates or reviews, one sample at a time."""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

from oxynb.bank.bank import Bank
from oxynb.base.errors import InvalidValue, NotFound, OxyError
from oxynb.labelling.proposing import PROPOSER, confirm
from oxynb.labelling.records import SampleStatus
from oxynb.runtime.mas import MAS
from oxynb.store.people import me
from oxynb.views import saved
from oxynb.views.requests import Json, Payload, request
from oxynb.views.workbench.advising import Advice, Adviser, Proposed
from oxynb.views.workbench.browsing import Browsing
from oxynb.views.workbench.sample_card import Answer, SampleCard

CONFLICT = (
    "Someone annotated the last sample while you had it open, and you differ. "
    "Both annotations are kept, and wait under Review."
)


class _Decision(NamedTuple):
    sample: str
    records: int  # that it added, and that undoing it takes back
    fields: Json | None
    was_proposed: bool = False  # then the model made a record too


@dataclass
class AnnotatingState(Payload):
    """After an undo, `undone` is what the form held when it was saved."""

    sample: SampleCard | None
    counts: dict[SampleStatus, int]
    author: str
    done: int
    skipped: int
    again: bool
    notice: str
    useful: bool  # whether the most useful samples come first
    proposal: Proposed | None
    undone: dict[str, Answer] | None = None


class Annotating(Browsing):
    """Its state is here, and not in the page, so that a reload loses none of it."""

    def __init__(
        self,
        mas: MAS | None,
        bank: Bank,
        *,
        name: str | None = None,
        template: str | None = None,
        author: str | None = None,
        again: bool = False,
        useful: bool = False,
        first: Sequence[str] = (),
        learning: Mapping[str, Any] | None = None,
    ) -> None:
        """`first` are ids that go before the rest. `learning` has options for `bank.learner`."""
        super().__init__(mas, bank)
        self._samples, self._author, self._again = bank.samples, author or me(), again
        self._which: dict[str, Any] = {"name": name, "template": template}
        self._holder = os.urandom(8).hex()
        self._open_sample: str | None = None  # it stays until it is decided, whatever others do
        self._skipped = defaultdict[bool, set[str]](set)
        self._done = defaultdict[bool, list[_Decision]](list)
        self._holds = False
        self._first, self._learning = first, learning or {}
        self._adviser: Adviser | None = None
        self.order(useful)

    def close(self) -> None:
        super().close()
        self.order(False)
        if self._holds:
            with contextlib.suppress(OxyError):
                self._samples.hold(self._author, self._holder, None)

    def _counts(self) -> dict[SampleStatus, int]:
        return cast(dict[SampleStatus, int], self._samples.counts(**self._which))

    def _counted(self, counts: Mapping[SampleStatus, int] | None = None) -> saved.Bundle:
        found = (counts or self._counts()).items()
        return saved.heading("Samples: " + ", ".join(f"{n:,} {status}" for status, n in found))

    @request
    def current(self, reviewing: bool) -> AnnotatingState:
        blind, sample, notice = self._again and not reviewing, None, ""
        self._holds = True
        if self._open_sample is not None:
            with contextlib.suppress(NotFound):
                sample, notice = self._samples.get(self._open_sample), self.renew()
        adviser = None if reviewing or blind else self._adviser
        useful = adviser.most_useful() if adviser and not sample else []
        sample = sample or self._samples.next(
            "annotated" if reviewing else "pending",
            author=self._author,
            again=blind,
            skip=self._skipped[reviewing],
            holder=self._holder,
            first=[*self._first, *useful],
            **self._which,
        )
        self._open_sample = sample.id if sample else None
        card = SampleCard(self._bank(), sample, blind=blind) if sample else None
        lines = [[card.name, card.request, card.answer_text]] if card else []
        counts = self._counts()
        self._saw(self._counted(counts), saved.table(["Next", "Request", "Answer"], lines))
        done, skipped = len(self._done[reviewing]), len(self._skipped[reviewing])
        proposal = adviser.show(sample) if adviser else None
        is_useful = adviser is not None
        return AnnotatingState(
            card, counts, self._author, done, skipped, blind, notice, is_useful, proposal
        )

    @request
    def order(self, useful: bool) -> None:
        if useful and self._adviser is None:
            learner = self._bank().learner(**self._which, **self._learning)
            self._adviser = Adviser(learner, has_test=bool(self._learning.get("test")))
        elif self._adviser and not useful:
            self._adviser.close()
            self._adviser = None

    @request
    def advice(self) -> Advice | None:
        return self._adviser.advice() if self._adviser else None

    @request
    def accept_label(self, reviewing: bool, sample: str, seen: str, label: str) -> AnnotatingState:
        """`label` is the one that the person saw, which may no longer be the best guess."""
        now = confirm(self._bank().database, self._samples.get(sample), label, self._author, seen)
        self._done[reviewing].append(_Decision(sample, 1, None, was_proposed=True))
        self._open_sample = None
        state = self.current(reviewing)
        return replace(state, notice=CONFLICT if now.conflict else state.notice)

    @request
    def renew(self) -> str:
        """Go on holding the sample on show, or else say who does."""
        other = self._samples.hold(self._author, self._holder, self._open_sample)
        return f"{other} has this sample open. If you both save, both are kept." if other else ""

    @request
    def choose(self, sample: str | None) -> None:
        self._open_sample = sample

    @request
    def decide(
        self, reviewing: bool, sample: str, seen: str, fields: Json | None, status: str | None
    ) -> AnnotatingState:
        """Save the form, or a review, or both. With neither, the sample is skipped."""
        records, notice = 0, ""
        if fields is not None:
            now = self._samples.annotate(sample, fields, author=self._author, seen=seen)
            records, seen = 1, now.version
            notice = CONFLICT if now.conflict else ""
            status = None if now.conflict or now.status == status else status
        elif status in ("approved", "rejected") and not seen:
            raise InvalidValue(f"Nobody has annotated this, so nothing can be {status}.")
        if status is not None:
            self._samples.review(sample, status, author=self._author, seen=seen)
            records += 1
        if records:
            self._done[reviewing].append(_Decision(sample, records, fields))
        # A comment alone leaves a sample pending, and it should not come straight back.
        if not records or (not reviewing and self._samples.get(sample).status == "pending"):
            self._skipped[reviewing].add(sample)
        self._open_sample = None
        state = self.current(reviewing)
        return replace(state, notice=notice or state.notice)

    @request
    def undo(self, reviewing: bool) -> AnnotatingState:
        """Its form comes back as it was saved, to be put right."""
        if not self._done[reviewing]:
            return self.current(reviewing)
        self._open_sample, records, fields, was_proposed = self._done[reviewing].pop()
        for author in [self._author] * records + [PROPOSER] * was_proposed:
            self._samples.undo(self._open_sample, author=author)
        return replace(self.current(reviewing), undone=fields)

    @request
    def revisit(self, reviewing: bool) -> AnnotatingState:
        self._skipped[reviewing].clear()
        return self.current(reviewing)
