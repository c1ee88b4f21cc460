"""The scopes as one call reaches them, and the record of what it changed in them."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

from oxynb.base import threads
from oxynb.base.secrets import shown_key
from oxynb.records.node import Change
from oxynb.records.snapshots import StandIn
from oxynb.runtime.frame import Frame
from oxynb.runtime.scopes import Scope, Store

MOST_COMPARED = 100  # parts of one value, so that a large scope does not slow every call


_UNCHANGING = (str, int, float, bytes, frozenset, type(None))


class CallScopes:
    def __init__(self, frame: Frame) -> None:
        # It keeps no hold on its frame, so that a finished run is freed at once.
        self._frame = weakref.ref(frame)
        self._execution, self._node, self._path = frame.execution, frame.node, frame.namespace.path
        self._own = Store("node")
        self._borrowed: dict[tuple[Store, Any], None] = {}  # values that it may change in place
        self.person_is_editing = False

    def store(self, name: str) -> Store:
        return self._own if name == "node" else self._execution.stores[self._qualified(name)]

    def scope(self, name: str) -> Scope:
        return Scope(self.store(name), self)

    def _qualified(self, scope: str) -> str:
        """A mounted system keeps its own application scope."""
        return f"app{self._path}" if scope == "app" else scope

    def record(self, scope: str, action: Any, path: tuple[Any, ...], value: Any) -> None:
        if self._node.closed is not None and not self._node.outlived:
            return
        tick = self._execution.next_tick()
        if (key := shown_key(path[0])) is not path[0]:
            # Without the key, a fork cannot make this change again, and a stand-in tells it so.
            path, value = (key, *path[1:]), StandIn("<a value under a secret key>")
        change = Change(tick, self._qualified(scope), action, path, value, self.person_is_editing)
        self._node.changes.append(change)
        if self._execution.replay is not None and (frame := self._frame()):
            self._execution.replay.scope_changed(frame)

    def borrow(self, store: Store, key: Any) -> None:
        self._borrowed[store, key] = None
        if threads.on_loop():
            self._execution.settle_soon(store, key)

    def settle(self) -> None:
        """Record what the call has changed in place so far."""
        for store, key in list(self._borrowed):
            store.settle(key, self)

    def close(self, output: Any) -> None:
        self.settle()
        self._node.shares_scope = self._node.shares_scope or self._is_in_a_scope(output)
        for store, key in list(self._borrowed):
            store.release(key, self)

    def _is_in_a_scope(self, output: Any) -> bool:
        """Whether a result is, or holds, an object that the call had from a scope or put in one."""
        held = [store.values.get(key) for store, key in self._borrowed if store is not self._own]
        own = set(_changeable([output])) if held else set()
        return bool(own) and any(not own.isdisjoint(_changeable([value])) for value in held)


def scopes_of(frame: Frame) -> CallScopes:
    # A sync tool may come here from several threads at once, and all must get the same one.
    return frame.scopes or vars(frame).setdefault("scopes", CallScopes(frame))


def _changeable(values: Iterable[Any]) -> Iterator[int]:
    found = list(values)
    for value in found:  # which grows, breadth first
        if isinstance(value, (dict, list, tuple)):
            parts = value.values() if isinstance(value, dict) else value
            found += itertools.islice(parts, max(MOST_COMPARED - len(found), 0))
        if not isinstance(value, (*_UNCHANGING, tuple)):
            yield id(value)
