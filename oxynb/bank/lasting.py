"""The application and session scopes, and conversations, kept from one process to the next."""

from __future__ import annotations

import time
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from oxynb.bank import tables
from oxynb.bank.codec import Encoder, dumps
from oxynb.bank.database import Database
from oxynb.bank.people import me
from oxynb.bank.sql import insert_new, upsert
from oxynb.bank.stored import decoder_on
from oxynb.core.messages import digest
from oxynb.core.scopes import Store
from oxynb.core.snapshots import snapshot
from oxynb.core.values import NotKept, revive

_scopes = tables.scopes
_ABSENT = object()


@dataclass
class _Saved:
    """What the bank has of one store."""

    place: dict[str, str]
    values: dict[Any, Any] = field(default_factory=dict)


def _place(session: str | None) -> dict[str, str]:
    return {"owner": me(), "session": "" if session is None else digest(session)}


def _at(place: Mapping[str, str]) -> list[sa.ColumnElement[bool]]:
    return [_scopes.c[column] == value for column, value in place.items()]


class LastingScopes:
    """Each person has their own, so that a class which shares a bank shares no conversation."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._saved = weakref.WeakKeyDictionary[Store, _Saved]()

    def restore(self, session: str | None, stores: Iterable[Store]) -> None:
        new = {store.name: store for store in stores if store not in self._saved}
        if not new:
            return
        place = _place(session)
        saved = {name: _Saved({**place, "scope": name}) for name in new}
        for scope, (key, kept) in self._read(place, list(new)) if self._database.exists else ():
            saved[scope].values[key] = kept
            if key not in (store := new[scope]).values:
                try:
                    store.values[key], store.recorded[key] = revive(kept), kept
                except NotKept:
                    store.lost.append(key)
        self._saved.update({store: saved[name] for name, store in new.items()})

    def _read(self, place: Mapping[str, str], names: list[str]) -> list[tuple[str, Any]]:
        query = _scopes.select().where(*_at(place), _scopes.c.scope.in_(names))
        with self._database.reading() as connection:
            found = connection.execute(query.order_by(_scopes.c.updated)).all()
            decoder = decoder_on(connection)
            return [(row.scope, decoder.value(row.entry)) for row in found]

    def forget(self, session: str | None) -> None:
        with self._database.writing() as connection:
            connection.execute(_scopes.delete().where(*_at(_place(session))))

    def save(self, stores: Iterable[Store]) -> None:
        with self._database.writing() as connection:
            self.write(connection, stores, Encoder())

    def write(self, connection: sa.Connection, stores: Iterable[Store], encoder: Encoder) -> None:
        """Store the keys that have changed, and leave alone those that other processes set."""
        for store in stores:
            saved = self._saved.get(store)
            if saved is None or not (saved.values or store.values):
                continue
            now = {key: kept for key, kept in dict(store.recorded).items() if key in store.values}
            for key in saved.values.keys() - now.keys():
                gone = {**saved.place, "name": _name(key)}
                connection.execute(_scopes.delete().where(*_at(gone)))
            changed = [
                {**saved.place, "name": _name(key), "entry": encoder.text([snapshot(key), kept])}
                | {"updated": time.time()}
                for key, kept in now.items()
                if kept is not saved.values.get(key, _ABSENT) and _is_plain(key)
            ]
            upsert(connection, _scopes, changed)
            insert_new(connection, tables.blobs, encoder.take_blobs())
            saved.values = now

    def doubt(self) -> None:
        """A transaction failed, so write everything again next time."""
        for saved in list(self._saved.values()):
            saved.values = dict.fromkeys(saved.values, object())


def _is_plain(key: Any) -> bool:
    return all(map(_is_plain, key)) if type(key) is tuple else type(key) in (str, int)


def _name(key: Any) -> str:
    return digest(dumps(key))
