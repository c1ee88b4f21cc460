"""What the workbench asks about runs."""

from __future__ import annotations

from typing import Any, cast

import sqlalchemy as sa

from oxynb.bank import catalog, tables
from oxynb.bank.sql import count
from oxynb.bank.stored import StoredRun
from oxynb.views.requests import Json, request
from oxynb.views.service import Embedding, listed

PAGE = 12
MOST_COUNTED = 10_000
MOST_CHOICES = 200


class Browsing(Embedding):
    script = "bank"

    @request
    def runs(self, offset: int, filters: Any) -> Json:
        bank = self._bank()
        found = cast(list[StoredRun], bank.runs(PAGE + 1, offset=offset, **filters))
        page = found[:PAGE]
        said = bank.annotations(*page) if page else []
        corrected = {each.run_id for each in said if each.correction is not None}
        with bank._database.reading() as connection:
            tags = catalog.tags_of(connection, [run.id for run in page])
            matching = sa.select(tables.runs.c.place).where(
                *catalog.conditions(connection, filters)
            )
            total = count(connection, matching.limit(MOST_COUNTED + 1))
        rows = [
            {**listed(run), "score": run._score, "corrected": run.id in corrected}
            | {"tags": tags.get(run.id, [])}
            for run in page
        ]
        paging = {"size": PAGE, "more": len(found) > PAGE}
        return {
            "runs": rows,
            "total": min(total, MOST_COUNTED),
            "capped": total > MOST_COUNTED,
            **paging,
        }

    @request
    def facets(self) -> Json:
        with self._bank()._database.reading() as connection:
            return {
                key: sorted(connection.scalars(sa.select(column).distinct().limit(MOST_CHOICES)))
                for key, column in (("names", tables.runs.c.name), ("tags", tables.tags.c.tag))
            }

    @request
    def overview(self, filters: Any) -> list[Json]:
        return self._bank().overview(**filters)

    @request
    def set_tags(self, run: str, text: str) -> None:
        bank, wanted = self._bank(), {tag.strip() for tag in text.split(",")} - {""}
        bank.tag(run, *wanted)
        bank.untag(run, *set(bank.tags(run)) - wanted)

    @request
    def delete(self, run: str) -> None:
        self._bank().delete(run)
