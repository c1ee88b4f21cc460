"""Read-only questions to a SQLite database."""

from __future__ import annotations

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oxynb.base.errors import Denied, InvalidValue
from oxynb.base.paths import sqlite_uri
from oxynb.runtime.toolset import Toolset
from oxynb.tools.sets.building import ONLY_READS, toolset

MOST_ROWS = 200
LONGEST_VALUE = 1_000_000
_LOOKING = {"data_version", "table_info", "table_xinfo", "index_list", "foreign_key_list"}
_READING = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}


class _Database:
    def __init__(self, file: Path, seconds: float) -> None:
        self._file, self._seconds = file, seconds

    @contextlib.contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        deadline, refused = time.monotonic() + self._seconds, []

        # Opening read-only is not enough: ATTACH and VACUUM INTO would still make files.
        def authorise(action: int, table: str | None, *details: object) -> int:
            # SQLite reports this when json_each and its like declare their own columns.
            looks = action == sqlite3.SQLITE_PRAGMA and table in _LOOKING
            if (
                looks
                or action in _READING
                or (action, table) == (sqlite3.SQLITE_UPDATE, "sqlite_master")
            ):
                return sqlite3.SQLITE_OK
            refused.append(action)
            return sqlite3.SQLITE_DENY

        try:
            address = f"{sqlite_uri(self._file)}?mode=ro"
            with contextlib.closing(sqlite3.connect(address, uri=True)) as connection:
                connection.text_factory = lambda data: data.decode(errors="replace")
                connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LONGEST_VALUE)
                connection.set_authorizer(authorise)
                connection.set_progress_handler(lambda: time.monotonic() > deadline, 1_000)
                yield connection
        except sqlite3.Error as error:
            if refused:
                raise Denied("This database is read-only. Send one SELECT statement.") from None
            if time.monotonic() > deadline:
                raise TimeoutError(f"The query took over {self._seconds:g} s.") from None
            raise InvalidValue(f"SQLite says: {error}.") from None

    def list_tables(self) -> str:
        """List the database's tables and views, with their columns."""
        query = "SELECT sql FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY name"
        with self._connected() as connection:
            return ";\n".join(statement for (statement,) in connection.execute(query))

    def run_sql(self, query: str) -> dict[str, Any]:
        """Run one SELECT statement on the SQLite database."""
        with self._connected() as connection:
            cursor = connection.execute(query)
            rows = [list(row) for row in cursor.fetchmany(MOST_ROWS + 1)]
            columns = [column[0] for column in cursor.description or ()]
        more = {"note": f"Only the first {MOST_ROWS} rows show."} if len(rows) > MOST_ROWS else {}
        return {"columns": columns, **more, "rows": rows[:MOST_ROWS]}


def sql(path: str | os.PathLike[str], *, name: str | None = None, seconds: float = 10) -> Toolset:
    """Tools to read the SQLite file at `path`. Each query may take up to `seconds`.

    `name` renames the set, and prefixes its tools' names.
    """
    file = Path(path).expanduser().resolve()
    if not file.is_file():
        raise InvalidValue(f"There is no SQLite file {os.fspath(path)!r}.")
    database = _Database(file, seconds)
    database.list_tables()  # so that a file of another kind is refused now
    tools = (database.list_tables, database.run_sql)
    return toolset("sql", name, f"The database {file.name}.", dict.fromkeys(tools, ONLY_READS))
