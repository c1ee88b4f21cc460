"""The scopes that outlast a run: the application's, and each session's with its conversation."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from oxynb.base.errors import OxyError
from oxynb.base.secrets import shown_key
from oxynb.records.messages import Messages
from oxynb.records.node import CONVERSATION
from oxynb.runtime.events import warn
from oxynb.runtime.scopes import Store, give_values

if TYPE_CHECKING:
    from oxynb.runtime.definitions import Definitions
    from oxynb.runtime.options import RunOptions
    from oxynb.runtime.run import Run
    from oxynb.runtime.storage import Storage

Stores = dict[str, Store]


def new_session() -> Stores:
    return {"session": Store("session"), CONVERSATION: Store(CONVERSATION)}


class SharedScopes:
    """One MAS's. With a bank, each is read from there when it is first used."""

    def __init__(self) -> None:
        self.app = Store("app")
        self.sessions: dict[str, Stores] = {}

    def of_app(self, bank: Storage | None, definitions: Definitions | None = None) -> Stores:
        """With the definitions, also the application scope of each system that is mounted."""
        stores = _restored(bank, None, {"app": self.app})
        for path, system in definitions.mounts.items() if definitions else ():
            stores[f"app{path}"] = system.app
        return stores

    def of_session(self, bank: Storage | None, session: str) -> Stores:
        return _restored(bank, session, self.sessions.setdefault(session, new_session()))

    def forget(self, bank: Storage | None, session: str | None) -> None:
        if session is None:
            self.app = Store("app")
        else:
            self.sessions.pop(session := shown_key(str(session)), None)
        if bank is not None:
            bank.scope_store.forget(session)

    def for_run(
        self, run: Run, bank: Storage | None, definitions: Definitions, options: RunOptions
    ) -> Stores:
        """The scopes that a new run starts with."""
        stores = self.of_app(bank, definitions)
        if run.session is not None:
            stores |= self.of_session(bank, run.session)
        _tell_of_losses(run, stores)
        if options.isolated:
            stores = {name: store.copy() for name, store in stores.items()}
        if options.scopes is not None:
            give_values(stores, options.scopes)
        if options.history is not None:
            # With no id, it is in a session of its own, which the MAS does not hold on to.
            run.session = run.session or f"chat-{os.urandom(8).hex()}"
            conversations = stores.setdefault(CONVERSATION, Store(CONVERSATION))
            conversations.values[run.name] = Messages(options.history)
        return stores


def _restored(bank: Storage | None, session: str | None, stores: Stores) -> Stores:
    if bank is not None:
        with contextlib.suppress(OxyError):  # the run's own warning tells of a broken bank
            bank.scope_store.restore(session, stores.values())
    return stores


def _tell_of_losses(run: Run, stores: Mapping[str, Store]) -> None:
    for store in stores.values():
        while store.lost:
            if (key := store.lost.pop()) not in store.values:
                place = f"ctx.{store.name}[{key!r}]"
                warn(run, f"{place} was not plain data, so it did not outlast the restart.")
