"""A bank on a PostgreSQL server. It keeps to a schema of its own, beside whatever else is there."""

from __future__ import annotations

import math
from typing import Any

import sqlalchemy as sa

from oxynb.base import credentials
from oxynb.base.errors import InvalidValue
from oxynb.base.extras import require
from oxynb.store.database import BUSY_SECONDS, Database, Derive
from oxynb.store.tables import metadata

SCHEMA = "oxybank"
CONNECT_SECONDS = 5
STATEMENT_SECONDS = BUSY_SECONDS + 10  # it may first wait its turn
_NO_SUCH_TABLE = "42P01"
_WRITERS_LOCK = int.from_bytes(b"oxybank")
_SETTINGS = (
    f"SET search_path = {SCHEMA}; SET lock_timeout = '{BUSY_SECONDS:.0f}s'; "
    # Or a laptop that is closed in mid-write would hold the lock against all the others.
    f"SET idle_in_transaction_session_timeout = '{BUSY_SECONDS * 4:.0f}s'"
)


class Postgres(Database):
    schema = SCHEMA

    def __init__(self, url: str, derive: Derive) -> None:
        super().__init__(derive)
        credentials.register(url=url)
        try:
            given = sa.make_url(url)
            if "@" in f"{given.host}{given.database}":
                raise ValueError
        except (sa.exc.ArgumentError, ValueError):
            raise InvalidValue(
                "That is not a URL like postgresql://USER:PASSWORD@HOST/DATABASE. "
                "In a password, write @ as %40 and / as %2F."
            ) from None
        shown = sa.URL.create("postgresql", given.username, None, given.host, given.port)
        self.location = f"{shown}/{given.database or ''}"
        query = {"connect_timeout": str(CONNECT_SECONDS), "client_encoding": "utf8", **given.query}
        self._url = given.set(drivername="postgresql+psycopg", query=query)
        self._losses = 0  # how often its tables were found to be gone

    def size(self) -> int:
        query = "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
        with self.reading() as connection:
            found = connection.exec_driver_sql(f"{query} WHERE schemaname = '{SCHEMA}'")
            return int(found.scalar_one())

    def shrink(self) -> None:
        tables = ", ".join([*metadata.tables, "run_words", "chunk_words"])
        with self._explained(), self._open(write=True).connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            _allow_any_time(connection)
            connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {tables}")

    def damage(self) -> None:
        """The server looks after its own files."""

    def _identity(self) -> int:
        return self._losses

    def _notice_loss(self, failed: sa.engine.ExceptionContext) -> None:
        if getattr(failed.original_exception, "sqlstate", None) == _NO_SUCH_TABLE:
            self._losses += 1

    def _connect(self) -> sa.Engine:
        require("postgres", "A bank on PostgreSQL")
        from oxynb.store.deadlines import limit_waits

        # A whole class shares the server's hundred connections, so each process keeps one.
        engine = sa.create_engine(self._url, pool_size=1, max_overflow=8, pool_pre_ping=True)
        limit_waits(engine, ping=CONNECT_SECONDS, statement=STATEMENT_SECONDS)
        sa.event.listen(engine, "connect", _configure, insert=True)
        sa.event.listen(engine, "handle_error", self._notice_loss)
        return self._up_to_date(engine)

    def _upgrade(self, connection: sa.Connection) -> None:
        _allow_any_time(connection)
        if not sa.inspect(connection).has_schema(SCHEMA):
            connection.execute(sa.schema.CreateSchema(SCHEMA))
        super()._upgrade(connection)

    def _begin_reading(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")

    def _begin_writing(self, connection: sa.Connection) -> None:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})")

    def _advice(self, cause: str) -> str:
        if "password" in cause or "role" in cause:
            return "Check the user's name and the password."
        if "database" in cause and "does not exist" in cause:
            return "Create it first, with createdb."
        if "relation" in cause and "does not exist" in cause:
            return "Its tables have been dropped, and are made anew when it is next used."
        if "permission denied" in cause:
            return f"Its owner must grant you the schema {SCHEMA} and its tables."
        if "lock timeout" in cause:
            return f"Another program has held it for over {BUSY_SECONDS:.0f} s. Try again."
        if "space" in cause:
            return "Free some disk space on the server."
        return "Check that the server is running and can be reached, and that the URL is right."


def _configure(connection: Any, _: object) -> None:
    connection.prepare_threshold = None  # a plan made for one search can be dire for the next
    connection.execute(_SETTINGS)
    connection.commit()


def _allow_any_time(connection: sa.Connection) -> None:
    """For work that takes as long as the bank is large."""
    driver: Any = connection.connection.dbapi_connection
    driver.patience = math.inf  # until it goes back to the pool
