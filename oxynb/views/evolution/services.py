"""What the evolution widgets ask of Python."""

from __future__ import annotations

from collections.abc import Sequence

from oxynb.evolve.blame.blaming import goal_of_row
from oxynb.evolve.proposal import Proposal
from oxynb.evolve.report import Difference, Report, Row
from oxynb.records.conversations import as_line
from oxynb.records.values import excerpt
from oxynb.views import saved
from oxynb.views.blame import Why
from oxynb.views.requests import Payload, request
from oxynb.views.service import Service
from oxynb.views.watch import Watch

PAGE = 10
MOST_SLICES = 50  # a column with more values, such as an id, is not offered


class ReportHead(Payload):
    def __init__(self, report: Report) -> None:
        self.name: str = report.name
        self.data: str = report.data
        self.scorer: str = report.scorer
        self.score: float = report.score
        self.scores: dict[str, float] = report.scores
        self.interval: tuple[float, float] = report.interval
        self.tokens: int = report.tokens
        self.uncounted: int = report.uncounted
        self.cost: float | None = report.cost
        self.latency: tuple[float, float] = report.latency
        self.practice: bool = report.practice
        self.runs: int = len(report.rows)
        self.failed: int = len(report.failures)
        self.raised: int = sum(row.tool_error is not None for row in report.rows)
        self.remarks: list[str] = report.remarks()


class WholeReport(ReportHead):
    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.confusion: dict[str, dict[str, int]] | None = report.confusion
        self.columns: list[str] = [
            name for name in report.columns() if 1 < len(report.by(name)) <= MOST_SLICES
        ]


class ReportChange(Payload):
    def __init__(self, difference: Difference) -> None:
        before, after = difference.on_shared_items
        self.before: ReportHead = ReportHead(before)
        self.after: ReportHead = ReportHead(after)
        self.after.remarks = difference.after.remarks()
        self.fixed: int = len(difference.fixed)
        self.broke: int = len(difference.broke)
        self.verdict: str = str(difference)


class ReportRow(Payload):
    def __init__(self, row: Row, before: Row | None = None) -> None:
        self.run: str = row.run_id
        self.input: str = excerpt(as_line(row.input), 200)
        self.expected: str = "" if row.expected is None else excerpt(as_line(row.expected), 200)
        self.output: str = excerpt(row.error or as_line(row.output), 200)
        self.failed: bool = row.error is not None
        self.scores: dict[str, float] = dict(row.scores)
        self.raised: str = excerpt(row.tool_error or "", 200)
        self.reason: str = row.reason[:500]
        self.before: ReportRow | None = ReportRow(before) if before else None


class RowPage(Payload):
    def __init__(self, pairs: Sequence[tuple[Row | None, Row]], offset: int) -> None:
        shown = pairs[offset : offset + PAGE]
        self.rows: list[ReportRow] = [ReportRow(row, before) for before, row in shown]
        self.total: int = len(pairs)
        self.size: int = PAGE
        self.more: bool = len(pairs) > offset + PAGE


def _saved_page(which: str, page: RowPage) -> saved.Bundle:
    lines = [
        [
            row.input,
            row.expected,
            row.before and row.before.output,
            row.output + f" (a tool raised: {row.raised})" * bool(row.raised),
            *(f"{score:.2g}" for score in row.scores.values()),
        ]
        for row in page.rows
    ]
    scorers = page.rows[0].scores if lines else ()
    heads = ["Input", "Expected", "Before", "Output", *(scorers if len(scorers) > 1 else ["Score"])]
    if not any(row.before for row in page.rows):
        heads, *lines = (line[:2] + line[3:] for line in (heads, *lines))
    part = f", of which {len(lines)} are shown" * (len(lines) < page.total)
    title = saved.heading(f"{which.capitalize()}: {page.total:,}{part}")
    return saved.joined(title, saved.table(heads, lines)) if lines else saved.joined()


class EvolutionService(Service):
    """Its rows open in the debugger, also where their runs are in no bank."""

    script = "evolve"

    def reports(self) -> list[Report]:
        return []

    def _watch(self, run_id: str) -> Watch:
        for report in self.reports():
            if run_id in report.unstored_runs:
                return self.watch(report.unstored_runs[run_id])
        return super()._watch(run_id)

    def _why(self, run: str) -> Why:
        """A row's run is blamed in its report's own system, and passes by that report's scorer."""
        why = super()._why(run)
        for report in self.reports():
            for row in (row for row in report.rows if row.run_id == run and report.scorers):
                why.mas, why.goal = report.mas, goal_of_row(report, row)
        return why


class ReportService(EvolutionService):
    _seen: tuple[str, saved.Bundle]  # the column and the rows that a person chose last

    def __init__(self, report: Report) -> None:
        super().__init__(report.mas, report.mas and report.mas.bank)
        self._report = report
        self.rows("wrong" if report.wrong_rows() else "all", 0)

    def picture(self) -> saved.Bundle:
        said, counts = str(self._report), self._report.confusion or {}
        heads = ["Expected ↓, given →", *next(iter(counts.values()), ())]
        confusion = saved.table(heads, ([label, *row.values()] for label, row in counts.items()))
        column, rows = self._seen
        lines = (
            [label, part.runs, *(f"{score:.1%}" for score in part.scores.values())]
            for label, part in self.slices(column)
        )
        slices = saved.table([column, "Runs", *self._report.scores], lines)
        return saved.joined(saved.heading(*said.splitlines()), confusion, slices, rows, plain=said)

    def reports(self) -> list[Report]:
        return [self._report]

    @request
    def report(self) -> WholeReport:
        return WholeReport(self._report)

    @request
    def slices(self, column: str) -> list[tuple[str, ReportHead]]:
        parts = self._report.by(column) if column else {}
        return [(value, ReportHead(part)) for value, part in parts.items()]

    @request
    def rows(self, which: str, offset: int, column: str = "", value: str = "") -> RowPage:
        shown = self._report.by(column)[value] if value else self._report
        raised = [row for row in shown.rows if row.tool_error]
        kinds = {"wrong": shown.wrong_rows(), "failed": shown.failures, "raised": raised}
        page = RowPage([(None, row) for row in kinds.get(which, shown.rows)], offset)
        title = which + f" where {column} is {value}" * bool(value)
        self._seen = column, _saved_page(title, page)
        self.redraw()
        return page


class DifferenceService(EvolutionService):
    def __init__(self, subject: Difference | Proposal) -> None:
        mas = subject.mas if isinstance(subject, Proposal) else subject.after.mas
        super().__init__(mas, mas and mas.bank)
        self._subject = subject

    def picture(self) -> saved.Bundle:
        if (found := self._difference()) is None:
            return saved.joined()
        before, after = found.on_shared_items
        scores = f"Before: {before.score:.1%}. After: {after.score:.1%}."
        pages = (_saved_page(which, self.rows(which, 0)) for which in ("fixed", "broke"))
        head = saved.heading(str(found), scores, *found.after.remarks())
        return saved.joined(head, *pages, plain=str(found))

    def _difference(self) -> Difference | None:
        return self._subject.difference if isinstance(self._subject, Proposal) else self._subject

    def reports(self) -> list[Report]:
        return [report for report in (self._subject.before, self._subject.after) if report]

    @request
    def difference(self) -> ReportChange | None:
        return ReportChange(found) if (found := self._difference()) else None

    @request
    def rows(self, which: str, offset: int) -> RowPage:
        if (found := self._difference()) is None:
            return RowPage([], offset)
        return RowPage(found.fixed if which == "fixed" else found.broke, offset)
