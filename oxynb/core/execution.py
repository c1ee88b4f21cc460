"""A run in progress: its definitions, scopes, clock and subscribers."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from oxynb.core import path, strands, threads
from oxynb.core.breakpoints import Breakpoint
from oxynb.core.debugger import Debugger
from oxynb.core.definitions import Definitions
from oxynb.core.errors import LimitError
from oxynb.core.events import Event, EventType, Feed
from oxynb.core.fork_remarks import shares_with_a_scope
from oxynb.core.frame import Frame
from oxynb.core.gather import branch_in
from oxynb.core.namespace import Namespace
from oxynb.core.node import ACTIVE, Node, Status
from oxynb.core.oxy import Oxy
from oxynb.core.scopes import CONVERSATION, Store, Stores
from oxynb.core.secrets import redact
from oxynb.core.snapshots import snapshot

if TYPE_CHECKING:
    from oxynb.core.mas import MAS
    from oxynb.core.replay import Replay
    from oxynb.core.run import Run


class Execution:
    call = path.call

    def __init__(
        self,
        mas: MAS,
        run: Run,
        definitions: Definitions,
        stores: dict[str, Store],
        breakpoints: Iterable[Breakpoint],
        feeds: tuple[Feed, ...],
        replay: Replay | None,
    ) -> None:
        self.mas, self.run, self.stores, self.cache = mas, run, Stores(stores), mas.cache
        self.namespace = Namespace(definitions, mas.aspects)
        self.approver = mas.approver
        self.attended = True  # whether a person can be asked
        self.context = contextvars.copy_context()  # the calling cell's, with this run's masks
        self.recorder = mas.bank.feed if mas.bank is not None else None
        self.feeds = (*feeds, self.recorder) if self.recorder else feeds
        self.replay = replay
        self.debugger = Debugger(self, breakpoints)
        self.next_tick = itertools.count(1).__next__
        self._unsettled: list[tuple[Store, Any]] = []
        self.loop = threads.loop()
        self.root: Frame | None = None
        self.cancelled = self._cancel_at_launch = False
        self.task: asyncio.Task[None] | None = None
        self.on_recorded: Callable[[], None] | None = None  # before anyone is told of the end
        self.on_end: Callable[[], None] | None = None
        self._nodes = run.nodes

    @cached_property
    def asked(self) -> dict[str, int]:
        """How often, by cache key."""
        return defaultdict(int)

    @cached_property
    def spent(self) -> dict[object, Any]:
        """By budget."""
        return {}

    def launch(self, input: Any) -> None:
        """Start on the loop. The task inherits the context of the cell that asked for it."""
        # The loop holds a task only weakly, but `Run._going_on` holds this one through its run.
        self.task = self.loop.create_task(self._main(input), context=self.context.copy())
        if self._cancel_at_launch:
            self.cancel()

    async def _main(self, input: Any) -> None:
        run = self.run
        strands.begin(self.next_tick)
        with contextlib.suppress(asyncio.CancelledError):
            await self.call(None, run.name, input)
        assert self.root is not None and self.task is not None
        while self.task.uncancel():
            pass
        for node in self._nodes:
            if node.status in ACTIVE:  # it ignored its cancellation
                self.close_node(node, "cancelled")
        root = self.root.node
        if self.replay is not None:
            self.replay.finished(self.root)
        run._conclude("failed" if root.status == "denied" else root.status, self.root)
        self.emit("ended", root)
        for feed in self.feeds:
            await feed.flush(feed.patience)
        del run._going_on[run.id]
        if self.on_recorded is not None:
            self.on_recorded()
        run._execution = self.root = self.replay = None
        threads.announce()
        if self.on_end is not None:
            self.on_end()

    def cancel(self) -> None:
        if self.task is None:
            self._cancel_at_launch = True
        elif self.root is None:
            if self.run.status in ACTIVE:  # the task has yet to take its first step
                self.loop.call_soon(self.cancel)
        elif self.root.node.closed is None:
            self.cancelled = True
            self.task.cancel()

    def todays_namespace(self, frame: Frame) -> Namespace:
        """For a call that a person retries. What only this run defines stays as it is."""
        definitions, current = self.mas._definitions(), frame.namespace
        name = frame.principal.name if frame.is_part else frame.node.name
        if current.path or current.version or name not in definitions:
            return current
        definitions.check(name)
        return Namespace(definitions, self.mas.aspects)

    def tick(self) -> int:
        """The next moment on the run's logical clock, after any scope change not yet noticed."""
        if self._unsettled:
            self._settle()
        return self.next_tick()

    def settle_soon(self, store: Store, key: Any) -> None:
        """Look at a value again once the code that has just read it gives way."""
        if not self._unsettled:
            self.loop.call_soon(self._settle)
        self._unsettled.append((store, key))

    def _settle(self) -> None:
        unsettled, self._unsettled = self._unsettled, []
        for store, key in unsettled:
            store.settle(key)

    def emit(self, type: EventType, node: Node, text: str = "") -> None:
        if self.feeds:
            event = Event(type, self.run, node, text)
            for feed in self.feeds:
                feed.push(event)

    def open(self, caller: Frame | None, oxy: Oxy, name: str, input: Any) -> Frame:
        if caller is not None and caller.borrowed:
            caller.settle_scopes()
        parent = None if caller is None else caller.node
        node = self.open_node(parent, redact(name), oxy.kind, snapshot(input))
        node.model, node.server, node.practice = oxy.model, oxy.server, oxy.practice
        frame = Frame(self, caller, oxy, node)
        if self.run.session is not None:
            frame.heard = self.stores[CONVERSATION].values.get(frame.speaker)
        if caller is None:
            self.root = frame
            if self.debugger.stepping:
                self.debugger.request_pause()
        else:
            caller.children[frame] = asyncio.current_task(self.loop)  # type: ignore[assignment]
            caller.is_leaf = False
            if strand := strands.current():
                frame.strand, node._strand = strand, strand[len(caller.strand) :]
                node._branch = branch_in(caller)
        self.emit("opened", node)
        return frame

    def open_node(self, parent: Node | None, name: str, kind: str, input: Any) -> Node:
        number, parent_number = len(self._nodes), None if parent is None else parent.number
        node = Node(self.run.id, number, parent_number, name, kind, input, time.time())
        node.given, node.opened = input, self.tick()
        self._nodes.append(node)
        return node

    def close(self, frame: Frame, status: Status) -> None:
        node = frame.node
        if frame.parent is not None:
            del frame.parent.children[frame]
        if frame.borrowed:
            frame.settle_scopes()
            node._shares = node._shares or shares_with_a_scope(frame)
            for store, key in list(frame.borrowed):
                store.release(key, frame)
        if node.closed is not None:
            return
        frame.end_stream()
        if status == "done":
            if frame.said:
                frame.join_conversation()
            node.output, node.streamed = snapshot(frame.output, is_result=True), ""
        else:
            frame.keep_late_output()
        self.close_node(node, status)

    def close_node(self, node: Node, status: Status) -> None:
        node.ended, node.closed = time.time(), self.tick()
        node.status = status  # last, since other threads take it to mean that the rest is set
        self.emit("closed", node)

    def delivered(self, node: Node) -> None:
        """Its caller hears of its end only now, and that is the order which a fork must keep."""
        tick = self.tick()
        if node.closed != tick - 1:
            node.closed = tick
            self.emit("updated", node)

    def check_limits(self, frame: Frame) -> None:
        if frame.depth > self.mas.max_depth:
            chain = " → ".join(reversed([each.node.name for each in frame.lineage()][:4]))
            raise LimitError(
                f"Calls are nested past the depth limit of {self.mas.max_depth} (… → {chain}). "
                "End the recursion, or raise the MAS's max_depth."
            )
        if frame.node.number >= self.mas.max_calls:
            raise LimitError(
                f"The run reached its limit of {self.mas.max_calls:,} calls. "
                "End the loop, or raise the MAS's max_calls."
            )
