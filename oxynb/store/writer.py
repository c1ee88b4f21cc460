"""Writes runs to the bank, in batches, as their events arrive; or a finished record, whole."""

from __future__ import annotations

import contextlib
import re
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from oxynb.base.errors import InvalidValue, warn_user
from oxynb.records.node import ACTIVE, Node, Status
from oxynb.records.run import RunRecord
from oxynb.runtime.events import Event, Feed, warn
from oxynb.runtime.execution import Execution
from oxynb.runtime.run import Run
from oxynb.runtime.scopes import Store
from oxynb.store import parts, rows, tables
from oxynb.store.blobs import Deposit
from oxynb.store.codec import Encoder
from oxynb.store.database import BankError, Database
from oxynb.store.fulltext import run_words
from oxynb.store.scope_store import Loss, ScopeStore
from oxynb.store.sql import execute, insert_new, upsert
from oxynb.store.tagging import checked_tags, tags_given

BATCH_SECONDS = 0.02
SUMMARY_SECONDS = 1.0
MOST_UNSAVED = 1_000  # runs that have ended, and wait in memory for a bank that takes no writes
_KEPT = "The run is kept in memory, and is saved once this bank takes writes again."
_runs = tables.runs

# Given the runs that have ended, within the transaction that stores their ends.
Follower = Callable[[sa.Connection, Mapping[Run, Execution]], None]


@dataclass
class _Progress:
    """What of a run is in the bank already."""

    execution: Execution | None  # which the run lets go of as it ends. None for a late change.
    encoder: Encoder = field(default_factory=Encoder)
    scopes: str | None = None
    status: Status | None = None  # until there is one, the run is written whole
    written_at: float = 0.0


@dataclass
class _Batch:
    runs: list[tuple[Any, ...]] = field(default_factory=list)
    nodes: list[tuple[Any, ...]] = field(default_factory=list)
    blobs: Deposit = field(default_factory=Deposit)
    tags: list[tuple[str, str]] = field(default_factory=list)
    words: dict[int, str] = field(default_factory=dict)

    def add_nodes(
        self, run: RunRecord, nodes: Iterable[Node], encoder: Encoder, scopes: str | None
    ) -> None:
        """With the blobs behind them, and behind the run's encoded `scopes`."""
        written = [rows.node_row(node, encoder) for node in nodes]
        texts = [text for row in written for text in row[rows.NODE_VALUES]]
        self.nodes += written
        self.blobs.add(run.id, [*texts, scopes], encoder.take_blobs())

    def write(self, connection: sa.Connection) -> None:
        upsert(connection, _runs, self.runs)
        upsert(connection, tables.nodes, self.nodes)
        self.blobs.write(connection)
        insert_new(connection, tables.tags, self.tags)
        run_words.put(connection, self.words)


class Writer:
    def __init__(self, database: Database, scopes: ScopeStore) -> None:
        self._database, self._scopes = database, scopes
        self._open: dict[Run, _Progress] = {}  # until a run's end is committed
        self._unsaved: dict[Run, None] = {}  # those of them that the bank is behind on
        self._ended = weakref.WeakSet[Run]()
        self._last_scopes = weakref.WeakKeyDictionary[Store, parts.Encoded]()
        self._opening = 0  # of the database, that the progress is about
        self._lock = scopes.turn
        self._beating = self._may_catch_up = False
        self.followers: list[Follower] = []
        self.feed = Feed(self._write, "Saving to the bank", interval=BATCH_SECONDS, patience=None)

    def save(self, run: RunRecord, tags: Iterable[str] = ()) -> bool:
        """Store a finished run that no MAS ran. False, with nothing added, if its id is there.

        Its values must be snapshots, which is where secrets are masked. Followers are not told.
        """
        with self._database.writing() as connection:
            if is_new := not has_run(connection, run.id):
                write_whole(connection, run, tags)
        return is_new

    def catch_up(self) -> None:
        """Write the unsaved runs: singly, so that one which does not fit holds up no other."""
        with self._lock:
            self._may_catch_up = False
            for run in list(self._unsaved):
                try:
                    self._store({run: ()})
                except BankError:  # it has had its warning
                    return
                except Exception as error:
                    warn(run, f"Run {run.id} could not be saved after all: {error!r}")

    def _write(self, events: list[Event]) -> None:
        changed = defaultdict[Run, dict[Node, None]](dict)
        with self._lock:
            for type, run, node, _ in events:
                if type != "streamed":
                    changed[run][node] = None
                    if run not in self._open:
                        self._open[run] = _Progress(None if run in self._ended else run.execution)
                        tags_given(run)  # while they can be read
                    if type == "ended":
                        self._ended.add(run)
            try:
                if changed:
                    self._store(changed)
            except BankError as error:
                self._may_catch_up = True
                raise BankError(f"{error} {_KEPT}") from None
            finally:
                if self._open and not self._beating:
                    self._beating = True
                    threading.Thread(target=self._beat, name="oxynb-heartbeat", daemon=True).start()
        if changed and self._may_catch_up:
            self.catch_up()

    def _store(self, changed: Mapping[Run, Collection[Node]]) -> None:
        ended = {
            run: execution
            for run in changed
            if run in self._ended and (execution := self._open[run].execution)
        }
        stores = {store: None for each in ended.values() for store in list(each.stores.values())}
        try:
            with self._database.writing() as connection:
                self._put(connection, changed)
                losses = self._scopes.write(connection, stores)
                for follow in self.followers if ended else ():
                    follow(connection, ended)
        except BankError:
            self._fall_behind(changed)
            self._limit_unsaved()
            raise
        except BaseException:  # trying again would not help
            self._fall_behind(changed)
            self._settle(changed)
            raise
        self._scopes.committed(stores, losses)
        for loss in losses:
            warn(self._author(loss, ended), loss.text)
        if self._database.was_replaced:
            self._database.was_replaced = False
            warn(
                next(iter(changed)),
                f"The bank {self._database.location} was deleted or replaced while it was open. "
                "Runs are saved in the one that is there now, which lacks the earlier ones.",
            )
        self._settle(changed)

    def _settle(self, runs: Collection[Run]) -> None:
        for run in runs:
            self._unsaved.pop(run, None)
            if run in self._ended:
                del self._open[run]

    def _fall_behind(self, runs: Collection[Run]) -> None:
        """Forget what was written of them, and put them last in line to be written whole."""
        for run in runs:
            self._open[run] = _Progress(self._open[run].execution)
            self._unsaved.pop(run, None)
            self._unsaved[run] = None

    def _limit_unsaved(self) -> None:
        if lost := [run for run in self._unsaved if run in self._ended][:-MOST_UNSAVED]:
            self._settle(lost)
            warn_user(f"Over {MOST_UNSAVED:,} runs wait to be saved, so the oldest will not be.")

    def _author(self, loss: Loss, ended: Collection[Run]) -> Run:
        """The run that changed the key. Failing that, one that has just ended with that store."""
        users = [
            (run, name)
            for run in (*ended, *self._open)
            if (execution := self._open[run].execution)
            for name, store in list(execution.stores.items())
            if store is loss.store
        ]
        for run, name in users:
            changes = (change for node in list(run.nodes) for change in list(node.changes))
            if any((change.scope, change.path[0]) == (name, loss.key) for change in changes):
                return run
        return users[0][0]

    def _put(self, connection: sa.Connection, changed: Mapping[Run, Collection[Node]]) -> None:
        if self._opening != self._database.openings:  # it may be another database by now
            self._opening = self._database.openings
            self._fall_behind([run for run, progress in self._open.items() if progress.status])
            self._may_catch_up = True
        batch = self._batch(connection, changed)
        if not batch.blobs.is_whole(connection):  # the earlier runs that had them were deleted
            self._last_scopes.clear()
            self._fall_behind(changed)
            batch = self._batch(connection, changed)
        batch.write(connection)

    def _batch(self, connection: sa.Connection, changed: Mapping[Run, Collection[Node]]) -> _Batch:
        batch = _Batch()
        for run, nodes in changed.items():
            progress = self._open[run]
            if progress.execution or self._resume(connection, run, progress):
                self._add(batch, run, nodes, progress)
        return batch

    def _resume(self, connection: sa.Connection, run: Run, progress: _Progress) -> bool:
        """Go on from the row of a run whose end is stored. False if it has been deleted since."""
        row = connection.execute(_runs.select().where(_runs.c.id == run.id)).first()
        if row and run not in self._unsaved:
            progress.status, progress.scopes = "running", row.scopes  # so that its row is due
            progress.encoder.written = row.size - rows.NODE_CHARACTERS * len(run.nodes)
        return row is not None

    def _add(self, batch: _Batch, run: Run, nodes: Collection[Node], progress: _Progress) -> None:
        # The final status goes in with the last nodes, never ahead of them.
        status = run.status
        if status not in ACTIVE and run not in self._ended:
            status = "running"
        encoder, is_new, now = progress.encoder, progress.status is None, time.monotonic()
        if is_new:
            nodes, progress.scopes = list(run.nodes), self._starting_scopes(run, progress)
            batch.tags += [(run.id, tag) for tag in tags_given(run)]
        batch.add_nodes(run, nodes, encoder, progress.scopes if is_new else None)
        if status != progress.status or now - progress.written_at > SUMMARY_SECONDS:
            progress.status, progress.written_at = status, now
            place = rows.place_of(run.started, run.id)
            batch.runs.append(rows.run_row(run, status, place, progress.scopes, encoder))
            if is_new or status not in ACTIVE:
                batch.words[place] = rows.search_words(run)

    def _starting_scopes(self, run: Run, progress: _Progress) -> str | None:
        stores, texts = progress.execution.stores if progress.execution else {}, {}
        for name, kept in run.starting_scopes.items():
            store = stores.get(name) or Store(name)
            last = self._last_scopes.get(store, parts.NOTHING)
            self._last_scopes[store] = encoded = parts.encode(kept, progress.encoder, last)
            texts[name] = encoded.json
        return progress.encoder.text(texts) if texts else None

    def _beat(self) -> None:
        """Try the unsaved runs again, and show readers on other machines that our runs live."""
        while True:
            time.sleep(rows.HEARTBEAT_SECONDS)
            self.catch_up()
            with self._lock:
                if not self._open:
                    self._beating = False
                    return
                alive = [{"run": run.id} for run in self._open if run not in self._unsaved]
            if alive:
                update = _runs.update().where(_runs.c.id == sa.bindparam("run"))
                with contextlib.suppress(BankError), self._database.writing() as connection:
                    connection.execute(update.values(heartbeat=time.time()), alive)


def has_run(connection: sa.Connection, run_id: str) -> bool:
    return bool(execute(connection, "SELECT 1 FROM runs WHERE id = ?", [run_id]))


def write_whole(connection: sa.Connection, run: RunRecord, tags: Iterable[str]) -> None:
    """`Writer.save`, for a run that is not there, within a transaction that is under way."""
    _check_whole(run)
    batch, encoder = _Batch(tags=[(run.id, tag) for tag in checked_tags(tags)]), Encoder()
    scopes = encoder.text(run.starting_scopes) if run.starting_scopes else None
    batch.add_nodes(run, run.nodes, encoder, scopes)
    place = _free_place(connection, rows.place_of(run.started, run.id))
    batch.runs.append(rows.run_row(run, run.status, place, scopes, encoder))
    batch.words[place] = rows.search_words(run)
    batch.write(connection)


def _check_whole(run: RunRecord) -> None:
    if not re.fullmatch("[0-9a-f]{16}", run.id):
        raise InvalidValue(f"A run's id is 16 hex digits, not {run.id!r}.")
    if not 0 <= run.started < rows.LATEST_START:
        raise InvalidValue(f"Run {run.id} starts at {run.started}, which is not in Unix seconds.")
    if not run.nodes or run.status in ACTIVE or any(node.status in ACTIVE for node in run.nodes):
        raise InvalidValue(f"Run {run.id} needs at least one node, and must be finished.")
    for number, node in enumerate(run.nodes):
        callers = range(number) if number else [None]
        if node.id != f"{run.id}-{number}" or node.parent_number not in callers:
            raise InvalidValue(
                f"Node {number} of run {run.id} is out of place. Nodes have their run's id, are "
                "numbered from 0, and come after their callers."
            )


def _free_place(connection: sa.Connection, place: int) -> int:
    """A log may give many runs one start. Then each goes after the last of that millisecond."""
    while connection.scalar(sa.select(_runs.c.id).where(_runs.c.place == place)):
        near = _runs.c.place.between(place, place + (1000 << rows.PLACE_BITS))
        place = (
            connection.execute(sa.select(sa.func.max(_runs.c.place)).where(near)).scalar_one() + 1
        )
    return place
