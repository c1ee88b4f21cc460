"""Looking inside a bank, and making one of an older format."""

import contextlib
import sqlite3
from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "bank"


def sql(bank, statement):
    with bank.database.writing() as connection:
        found = connection.exec_driver_sql(statement)
        return found.all() if found.returns_rows else None


def stored_text(bank):
    sizes = (
        "SELECT sum(length(body)) FROM blobs",
        "SELECT sum(length(input || output)) FROM nodes",
    )
    return sum(sql(bank, query)[0][0] or 0 for query in sizes)


def fixture_bank(folder, revision):
    with contextlib.closing(sqlite3.connect(folder / "old.sqlite")) as connection:
        connection.executescript((FIXTURES / f"format_{revision}.sql").read_text())
    return folder / "old.sqlite"
