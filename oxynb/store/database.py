"""What a bank asks of its database, whichever that is."""

from __future__ import annotations

import abc
import contextlib
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from oxynb.base.errors import OxyError
from oxynb.store.migrations import migrate
from oxynb.store.tables import REVISIONS, VERSION_TABLE

BUSY_SECONDS = 30.0

# Run after the migrations, to fill the new tables and columns by the code of the layers above.
Derive = Callable[[sa.Connection], None]

_migrating = threading.Lock()  # Alembic keeps its state in module globals


class BankError(OxyError):
    """The bank cannot be read or written."""


class Database(abc.ABC):
    """Opens on first use, so that a broken bank cannot stop a run from starting.

    Writers take turns, in every database, so a transaction may act on what it has read.
    """

    location: str  # fit to be shown: it holds no password
    file: Path | None = None
    schema: str | None = None
    # The Bank that opened it. It goes along with a run, a dataset or a collection that is read from
    # here, so that each can say where it is from.
    owner: Any = None

    def __init__(self, derive: Derive) -> None:
        self._derive = derive
        self._engine: sa.Engine | None = None
        self._opened_by = 0  # a process's id
        self._opened_as: int | None = None
        self.openings = 0  # what was written before the latest may be there no longer
        self.was_replaced = False  # until someone has told the user
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """One consistent view, for all the queries made in it."""
        with self._explained(), self._open(write=False).connect() as connection:
            self._begin_reading(connection)
            yield connection

    @contextlib.contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        with self._explained(), self._locked(self._open(write=True)) as connection:
            yield connection

    def fetch(self, query: sa.Executable) -> Sequence[Any]:
        """The rows of one query, in a transaction of its own."""
        with self.reading() as connection:
            return connection.execute(query).all()

    def execute(self, statement: sa.Executable) -> None:
        """One change, in a transaction of its own."""
        with self.writing() as connection:
            connection.execute(statement)

    @property
    def exists(self) -> bool:
        """False where a look inside would only create it."""
        return self.file is None or self.file.exists()

    def close(self) -> None:
        with self._lock:
            self._drop_engine()

    @abc.abstractmethod
    def size(self) -> int:
        """In bytes."""

    @abc.abstractmethod
    def shrink(self) -> None:
        """Give the space of deleted rows back to the disk."""

    @abc.abstractmethod
    def damage(self) -> str | None:
        """What the database's own check finds wrong."""

    @abc.abstractmethod
    def _connect(self) -> sa.Engine: ...

    @abc.abstractmethod
    def _identity(self) -> int | None:
        """Changes when the database has been deleted, or another put in its place."""

    @abc.abstractmethod
    def _begin_reading(self, connection: sa.Connection) -> None: ...

    @abc.abstractmethod
    def _begin_writing(self, connection: sa.Connection) -> None: ...

    @abc.abstractmethod
    def _advice(self, cause: str) -> str: ...

    def _is_outdated(self) -> bool:
        """Whether what is open is a copy, of a database that has changed since."""
        return False

    def _drop_engine(self) -> None:
        if self._engine is not None:
            self._engine.dispose(close=self._opened_by == os.getpid())  # not a parent's
        self._engine = None

    def _open(self, *, write: bool) -> sa.Engine:
        with self._lock:
            is_another = self.openings > 0 and self._identity() != self._opened_as
            is_stale = is_another or self._opened_by != os.getpid() or self._is_outdated()
            if self._engine is None or is_stale:
                self._drop_engine()
                self._engine = self._connect()
                self._opened_by, self._opened_as = os.getpid(), self._identity()
                self.openings += 1
                self.was_replaced |= is_another
            return self._engine

    @contextlib.contextmanager
    def _locked(self, engine: sa.Engine) -> Iterator[sa.Connection]:
        with engine.connect() as connection:
            self._begin_writing(connection)
            yield connection
            connection.commit()

    def _up_to_date(self, engine: sa.Engine) -> sa.Engine:
        try:
            with engine.connect() as connection:
                current = self._is_current(connection)
            if not current:
                with _migrating, self._locked(engine) as connection:
                    if not self._is_current(connection):  # another process may have been first
                        self._upgrade(connection)
        except BaseException:
            engine.dispose()
            raise
        return engine

    def _is_current(self, connection: sa.Connection) -> bool:
        tables = sa.inspect(connection).get_table_names(self.schema)
        if not tables:
            return False
        if VERSION_TABLE not in tables:
            raise BankError(f"{self.location} is a database, but not a bank. Choose another place.")
        revision = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
        if revision not in REVISIONS:
            raise BankError(
                f"The bank {self.location} was written by a newer release (format {revision}), "
                "and is left as it is. Upgrade oxynb to open it."
            )
        return bool(revision == REVISIONS[-1])

    def _upgrade(self, connection: sa.Connection) -> None:
        migrate(connection)
        self._derive(connection)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, sqlite3.Error, OSError) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise BankError(
                f"The bank {self.location} cannot be used: {cause}. {self._advice(cause.lower())}"
            ) from None
