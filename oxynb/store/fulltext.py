"""The database's own full-text index: FTS5 in SQLite, and a GIN index in PostgreSQL."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from oxynb.store.sql import batches, sqlite_of


class WordIndex:
    """Terms from `words.terms`, filed under whole numbers."""

    def __init__(self, name: str) -> None:
        self.table = sa.table(name, sa.column("rowid", sa.BigInteger), sa.column("words", sa.Text))

    def put(self, connection: sa.Connection, words: Mapping[int, str]) -> None:
        driver = sqlite_of(connection)
        for keys in batches(sorted(words), 400):
            if driver is None:
                self.remove(connection, keys)
                rows = [{"rowid": key, "words": words[key]} for key in keys]
                connection.execute(self.table.insert(), rows)
            else:
                marks = ",".join(["(?,?)"] * len(keys))
                values = [value for key in keys for value in (key, words[key])]
                driver.execute(
                    f"REPLACE INTO {self.table.name} (rowid, words) VALUES {marks}", values
                )

    def remove(self, connection: sa.Connection, keys: Iterable[int]) -> None:
        for batch in batches(keys):
            connection.execute(self.table.delete().where(self.table.c.rowid.in_(batch)))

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
