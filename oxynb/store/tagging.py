"""The tags of runs: those that a run is given as it starts, and those that are added later."""

from __future__ import annotations

import contextlib
import contextvars
import weakref
from collections.abc import Iterable, Iterator

import sqlalchemy as sa

from oxynb.base.errors import InvalidValue
from oxynb.base.secrets import redact
from oxynb.runtime.run import Run
from oxynb.store import tables
from oxynb.store.database import Database
from oxynb.store.sql import insert_new

LONGEST_TAG = 100
# The runs that oxynb makes to judge others. No standing rule collects them, or rewards them.
EVALUATION, JUDGING = "evaluation", "judging"
IMPORTED = "imported"
TO_LABEL = "to-label"  # nothing ran: it only holds an input, so no rule or reward takes it either
INTERNAL = (EVALUATION, JUDGING, TO_LABEL)
RECEIVING = "oxynb:receiving"  # more of its spans may come, so no rule has seen it yet

_tags = contextvars.ContextVar[tuple[str, ...]]("oxynb_tags", default=())
_given = weakref.WeakKeyDictionary[Run, tuple[str, ...]]()  # for a run that is saved after its end


def checked_tags(tags: Iterable[str]) -> list[str]:
    listed = list(tags)
    for tag in listed:
        if not isinstance(tag, str) or not 0 < len(tag.strip()) <= LONGEST_TAG:
            raise InvalidValue(f"A tag is a text of 1 to {LONGEST_TAG} characters.")
    return [redact(tag.strip()) for tag in listed]


def add_tags(database: Database, run_id: str, tags: Iterable[str]) -> None:
    with database.writing() as connection:
        insert_new(connection, tables.tags, [(run_id, tag) for tag in checked_tags(tags)])


def remove_tags(database: Database, run_id: str, tags: Iterable[str]) -> None:
    own = tables.tags.delete().where(tables.tags.c.run_id == run_id)
    database.execute(own.where(tables.tags.c.tag.in_(tags)))


@contextlib.contextmanager
def tagged(*tags: str) -> Iterator[None]:
    token = _tags.set((*_tags.get(), *checked_tags(tags)))
    try:
        yield
    finally:
        _tags.reset(token)


def tags_given(run: Run) -> tuple[str, ...]:
    if (execution := run.execution) and (tags := execution.context.get(_tags)):
        _given[run] = tags
    return _given.get(run, ())


def is_internal(run: Run) -> bool:
    return any(tag in (EVALUATION, JUDGING) for tag in tags_given(run))


def others_than_internal(run_id: sa.Column[str]) -> sa.ColumnElement[bool]:
    tags = tables.tags
    return run_id.not_in(sa.select(tags.c.run_id).where(tags.c.tag.in_(INTERNAL)))
