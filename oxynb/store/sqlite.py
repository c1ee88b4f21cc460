"""A bank in a file."""

from __future__ import annotations

import contextlib
import os
import sqlite3
import tempfile
import time
from pathlib import Path

import psutil
import sqlalchemy as sa

from oxynb.store.database import BUSY_SECONDS, Database, Derive

FILE_NAME = "bank.sqlite"
SUFFIXES = (".db", ".sqlite", ".sqlite3")
_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "9p", "lustre", "ceph", "gpfs", "fuse.", "afs")


class SQLite(Database):
    """With `borrowed`, the file is someone else's, and is only read."""

    file: Path

    def __init__(
        self, file: Path, derive: Derive, *, owns_folder: bool = False, borrowed: bool = False
    ) -> None:
        super().__init__(derive)
        self.file = file.expanduser().absolute()  # the notebook may change its folder
        self.location = str(self.file)
        self._owns_folder, self._borrowed = owns_folder, borrowed
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._uses_best_journal = False

    def size(self) -> int:
        with self.reading() as connection:
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return int(connection.exec_driver_sql(query).scalar_one())

    def shrink(self) -> None:
        with self._explained(), self._open(write=True).connect() as connection:
            for table in ("run_words", "chunk_words"):
                connection.exec_driver_sql(f"INSERT INTO {table}({table}) VALUES ('optimize')")
            connection.exec_driver_sql("VACUUM")
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def damage(self) -> str | None:
        with self.reading() as connection:
            verdict = connection.exec_driver_sql("PRAGMA quick_check(1)").scalar_one()
        return None if verdict == "ok" else str(verdict)

    def stand_alone(self) -> None:
        """Close, and leave one file that needs no other beside it."""
        with self._explained(), self._open(write=False).connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=DELETE")
        self.close()

    def _identity(self) -> int | None:
        try:
            return self.file.stat().st_ino
        except OSError:
            return None

    def _drop_engine(self) -> None:
        super()._drop_engine()
        if self._scratch is not None:
            self._scratch.cleanup()
        self._scratch, self._uses_best_journal = None, False

    def _open(self, *, write: bool) -> sa.Engine:
        engine = super()._open(write=write)
        if write and self._scratch is not None:
            raise PermissionError("it is read-only")
        if write and not self._uses_best_journal:
            if not _is_on_network(self.file.parent):
                _use_wal(engine)
            self._uses_best_journal = True
        return engine

    def _connect(self) -> sa.Engine:
        folder = self.file.parent
        folder.mkdir(parents=True, exist_ok=True)
        # A folder that holds other things, such as a project's root, is not ours to hide.
        if self._owns_folder and not any(folder.iterdir()):
            (folder / ".gitignore").write_text("*\n")
        engine = _engine_for(self.file)
        writable = os.access(self.file, os.W_OK) and os.access(folder, os.W_OK)
        if self.file.exists() and (self._borrowed or not writable):
            with engine.connect() as connection:
                current = self._is_current(connection)
            if not current:  # an older format is read from a copy, which can be migrated
                engine.dispose()
                engine = _engine_for(self._private_copy())
        return self._up_to_date(engine)

    def _private_copy(self) -> Path:
        self._scratch = tempfile.TemporaryDirectory(prefix="oxybank-", ignore_cleanup_errors=True)
        copy = Path(self._scratch.name) / FILE_NAME
        with (
            contextlib.closing(_new_connection(self.file)) as source,
            contextlib.closing(_new_connection(copy)) as target,
        ):
            source.backup(target)
        return copy

    def _begin_reading(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    def _begin_writing(self, connection: sa.Connection) -> None:
        # A transaction that reads first cannot wait for the write lock; it can only fail.
        connection.begin()
        connection.connection.cursor().execute("BEGIN IMMEDIATE")

    def _advice(self, cause: str) -> str:
        if "full" in cause or "space" in cause or "i/o" in cause:
            return "Free some disk space."
        if "not a database" in cause or "malformed" in cause:
            if self._borrowed:
                return "It is no bank, or is damaged. `oxynb bank export FILE.sqlite` writes one."
            return "The file is damaged, and is left as it is. Move it away to start a new bank."
        if "locked" in cause:
            return f"Another program has held it for over {BUSY_SECONDS:.0f} s. Close that program."
        return "Choose a folder that you can write to."


def _engine_for(file: Path) -> sa.Engine:
    url = sa.URL.create("sqlite", database=str(file))
    return sa.create_engine(url, creator=lambda: _new_connection(file), max_overflow=-1)


def _new_connection(file: Path) -> sqlite3.Connection:
    target = file.as_uri()
    # SQLite cannot read a WAL bank in a read-only folder unless told that it never changes.
    if not os.access(file.parent, os.W_OK) and not Path(f"{file}-wal").exists():
        target += "?immutable=1"
    connection = sqlite3.connect(
        target, uri=True, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
    )
    connection.execute("PRAGMA synchronous=NORMAL")
    return connection


def _use_wal(engine: sa.Engine) -> None:
    # This one statement ignores the busy timeout when two processes issue it together.
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            with engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            return
        except sa.exc.OperationalError as error:
            if "locked" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _is_on_network(folder: Path) -> bool:
    """WAL needs memory shared between its users, which a network file system cannot give."""
    folder = folder.resolve()
    mounts = [m for m in psutil.disk_partitions(all=True) if folder.is_relative_to(m.mountpoint)]
    if not mounts:
        return str(folder).startswith("\\\\")
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint))
    return nearest.fstype.lower().startswith(_NETWORK_FILE_SYSTEMS) or "remote" in nearest.opts
