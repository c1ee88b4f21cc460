"""A bank in a file."""

from __future__ import annotations

import os
import sqlite3
import tempfile
import time
from pathlib import Path

import sqlalchemy as sa

from oxynb.store import sqlite_files
from oxynb.store.database import BUSY_SECONDS, BankError, Database, Derive
from oxynb.store.folders import FolderKind, folder_kind

FILE_NAME = "bank.sqlite"
SUFFIXES = (".db", ".sqlite", ".sqlite3")
NO_LOCKS = "a mount without file locks (such as Google Drive or sshfs), where it could be corrupted"


class SQLite(Database):
    """With `borrowed`, the file is someone else's, and is only read.

    It is in WAL mode on a local disk. In a network folder or a synced one it has a rollback
    journal, which needs no shared memory and leaves one whole file after each commit. Where locks
    do not work, it is never written. What cannot be read safely in place is read from a copy.
    """

    file: Path

    def __init__(
        self, file: Path, derive: Derive, *, owns_folder: bool = False, borrowed: bool = False
    ) -> None:
        super().__init__(derive)
        self.file = file.expanduser().absolute()  # the notebook may change its folder
        self.location = str(self.file)
        self._owns_folder, self._borrowed = owns_folder, borrowed
        self._kind: FolderKind = "local"  # until it is opened
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._copied_at: object = None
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

    def _is_outdated(self) -> bool:
        return self._scratch is not None and self._copied_at != self._state()

    def _state(self) -> object:
        return sqlite_files.stamp(self.file), self._may_write()

    def _has_rights(self) -> bool:
        return os.access(self.file, os.W_OK) and os.access(self.file.parent, os.W_OK)

    def _may_write(self) -> bool:
        return self._has_rights() and not self._borrowed and self._kind != "unlocked"

    def _may_lock(self) -> bool:
        """Whether SQLite itself can be trusted to read the file where it is."""
        if self._kind == "unlocked":
            return False
        if not sqlite_files.is_in_wal_mode(self.file):
            return True
        # A reader makes the shared memory's file if need be. One of ours could shut the owner out.
        return self._kind != "network" and (self._has_rights() or Path(f"{self.file}-shm").exists())

    def _drop_engine(self) -> None:
        super()._drop_engine()
        if self._scratch is not None:
            self._scratch.cleanup()
        self._scratch, self._uses_best_journal = None, False

    def _open(self, *, write: bool) -> sa.Engine:
        engine = super()._open(write=write)
        if write and self._kind == "unlocked":
            raise self._refusal()
        if write and self._scratch is not None:
            raise PermissionError("it is read-only")
        if write and not self._uses_best_journal:
            if self._kind == "local":
                self._set_journal(engine, "WAL")
            self._uses_best_journal = True
        return engine

    def _refusal(self) -> BankError:
        return BankError(
            f"The bank {self.location} is on {NO_LOCKS}. It can be read there, but not written. "
            "Work in a bank on a local disk. `%oxy bank export FILE.sqlite` saves a copy of that "
            "to the mount, and `%oxy bank merge FILE.sqlite --settings` restores one."
        )

    def _connect(self) -> sa.Engine:
        self._kind = folder_kind(self.file)
        if self.file.exists() and not self._may_write():
            return self._readable_in_place() or self._up_to_date(_engine_for(self._private_copy()))
        if self._kind == "unlocked":
            raise self._refusal()
        self._make_folder()
        if self._kind != "local" and self.file.exists() and sqlite_files.is_in_wal_mode(self.file):
            # It was made on a local disk. Under an exclusive lock, WAL needs no shared memory.
            self._set_journal(_engine_for(self.file, "locking_mode=EXCLUSIVE"), "DELETE")
        # Only in WAL mode is NORMAL proof against a power cut.
        care = "NORMAL" if self._kind == "local" else "FULL"
        return self._up_to_date(_engine_for(self.file, f"synchronous={care}"))

    def _make_folder(self) -> None:
        folder = self.file.parent
        folder.mkdir(parents=True, exist_ok=True)
        # A folder that holds other things, such as a project's root, is not ours to hide.
        if self._owns_folder and not any(folder.iterdir()):
            (folder / ".gitignore").write_bytes(b"*\n")

    def _readable_in_place(self) -> sa.Engine | None:
        """Not an older format, which must be migrated; nor where a reader holds up the writer."""
        if self._kind != "local" or not self._may_lock():
            return None
        if self._borrowed and not self._has_rights():
            return None  # its owner may close it meanwhile, and take away the files of its WAL
        engine, is_readable = _engine_for(self.file), False
        try:
            with engine.connect() as connection:
                is_readable = self._is_current(connection)
        except sa.exc.DBAPIError as error:
            if not sqlite_files.needs_write_access(error.orig):
                raise
        finally:
            engine.dispose()
        return engine if is_readable else None

    def _private_copy(self) -> Path:
        self._scratch = tempfile.TemporaryDirectory(prefix="oxybank-", ignore_cleanup_errors=True)
        self._copied_at, copy = self._state(), Path(self._scratch.name) / FILE_NAME
        sqlite_files.copy_database(self.file, copy, locks_work=self._may_lock())
        return copy

    def _set_journal(self, engine: sa.Engine, mode: str) -> None:
        # This one statement ignores the busy timeout when two processes issue it together.
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                with engine.connect() as connection:
                    connection.detach()  # so that it closes, and lets go of an exclusive lock
                    self._is_current(connection)  # what is no bank of ours is left as it is
                    connection.exec_driver_sql(f"PRAGMA journal_mode={mode}")
                return
            except sa.exc.OperationalError as error:
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.02)

    def _begin_reading(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    def _begin_writing(self, connection: sa.Connection) -> None:
        # A transaction that reads first cannot wait for the write lock; it can only fail.
        connection.begin()
        connection.connection.cursor().execute("BEGIN IMMEDIATE")

    def _advice(self, cause: str) -> str:
        on_network = self._kind == "network"
        or_else = " Or this network folder's locks do not work: use a local disk." * on_network
        if "full" in cause or "space" in cause:
            return "Free some disk space."
        if "i/o" in cause:
            return f"Free some disk space{', or check the connection' * on_network}.{or_else}"
        if "keeps changing" in cause:
            return "Try again once its owner's runs have ended."
        if "not a database" in cause or "malformed" in cause:
            if self._borrowed:
                return "It is damaged, or is no bank. Ask its owner for a new `%oxy bank export`."
            return "The file is damaged, and is left as it is. Move it away to start a new bank."
        if "locked" in cause:
            held = f"Another program has held it for over {BUSY_SECONDS:.0f} s."
            return f"{held} Close that program.{or_else}"
        return "Choose a folder that you can write to."


def _engine_for(file: Path, setting: str = "synchronous=NORMAL") -> sa.Engine:
    def connect() -> sqlite3.Connection:
        connection = sqlite_files.connect(file)
        try:
            connection.execute(f"PRAGMA {setting}")
        except sqlite3.Error:
            connection.close()  # or Windows would not let a damaged file be moved away
            raise
        return connection

    url = sa.URL.create("sqlite", database=str(file))
    return sa.create_engine(url, creator=connect, max_overflow=-1)
