"""The statements that SQLite and PostgreSQL spell differently."""

from __future__ import annotations

import functools
import importlib
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa

T = TypeVar("T")
Row = Mapping[Any, Any]


@functools.cache
def _insert(dialect: str, table: sa.Table, replace: bool) -> Any:
    statement = importlib.import_module(f"sqlalchemy.dialects.{dialect}").insert(table)
    if not replace:
        return statement.on_conflict_do_nothing()
    own = [c.name for c in table.columns if not c.primary_key and not c.info.get("derived")]
    changed = {name: statement.excluded[name] for name in own}
    return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=changed)


def upsert(connection: sa.Connection, table: sa.Table, rows: Sequence[Row]) -> None:
    if rows:
        connection.execute(_insert(connection.dialect.name, table, True), rows)


def insert_new(connection: sa.Connection, table: sa.Table, rows: Sequence[Row]) -> None:
    """Insert the rows whose keys are not there yet."""
    if rows:
        connection.execute(_insert(connection.dialect.name, table, False), rows)


def count(connection: sa.Connection, query: sa.Select[Any]) -> int:
    return connection.scalar(sa.select(sa.func.count()).select_from(query.subquery())) or 0


def batches(values: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    """For IN lists, whose length both databases limit."""
    rest = iter(values)
    while batch := list(itertools.islice(rest, size)):
        yield batch


def delete_in(connection: sa.Connection, column: sa.Column[Any], values: Iterable[Any]) -> None:
    for batch in batches(values):
        connection.execute(sa.delete(column.table).where(column.in_(batch)))
