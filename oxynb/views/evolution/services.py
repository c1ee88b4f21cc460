"""What the evolution widgets ask of Python. js/src/evolve/types.ts mirrors the answers."""

from __future__ import annotations

from collections.abc import Sequence

from oxynb.evolve.proposal import Proposal
from oxynb.evolve.report import Difference, Report, Row
from oxynb.records.values import as_text, excerpt
from oxynb.views import saved
from oxynb.views.requests import Json, request
from oxynb.views.service import Embedding
from oxynb.views.watch import Watch

PAGE = 10
MOST_SLICES = 50  # a column with more values, such as an id, is not offered


def _head(report: Report) -> Json:
    figures = (
        "name",
        "data",
        "scorer",
        "score",
        "scores",
        "interval",
        "tokens",
        "cost",
        "latency",
        "practice",
    )
    counts = {"runs": len(report.rows), "failed": len(report.failures)}
    counts["raised"] = sum(row.tool_error is not None for row in report.rows)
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
        "scores": dict(row.scores),
        "raised": excerpt(row.tool_error or "", 200),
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
            row["output"] + f" (a tool raised: {row['raised']})" * bool(row["raised"]),
            *(f"{score:.2g}" for score in row["scores"].values()),
        ]
        for row in page["rows"]
    ]
    scorers = page["rows"][0]["scores"] if lines else ()
    heads = ["Input", "Expected", "Before", "Output", *(scorers if len(scorers) > 1 else ["Score"])]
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
        self._report = report
        self._page: Json = {"which": "wrong" if report._wrong() else "all", "offset": 0}

    def picture(self) -> saved.Bundle:
        said, counts = str(self._report), self._report.confusion or {}
        heads = ["Expected ↓, given →", *next(iter(counts.values()), ())]
        confusion = saved.table(heads, ([label, *row.values()] for label, row in counts.items()))
        column, value = self._page.get("column", ""), self._page.get("value", "")
        lines = (
            [part["value"], part["runs"], *(f"{score:.1%}" for score in part["scores"].values())]
            for part in self.slices(column)
        )
        slices = saved.table([column, "Runs", *self._report.scores], lines)
        title = self._page["which"] + f" where {column} is {value}" * bool(value)
        rows = _saved_page(title, self._rows(**self._page))
        return saved.joined(saved.heading(*said.splitlines()), confusion, slices, rows, plain=said)

    def reports(self) -> list[Report]:
        return [self._report]

    @request
    def report(self) -> Json:
        shown = self._report
        columns = [name for name in shown._columns() if 1 < len(shown.by(name)) <= MOST_SLICES]
        return {**_head(shown), "confusion": shown.confusion, "columns": columns}

    @request
    def slices(self, column: str) -> list[Json]:
        parts = self._report.by(column) if column else {}
        return [{"value": value, **_head(part)} for value, part in parts.items()]

    @request
    def rows(self, which: str, offset: int, column: str = "", value: str = "") -> Json:
        self._page = {"which": which, "offset": offset, "column": column, "value": value}
        self.redraw()
        return self._rows(**self._page)

    def _rows(self, which: str, offset: int, column: str = "", value: str = "") -> Json:
        shown = self._report.by(column)[value] if value else self._report
        raised = [row for row in shown.rows if row.tool_error]
        kinds = {"wrong": shown._wrong(), "failed": shown.failures, "raised": raised}
        return _page([(None, row) for row in kinds.get(which, shown.rows)], offset)


class DifferenceService(_Reports):
    def __init__(self, subject: Difference | Proposal) -> None:
        mas = subject._mas if isinstance(subject, Proposal) else subject.after._mas
        super().__init__(mas, mas and mas.bank)
        self._subject = subject

    def picture(self) -> saved.Bundle:
        if (found := self._difference()) is None:
            return saved.joined()
        scores = "Before: {:.1%}. After: {:.1%}.".format(*(each.score for each in found._shared))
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
        before, after = map(_head, found._shared)
        return {"before": before, "after": after | {"remarks": found.after._remarks()}, **counts}

    @request
    def rows(self, which: str, offset: int) -> Json:
        found = self._difference()
        return _page(
            [] if found is None else found.fixed if which == "fixed" else found.broke, offset
        )
