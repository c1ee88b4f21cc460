"""Deleting runs, with all that only they refer to."""

from __future__ import annotations

import itertools
from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from oxynb.base.clock import timestamp
from oxynb.base.errors import InvalidValue, warn_user
from oxynb.labelling.status import settle
from oxynb.records.node import ACTIVE
from oxynb.store import adapters, blobs, tables
from oxynb.store.catalog import has_status
from oxynb.store.database import Database
from oxynb.store.fulltext import run_words
from oxynb.store.scope_store import delete_scopes
from oxynb.store.sql import batches, delete_in

_runs, _samples, _sightings = tables.runs, tables.samples, tables.sightings
_OF_A_RUN = (
    _runs.c.id,
    *(tables.preferences.c[side] for side in ("better", "worse")),
    *(table.c.run_id for table in (tables.nodes, tables.annotations, tables.tags, _sightings)),
    *(table.c.run_id for table in (tables.rewards, tables.run_prompts)),
)


def delete_runs(connection: sa.Connection, ids: Collection[str]) -> None:
    touched, gone = set[str](), [*ids, *(blobs.SPANS + run_id for run_id in ids)]
    for batch in batches(ids):
        seen = sa.select(_sightings.c.sample).where(_sightings.c.run_id.in_(batch))
        touched.update(connection.scalars(seen))
        compared = sa.select(_samples.c.id).where(_samples.c.against.in_(batch))
        delete_in(connection, _sightings.c.sample, rivals := connection.scalars(compared).all())
        touched.update(rivals)
        places = connection.scalars(sa.select(_runs.c.place).where(_runs.c.id.in_(batch))).all()
        run_words.remove(connection, places)
    for column in _OF_A_RUN:
        delete_in(connection, column, ids)
    for sample in touched:
        other = connection.execute(_sightings.select().where(_sightings.c.sample == sample)).first()
        if other is None:
            gone.append(sample)
            for column in (_samples.c.id, tables.annotations.c.sample, tables.reviews.c.sample):
                delete_in(connection, column, [sample])
        else:  # an equal call, in a run that stays, stands for it from now on
            moved = _samples.update().where(_samples.c.id == sample)
            connection.execute(moved.values(run_id=other.run_id, node=other.node))
            settle(connection, sample)
    blobs.delete_unused(connection, blobs.release(connection, gone))


def _prunable(connection: sa.Connection, annotated: bool) -> Any:
    is_alive = sa.or_(*(has_status(connection, status) for status in ACTIVE))
    query = sa.select(_runs.c.id, _runs.c.size).where(~is_alive)
    valued = (
        tables.annotations.c.run_id,
        tables.preferences.c.better,
        tables.preferences.c.worse,
        _samples.c.run_id,
        _samples.c.against,
    )
    for column in () if annotated else valued:
        query = query.where(_runs.c.id.not_in(sa.select(column).where(column.is_not(None))))
    return query.order_by(_runs.c.place)


def prune(database: Database, days: float | None, megabytes: float | None, annotated: bool) -> int:
    limits = [limit for limit in (days, megabytes) if limit is not None]
    if not limits or not all(isinstance(each, (int, float)) and each >= 0 for each in limits):
        raise InvalidValue("Prune by days=, by megabytes=, or by both: numbers from 0 up.")
    deleted = 0 if days is None else _by_age(database, days, annotated)
    database.shrink()
    return deleted + (0 if megabytes is None else _by_size(database, megabytes * 1e6, annotated))


def _by_age(database: Database, days: float, annotated: bool) -> int:
    before, scopes = timestamp() - days * 86400, tables.scopes
    recent = sa.select(scopes.c.session).where(scopes.c.updated >= before)
    with database.writing() as connection:
        old = _prunable(connection, annotated).where(_runs.c.started < before)
        ids = connection.scalars(old).all()
        delete_scopes(connection, scopes.c.session != "", scopes.c.session.not_in(recent))
        delete_runs(connection, ids)
    _tell_of(adapters.drop_spare(database, before))
    return len(ids)


def _tell_of(dropped: int) -> None:
    if dropped:
        warn_user(f"Deleted the weights of fine-tuned models that nobody has promoted: {dropped}.")


def _by_size(database: Database, most: float, annotated: bool) -> int:
    """Runs share blobs, so what one frees can only be estimated. Each round measures again."""
    deleted = dropped = 0
    # One adapter is as large as thousands of runs, and can be trained again.
    while database.size() > most and adapters.drop_spare(database, timestamp(), most=1):
        dropped += 1
        database.shrink()
    _tell_of(dropped)
    for attempt in itertools.count():
        if (size := database.size()) <= most:
            break
        with database.writing() as connection:
            total = float(connection.scalar(sa.select(sa.func.sum(_runs.c.size))) or 0)
            to_free = total * (1 - most / size) * 1.5 ** max(0, attempt - 1)
            ids = []
            for run_id, own in connection.execute(_prunable(connection, annotated)).all():
                ids.append(run_id)
                if (to_free := to_free - (own or 0)) <= 0:
                    break
            delete_runs(connection, ids)
        if not ids:
            break
        deleted += len(ids)
        database.shrink()
    return deleted
