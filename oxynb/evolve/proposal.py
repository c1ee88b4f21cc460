"""A change to a system, with the evidence for it. Nothing changes until it is accepted."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from oxynb.base import registry
from oxynb.base.errors import InvalidValue, NotFound
from oxynb.base.secrets import redact
from oxynb.evolve.cases import bank_of
from oxynb.evolve.report import Difference, Report
from oxynb.evolve.versions import Versions, line_diff, text_in_force
from oxynb.runtime.mas import MAS
from oxynb.runtime.revisions import Target
from oxynb.store.prompts import version_id

NO_BETTER = "No better than before."


@dataclass(frozen=True)
class Candidate:
    """`score` is on the validation data, and `spent` is the runs that it took to get this far."""

    number: int
    texts: Mapping[Target, str]
    parent: int | None
    score: float | None
    spent: int


@dataclass(eq=False, repr=False)
class Proposal:
    """Candidate 0 is the system as it was. `before` and `after` are on data that chose nothing."""

    name: str
    _mas: MAS
    budget: int | None = None
    spent: int = 0
    tokens: int = 0
    candidates: list[Candidate] = field(default_factory=list)
    before: Report | None = None
    after: Report | None = None
    notes: list[str] = field(default_factory=list)
    _accepted: Candidate | None = None
    _origin: str = "the optimiser"
    _winner: int = 0
    _promotions: list[tuple[str, str]] = field(default_factory=list)

    @property
    def best(self) -> Candidate:
        return self.candidates[self._winner]

    @property
    def accepted(self) -> Candidate | None:
        """The candidate that was accepted, for as long as any of its texts runs."""
        ended = self._accepted and len(self._ended()) == len(self.changes(self._accepted))
        return None if ended else self._accepted

    def _ended(self) -> list[Target]:
        texts = self.changes(self._accepted) if self._accepted else {}
        return [
            target
            for target, text in texts.items()
            if target.name not in self._mas or text_in_force(self._mas, target) != redact(text)
        ]

    def _remarks(self) -> list[str]:
        ended = [
            f"The text that was accepted for {target} no longer runs. %oxy prompts {target} shows "
            "which does."
            for target in self._ended()
        ]
        return [*ended, *self.notes, *(self.after._remarks() if self.after else ())]

    @property
    def difference(self) -> Difference | None:
        if self.before is None or self.after is None or self.after is self.before:
            return None
        return self.before.compare(self.after)

    @property
    def improved(self) -> bool:
        difference = self.difference
        return difference is not None and difference.change > 1e-9

    def changes(self, candidate: Candidate | int | None = None) -> dict[Target, str]:
        """The texts in which a candidate, or the best, differs from the system as it was."""
        first = self.candidates[0].texts
        return {k: text for k, text in self._candidate(candidate).texts.items() if text != first[k]}

    def diff(self, candidate: Candidate | int | None = None) -> str:
        return "\n".join(
            line_diff(
                self.candidates[0].texts[target], text, (f"{target}, before", f"{target}, after")
            )
            for target, text in self.changes(candidate).items()
        )

    def accept(self, candidate: Candidate | int | None = None) -> None:
        """Promote the best, if it did better on the held-out data; or a candidate that you name."""
        if candidate is None and not self.improved:
            raise InvalidValue(f"{NO_BETTER} To take a candidate all the same, give its number.")
        if not (changes := self.changes(candidate)):
            raise InvalidValue("That is the system as it is, so there is nothing to promote.")
        if self._accepted is not None:
            self.roll_back()
        for target in changes:
            if text_in_force(self._mas, target) != self.candidates[0].texts[target]:
                raise InvalidValue(
                    f"{target} has changed since this was measured. Measure it again."
                )
        for target, text in changes.items():
            versions = Versions(self._mas, target)
            parent = version_id(target, self.candidates[0].texts[target])
            key, over = versions._store.add(target, text, self._origin, parent), versions.defined.id
            self._promotions.append((over, versions._store.promote(key, over)))
        self._accepted = self._candidate(candidate)

    def roll_back(self) -> None:
        """Undo `accept`."""
        if self._accepted is None:
            raise NotFound("This proposal has not been accepted, so there is nothing to roll back.")
        while self._promotions:
            bank_of(self._mas, "Rolling back").prompt_store.withdraw(*self._promotions.pop())
        self._accepted = None

    def _candidate(self, which: Candidate | int | None) -> Candidate:
        if not isinstance(which, int):
            return which or self.best
        if not 0 <= which < len(self.candidates):
            raise NotFound(f"The candidates are numbered from 0 to {len(self.candidates) - 1}.")
        return self.candidates[which]

    @property
    def verdict(self) -> str:
        if self.before is None or self.after is None:
            return "It has not finished, so nothing has been measured on held-out data."
        if (difference := self.difference) is None:
            return f"{NO_BETTER} As it is, it scores {self.before.score:.1%} on held-out data."
        scores = f"{self.before.score:.1%} → {self.after.score:.1%} on held-out data"
        gain = "Better." if difference.significant else "Perhaps better."
        return f"{gain if self.improved else NO_BETTER} {scores}, {difference}"

    def __repr__(self) -> str:
        spent = [f"Spent {self.spent:,} of {self.budget:,} runs."] if self.budget else []
        diff = self.diff() if self.candidates else ""
        return "\n".join([self.verdict, *spent, *self._remarks(), diff]).strip()

    def _ipython_display_(self) -> None:
        registry.find("proposal view")(self)
