"""Writes runs to the bank, in batches, as their events arrive."""

from __future__ import annotations

import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from oxynb.bank import rows, tables
from oxynb.bank.codec import Blob, Encoder
from oxynb.bank.database import BankError, Database
from oxynb.bank.fulltext import run_words
from oxynb.bank.lasting import LastingScopes
from oxynb.bank.sql import insert_new, upsert
from oxynb.bank.tagging import tags_given
from oxynb.bank.words import distinct_terms
from oxynb.core.events import Event, Feed
from oxynb.core.node import ACTIVE, Node, Status
from oxynb.core.run import Run

BATCH_SECONDS = 0.02
SUMMARY_SECONDS = 1.0

# Given the runs that have ended, within the transaction that stores their ends.
Follower = Callable[[sa.Connection, Collection[Run]], None]


@dataclass
class _Progress:
    """What of a run is in the bank already."""

    encoder: Encoder = field(default_factory=Encoder)
    status: Status | None = None
    written_at: float = 0.0


@dataclass
class _Batch:
    runs: list[tuple[Any, ...]] = field(default_factory=list)
    nodes: list[tuple[Any, ...]] = field(default_factory=list)
    blobs: list[Blob] = field(default_factory=list)
    tags: list[tuple[str, str]] = field(default_factory=list)
    words: dict[int, str] = field(default_factory=dict)


class Writer:
    def __init__(self, database: Database, scopes: LastingScopes) -> None:
        self._database, self._scopes = database, scopes
        self._open: dict[Run, _Progress] = {}
        self._beating = False
        self.followers: list[Follower] = []
        self.feed = Feed(self._write, "Saving to the bank", interval=BATCH_SECONDS, patience=None)

    def _write(self, events: list[Event]) -> None:
        changed = defaultdict[Run, dict[Node, None]](dict)
        ended: dict[Run, None] = {}
        for type, run, node, _ in events:
            if type != "streamed":
                changed[run][node] = None
                if type == "ended":
                    ended[run] = None
        try:
            if changed:
                self._store(changed, ended)
        except BaseException:
            ended = dict.fromkeys(changed)  # forget them, so that their next batch is whole
            self._scopes.doubt()
            raise
        finally:
            for run in ended:
                self._open.pop(run, None)
        if self._open and not self._beating:
            self._beating = True
            threading.Thread(target=self._beat, name="oxynb-heartbeat", daemon=True).start()

    def _store(self, changed: dict[Run, dict[Node, None]], ended: Collection[Run]) -> None:
        batch = _Batch()
        for run, nodes in changed.items():
            # The final status goes in with the last nodes, never ahead of them.
            status = run.status if run in ended or run.status in ACTIVE else "running"
            self._add(batch, run, nodes, status)
        with self._database.writing() as connection:
            upsert(connection, tables.runs, batch.runs)
            upsert(connection, tables.nodes, batch.nodes)
            insert_new(connection, tables.blobs, batch.blobs)
            insert_new(connection, tables.tags, batch.tags)
            run_words.put(connection, batch.words)
            for run in ended:
                if execution := run._execution:
                    encoder = self._open[run].encoder
                    self._scopes.write(connection, list(execution.stores.values()), encoder)
            for follow in self.followers if ended else ():
                follow(connection, ended)

    def _add(self, batch: _Batch, run: Run, nodes: Collection[Node], status: Status) -> None:
        progress = self._open.get(run) or self._open.setdefault(run, _Progress())
        encoder, is_new, now = progress.encoder, progress.status is None, time.monotonic()
        for node in list(run.nodes) if is_new else nodes:
            batch.nodes.append(rows.node_row(node, encoder))
        is_due = status != progress.status or now - progress.written_at > SUMMARY_SECONDS
        scopes = encoder.text(run._starting_scopes) if is_due and run._starting_scopes else None
        batch.blobs += encoder.take_blobs()
        if is_due:
            progress.status, progress.written_at = status, now
            batch.runs.append(rows.run_row(run, status, scopes, encoder))
            if is_new or status not in ACTIVE:
                place = rows.place_of(run.started, run.id)
                batch.words[place] = distinct_terms(rows.searchable(run))
        for tag in tags_given(run) if is_new else ():
            batch.tags.append((run.id, tag))

    def _beat(self) -> None:
        """Show readers on other machines, who cannot see our process, that our runs live."""
        while True:
            time.sleep(rows.HEARTBEAT_SECONDS)
            ids = [run.id for run in list(self._open)]
            if not ids:
                self._beating = False
                return
            update = tables.runs.update().where(tables.runs.c.id == sa.bindparam("run"))
            with contextlib.suppress(BankError), self._database.writing() as connection:
                connection.execute(update.values(heartbeat=time.time()), [{"run": i} for i in ids])
