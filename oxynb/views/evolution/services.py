"""What the evolution widgets ask of Python. js/src/evolve/types.ts mirrors the answers."""

from __future__ import annotations

from collections.abc import Sequence

from IPython.core.getipython import get_ipython

from oxynb.core.errors import NotFound
from oxynb.core.revisions import Target
from oxynb.core.values import as_text, excerpt
from oxynb.evolve.proposal import Proposal
from oxynb.evolve.report import Difference, Report, Row
from oxynb.evolve.versions import Versions, word_changes
from oxynb.views import saved
from oxynb.views.requests import Json, request
from oxynb.views.service import Embedding
from oxynb.views.watch import Watch

PAGE = 10


def _head(report: Report) -> Json:
    figures = (
        "name",
        "data",
        "scorer",
        "score",
        "interval",
        "tokens",
        "cost",
        "latency",
        "practice",
    )
    counts = {"runs": len(report.rows), "failed": len(report.failures)}
    return (
        {name: getattr(report, name) for name in figures} | counts | {"remarks": report._remarks()}
    )


def _row(row: Row, before: Row | None = None) -> Json:
    def outcome(row: Row) -> str:
        return excerpt(row.error or as_text(row.output), 200)

    return {
        "run": row.run_id,
        "input": excerpt(as_text(row.input), 200),
        "expected": "" if row.expected is None else excerpt(as_text(row.expected), 200),
        "output": outcome(row),
        "failed": row.error is not None,
        "score": row.score,
        "reason": row.reason[:500],
        "before": before and {"run": before.run_id, "output": outcome(before)},
    }


def _page(rows: Sequence[tuple[Row | None, Row]], offset: int) -> Json:
    shown = [_row(row, before) for before, row in rows[offset : offset + PAGE]]
    return {"rows": shown, "total": len(rows), "size": PAGE, "more": len(rows) > offset + PAGE}


def _saved_page(which: str, page: Json) -> saved.Bundle:
    lines = [
        [
            row["input"],
            row["expected"],
            row["before"] and row["before"]["output"],
            row["output"],
            score,
        ]
        for row in page["rows"]
        for score in [f"{row['score']:.2g}"]
    ]
    heads = ["Input", "Expected", "Before", "Output", "Score"]
    if not any(row["before"] for row in page["rows"]):
        heads, *lines = (line[:2] + line[3:] for line in (heads, *lines))
    part = f", of which {len(lines)} are shown" * (len(lines) < page["total"])
    title = saved.heading(f"{which.capitalize()}: {page['total']:,}{part}")
    return saved.joined(title, saved.table(heads, lines)) if lines else saved.joined()


class _Reports(Embedding):
    """Its rows open in the debugger, also where their runs are in no bank."""

    script = "evolve"

    def reports(self) -> list[Report]:
        return []

    def _watch(self, run_id: str) -> Watch:
        for report in self.reports():
            if run_id in report._runs:
                return self.watch(report._runs[run_id])
        return super()._watch(run_id)


class ReportService(_Reports):
    def __init__(self, report: Report) -> None:
        super().__init__(report._mas, report._mas and report._mas.bank)
        self._report, self._page = report, ("wrong" if report.score < 1 else "all", 0)

    def picture(self) -> saved.Bundle:
        said, counts = str(self._report), self._report.confusion or {}
        heads = ["Expected ↓, given →", *next(iter(counts.values()), ())]
        confusion = saved.table(heads, ([label, *row.values()] for label, row in counts.items()))
        rows = _saved_page(self._page[0], self._rows(*self._page))
        return saved.joined(saved.heading(*said.splitlines()), confusion, rows, plain=said)

    def reports(self) -> list[Report]:
        return [self._report]

    @request
    def report(self) -> Json:
        return {**_head(self._report), "confusion": self._report.confusion}

    @request
    def rows(self, which: str, offset: int) -> Json:
        self._page = which, offset
        self.redraw()
        return self._rows(which, offset)

    def _rows(self, which: str, offset: int) -> Json:
        rows = self._report.failures if which == "failed" else self._report.rows
        rows = (
            sorted((r for r in rows if r.score < 1), key=lambda r: r.score)
            if which == "wrong"
            else rows
        )
        return _page([(None, row) for row in rows], offset)


class DifferenceService(_Reports):
    def __init__(self, subject: Difference | Proposal) -> None:
        mas = subject._mas if isinstance(subject, Proposal) else subject.after._mas
        super().__init__(mas, mas and mas.bank)
        self._subject = subject

    def picture(self) -> saved.Bundle:
        if (found := self._difference()) is None:
            return saved.joined()
        scores = f"Before: {found.before.score:.1%}. After: {found.after.score:.1%}."
        pages = (_saved_page(which, self.rows(which, 0)) for which in ("fixed", "broke"))
        head = saved.heading(str(found), scores, *found.after._remarks())
        return saved.joined(head, *pages, plain=str(found))

    def _difference(self) -> Difference | None:
        return self._subject.difference if isinstance(self._subject, Proposal) else self._subject

    def reports(self) -> list[Report]:
        return [report for report in (self._subject.before, self._subject.after) if report]

    @request
    def difference(self) -> Json | None:
        if (found := self._difference()) is None:
            return None
        counts = {"fixed": len(found.fixed), "broke": len(found.broke), "verdict": str(found)}
        return {"before": _head(found.before), "after": _head(found.after), **counts}

    @request
    def rows(self, which: str, offset: int) -> Json:
        found = self._difference()
        return _page(
            [] if found is None else found.fixed if which == "fixed" else found.broke, offset
        )


class ProposalService(DifferenceService):
    def __init__(self, proposal: Proposal, *, running: bool = False) -> None:
        super().__init__(proposal)
        self._proposal, self.running = proposal, running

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
            "notes": [*shown.notes, *(shown.after._remarks() if shown.after else ())],
        }

    @request
    def candidate(self, number: int) -> list[Json]:
        first = self._proposal.candidates[0].texts
        texts = self._proposal.changes(number) if number else first
        return [_change(target, first[target], text) for target, text in texts.items()]

    @request
    def accept(self, number: int) -> None:
        self._proposal.accept(number)
        self.redraw()

    @request
    def roll_back(self) -> None:
        self._proposal.roll_back()
        self.redraw()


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

    def picture(self) -> saved.Bundle:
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
        self.redraw()

    @request
    def roll_back(self) -> None:
        self._versions.roll_back()
        self.redraw()
