"""Copying one bank into another. A row's key is the same in every bank, so none comes twice."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from oxynb.bank import tables
from oxynb.bank.database import Database
from oxynb.bank.files import replacing
from oxynb.bank.fulltext import chunk_words, run_words
from oxynb.bank.labelling.settling import rescore_runs, settle
from oxynb.bank.sql import count, insert_new, upsert
from oxynb.bank.sqlite import SQLite
from oxynb.core.node import ACTIVE

# These change how later runs behave, which a student's bank should not do to a teacher's.
SETTINGS = (tables.rules, tables.scopes, tables.replies, tables.promotions)
_runs, _nodes, _datasets, _prompts = tables.runs, tables.nodes, tables.datasets, tables.prompts


def _rows(connection: sa.Connection, query: sa.Select[Any]) -> Iterator[list[dict[Any, Any]]]:
    found = connection.execute(query, execution_options={"yield_per": 200})
    for batch in found.mappings().partitions():
        yield [dict(row) for row in batch]


def merge(source: Database, target: Database, *, settings: bool) -> int:
    """All of it or none. Returns the number of runs that were new."""
    with source.reading() as theirs, target.writing() as ours:
        before = count(ours, sa.select(_runs.c.id))
        _finish_runs(theirs, ours)
        for table in tables.metadata.tables.values():
            if table not in (_datasets, _prompts) and (settings or table not in SETTINGS):
                for batch in _rows(theirs, table.select()):
                    cleared = {"holder": None, "held_until": None} if "holder" in table.c else {}
                    insert_new(ours, table, [row | cleared for row in batch])
        for index in (run_words, chunk_words):
            for batch in _rows(theirs, index.table.select().order_by(index.table.c.rowid)):
                keys = index.table.c.rowid
                known = set(
                    ours.scalars(sa.select(keys).where(keys.in_(r["rowid"] for r in batch)))
                )
                index.put(ours, {r["rowid"]: r["words"] for r in batch if r["rowid"] not in known})
        _renumber(theirs, ours, _datasets.c.version, ("name",), "digest")
        _renumber(theirs, ours, _prompts.c.number, ("name", "part"), "id")
        for sample in theirs.scalars(sa.select(tables.samples.c.id)).all():
            settle(ours, sample)
        scored = sa.select(_runs.c.id).where(_runs.c.score.is_not(None))
        rescore_runs(ours, theirs.scalars(scored).all())
        return count(ours, sa.select(_runs.c.id)) - before


def _finish_runs(theirs: sa.Connection, ours: sa.Connection) -> None:
    """A run that was still going at the last merge may have ended since."""
    for run_id in ours.scalars(sa.select(_runs.c.id).where(_runs.c.status.in_(ACTIVE))).all():
        ended = _runs.select().where(_runs.c.id == run_id, _runs.c.status.not_in(ACTIVE))
        for batch in list(_rows(theirs, ended)):
            upsert(ours, _runs, batch)
            run_words.remove(ours, [batch[0]["place"]])
            ours.execute(_nodes.delete().where(_nodes.c.run_id == run_id))


def _renumber(
    theirs: sa.Connection,
    ours: sa.Connection,
    number: sa.Column[int],
    series: tuple[str, ...],
    content: str,
) -> None:
    """Versions that are new here come after our own, which keep their numbers."""
    table, last = number.table, dict[tuple[Any, ...], int]()
    known = set()
    for row in ours.execute(table.select()).mappings():
        key = tuple(row[name] for name in series)
        known.add((key, row[content]))
        last[key] = max(last.get(key, 0), row[number.name])
    for row in theirs.execute(table.select().order_by(number)).mappings().all():
        key = tuple(row[name] for name in series)
        if (key, row[content]) not in known:
            last[key] = last.get(key, 0) + 1
            insert_new(ours, table, [{**row, number.name: last[key]}])


def write_copy(source: Database, file: Path) -> int:
    with replacing(file) as draft, contextlib.closing(SQLite(draft)) as copy:
        runs = merge(source, copy, settings=True)
        copy.stand_alone()
    return runs
