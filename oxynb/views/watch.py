"""Follows one run for a widget, and tells what changed since any earlier moment."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass

from oxynb.evolve.trying import TriedTurn
from oxynb.records.node import ACTIVE
from oxynb.runtime.debug.breakpoints import Breakpoint
from oxynb.runtime.events import Event, Feed
from oxynb.runtime.mas import MAS
from oxynb.runtime.run import Run
from oxynb.views.dialogue import has_later_user_turns
from oxynb.views.requests import Payload
from oxynb.views.rows import NodeRow, RunHead

# Jupyter drops messages that come faster than a thousand a second.
BATCH_SECONDS = 0.05
REDRAW_SECONDS = 1.0  # the live widget hides the picture, and a pause should show there first


@dataclass
class Update(Payload):
    """It is `settled` once it holds the run's last change. The head tells of the end earlier."""

    run: RunHead
    nodes: list[NodeRow]
    since: int
    version: int
    settled: bool


class Watch:
    def __init__(
        self, run: Run, mas: MAS | None, push: Callable[[Update], None], redraw: Callable[[], None]
    ) -> None:
        self.run, self._mas = run, mas
        self.tries: dict[int, TriedTurn] = {}  # the latest at each node, with the newest last
        self.fork_breakpoints: tuple[Breakpoint, ...] = ()  # set on a run that has ended
        self._push, self._redraw = push, redraw
        self._version = 1
        self._changed_in: dict[int, int] = {}  # by node, with the latest change last
        self._lock = threading.Lock()
        self._feed = Feed(self._deliver, "The run's widget", interval=BATCH_SECONDS)
        self._slow_feed = Feed(self._picture, "The run's picture", interval=REDRAW_SECONDS)
        with self._lock:
            if execution := run.execution:
                execution.subscribe(self._feed, self._slow_feed)
            self._heard_of = len(run.nodes)
            self._heard_the_end = run.status not in ACTIVE

    @property
    def breakpoints(self) -> tuple[Breakpoint, ...]:
        return self.run.breakpoints if self.run.status in ACTIVE else self.fork_breakpoints

    def _deliver(self, events: list[Event]) -> None:
        numbers = {event.node.number for event in events}
        with self._lock:
            since, self._version = self._version, self._version + 1
            for number in numbers:
                self._changed_in.pop(number, None)
                self._changed_in[number] = self._version
            self._heard_of = max(self._heard_of, max(numbers) + 1)
            self._heard_the_end |= any(event.type == "ended" for event in events)
        self._push(self.changes(since))

    def _picture(self, events: list[Event]) -> None:
        has_ended = self.run.status not in ACTIVE  # a tool's late result comes even then
        if has_ended or any(event.type in ("paused", "resumed") for event in events):
            self._redraw()

    def changes(self, since: int) -> Update:
        """The run, and its nodes that changed after that version. Version 0 gives them all."""
        with self._lock:
            version, heard_of = self._version, self._heard_of
            settled = self._heard_the_end or self.run.mas is None
            latest = reversed(self._changed_in.items())
            numbers = {n for n, _ in itertools.takewhile(lambda each: each[1] > since, latest)}
        run, mas = self.run, self._mas
        head, nodes = RunHead(run, [str(point) for point in self.breakpoints]), run.nodes
        head.forkable = run.mas is not None or (mas is not None and run.name in mas.defined())
        if not since:
            head.is_chat = run.status not in ACTIVE and has_later_user_turns(nodes)
            head.tried = next(reversed(self.tries), None)
        # The head is ahead of the events, and may name a node that none has told of yet.
        numbers.update(range(heard_of if since else 0, len(nodes)))
        return Update(head, [NodeRow(nodes[n]) for n in sorted(numbers)], since, version, settled)

    def close(self) -> None:
        if execution := self.run.execution:
            execution.unsubscribe(self._feed, self._slow_feed)
