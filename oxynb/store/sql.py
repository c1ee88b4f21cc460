"""The statements in every run's commit, as SQL that both databases take.

They go straight to SQLite's driver, which is quicker than SQLAlchemy's way.
"""

from __future__ import annotations

import functools
import itertools
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import sqlalchemy as sa

from oxynb.store.tables import AnyText

T = TypeVar("T")
Row = Mapping[Any, Any]
Rows = Sequence[Any]  # mappings, or tuples of all but the derived columns, in their order

_MOST_VARIABLES = 999  # in one statement, before SQLite 3.32
_storable = functools.partial(AnyText().process_bind_param, dialect=None)


def execute(connection: sa.Connection, statement: str, values: Sequence[Any] = ()) -> list[Any]:
    """Run a statement with a `?` for each value, and return any rows."""
    driver = connection.connection.dbapi_connection
    if isinstance(driver, sqlite3.Connection):
        return driver.execute(statement, values).fetchall()
    result = connection.exec_driver_sql(statement.replace("?", "%s"), tuple(values))
    return list(result) if result.returns_rows else []


def among(connection: sa.Connection, statement: str, values: Iterable[Any]) -> list[Any]:
    """Run a statement whose one `?` stands for a list of values, and return any rows."""
    found = []
    for batch in batches(values):
        found += execute(connection, statement.replace("?", ",".join("?" * len(batch))), batch)
    return found


def insert_many(connection: sa.Connection, statement: str, values: list[Any], width: int) -> None:
    """Run a statement whose one `?` stands for rows. Every `width` values are a row.

    Many go to a statement, since after each one the writer must win the GIL back.
    """
    for batch in batches(values, _MOST_VARIABLES // width * width):
        marks = ",".join([f"({','.join('?' * width)})"] * (len(batch) // width))
        execute(connection, statement.replace("?", marks), batch)


def upsert(connection: sa.Connection, table: sa.Table, rows: Rows) -> None:
    _insert(connection, table, rows, replace=True)


def insert_new(connection: sa.Connection, table: sa.Table, rows: Rows) -> None:
    """Insert the rows whose keys are not there yet."""
    _insert(connection, table, rows, replace=False)


def _insert(connection: sa.Connection, table: sa.Table, rows: Rows, replace: bool) -> None:
    if not rows:
        return
    columns = _columns(table)
    if not isinstance(rows[0], tuple):
        columns = tuple(rows[0])
        rows = [[row[name] for name in columns] for row in rows]
    values, width = list(itertools.chain.from_iterable(rows)), len(columns)
    statement, text_columns = _insertion(connection.dialect.name, table, columns, replace)
    for place in text_columns:
        texts = values[place::width]
        if any(_storable(text) is not text for text in set(texts)):  # few differ
            values[place::width] = map(_storable, texts)
    insert_many(connection, statement, values, width)


@functools.cache
def _columns(table: sa.Table) -> tuple[str, ...]:
    return tuple(column.name for column in table.columns if not column.info.get("derived"))


@functools.cache
def _insertion(
    dialect: str, table: sa.Table, columns: tuple[str, ...], replace: bool
) -> tuple[str, list[int]]:
    """The statement, and the places of the columns that may need escaping."""
    # The whole transaction fails with it, so SQLite need keep no journal to undo it alone.
    verb = "INSERT OR FAIL" if dialect == "sqlite" else "INSERT"
    key = table.primary_key.columns.keys()
    changes = ", ".join(f'"{c}" = excluded."{c}"' for c in _columns(table) if c not in key)
    action = f"({_listed(key)}) DO UPDATE SET {changes}" if replace else "DO NOTHING"
    texts = [place for place, name in enumerate(columns) if type(table.c[name].type) is AnyText]
    return f"{verb} INTO {table.name} ({_listed(columns)}) VALUES ? ON CONFLICT {action}", texts


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def starts_with(ids: sa.Column[str], start: str) -> sa.ColumnElement[bool]:
    """As a range, for which both databases use the index."""
    return ids.between(start, f"{start}z") if start.isascii() and start.isalnum() else sa.false()


def count(connection: sa.Connection, query: sa.Select[Any]) -> int:
    return connection.scalar(sa.select(sa.func.count()).select_from(query.subquery())) or 0


def batches(values: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    """For IN lists, whose length both databases limit."""
    rest = iter(values)
    while batch := list(itertools.islice(rest, size)):
        yield batch


def delete_in(connection: sa.Connection, column: sa.Column[Any], values: Iterable[Any]) -> None:
    among(connection, f'DELETE FROM {column.table.name} WHERE "{column.name}" IN (?)', values)
