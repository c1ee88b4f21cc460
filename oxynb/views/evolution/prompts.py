"""The widgets that say which prompt runs, and change that: a proposal, and a list of versions."""

from __future__ import annotations

import contextlib
import weakref

from IPython.core.getipython import get_ipython

from oxynb.base.errors import NotFound, OxyError
from oxynb.evolve.proposal import Proposal
from oxynb.evolve.versions import Versions, word_changes
from oxynb.records.values import excerpt
from oxynb.runtime.revisions import Target
from oxynb.views import saved
from oxynb.views.evolution.services import DifferenceService, _Reports
from oxynb.views.requests import Json, request
from oxynb.views.service import Service

_open = weakref.WeakSet[Service]()


def _keep_current(service: Service) -> None:
    """Any cell, and any other of these widgets, may change which prompt runs."""
    _open.add(service)
    if shell := get_ipython():
        shell.events.register("post_run_cell", _redraw_all)


def _redraw_all(result: object = None) -> None:
    for service in list(_open):
        with contextlib.suppress(OxyError):  # a broken bank is for the cell that uses it to report
            service.redraw()


class ProposalService(DifferenceService):
    def __init__(self, proposal: Proposal, *, running: bool = False) -> None:
        super().__init__(proposal)
        self._proposal, self.running = proposal, running
        _keep_current(self)

    def picture(self) -> saved.Bundle:
        if self.running:
            return saved.text("Optimising…")
        shown = self._proposal
        promoted = [f"Candidate {shown.accepted.number} was promoted."] if shown.accepted else []
        said = "\n".join([repr(shown), *promoted])
        return saved.joined(saved.text(said), super().picture(), plain=said)

    @request
    def proposal(self) -> Json:
        shown = self._proposal
        candidates = [
            {key: getattr(each, key) for key in ("number", "parent", "score", "spent")}
            for each in shown.candidates
        ]
        return {
            **{key: getattr(shown, key) for key in ("name", "budget", "spent", "tokens")},
            "running": self.running,
            "candidates": candidates,
            "best": shown._winner,
            "accepted": shown.accepted and shown.accepted.number,
            "improved": not self.running and shown.improved,
            "verdict": "" if self.running else shown.verdict,
            "notes": shown._remarks(),
        }

    @request
    def candidate(self, number: int) -> list[Json]:
        first = self._proposal.candidates[0].texts
        texts = self._proposal.changes(number) if number else first
        return [_change(target, first[target], text) for target, text in texts.items()]

    @request
    def accept(self, number: int) -> None:
        self._proposal.accept(number)
        _redraw_all()

    @request
    def roll_back(self) -> None:
        self._proposal.roll_back()
        _redraw_all()


def _change(target: Target, before: str, after: str) -> Json:
    title = f"{target.name}: {target.part}"
    return {
        "title": title,
        "pieces": list(word_changes(before, after)),
        "cell": as_cell(target, after),
    }


def as_cell(target: Target, text: str) -> str | None:
    """The cell that last defined the agent, with this prompt. None if no cell did."""
    history = getattr(get_ipython(), "history_manager", None)
    for source in reversed(history.input_hist_raw if history and target.part == "prompt" else []):
        line = source.lstrip().partition("\n")[0]
        if line.lstrip("%").split()[:3] == ["oxy", "agent", target.name]:
            return f"%%{line.lstrip('%')}\n{text}"
    return None


class VersionsService(_Reports):
    def __init__(self, versions: Versions) -> None:
        super().__init__(versions._mas, versions._bank)
        self._versions = versions
        _keep_current(self)

    def picture(self) -> saved.Bundle:
        if (name := self._versions.target.name) not in self._versions._mas:
            return saved.text(f"{name!r} is no longer defined.")
        active = self._versions.active
        lines = (
            [f"v{each.number}", each.origin, "runs now" * (each == active), excerpt(each.text, 300)]
            for each in self._versions
        )
        table = saved.table(["Version", "From", "", "Text"], lines)
        title = saved.heading(str(self._versions.target))
        return saved.joined(title, table, plain=repr(self._versions))

    @request
    def versions(self) -> Json:
        active, defined, every = self._versions.active, self._versions.defined, list(self._versions)
        numbers, scores = {each.id: each.number for each in every}, self._versions.scores()
        rows = [
            {"number": each.number, "parent": numbers.get(each.parent or ""), **scores[each.number]}
            | {"origin": each.origin, "created": each.created}
            for each in reversed(every)
        ]
        known = {
            "name": str(self._versions.target),
            "active": active.number,
            "defined": defined.number,
        }
        return {**known, "versions": rows}

    @request
    def version(self, number: int) -> list[Json]:
        """Against its parent."""
        shown = self._versions.version(number)
        try:
            before = self._versions.version(shown.parent or shown.id).text
        except NotFound:
            before = shown.text
        return [_change(self._versions.target, before, shown.text)]

    @request
    def promote(self, number: int) -> None:
        self._versions.promote(number)
        _redraw_all()

    @request
    def roll_back(self) -> None:
        self._versions.roll_back()
        _redraw_all()
