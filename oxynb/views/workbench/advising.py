"""A learner's advice to the workbench. It learns on another thread, so that no key waits for it."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from oxynb.base.errors import OxyError
from oxynb.labelling.records import Sample
from oxynb.records.values import excerpt
from oxynb.views.requests import Payload

if TYPE_CHECKING:
    from oxynb.learning.learner import Learner

PATIENCE = 0.25  # seconds, after which the next sample comes by the advice before
AHEAD = 20  # samples that are put in order
MOST_FLAGS = 20


@dataclass
class Proposed(Payload):
    sample: str
    label: str
    confidence: float


@dataclass
class CurvePoint(Payload):
    labels: int
    accuracy: float
    tested: int
    expected: float | None


@dataclass
class Flagged(Payload):
    sample: str | None
    input: str
    label: str
    other: str


@dataclass
class Advice(Payload):
    """While it is `busy`, the rest is from before the last label. `flags` counts all `flagged`."""

    has_test: bool
    busy: bool = True
    problem: str = ""
    proposal: Proposed | None = None
    curve: list[CurvePoint] = field(default_factory=list)
    flagged: list[Flagged] = field(default_factory=list)
    flags: int = 0


class Adviser:
    def __init__(self, learner: Learner, *, has_test: bool) -> None:
        self._learner, self._advice = learner, Advice(has_test)
        self._order: list[str] = []
        self._on_show: Sample | None = None
        self._changed = threading.Condition()
        self._wanted: set[str] = set()  # "order", "proposal" and "report", until each is done
        self._asked: set[str] = set()  # those of them that were asked for since their work began
        self._is_working = False

    def most_useful(self) -> list[str]:
        self._ask("order")
        self._wait_for("order")
        return self._order

    def show(self, sample: Sample | None) -> Proposed | None:
        """Its proposed label, if that is ready in time. Once made, it stays as it is."""
        self._on_show = sample
        self._ask("proposal", "report")
        self._wait_for("proposal")
        return self.advice().proposal

    def advice(self) -> Advice:
        with self._changed:
            made, shown = self._advice.proposal, self._on_show
            proposal = made if made and shown and made.sample == shown.id else None
            return replace(self._advice, busy=bool(self._wanted), proposal=proposal)

    def close(self) -> None:
        with self._changed:
            self._wanted.clear()

    def _wait_for(self, job: str) -> None:
        with self._changed:
            self._changed.wait_for(lambda: job not in self._wanted, PATIENCE)

    def _ask(self, *jobs: str) -> None:
        with self._changed:
            self._wanted.update(jobs)
            self._asked.update(jobs)
            if not self._is_working:
                self._is_working = True
                threading.Thread(target=self._work, name="oxynb-adviser", daemon=True).start()

    def _work(self) -> None:
        jobs = {"order": self._put_in_order, "proposal": self._propose, "report": self._report}
        while True:
            with self._changed:
                job = next((each for each in jobs if each in self._wanted), None)
                if job is None:
                    self._is_working = False
                    return
                self._asked.discard(job)
            try:
                jobs[job]()
            except Exception as error:  # the person goes on labelling, and is told
                self._advice.problem = str(error) if isinstance(error, OxyError) else repr(error)
            with self._changed:
                if job not in self._asked:
                    self._wanted.discard(job)
                self._changed.notify_all()

    def _put_in_order(self) -> None:
        self._advice.problem = ""
        self._order = [each.id for each in self._learner.most_useful(AHEAD)]

    def _propose(self) -> None:
        sample = self._on_show
        if sample is None or sample.status != "pending":
            self._advice.proposal = None
        elif self.advice().proposal is None and (guess := self._learner.propose(sample)):
            self._advice.proposal = Proposed(sample.id, guess.label, guess.confidence)

    def _report(self) -> None:
        curve, suspects = self._learner.curve(), self._learner.suspects()
        self._advice.curve = [CurvePoint(**vars(each)) for each in curve]
        self._advice.flags = len(suspects)
        self._advice.flagged = [
            Flagged(getattr(s.sample, "id", None), excerpt(s.input, 200), s.label, s.guess.label)
            for s in suspects[:MOST_FLAGS]
        ]
