"""Fills in what an older format lacks. That takes today's code, which no migration may rely on."""

from __future__ import annotations

import contextlib
from typing import Any

import sqlalchemy as sa

from oxynb.base.words import MOST_CHARACTERS
from oxynb.labelling.sampling import take_sample
from oxynb.labelling.status import history, rescore_runs, settle
from oxynb.labelling.templates import all_templates
from oxynb.labelling.verdict import Verdict
from oxynb.records.trace import Trace
from oxynb.retrieval.collection import words_of
from oxynb.store import blobs, rows, tables
from oxynb.store.codec import Encoder, references
from oxynb.store.database import BankError
from oxynb.store.fulltext import chunk_words, run_words
from oxynb.store.sql import insert_new
from oxynb.store.stored import read_run

_runs, _annotations = tables.runs, tables.annotations
# The columns of encoded values, each with the column that names their holder.
_ENCODED = (
    *((tables.nodes.c.run_id, tables.nodes.c[name]) for name in ("input", "output", "details")),
    (_runs.c.id, _runs.c.scopes),
    (tables.samples.c.id, tables.samples.c.content),
    (tables.blobs.c.digest, tables.blobs.c.body),
)


def derive(connection: sa.Connection) -> None:
    """A database calls this after its migrations, in the same transaction."""
    _note_uses(connection)
    _index_anew(connection)
    _tie_reviews(connection)
    _list_and_sample(connection)


def _tie_reviews(connection: sa.Connection) -> None:
    """Each review of format 2 goes to the annotation that was current when it was made."""
    reviews, samples, templates = tables.reviews, tables.samples, all_templates(connection)
    judged = samples.c.id.in_(sa.union(*(sa.select(t.c.sample) for t in (reviews, _annotations))))
    for sample in connection.execute(samples.select().where(judged)).all():
        events: list[Any] = [dict(event) for event in history(connection, sample.id)]
        needs_review = sample.template in templates and templates[sample.template].review
        for index, event in enumerate(events):
            if event.get("status") and event["seen"] is None:
                version = Verdict(events[:index]).version
                # With nothing to review, its annotation has been deleted, or it was a slip.
                event["seen"] = "none" if needs_review and not version else version
                this = reviews.update().where(reviews.c.id == event["id"])
                connection.execute(this.values(seen=event["seen"]))
        settle(connection, sample.id)


def _note_uses(connection: sa.Connection) -> None:
    """Formats 1 and 2 did not record who uses each blob."""
    for holder, column in _ENCODED:
        query = sa.select(holder, column).where(column.contains('"$":'))
        for found in connection.execute(query, execution_options={"yield_per": 1000}).partitions():
            uses = [(who, name) for who, text in found for name in references(text)]
            insert_new(connection, tables.uses, uses)
    blobs.note_scopes(connection)
    blobs.sweep(connection)


def _index_anew(connection: sa.Connection) -> None:
    """Format 2 indexed only half as much of a long text, and cut some scripts' words apart."""
    filed = connection.execute(run_words.table.select(), execution_options={"yield_per": 1000})
    in_other_scripts = {row.rowid for row in filed if not row.words.isascii()}
    for run in connection.execute(sa.select(_runs.c.id, _runs.c.place, _runs.c.size)).all():
        if run.place in in_other_scripts or (run.size or 0) > MOST_CHARACTERS // 2:
            with contextlib.suppress(BankError):
                words = rows.search_words(read_run(connection, run.id))
                run_words.put(connection, {run.place: words})
    passages = connection.execute(tables.chunks.select()).mappings().all()
    chunk_words.put(connection, {passage["number"]: words_of(passage) for passage in passages})


def _list_and_sample(connection: sa.Connection) -> None:
    """Format 1 had no columns to filter runs by, no search, and no samples."""
    old = sa.select(_runs.c.id, _runs.c.started).where(_runs.c.place.is_(None))
    for run_id, started in connection.execute(old.order_by(_runs.c.started)).all():
        place = rows.place_of(started, run_id)
        values = {"place": place}
        with contextlib.suppress(BankError):  # one damaged run must not shut the bank
            run, encoder = read_run(connection, run_id), Encoder()
            for node in run.nodes:
                rows.node_row(node, encoder)  # to learn its size
            values |= rows.listing(run, run.summary(), encoder)
            run_words.put(connection, {place: rows.search_words(run)})
        connection.execute(_runs.update().where(_runs.c.id == run_id).values(values))
    loose = _annotations.select().where(_annotations.c.sample.is_(None))
    for said in connection.execute(loose).all():
        with contextlib.suppress(BankError):
            run = read_run(connection, said.run_id)
            sample = take_sample(connection, Trace(run), run.nodes[said.node or 0])
            link = _annotations.update().where(_annotations.c.id == said.id)
            connection.execute(link.values(sample=sample))
            settle(connection, sample)
            rescore_runs(connection, [run.id])
