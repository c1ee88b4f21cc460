"""The widgets that say which prompt runs, and change that: a proposal, and a list of versions."""

from __future__ import annotations

import contextlib
import difflib
import re
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, Literal

from oxynb.base.errors import NotFound, OxyError
from oxynb.evolve.options import Option
from oxynb.evolve.proposal import Candidate, Proposal
from oxynb.evolve.report import Difference, Report
from oxynb.evolve.versions import Versions, facts_of, in_words
from oxynb.records.values import excerpt
from oxynb.runtime.revisions import STAND_INS, Target
from oxynb.store.prompts import Version
from oxynb.views import saved
from oxynb.views.evolution.loss import loss_svg
from oxynb.views.evolution.services import DifferenceService, EvolutionService
from oxynb.views.requests import Payload, request
from oxynb.views.service import Service

Piece = tuple[Literal["same", "removed", "added"], str]

_WORDS = re.compile(r"\s+|\w+|.", re.DOTALL)
_open = weakref.WeakSet[Service]()


def redraw_all(result: object = None) -> None:
    """Any cell, and any of these widgets, may change which prompt runs."""
    for service in list(_open):
        with contextlib.suppress(OxyError):  # a broken bank is for the cell that uses it to report
            service.redraw()


def as_cell(target: Target, text: str, cells: Sequence[str]) -> str | None:
    """The cell that last defined the agent, with this prompt. None if no cell did."""
    for source in reversed(cells if target.part == "prompt" else []):
        line = source.lstrip().partition("\n")[0]
        if line.lstrip("%").split()[:3] == ["oxy", "agent", target.name]:
            return f"%%{line.lstrip('%')}\n{text}"
    return None


def word_changes(before: str, after: str) -> Iterator[Piece]:
    old, new = _WORDS.findall(before), _WORDS.findall(after)
    matcher = difflib.SequenceMatcher(str.isspace, old, new, autojunk=len(new) > 2_000)
    # Where little of the old text is left, the few words that happen to match would only confuse.
    kept = sum(block.size for block in matcher.get_matching_blocks())
    whole = [("replace", 0, len(old), 0, len(new))]
    edits = matcher.get_opcodes() if kept > 0.55 * min(len(old), len(new)) else whole
    for what, start, end, new_start, new_end in edits:
        if start < end:
            yield "same" if what == "equal" else "removed", "".join(old[start:end])
        if what != "equal" and new_start < new_end:
            yield "added", "".join(new[new_start:new_end])


class PromptChange(Payload):
    def __init__(self, target: Target, before: str, after: str, cells: Sequence[str]) -> None:
        self.title: str = f"{target.name}: {target.part}"
        self.pieces: list[Piece] = list(word_changes(before, after))
        self.cell: str | None = as_cell(target, after, cells)
        self.facts: list[tuple[str, str]] = facts_of(target, after)  # shown in place of the pieces


class OptionRow(Payload):
    def __init__(self, option: Option) -> None:
        self.title: str = option.title
        self.candidate: int | None = option.candidate
        self.score: float = option.report.score
        self.interval: tuple[float, float] = option.report.interval
        self.costs: list[str] = option.cells()[3:]


class CandidateRow(Payload):
    def __init__(self, candidate: Candidate) -> None:
        self.number: int = candidate.number
        self.parent: int | None = candidate.parent
        self.score: float | None = candidate.score
        self.spent: int = candidate.spent


class ProposalState(Payload):
    def __init__(self, proposal: Proposal, running: bool, shown: int) -> None:
        self.name: str = proposal.name
        self.budget: int | None = proposal.budget
        self.spent: int = proposal.spent
        self.tokens: int = proposal.tokens
        self.uncounted: int = proposal.uncounted
        self.running: bool = running
        self.candidates: list[CandidateRow] = [*map(CandidateRow, proposal.candidates)]
        self.options: list[OptionRow] = [*map(OptionRow, proposal.options)]
        self.shown: int = shown
        self.accepted: int | None = proposal.accepted.number if proposal.accepted else None
        seen = proposal.seen_from(shown)
        is_measured = (
            seen is not proposal or not proposal.candidates or shown == proposal.best.number
        )
        self.improved: bool = not running and is_measured and seen.improved
        self.verdict: str = "" if running else seen.verdict
        self.notes: list[str] = [*_how_long(proposal), *seen.remarks()]
        parts = {target.part for target in proposal.changes(shown)} if shown else set()
        training = proposal.training if "model" in parts else None
        self.curve: str = loss_svg(training) if training else ""
        self.searched: bool = not parts & STAND_INS.keys()


def _how_long(proposal: Proposal) -> list[str]:
    if proposal.accepted is None:
        return []
    parts = {target.part for target in proposal.changes(proposal.accepted)}
    end = "Editing the text in that cell ends the promotion." * bool(
        parts & {"prompt", "description"}
    )
    end += "Giving it another --llm ends the promotion." * ("model" in parts)
    return [f"It runs from now on, also if its cell is run again. {end}".strip()]


class ProposalService(DifferenceService):
    def __init__(self, proposal: Proposal, cells: Sequence[str], *, running: bool = False) -> None:
        super().__init__(proposal)
        self._proposal, self._cells, self.running = proposal, cells, running
        self._picked: int | None = None
        _open.add(self)

    @property
    def _shown(self) -> int:
        return self._proposal.leading if self._picked is None else self._picked

    def _difference(self) -> Difference | None:
        return self._proposal.seen_from(self._shown).difference

    def reports(self) -> list[Report]:
        return [*super().reports(), *(each.report for each in self._proposal.options)]

    def picture(self) -> saved.Bundle:
        if self.running:
            return saved.text("Optimising…")
        shown = self._proposal
        promoted = [f"{shown.title_of(shown.leading)} was promoted."] if shown.accepted else []
        said = "\n".join([repr(shown), *promoted])
        curve = {"text/html": loss_svg(shown.training) if shown.training else ""}
        return saved.joined(saved.text(said), curve, super().picture(), plain=said)

    @request
    def proposal(self) -> ProposalState:
        return ProposalState(self._proposal, self.running, self._shown)

    @request
    def pick(self, number: int) -> None:
        self._proposal.changes(number)  # which refuses one that is not there
        self._picked = number
        self.redraw()

    @request
    def candidate(self, number: int) -> list[PromptChange]:
        first = self._proposal.candidates[0].texts
        own = {target: text for target, text in first.items() if target.part not in STAND_INS}
        texts = self._proposal.changes(number) if number else own
        return [PromptChange(key, first[key], texts[key], self._cells) for key in texts]

    @request
    def accept(self, number: int) -> None:
        self._proposal.accept(number)
        redraw_all()

    @request
    def roll_back(self) -> None:
        self._proposal.roll_back()
        redraw_all()


class VersionRow(Payload):
    def __init__(self, version: Version, parent: int | None, results: dict[str, Any]) -> None:
        self.number: int = version.number
        self.parent: int | None = parent
        self.origin: str = version.origin
        self.created: float = version.created
        self.runs: int = results["runs"]
        self.score: float | None = results["score"]
        self.evaluations: dict[str, float] = results["evaluations"]


class VersionList(Payload):
    def __init__(self, versions: Versions) -> None:
        self.name: str = str(versions.target)
        self.active: int = versions.active.number
        self.defined: int = versions.defined.number
        every, scores = list(versions), versions.scores()
        numbers = {each.id: each.number for each in every}
        self.versions: list[VersionRow] = [
            VersionRow(each, numbers.get(each.parent or ""), scores[each.number])
            for each in reversed(every)
        ]


class VersionsService(EvolutionService):
    def __init__(self, versions: Versions, cells: Sequence[str]) -> None:
        super().__init__(versions.mas, versions.mas.bank)
        self._versions, self._cells = versions, cells
        _open.add(self)

    def picture(self) -> saved.Bundle:
        if (name := self._versions.target.name) not in self._versions.mas:
            return saved.text(f"{name!r} is no longer defined.")
        active = self._versions.active
        target = self._versions.target
        lines = (
            [
                f"v{each.number}",
                each.origin,
                "runs now" * (each == active),
                excerpt(in_words(target, each.text), 300),
            ]
            for each in self._versions
        )
        table = saved.table(["Version", "From", "", "Text"], lines)
        title = saved.heading(str(self._versions.target))
        return saved.joined(title, table, plain=repr(self._versions))

    @request
    def versions(self) -> VersionList:
        return VersionList(self._versions)

    @request
    def version(self, number: int) -> list[PromptChange]:
        """Against its parent."""
        shown = self._versions.version(number)
        try:
            before = self._versions.version(shown.parent or shown.id).text
        except NotFound:
            before = shown.text
        return [PromptChange(self._versions.target, before, shown.text, self._cells)]

    @request
    def promote(self, number: int) -> None:
        self._versions.promote(number)
        redraw_all()

    @request
    def roll_back(self) -> None:
        self._versions.roll_back()
        redraw_all()
