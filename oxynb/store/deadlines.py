"""Giving up on a PostgreSQL server that has gone silent.

TCP's keepalives do not notice that behind a tunnel or a proxy, which answers them itself.
"""

from __future__ import annotations

import time
from collections.abc import Generator
from typing import Any

import psycopg
import sqlalchemy as sa


class _Connection(psycopg.Connection[Any]):
    patience: float  # the seconds of silence that it puts up with

    def wait(self, gen: Any, *args: Any, **options: Any) -> Any:
        """psycopg does all its waiting for the server here."""
        return super().wait(self._watched(gen), *args, **options)

    def _watched(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        try:
            wanted, heard_at = next(exchange), time.monotonic()
            while True:
                ready = yield wanted  # nothing, several times a second, while the socket is idle
                if ready:
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > self.patience:
                    self.pgconn.finish()  # so that the pool replaces it
                    raise psycopg.OperationalError(f"no answer came in {self.patience:g} s")
                wanted = exchange.send(ready)
        except StopIteration as end:
            return end.value


def limit_waits(engine: sa.Engine, *, ping: float, statement: float) -> None:
    """The pool pings a connection before each use, so most silences cost only the short wait."""

    @sa.event.listens_for(engine, "do_connect")
    def connect(dialect: Any, record: Any, args: Any, options: Any) -> _Connection:
        connection = _Connection.connect(*args, **options)
        connection.patience = ping
        return connection

    @sa.event.listens_for(engine, "checkout")
    def lend(connection: _Connection, *_: Any) -> None:
        connection.patience = statement

    @sa.event.listens_for(engine, "checkin")
    def take_back(connection: _Connection | None, *_: Any) -> None:
        if connection is not None:
            connection.patience = ping
