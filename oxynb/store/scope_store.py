"""The application and session scopes, and conversations, kept from one process to the next.

Several processes may have one scope open. A row's `updated` is its version, by which each of them
sees that another has written it since.
"""

from __future__ import annotations

import math
import threading
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sa

from oxynb.base.clock import timestamp
from oxynb.base.errors import warn_user
from oxynb.base.secrets import MASK, shown_key
from oxynb.records.messages import Reply, digest
from oxynb.records.node import CONVERSATION
from oxynb.records.snapshots import ObjectFields, ObjectText, StandIn, snapshot
from oxynb.runtime.scopes import ABSENT, Store, differences
from oxynb.store import blobs, parts, tables
from oxynb.store.codec import Encoder, dumps
from oxynb.store.database import BankError, Database
from oxynb.store.people import me
from oxynb.store.reconciling import Conflict, reconciled
from oxynb.store.sql import upsert
from oxynb.store.stored import decoder_on

_scopes = tables.scopes
_OF_A_PLACE = (
    _scopes.c.owner == sa.bindparam("owner"),
    _scopes.c.session == sa.bindparam("session"),
)
_ROWS = _scopes.select().where(*_OF_A_PLACE).order_by(_scopes.c.updated)
_ROW = _ROWS.where(_scopes.c.scope == sa.bindparam("scope"), _scopes.c.name == sa.bindparam("name"))

_UNREAD = "The bank could not be read as this run started, so it may lack earlier turns or values."
_OVERRULED = "was changed by another kernel or MAS too. The bank keeps this one's change."
_NOT_PLAIN = (
    "holds a secret, or something that is not plain data, so it will not outlast a restart. "
    "Text, numbers, lists, dicts, tuples and sets do."
)


class _Known(NamedTuple):
    """One key, as it was when this process last read or wrote it."""

    kept: Any = ABSENT
    version: float | None = None
    is_behind: bool = False  # the row holds another process's changes as well
    encoded: parts.Encoded = parts.NOTHING


_UNKNOWN = _Known()


@dataclass
class _Saved:
    """What the bank has of one store."""

    place: dict[str, str]
    known: dict[Any, _Known] = field(default_factory=dict)
    sent: dict[Any, _Known] = field(default_factory=dict)  # with no word yet of their commit
    opening: int = 0  # of the database, at the last commit or the first read
    is_read: bool = False
    was_unreadable: bool = False  # when the latest run started
    warned: set[Any] = field(default_factory=set)


class Loss(NamedTuple):
    """Something that was not saved, for the user to be told."""

    store: Store
    key: Any
    text: str


def _place(session: str | None) -> dict[str, str]:
    return {"owner": me(), "session": "" if session is None else digest(session)}


def _at(place: Mapping[str, str]) -> list[sa.ColumnElement[bool]]:
    return [_scopes.c[column] == value for column, value in place.items()]


def delete_scopes(connection: sa.Connection, *where: sa.ColumnElement[bool]) -> None:
    found = connection.execute(sa.select(*_scopes.primary_key).where(*where)).mappings().all()
    connection.execute(_scopes.delete().where(*where))
    blobs.delete_unused(connection, blobs.release(connection, map(blobs.scope_holder, found)))


class ScopeStore:
    """Each person has their own, so that a class which shares a bank shares no conversation."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._saved = weakref.WeakKeyDictionary[Store, _Saved]()
        self._lock = threading.Lock()  # never held while waiting for the database
        self.turn = threading.Lock()  # to be held from `write` to `committed`

    def restore(self, session: str | None, stores: Iterable[Store]) -> None:
        """The application scope is read once, and a session whenever a run starts in it."""
        due = {}
        for store in stores:
            if (saved := self._saved.get(store)) is None:
                new = _Saved({**_place(session), "scope": store.name})
                saved = self._saved.setdefault(store, new)
            if session is not None or not saved.is_read:
                due[store] = saved
        try:
            if due and self._database.exists:
                self._read(session, {store: saved.known for store, saved in due.items()})
        except BankError:
            for saved in due.values():
                saved.was_unreadable = True
            raise
        for saved in due.values():
            saved.is_read, saved.was_unreadable = True, False

    def read_again(self) -> None:
        """At the next run, as a merge may have added to the application scope."""
        for saved in list(self._saved.values()):
            saved.is_read = False

    def _read(self, session: str | None, before: dict[Store, dict[Any, _Known]]) -> None:
        with self._database.reading() as connection:
            found = connection.execute(_ROWS, _place(session)).all()
            for store, known in before.items():
                own = [row for row in found if row.scope == store.name]
                self._take_up(connection, store, known, own)

    def _take_up(
        self, connection: sa.Connection, store: Store, known: dict[Any, _Known], found: list[Any]
    ) -> None:
        """Make the store hold what other processes have left in these rows."""
        saved, decoder, theirs = self._saved[store], decoder_on(connection), dict[Any, _Known]()
        unseen = {_name(key): key for key in known}
        for row in found:
            ours = known.get(unseen.pop(row.name, ABSENT), _UNKNOWN)
            if ours.is_behind or ours.version != row.updated:
                key, kept = decoder.value(row.entry)
                theirs[key] = _Known(kept, row.updated)
        if not known:
            saved.opening = self._database.openings
        elif saved.opening == self._database.openings:  # or it may be the whole bank that went
            theirs |= dict.fromkeys(unseen.values(), _UNKNOWN)
        with self._lock:
            # While a write of our own is under way, these rows may be the older.
            if theirs and saved.known is known and not saved.sent:
                saved.known = dict(known)
                for key, new in theirs.items():
                    # It has the value already if its MAS was given the same bank a second time.
                    has_it = key not in known and store.recorded.get(key, ABSENT) == new.kept
                    if has_it or store.replace(key, known.get(key, _UNKNOWN).kept, new.kept):
                        _note(saved.known, key, new)

    def forget(self, session: str | None) -> None:
        with self._database.writing() as connection:
            delete_scopes(connection, *_at(_place(session)))

    def save(self, stores: Iterable[Store]) -> None:
        stores = list(stores)
        with self.turn:
            with self._database.writing() as connection:
                losses = self.write(connection, stores)
            self.committed(stores, losses)
        for loss in losses:
            warn_user(loss.text)

    def write(self, connection: sa.Connection, stores: Iterable[Store]) -> list[Loss]:
        """Store the keys that have changed. `committed` must follow, once they are."""
        losses = []
        for store in stores:
            if (saved := self._saved.get(store)) is None:  # a fork's, or a request's
                continue
            if saved.was_unreadable:
                losses.append(Loss(store, ABSENT, _UNREAD))
            for key, kept in self._changed(store, saved).items():
                if not _is_plain(key):
                    problem = "is not saved, since its key is a secret or is not plain data."
                else:
                    problem = _write_key(connection, saved, key, kept)
                if problem and key not in saved.warned:
                    losses.append(Loss(store, key, f"{_label(store, key)} {problem}"))
        return losses

    def _changed(self, store: Store, saved: _Saved) -> dict[Any, Any]:
        """After a failed commit, or with another database, any key may need writing."""
        with self._lock:
            now = {key: kept for key, kept in dict(store.recorded).items() if key in store.values}
            now = dict.fromkeys([*saved.known, *saved.sent], ABSENT) | now
            if not saved.sent and saved.opening == self._database.openings:
                for key, known in saved.known.items():
                    if now[key] is known.kept:
                        del now[key]
            for key in now:
                saved.sent.setdefault(key, saved.known.get(key, _UNKNOWN))
            return now

    def committed(self, stores: Iterable[Store], losses: list[Loss]) -> None:
        with self._lock:
            for saved in filter(None, map(self._saved.get, stores)):
                if saved.sent:
                    saved.known, saved.opening = dict(saved.known), self._database.openings
                    for key, sent in saved.sent.items():
                        _note(saved.known, key, sent)
                    saved.sent = {}
        for loss in losses:
            self._saved[loss.store].warned.add(loss.key)  # once is enough for a key


def _note(known: dict[Any, _Known], key: Any, state: _Known) -> None:
    if state.kept is ABSENT:
        known.pop(key, None)
    else:
        known[key] = state


def _write_key(connection: sa.Connection, saved: _Saved, key: Any, kept: Any) -> str:
    """Returns what is lost by it, if anything is."""
    where = {**saved.place, "name": _name(key)}
    row = connection.execute(_ROW, where).first()
    known = saved.known.get(key, _UNKNOWN)
    if row and row.updated == saved.sent[key].version:  # a commit got through, but not word of it
        known = saved.sent[key]
    saved.sent[key] = known
    if kept is known.kept and (row or kept is ABSENT):
        return ""
    is_contested = row is not None and (known.is_behind or row.updated != known.version)
    if kept is ABSENT:
        delete_scopes(connection, *_at(where))
        saved.sent[key] = _UNKNOWN
        return _OVERRULED if is_contested else ""
    value, problem = kept, ""
    if row and is_contested:
        try:
            value = reconciled(known.kept, kept, decoder_on(connection).value(row.entry)[1])
        except Conflict:
            problem = _OVERRULED
    if not all(map(_lasts, differences(known.kept, kept, ()))):
        problem = _NOT_PLAIN
    version = max(timestamp(), math.nextafter(row.updated, math.inf) if row else 0)
    encoded = _put(connection, {**where, "updated": version}, [snapshot(key), value], known.encoded)
    saved.sent[key] = _Known(kept, version, value is not kept, encoded)
    return problem


def _put(
    connection: sa.Connection, row: dict[str, Any], entry: list[Any], last: parts.Encoded
) -> parts.Encoded:
    encoder, deposit, holder = Encoder(), blobs.Deposit(), blobs.scope_holder(row)
    encoded = parts.encode(entry, encoder, last)
    text = encoder.text(encoded.json)
    deposit.add(holder, [text], encoder.take_blobs())
    if last is not parts.NOTHING and not deposit.is_whole(connection):
        return _put(connection, row, entry, parts.NOTHING)
    before = blobs.release(connection, [holder])
    upsert(connection, _scopes, [{**row, "entry": text}])
    deposit.write(connection)
    blobs.delete_unused(connection, before)
    return encoded


def _lasts(kept: Any) -> bool:
    """Whether another process could revive this snapshot."""
    if isinstance(kept, ObjectFields):
        return kept.keys() == {"url"} and type(kept["url"]) is str and "data:image/" in kept["url"]
    if isinstance(kept, dict):
        return all(map(_lasts, [*kept, *kept.values()]))
    if isinstance(kept, (list, tuple, set)):
        return all(map(_lasts, kept))
    if isinstance(kept, ObjectText):
        return type(kept.original) is float
    return MASK not in kept if isinstance(kept, Reply) else not isinstance(kept, StandIn)


def _is_plain(key: Any) -> bool:
    """Whether the key's snapshot will still find its value, as that of a subclass of str does."""
    kept = snapshot(key)
    return _lasts(kept) and kept == key


def _name(key: Any) -> str:
    return digest(dumps(snapshot(key)))


def _label(store: Store, key: Any) -> str:
    shown = repr(shown_key(key))
    is_conversation = store.name == CONVERSATION
    return f"The conversation of {shown}" if is_conversation else f"ctx.{store.name}[{shown}]"
