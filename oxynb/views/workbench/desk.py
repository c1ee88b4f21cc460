"""What the workbench asks while someone annotates or reviews, one sample at a time."""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from typing import Any

from oxynb.bank.bank import Bank
from oxynb.bank.people import me
from oxynb.core.errors import NotFound, OxyError
from oxynb.core.mas import MAS
from oxynb.views import saved
from oxynb.views.requests import Json, request
from oxynb.views.workbench.browsing import Browsing
from oxynb.views.workbench.sample_card import sample_card


class Desk(Browsing):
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
    ) -> None:
        super().__init__(mas, bank)
        self._samples, self._author, self._again = bank.samples, author or me(), again
        self._which: dict[str, Any] = {"name": name, "template": template}
        self._holder = os.urandom(8).hex()
        self._chosen: str | None = None  # shown out of turn: undone, or picked from the list
        self._skipped = defaultdict[bool, set[str]](set)
        self._done = defaultdict[bool, list[tuple[str, int]]](list)  # with its number of records
        self._holds = False

    def close(self) -> None:
        super().close()
        if self._holds:
            with contextlib.suppress(OxyError):
                self._samples._hold(self._holder, None)

    def _counted(self) -> saved.Bundle:
        counts = self._samples.counts(**self._which).items()
        return saved.heading("Samples: " + ", ".join(f"{n:,} {status}" for status, n in counts))

    @request
    def current(self, reviewing: bool) -> Json:
        blind, sample = self._again and not reviewing, None
        self._holds = True
        if self._chosen is not None:
            with contextlib.suppress(NotFound):
                sample = self._samples.get(self._chosen)
                self._samples._hold(self._holder, sample.id)
        sample = sample or self._samples.next(
            "annotated" if reviewing else "pending",
            author=self._author,
            again=blind,
            skip=self._skipped[reviewing],
            holder=self._holder,
            **self._which,
        )
        card = sample and sample_card(self._bank(), sample, blind=blind)
        lines = [[card["name"], card["request"], card["answerText"]]] if card else []
        self._saw(self._counted(), saved.table(["Next", "Request", "Answer"], lines))
        return {
            "sample": card,
            "counts": self._samples.counts(**self._which),
            "author": self._author,
            "done": len(self._done[reviewing]),
            "skipped": len(self._skipped[reviewing]),
            "again": blind,
        }

    @request
    def choose(self, sample: str | None) -> None:
        self._chosen = sample

    @request
    def decide(self, reviewing: bool, sample: str, fields: Json | None, status: str | None) -> Json:
        """Save the form, or a review, or both. With neither, the sample is skipped."""
        if fields is not None:
            reached = self._samples.annotate(sample, fields, author=self._author).status
            status = None if reached == status else status
        if status is not None:
            self._samples.review(sample, status, author=self._author)
        if records := (fields is not None) + (status is not None):
            self._done[reviewing].append((sample, records))
        # A comment alone leaves a sample pending, and it should not come straight back.
        if not records or (not reviewing and self._samples.get(sample).status == "pending"):
            self._skipped[reviewing].add(sample)
        self._chosen = None
        return self.current(reviewing)

    @request
    def undo(self, reviewing: bool) -> Json:
        if self._done[reviewing]:
            self._chosen, records = self._done[reviewing].pop()
            for _ in range(records):
                self._samples.undo(self._chosen, author=self._author)
        return self.current(reviewing)

    @request
    def revisit(self, reviewing: bool) -> Json:
        self._skipped[reviewing].clear()
        return self.current(reviewing)
