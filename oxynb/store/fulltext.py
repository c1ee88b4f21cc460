"""The database's own full-text index: FTS5 in SQLite, and a GIN index in PostgreSQL."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from oxynb.store.sql import among, insert_many


class WordIndex:
    """Terms from `words.terms`, filed under whole numbers."""

    def __init__(self, name: str) -> None:
        self.table = sa.table(name, sa.column("rowid", sa.BigInteger), sa.column("words", sa.Text))

    def put(self, connection: sa.Connection, words: Mapping[int, str]) -> None:
        values = [value for pair in sorted(words.items()) for value in pair]
        statement = f"INTO {self.table.name} (rowid, words) VALUES ?"
        if connection.dialect.name == "sqlite":  # FTS5 has no ON CONFLICT
            statement = f"REPLACE {statement}"
        else:
            statement = (
                f"INSERT {statement} ON CONFLICT (rowid) DO UPDATE SET words = excluded.words"
            )
        insert_many(connection, statement, values, 2)

    def remove(self, connection: sa.Connection, keys: Iterable[int]) -> None:
        among(connection, f"DELETE FROM {self.table.name} WHERE rowid IN (?)", keys)

    def matching(
        self,
        connection: sa.Connection,
        every: Sequence[str],
        some: Sequence[str] = (),
        *,
        prefixes: bool = False,
    ) -> sa.Select[Any]:
        """The keys that have all of `every`, and at least one of `some`."""
        is_sqlite = connection.dialect.name == "sqlite"
        quoted, star, both, either = (
            ('"{}"', "*", " AND ", " OR ") if is_sqlite else ("'{}'", ":*", " & ", " | ")
        )
        # A term is only letters and digits. One or two of them would start too many words.
        parts = [quoted.format(term) + star * (prefixes and len(term) > 2) for term in every]
        parts += [f"({either.join(map(quoted.format, some))})"] if some else []
        query = sa.bindparam(None, both.join(parts), sa.Text)
        if is_sqlite:
            found = sa.literal_column(self.table.name).op("MATCH", is_comparison=True)(query)
        else:
            from sqlalchemy.dialects.postgresql import TSQUERY

            found = sa.column("terms").op("@@", is_comparison=True)(sa.cast(query, TSQUERY))
        return sa.select(self.table.c.rowid).where(found)


run_words, chunk_words = WordIndex("run_words"), WordIndex("chunk_words")
