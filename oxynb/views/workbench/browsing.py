"""What the workbench asks about runs."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, Literal, cast

import sqlalchemy as sa

from oxynb.records.prices import tokens_text
from oxynb.store import catalog, tables
from oxynb.store.sql import count
from oxynb.store.stored import StoredRun
from oxynb.views import saved
from oxynb.views.requests import Payload, request
from oxynb.views.rows import RunRow
from oxynb.views.service import Service

PAGE = 12
MOST_COUNTED = 10_000
MOST_CHOICES = 200


class StoredRunRow(RunRow):
    def __init__(self, run: StoredRun, corrected: bool, tags: list[str]) -> None:
        super().__init__(run)
        self.score: float | None = run.score
        self.corrected: bool = corrected
        self.tags: list[str] = tags


@dataclass
class RunPage(Payload):
    runs: list[StoredRunRow]
    total: int
    capped: bool
    more: bool
    size: int = PAGE


@dataclass
class Bucket(Payload):
    """One component's runs, in `width` seconds from `start`.

    `seconds` is the mean of the runs that were `timed`. `uncounted` runs have unknown tokens.
    """

    name: str
    start: float
    width: int
    runs: int
    errors: int
    seconds: float | None
    tokens: int
    score: float | None
    scored: int
    timed: int
    uncounted: int


class Browsing(Service):
    script = "bank"
    _seen: saved.Bundle

    def picture(self) -> saved.Bundle:
        return self._seen

    def _saw(self, *parts: saved.Bundle, plain: str | None = None) -> None:
        """The page that a person has just been sent is the one to save."""
        self._seen = saved.joined(*parts, plain=plain)
        self.redraw()

    @request
    def runs(self, offset: int, filters: Any) -> RunPage:
        bank = self._bank()
        found = cast(list[StoredRun], bank.runs(PAGE + 1, offset=offset, **filters))
        page = found[:PAGE]
        said = bank.annotations(*page) if page else []
        corrected = {each.run_id for each in said if each.correction is not None}
        with bank.database.reading() as connection:
            tags = catalog.tags_of(connection, [run.id for run in page])
            matching = sa.select(tables.runs.c.place).where(
                *catalog.conditions(connection, filters)
            )
            total = count(connection, matching.limit(MOST_COUNTED + 1))
        rows = [StoredRunRow(run, run.id in corrected, tags.get(run.id, [])) for run in page]
        none = f"The bank holds no {'such runs' if any(filters.values()) else 'runs yet'}."
        chosen = [f"{key}: {value}" for key, value in filters.items() if value not in (None, "")]
        lines = (
            [row.name, row.id[:8], status, row.input, row.output, row.score]
            for row in rows
            for status in [row.status + " (practice model)" * row.practice]
        )
        self._saw(
            saved.heading(f"OxyBank: {total:,} runs, {len(page)} shown" if page else none, *chosen),
            saved.table(["Name", "Run", "Status", "Input", "Output", "Rating"], lines),
            plain="\n".join(map(catalog.run_line, page)) or none,
        )
        return RunPage(rows, min(total, MOST_COUNTED), total > MOST_COUNTED, len(found) > PAGE)

    @request
    def facets(self) -> dict[Literal["names", "tags"], list[str]]:
        with self._bank().database.reading() as connection:
            names, tags = (
                sorted(connection.scalars(sa.select(column).distinct().limit(MOST_CHOICES)))
                for column in (tables.runs.c.name, tables.tags.c.tag)
            )
        return {"names": names, "tags": tags}

    @request
    def overview(self, filters: Any) -> list[Bucket]:
        found = [Bucket(**each) for each in self._bank().overview(**filters)]
        sums = defaultdict[str, Counter[str]](Counter)
        for each in found:
            sums[each.name].update(runs=each.runs, errors=each.errors, tokens=each.tokens)
            sums[each.name].update(uncounted=each.uncounted)
        lines = (
            [name, f"{n['runs']:,}", f"{n['errors']:,}", tokens_text(n["tokens"], n["uncounted"])]
            for name, n in sums.items()
        )
        heads = ["Name", "Runs", "Errors", "Tokens"]
        self._saw(saved.heading("OxyBank: overview"), saved.table(heads, lines))
        return found

    @request
    def set_tags(self, run: str, text: str) -> None:
        bank, wanted = self._bank(), {tag.strip() for tag in text.split(",")} - {""}
        bank.tag(run, *wanted)
        bank.untag(run, *set(bank.tags(run)) - wanted)

    @request
    def delete(self, run: str) -> None:
        self._bank().delete(run)
