"""What the workbench asks about runs."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any, cast

import sqlalchemy as sa

from oxynb.store import catalog, tables
from oxynb.store.sql import count
from oxynb.store.stored import StoredRun
from oxynb.views import saved
from oxynb.views.requests import Json, request
from oxynb.views.service import Embedding, listed

PAGE = 12
MOST_COUNTED = 10_000
MOST_CHOICES = 200


class Browsing(Embedding):
    script = "bank"
    _seen: saved.Bundle

    def picture(self) -> saved.Bundle:
        return self._seen

    def _saw(self, *parts: saved.Bundle, plain: str | None = None) -> None:
        """The page that a person has just been sent is the one to save."""
        self._seen = saved.joined(*parts, plain=plain)
        self.redraw()

    @request
    def runs(self, offset: int, filters: Any) -> Json:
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
        rows = [
            {**listed(run), "score": run.score, "corrected": run.id in corrected}
            | {"tags": tags.get(run.id, [])}
            for run in page
        ]
        none = (
            "The bank holds no such runs."
            if any(filters.values())
            else "The bank holds no runs yet."
        )
        chosen = [f"{key}: {value}" for key, value in filters.items() if value not in (None, "")]
        lines = (
            [row["name"], row["id"][:8], status, row["input"], row["output"], row["score"]]
            for row in rows
            for status in [
                f"{row['status']} (practice model)" if row["practice"] else row["status"]
            ]
        )
        self._saw(
            saved.heading(f"OxyBank: {total:,} runs, {len(page)} shown" if page else none, *chosen),
            saved.table(["Name", "Run", "Status", "Input", "Output", "Rating"], lines),
            plain="\n".join(map(catalog.run_line, page)) or none,
        )
        paging = {"size": PAGE, "more": len(found) > PAGE}
        return {
            "runs": rows,
            "total": min(total, MOST_COUNTED),
            "capped": total > MOST_COUNTED,
            **paging,
        }

    @request
    def facets(self) -> Json:
        with self._bank().database.reading() as connection:
            return {
                key: sorted(connection.scalars(sa.select(column).distinct().limit(MOST_CHOICES)))
                for key, column in (("names", tables.runs.c.name), ("tags", tables.tags.c.tag))
            }

    @request
    def overview(self, filters: Any) -> list[Json]:
        found, sums = self._bank().overview(**filters), defaultdict[str, Counter[str]](Counter)
        for each in found:
            sums[each["name"]].update({key: each[key] for key in ("runs", "errors", "tokens")})
        lines = ([name, *(f"{n:,}" for n in own.values())] for name, own in sums.items())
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
