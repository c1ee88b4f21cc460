"""The four scopes, and the record of who changed what in them.

A scope holds the user's own objects, unwrapped. In-place changes are found by comparing a value
with its last snapshot, whenever a call that read it gives way to another.
"""

from __future__ import annotations

import contextlib
import itertools
import operator
import threading
from collections.abc import Iterator, Mapping, MutableMapping
from typing import TYPE_CHECKING, Any

from oxynb.base.errors import InvalidValue
from oxynb.base.secrets import alias, is_alias, shown_key
from oxynb.records.incremental import snapshot_after
from oxynb.records.messages import Messages
from oxynb.records.node import Change
from oxynb.records.snapshots import StandIn, snapshot
from oxynb.records.values import NotKept, revive

if TYPE_CHECKING:
    from oxynb.runtime.call_scopes import CallScopes

SCOPES = ("app", "session", "request", "node")

ABSENT: Any = object()  # the value of a key that is not there

ScopeValues = Mapping[str, Mapping[Any, Any]]

_IMMUTABLE = frozenset({str, int, float, bool, bytes, type(None), Messages})
_lock = threading.RLock()  # sync tools reach the scopes from their own threads


class Store:
    """The contents of one scope."""

    __slots__ = ("__weakref__", "fresh", "lost", "name", "readers", "recorded", "values")

    def __init__(self, name: str, values: dict[Any, Any] | None = None) -> None:
        self.name = name
        self.values = {} if values is None else values
        self.recorded: dict[Any, Any] = {}
        self.readers: dict[Any, CallScopes] = {}  # who last read each mutable value
        self.fresh: dict[Any, None] = {}  # the keys whose reader has not given way yet
        self.lost: list[Any] = []  # the keys that an earlier process could not hand on

    def snapshot(self) -> dict[Any, Any]:
        with _lock:
            for key in list(self.values):
                self.settle(key)
            known = (key for key in list(self.values) if key in self.recorded)
            return {shown_key(key): self.recorded[key] for key in known}

    def copy(self) -> Store:
        """One to change freely. What cannot be recorded, such as a connection, is shared."""
        values, kept = dict(self.values), self.by_real_keys(self.snapshot())
        for key in values.keys() & kept.keys():
            with contextlib.suppress(NotKept):
                values[key] = revive(kept[key])
        made = Store(self.name, values)
        made.recorded = dict(self.recorded)
        return made

    def by_real_keys(self, shown: Mapping[Any, Any]) -> dict[Any, Any]:
        """A snapshot, with the secrets back that it has aliases of, if they are still keys here."""
        if not any(map(is_alias, shown)):
            return dict(shown)
        real = {alias(key): key for key in list(self.values) if isinstance(key, (str, tuple))}
        return {real.get(key, key): item for key, item in shown.items()}

    def keep(self, key: Any, *, in_place: bool = False) -> Any:
        value = self.values[key]
        kept = snapshot_after(self.recorded.get(key), value) if in_place else None
        if kept is None:
            # Through a dict, so that a key named like a secret masks its value.
            (kept,) = snapshot({key: value}).values()
        self.recorded[key] = kept
        return kept

    def replace(self, key: Any, old: Any, new: Any) -> bool:
        """Take another process's snapshot, unless the value here is in use, or is not `old`."""
        with _lock:
            value = self.values.get(key, ABSENT)
            # A conversation never changes in place, but differs from a snapshot that is masked.
            is_old = (
                self.recorded.get(key) is old if type(value) is Messages else _equal(value, old)
            )
            if key in self.readers or not is_old:
                return False
            try:
                if new is not ABSENT:
                    self.values[key], self.recorded[key] = revive(new), new
                    return True
            except NotKept:
                self.lost.append(key)
            self.values.pop(key, None)
            self.recorded.pop(key, None)
            return True

    def settle(self, key: Any, suspect: CallScopes | None = None) -> None:
        """Record any in-place change to a value, against the call that must have made it."""
        with _lock:
            author = self.readers.get(key) if suspect is None or key in self.fresh else suspect
            if suspect is None or author is suspect:
                self.fresh.pop(key, None)
            if key not in self.values:
                return
            known, before = key in self.recorded, self.recorded.get(key)
            if known and _equal(self.values[key], before):
                return
            after = self.keep(key, in_place=True)
            if known and author is not None:
                for action, path, value in differences(before, after, (key,)):
                    author.record(self.name, action, path, value)

    def lend(self, key: Any, call: CallScopes) -> None:
        if type(self.values[key]) in _IMMUTABLE:
            return
        self.readers[key] = call
        self.fresh[key] = None
        call.borrow(self, key)

    def release(self, key: Any, call: CallScopes) -> None:
        with _lock:
            if self.readers.get(key) is call:
                del self.readers[key]

    def apply(self, change: Change, value: Any) -> None:
        """Make a recorded change again. `value` is the change's own, revived."""
        *outer, last = change.path
        with _lock:
            self.settle(change.path[0])
            holder = self.values
            for key in outer:
                holder = holder.setdefault(key, {})
            if change.action == "delete":
                holder.pop(last, None)
            elif change.action == "set" or last not in holder:
                holder[last] = value
            elif isinstance(value, set):
                holder[last] |= value
            else:
                holder[last] += value
            if change.path[0] in self.values:
                self.keep(change.path[0], in_place=bool(outer) or change.action == "extend")


class Stores(dict[str, Store]):
    """A run's scopes by name. Those that are its alone are made when it first uses them."""

    def __missing__(self, name: str) -> Store:
        return self.setdefault(name, Store(name))


def give_values(stores: dict[str, Store], scopes: ScopeValues) -> None:
    """Put in what a caller gives a run to start with."""
    names = SCOPES[:-1]
    pairs = scopes.items() if isinstance(scopes, Mapping) else [(None, None)]
    if not all(name in names and isinstance(values, Mapping) for name, values in pairs):
        raise InvalidValue(
            f"scopes= takes a dict for any of {', '.join(names)}, as in "
            "scopes={'request': {'user': 'ada'}}."
        )
    for name, values in scopes.items():
        store = stores.setdefault(name, Store(name))
        for key, value in values.items():
            store.apply(Change(0, name, "set", (key,), None), value)


class Scope(MutableMapping[Any, Any]):
    """A scope as one call sees it."""

    __slots__ = ("_call", "_store")

    def __init__(self, store: Store, call: CallScopes) -> None:
        self._store, self._call = store, call

    def __getitem__(self, key: Any) -> Any:
        store = self._store
        with _lock:
            value = store.values[key]
            if type(value) not in _IMMUTABLE:
                store.settle(key)
                store.lend(key, self._call)
            return value

    def __setitem__(self, key: Any, value: Any) -> None:
        store = self._store
        with _lock:
            store.settle(key)
            # `scope[key] += items` has just been recorded, as the smaller change that it is.
            if type(value) in _IMMUTABLE or store.values.get(key) is not value:
                store.values[key] = value
                self._call.record(store.name, "set", (key,), store.keep(key))
            store.lend(key, self._call)

    def __delitem__(self, key: Any) -> None:
        with _lock:
            self._store.settle(key)
            del self._store.values[key]
            self._store.recorded.pop(key, None)
            self._call.record(self._store.name, "delete", (key,), None)

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        with _lock:
            return super().setdefault(key, default)

    def __contains__(self, key: object) -> bool:
        return key in self._store.values

    def __iter__(self) -> Iterator[Any]:
        return iter(list(self._store.values))

    def __len__(self) -> int:
        return len(self._store.values)

    def __repr__(self) -> str:
        return repr(self._store.values)


def _equal(value: Any, kept: Any) -> bool:
    if isinstance(kept, StandIn) and type(value) not in _IMMUTABLE:
        return False
    try:
        return value is kept or (type(value) is type(kept) and bool(value == kept))
    except Exception:  # as arrays do, when asked for one truth value
        return False


def differences(before: Any, after: Any, path: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    """The smallest changes, so that those of parallel calls can be replayed apart."""
    kind = type(before) if type(before) is type(after) else None
    if kind and before == after:
        return
    if kind is dict and StandIn not in map(type, after):
        for key in before.keys() - after.keys():
            yield "delete", (*path, key), None
        earlier = map(before.get, after, itertools.repeat(ABSENT))
        for key in itertools.compress(after, map(operator.is_not, earlier, after.values())):
            yield from differences(before.get(key, ABSENT), after[key], (*path, key))
    elif kind is list and after[: len(before)] == before:
        yield "extend", path, after[len(before) :]
    elif kind is set and before < after:
        yield "extend", path, after - before
    else:
        yield "set", path, after
