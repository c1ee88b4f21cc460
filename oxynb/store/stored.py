"""A run that was read from a bank."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from oxynb.records.node import Node
from oxynb.runtime.run import Run
from oxynb.store import rows, tables
from oxynb.store.codec import Decoder, Fetched
from oxynb.store.database import BankError, Database
from oxynb.store.sql import batches

LARGE = 100_000  # characters. A value that holds such a blob is read when it is asked for.

_blobs = tables.blobs
_links = sa.select(_blobs.c.digest, _blobs.c.previous)
_head = _links.where(_blobs.c.digest.in_(sa.bindparam("heads"))).cte(recursive=True)
_names = _head.union(_links.where(_blobs.c.digest == _head.c.previous))
_body = sa.case((sa.func.length(_blobs.c.body) <= sa.bindparam("most"), _blobs.c.body))
_CHAIN = _links.add_columns(_body).join(_names, _names.c.digest == _blobs.c.digest)

LISTED = sa.select(*(column for column in tables.runs.columns if column.name != "scopes"))


class _TooLarge(Exception):
    pass


def decoder_on(connection: sa.Connection, most: int = 2**31 - 1) -> Decoder:
    def fetch(heads: Collection[str]) -> Fetched:
        found: list[Any] = []
        for batch in batches(heads):
            found += connection.execute(_CHAIN, {"heads": batch, "most": most})
        if any(body is None for _, _, body in found):
            raise _TooLarge
        return {digest: (parent, body) for digest, parent, body in found}

    return Decoder(fetch)


@dataclass
class _Unread:
    text: str


class _StoredNode(Node):
    __slots__ = ("_read", "_unread")

    def put_off(self, read: Callable[[str], Any]) -> None:
        self._read, self._unread = read, dict[str, str]()
        for name in ("input", "given", "output"):
            if isinstance(value := getattr(self, name), _Unread):
                self._unread[name] = value.text
                delattr(self, name)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._unread:
            raise AttributeError(name)
        setattr(self, name, value := self._read(self._unread[name]))
        return value


class StoredRun(Run):
    """Its nodes are read when they are first asked for, so that listing runs stays quick."""

    def __init__(self, row: Mapping[Any, Any], database: Database | None) -> None:
        super().__init__(row["id"], row["name"], row["session"])
        self.status, self.started, self.ended = rows.status_of(row), row["started"], row["ended"]
        self.forked_from, self.forked_at = row["forked_from"], row["forked_at"]
        self.family, self.bank = row["family"], database.owner if database else None
        self.score: float | None = row["score"]
        self._listed: dict[str, Any] = json.loads(row["summary"])
        self._database, self._is_read = database, False
        self._large: Decoder | None = None

    @property
    def practice(self) -> bool:
        return super().practice if self._is_read else bool(self._listed["practice"])

    def summary(self) -> dict[str, Any]:
        return self._listed

    @property
    def nodes(self) -> list[Node]:
        if not self._is_read and self._database is not None:
            with self._database.reading() as connection:
                self.read(connection)
        return self._nodes

    @nodes.setter
    def nodes(self, nodes: list[Node]) -> None:
        self._nodes = nodes

    def read(self, connection: sa.Connection) -> StoredRun:
        try:
            self._read(connection)
        except (KeyError, ValueError, TypeError) as error:
            raise self._damaged(error) from None
        self._is_read = True
        return self

    def _damaged(self, error: Exception) -> BankError:
        return BankError(
            f"Run {self.id} is damaged, or has been deleted ({error!r}). "
            "The bank's other runs are not affected."
        )

    def _read(self, connection: sa.Connection) -> None:
        whole, runs, nodes = decoder_on(connection), tables.runs, tables.nodes
        small = whole if self._database is None else decoder_on(connection, LARGE)
        run = connection.execute(runs.select().where(runs.c.id == self.id)).mappings().first()
        if run is None:
            raise KeyError(self.id)
        self.status, self.ended = rows.status_of(run), run["ended"]
        # The last first: its history holds the earlier ones, so one query fetches them all.
        query = nodes.select().where(nodes.c.run_id == self.id).order_by(nodes.c.number.desc())
        read: list[Node] = []
        for row in connection.execute(query).mappings().all():

            def decode(text: str | None, details: str | None = row["details"]) -> Any:
                try:
                    return small.value(text)
                except _TooLarge:
                    return whole.value(text) if text is details else _Unread(str(text))

            read.append(node := rows.read_node(row, decode, self.status, _StoredNode))
            node.put_off(self._read_large)
        self._nodes = read[::-1]
        self.starting_scopes = whole.value(run["scopes"]) or {}

    def _read_large(self, text: str) -> Any:
        def fetch(heads: Collection[str]) -> Fetched:
            assert self._database is not None
            with self._database.reading() as connection:
                return decoder_on(connection).fetch(heads)

        self._large = self._large or Decoder(fetch)  # one, so that its nodes share each value
        try:
            return self._large.value(text)
        except (KeyError, ValueError, TypeError) as error:
            raise self._damaged(error) from None


def read_run(connection: sa.Connection, run_id: str) -> StoredRun:
    """A whole run, within a transaction that is under way."""
    row = connection.execute(LISTED.where(tables.runs.c.id == run_id)).mappings().first()
    if row is None:
        raise BankError(f"Run {run_id} has been deleted from the bank.")
    return StoredRun(row, None).read(connection)


def read_all(database: Database) -> None:
    """To find one that is damaged."""
    with database.reading() as connection:
        for row in connection.execute(LISTED).mappings().all():
            StoredRun(row, None).read(connection)
