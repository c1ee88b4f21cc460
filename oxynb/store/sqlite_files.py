"""Opening a SQLite file, and copying one that another program may be writing."""

from __future__ import annotations

import contextlib
import shutil
import sqlite3
import time
from pathlib import Path

from oxynb.base.paths import sqlite_uri
from oxynb.store.database import BUSY_SECONDS

COPY_ATTEMPTS = 5
_PARTS = ("", "-wal", "-journal")  # the -shm file is only an index, which SQLite makes again


def connect(file: Path, options: str = "") -> sqlite3.Connection:
    return sqlite3.connect(
        f"{sqlite_uri(file)}?{options}",
        uri=True,
        timeout=BUSY_SECONDS,
        isolation_level=None,
        check_same_thread=False,
    )


def is_in_wal_mode(file: Path) -> bool:
    """Found out without shared memory: with no locks, SQLite will not open such a file.

    To read the header ourselves would drop every lock that this process holds on the file.
    """
    with contextlib.closing(connect(file, "mode=ro&nolock=1")) as connection:
        try:
            connection.execute("PRAGMA schema_version")
        except sqlite3.Error as error:
            return error.sqlite_errorcode == sqlite3.SQLITE_CANTOPEN
    return False


def needs_write_access(error: BaseException | None) -> bool:
    """SQLite may have to make a file beside a database, or repair it, before it can read."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)


def stamp(file: Path) -> list[tuple[str, int, int]]:
    """Changes when the database does."""
    found = []
    for part in _PARTS:
        with contextlib.suppress(FileNotFoundError):
            status = Path(f"{file}{part}").stat()
            found.append((part, status.st_size, status.st_mtime_ns))
    return found


def copy_database(file: Path, copy: Path, *, locks_work: bool) -> None:
    if locks_work:
        try:
            return _copy_under_lock(file, copy)
        except sqlite3.Error as error:
            if not needs_write_access(error):
                raise
    return _copy_while_unchanged(file, copy)


def _copy_under_lock(file: Path, copy: Path) -> None:
    with contextlib.closing(connect(file)) as source:
        source.execute("BEGIN")  # a backup would wait for its lock for ever
        source.execute("SELECT count(*) FROM sqlite_master").fetchall()
        with contextlib.closing(connect(copy)) as target:
            source.backup(target)


def _copy_while_unchanged(file: Path, copy: Path) -> None:
    """With its journal, from which SQLite completes the copy when that is first opened."""
    for _ in range(COPY_ATTEMPTS):
        before = stamp(file)
        for part in _PARTS:
            try:
                shutil.copyfile(f"{file}{part}", f"{copy}{part}")
            except FileNotFoundError:
                Path(f"{copy}{part}").unlink(missing_ok=True)
        if stamp(file) == before:
            return
        time.sleep(0.1)
    raise OSError("it keeps changing while it is read")
