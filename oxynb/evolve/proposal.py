"""A change to a system, with the evidence for it. Nothing changes until it is accepted."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from oxynb.base import registry
from oxynb.base.errors import InvalidValue, NotFound
from oxynb.base.secrets import redact
from oxynb.evolve.cases import bank_of
from oxynb.evolve.options import Option, as_table
from oxynb.evolve.report import Difference, Report
from oxynb.evolve.training import Training
from oxynb.evolve.versions import Versions, in_words, line_diff, text_in_force
from oxynb.runtime.mas import MAS
from oxynb.runtime.revisions import Target
from oxynb.store.prompts import version_id

NO_BETTER = "No better than before."


@dataclass(frozen=True)
class Candidate:
    """One set of texts that a search tried.

    `score` is its score on the validation data. `spent` is the number of runs used to reach it.
    """

    number: int
    texts: Mapping[Target, str]
    parent: int | None
    score: float | None
    spent: int


@dataclass(eq=False, repr=False)
class Proposal(registry.HasView):
    """A measured change that you can accept, with the candidates that were tried.

    Candidate 0 is the unchanged system. `before` and `after` are measured on held-out data, which
    played no part in choosing a candidate.
    """

    name: str
    mas: MAS
    budget: int | None = None
    spent: int = 0
    tokens: int = 0
    uncounted: int = field(default=0, kw_only=True)  # calls whose tokens are not among those
    candidates: list[Candidate] = field(default_factory=list)
    before: Report | None = None
    after: Report | None = None
    notes: list[str] = field(default_factory=list)
    origin: str = "the optimiser"  # what the list of versions says of its texts
    training: Training | None = field(default=None, kw_only=True)  # of a fine-tuned model
    options: list[Option] = field(default_factory=list, kw_only=True)  # that a round weighed
    _accepted: Candidate | None = None
    _winner: int = 0
    _promotions: list[tuple[str, str]] = field(default_factory=list)

    @property
    def best(self) -> Candidate:
        """The candidate that scored highest on the validation data."""
        return self.candidates[self._winner]

    def add_candidate(self, texts: Mapping[Target, str], parent: int | None, score: float) -> None:
        number = len(self.candidates)
        self.candidates.append(Candidate(number, texts, parent, score, self.spent))
        if score > (self.best.score or 0) + 1e-9:
            self._winner = number

    def add_alternative(self, target: Target, old: str, new: str) -> int:
        """A candidate that changes this alone. Gives its number."""
        self.candidates = [replace(c, texts={**c.texts, target: old}) for c in self.candidates]
        texts = {**self.candidates[0].texts, target: new}
        self.candidates.append(Candidate(len(self.candidates), texts, 0, None, self.spent))
        return len(self.candidates) - 1

    def add_option(self, name: str, title: str, report: Report, number: int | None = None) -> None:
        self.options.append(Option(name, title, report, number))

    def prefer(self, number: int, report: Report) -> None:
        self._winner, self.after = number, report

    def seen_from(self, number: int) -> Proposal:
        """With that candidate as its best, if it was measured as an option."""
        option = next((each for each in self.options if each.candidate == number), None)
        return replace(self, after=option.report, _winner=number) if option else self

    @property
    def leading(self) -> int:
        """The number of the candidate that was accepted, or else of the one that did best."""
        offered = [each for each in self.options if each.candidate]
        top = max(offered, key=lambda each: each.report.score, default=None)
        return self.accepted.number if self.accepted else (top and top.candidate) or self._winner

    def title_of(self, number: int) -> str:
        titles = (each.title for each in self.options if each.candidate == number)
        return next(titles, f"Candidate {number}")

    def add_change(self, target: Target, old: str, new: str) -> None:
        """Every candidate had this new text, so the system as it was goes before them all."""
        first = Candidate(0, {**self.candidates[0].texts, target: old}, None, None, 0)
        rest = [
            replace(
                each,
                number=each.number + 1,
                texts={**each.texts, target: new},
                parent=0 if each.parent is None else each.parent + 1,
            )
            for each in self.candidates
        ]
        self.candidates, self._winner = [first, *rest], self._winner + 1

    @property
    def accepted(self) -> Candidate | None:
        """The accepted candidate, as long as any of its texts is still in use. Otherwise None."""
        ended = self._accepted and len(self._ended()) == len(self.changes(self._accepted))
        return None if ended else self._accepted

    def _ended(self) -> list[Target]:
        texts = self.changes(self._accepted) if self._accepted else {}
        return [
            target
            for target, text in texts.items()
            if target.name not in self.mas or text_in_force(self.mas, target) != redact(text)
        ]

    def remarks(self) -> list[str]:
        ended = [
            f"The text that was accepted for {target} no longer runs. %oxy prompts {target} shows "
            "which does."
            for target in self._ended()
        ]
        after = self.after.remarks() if self.after else []
        # A gain means little if the system as it was could not run.
        before = self.before.remarks() if self.before else []
        only_before = (f"Before the change: {each}" for each in before if each not in after)
        return [*ended, *self.notes, *after, *only_before]

    @property
    def difference(self) -> Difference | None:
        """The comparison of `before` with `after`, or None if no change was measured."""
        if self.before is None or self.after is None or self.after is self.before:
            return None
        return self.before.compare(self.after)

    @property
    def improved(self) -> bool:
        """Whether the best candidate scored higher on the held-out data."""
        difference = self.difference
        return difference is not None and difference.change > 1e-9

    def changes(self, candidate: Candidate | int | None = None) -> dict[Target, str]:
        """The texts that `candidate` changes. Give its number, or nothing for the best."""
        first = self.candidates[0].texts
        return {k: text for k, text in self._candidate(candidate).texts.items() if text != first[k]}

    def diff(self, candidate: Candidate | int | None = None) -> str:
        """The `changes` of `candidate`, or of the best, as a unified diff."""
        return "\n".join(
            line_diff(
                in_words(target, self.candidates[0].texts[target]),
                in_words(target, text),
                (f"{target}, before", f"{target}, after"),
            )
            for target, text in self.changes(candidate).items()
        )

    def accept(self, candidate: Candidate | int | str | None = None) -> None:
        """Promote `candidate`. With none, promote the best, if it did better on held-out data.

        After a round it may be an option's name: "examples", "prompt", "classifier" or "finetune".
        """
        candidate = self._named(candidate) if isinstance(candidate, str) else candidate
        if candidate is None and not self.improved:
            if names := ", ".join(repr(each.name) for each in self.options if each.candidate):
                raise InvalidValue(f"Say which option to accept, by its name: {names}.")
            raise InvalidValue(f"{NO_BETTER} To take a candidate all the same, give its number.")
        if not (changes := self.changes(candidate)):
            raise InvalidValue("That is the system as it is, so there is nothing to promote.")
        if self._accepted is not None:
            self.roll_back()
        for target in changes:
            if text_in_force(self.mas, target) != self.candidates[0].texts[target]:
                raise InvalidValue(
                    f"{target} has changed since this was measured. Measure it again."
                )
        store = bank_of(self.mas, "Keeping versions of a prompt").prompt_store
        for target, text in changes.items():
            over = Versions(self.mas, target).defined.id
            parent = version_id(target, self.candidates[0].texts[target])
            key = store.add(target, text, self.origin, parent)
            self._promotions.append((over, store.promote(key, over)))
        self._accepted = self._candidate(candidate)

    def roll_back(self) -> None:
        """Undo `accept`."""
        if self._accepted is None:
            raise NotFound("This proposal has not been accepted, so there is nothing to roll back.")
        while self._promotions:
            bank_of(self.mas, "Rolling back").prompt_store.withdraw(*self._promotions.pop())
        self._accepted = None

    def _named(self, name: str) -> int:
        numbers = {each.name: each.candidate for each in self.options if each.candidate}
        if name not in numbers:
            known = ", ".join(map(repr, numbers)) or "none by name"
            raise NotFound(f"There is no option {name!r} to accept. This proposal has {known}.")
        return numbers[name]

    def _candidate(self, which: Candidate | int | None) -> Candidate:
        if not isinstance(which, int):
            return which or self.best
        if not 0 <= which < len(self.candidates):
            raise NotFound(f"The candidates are numbered from 0 to {len(self.candidates) - 1}.")
        return self.candidates[which]

    @property
    def verdict(self) -> str:
        """One line that says whether the change is better, and by how much."""
        if self.before is None or self.after is None:
            return "It has not finished, so nothing has been measured on held-out data."
        if (difference := self.difference) is None:
            return f"{NO_BETTER} As it is, it scores {self.before.score:.1%} on held-out data."
        scores = f"{self.before.score:.1%} → {self.after.score:.1%} on held-out data"
        gain = "Better." if difference.significant else "Perhaps better."
        return f"{gain if self.improved else NO_BETTER} {scores}, {difference}"

    def __repr__(self) -> str:
        spent = [f"Spent {self.spent:,} of {self.budget:,} runs."] if self.budget else []
        seen = self.seen_from(self.leading)
        diff = seen.diff() if self.candidates else ""
        verdict = f"{self.title_of(self.leading)}: " * (seen is not self) + seen.verdict
        table = [as_table(self.options)] if self.options else []
        return "\n".join([verdict, *table, *spent, *seen.remarks(), diff]).strip()

    def _ipython_display_(self) -> None:
        registry.find("proposal view")(self)
