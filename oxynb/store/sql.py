"""The statements that SQLite and PostgreSQL spell differently.

Those in every run's commit go straight to SQLite's driver, which is quicker than SQLAlchemy's way.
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


def upsert(connection: sa.Connection, table: sa.Table, rows: Rows) -> None:
    _insert(connection, table, rows, replace=True)


def insert_new(connection: sa.Connection, table: sa.Table, rows: Rows) -> None:
    """Insert the rows whose keys are not there yet."""
    _insert(connection, table, rows, replace=False)


def _insert(connection: sa.Connection, table: sa.Table, rows: Rows, replace: bool) -> None:
    if not rows:
        return
    is_named = not isinstance(rows[0], tuple)
    columns = tuple(rows[0]) if is_named else _columns(table)
    if driver := sqlite_of(connection):
        listed = [[row[name] for name in columns] for row in rows] if is_named else rows
        _sqlite_insert(table, columns, replace).run(driver, listed)
    else:
        named = rows if is_named else [dict(zip(columns, row, strict=True)) for row in rows]
        connection.execute(_postgres_insert(table, replace), named)


@functools.cache
def _columns(table: sa.Table) -> tuple[str, ...]:
    return tuple(column.name for column in table.columns if not column.info.get("derived"))


def sqlite_of(connection: sa.Connection) -> sqlite3.Connection | None:
    """The driver's own connection, in the same transaction; None for PostgreSQL."""
    driver = connection.connection.dbapi_connection
    return driver if isinstance(driver, sqlite3.Connection) else None


def scalars(connection: sa.Connection, query: str) -> list[Any]:
    """The first column, for a query that both databases spell alike."""
    driver = sqlite_of(connection)
    return [row[0] for row in (driver.execute if driver else connection.exec_driver_sql)(query)]


def among(connection: sa.Connection, statement: str, values: Iterable[Any]) -> list[Any]:
    """Run a statement whose one `?` stands for a list of values, and return any rows."""
    driver, found = sqlite_of(connection), list[Any]()
    for batch in batches(values):
        spelled = statement.replace("?", ",".join(["?" if driver else "%s"] * len(batch)))
        if driver:
            found += driver.execute(spelled, batch)
        elif (result := connection.exec_driver_sql(spelled, tuple(batch))).returns_rows:
            found += result
    return found


def _replaced(table: sa.Table) -> list[str]:
    return [c.name for c in table.columns if not c.primary_key and not c.info.get("derived")]


@functools.cache
def _postgres_insert(table: sa.Table, replace: bool) -> Any:
    from sqlalchemy.dialects.postgresql import insert

    statement = insert(table)
    if not replace:
        return statement.on_conflict_do_nothing()
    changed = {name: statement.excluded[name] for name in _replaced(table)}
    return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=changed)


class _SQLiteInsert:
    """Many rows to a statement, since after each one the writer must win the GIL back."""

    def __init__(self, table: sa.Table, columns: tuple[str, ...], replace: bool) -> None:
        self._columns = columns
        self._texts = [i for i, name in enumerate(columns) if type(table.c[name].type) is AnyText]
        # The whole transaction fails with it, so SQLite need keep no journal to undo it alone.
        self._start = f"INSERT OR FAIL INTO {table.name} ({_listed(columns)}) VALUES "
        self._marks = f"({','.join('?' * len(columns))})"
        changes = ", ".join(f'"{name}" = excluded."{name}"' for name in _replaced(table))
        key = _listed(column.name for column in table.primary_key)
        self._end = (
            f" ON CONFLICT ({key}) DO UPDATE SET {changes}"
            if replace
            else " ON CONFLICT DO NOTHING"
        )

    def run(self, driver: sqlite3.Connection, rows: Sequence[Sequence[Any]]) -> None:
        width = len(self._columns)
        most = _MOST_VARIABLES // width
        for start in range(0, len(rows), most):
            values = list(itertools.chain.from_iterable(rows[start : start + most]))
            for place in self._texts:
                texts = values[place::width]
                if any(_storable(text) is not text for text in set(texts)):  # few differ
                    values[place::width] = map(_storable, texts)
            marks = ",".join([self._marks] * (len(values) // width))
            driver.execute(f"{self._start}{marks}{self._end}", values)


_sqlite_insert = functools.cache(_SQLiteInsert)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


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
