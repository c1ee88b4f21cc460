"""A run in progress: its definitions, scopes, clock and subscribers."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import cached_property
from typing import TYPE_CHECKING, Any

from oxynb.base import secrets, strands, threads
from oxynb.base.clock import timestamp
from oxynb.base.errors import Failure, InvalidValue, LimitError
from oxynb.base.secrets import redact
from oxynb.records.node import ACTIVE, Node, Status
from oxynb.records.run import new_run_id
from oxynb.records.snapshots import snapshot
from oxynb.runtime import pipeline
from oxynb.runtime.conversation import Conversation
from oxynb.runtime.debug.breakpoints import Breakpoint, unmatched
from oxynb.runtime.debug.debugger import Debugger
from oxynb.runtime.definitions import Definitions
from oxynb.runtime.events import Event, EventType, Feed, feed_for, warn
from oxynb.runtime.frame import Frame
from oxynb.runtime.gather import branch_in
from oxynb.runtime.late import keep_late_output
from oxynb.runtime.live import LIVE_RUNS
from oxynb.runtime.namespace import Namespace
from oxynb.runtime.options import RunOptions
from oxynb.runtime.oxy import Aspect, Oxy
from oxynb.runtime.run import Run
from oxynb.runtime.scopes import Store, Stores
from oxynb.runtime.storage import cache_from

if TYPE_CHECKING:
    from oxynb.runtime.fork.replay import Replay
    from oxynb.runtime.mas import MAS


def prepare_run(
    mas: MAS,
    name: str,
    input: Any,
    options: RunOptions,
    *,
    attended: bool,
    run_id: str | None = None,
) -> Execution:
    """A new run, ready to launch. `attended` holds unless the options say otherwise."""
    definitions = mas.definitions()
    definitions.check(name)
    secrets.register_environment()
    session = None if options.session is None else secrets.shown_key(str(options.session))
    run = Run(run_id or new_run_id(), name, session)
    run.originals.input = input
    execution = Execution(mas, run, definitions, options, attended=attended)
    execution.take_scopes(lambda: mas.shared.for_run(run, mas.bank, definitions, options))
    return execution


class Execution:
    """All that a run needs while it goes on. Once it has ended, only the `Run` is left."""

    call = pipeline.call

    def __init__(
        self, mas: MAS, run: Run, definitions: Definitions, options: RunOptions, *, attended: bool
    ) -> None:
        self.mas, self.run = mas, run
        self.attended = attended if options.attended is None else options.attended
        self.approver = options.approver or mas.approver
        self.cache = mas.cache if options.cache is None else cache_from(options.cache, mas.bank)
        self.bank = mas.bank if options.store else None
        self.recorder = None if self.bank is None else self.bank.feed
        chosen = options.subscribers
        self.feeds = mas.feeds if chosen is None else tuple(map(feed_for, chosen))
        self.feeds += (self.recorder,) if self.recorder else ()
        self._own_aspects = None if options.aspects is None else tuple(options.aspects)
        self.namespace = Namespace(definitions, aspects := self._todays_aspects())
        self.context = _context_with_masks((*aspects, *definitions.every_aspect))
        self.debugger = Debugger(self, self._breakpoints(options, definitions))
        self.stores = Stores()
        self.replay: Replay | None = None  # a fork's
        self.next_tick = itertools.count(1).__next__
        self.loop = threads.loop()
        self.task: asyncio.Task[None] | None = None
        self.root: Frame | None = None
        self.cancelled = self._cancel_at_launch = False
        self.on_recorded: Callable[[], None] | None = None  # before anyone is told of the end
        self.ended: Future[None] = Future()
        self.ended.set_running_or_notify_cancel()  # so that one who stops waiting cannot cancel it
        self._unsettled: list[tuple[Store, Any]] = []
        self._nodes = run.nodes

    def _breakpoints(self, options: RunOptions, definitions: Definitions) -> tuple[Breakpoint, ...]:
        if not options.breakpoints:
            return ()
        if not self.attended:
            raise InvalidValue(
                "Nobody could resume this run at a breakpoint. Use mas.start or mas.fork, which "
                "return at once."
            )
        return definitions.breakpoints(self.run.name, options.breakpoints)

    def take_scopes(self, make: Callable[[], dict[str, Store]]) -> None:
        """Start with these, and record them. Both are done under this run's masks."""
        self.stores.update(self.context.run(make))
        for name, store in self.stores.items():
            if store.values:
                self.run.starting_scopes[name] = self.context.run(store.snapshot)
        if "request" in self.stores:
            self.run.originals.request = dict(self.stores["request"].values)

    @cached_property
    def asked(self) -> Counter[str]:
        """How often, by cache key."""
        return Counter()

    def subscribe(self, *feeds: Feed) -> None:
        self.feeds += feeds

    def unsubscribe(self, *feeds: Feed) -> None:
        self.feeds = tuple(each for each in self.feeds if each not in feeds)

    def launch(self) -> Run:
        """Hand the run to the loop, from any thread."""
        run = self.run
        run.execution, run.mas, run.bank = self, self.mas, self.bank
        LIVE_RUNS[run.id] = run
        threads.remember_main_loop()
        threads.post(self.loop, self._begin)
        return run

    def _begin(self) -> None:
        self.task = self.loop.create_task(self._main(), context=self.context.copy())
        if self._cancel_at_launch:
            self.cancel()

    async def _main(self) -> None:
        run = self.run
        strands.begin(self.next_tick)
        try:
            with contextlib.suppress(asyncio.CancelledError):
                await self.call(None, run.name, run.originals.input)
            assert self.root is not None and self.task is not None
            while self.task.uncancel():
                pass
            self._conclude(self.root)
        except Exception as error:  # in the recording itself, and someone waits for the run
            self._abandon(error)
        for feed in self.feeds:
            await feed.flush(feed.patience)
        del LIVE_RUNS[run.id]
        if self.on_recorded is not None:
            self.on_recorded()
        run.execution = self.root = self.replay = None
        threads.announce()
        self.ended.set_result(None)

    def _conclude(self, root: Frame) -> None:
        for node in self._nodes:
            if node.status in ACTIVE:  # it ignored its cancellation
                self.close_node(node, "cancelled")
        if self.replay is not None:
            self.replay.finished(root)
        run, status, points = self.run, root.node.status, self.debugger.breakpoints
        if (
            points
            and status != "cancelled"
            and self.namespace.definitions.may_call_any_name(run.name)
        ):
            for remark in unmatched(points, self._nodes):
                warn(run, remark)
        run.originals.output, run.originals.exception = root.output, root.exception
        run.ended, run.status = timestamp(), "failed" if status == "denied" else status
        self.emit("ended", root.node)

    def _abandon(self, error: Exception) -> None:
        run = self.run
        root = self._nodes[0] if self._nodes else self.open_node(None, run.name, "flow", None)
        root.error = Failure.of(error, run.name)
        for node in self._nodes[1:]:
            if node.status in ACTIVE:
                self.close_node(node, "cancelled")
        self.close_node(root, "failed")
        run.originals.exception, run.ended, run.status = error, timestamp(), "failed"
        self.emit("ended", root)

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
        definitions, current = self.mas.definitions(), frame.namespace
        name = frame.principal.name if frame.is_part else frame.node.name
        if current.path or current.version or name not in definitions:
            return current
        definitions.check(name)
        return Namespace(definitions, self._todays_aspects())

    def _todays_aspects(self) -> Sequence[Aspect]:
        return self.mas.aspects if self._own_aspects is None else self._own_aspects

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
        if caller is not None and caller.scopes is not None:
            caller.scopes.settle()
        parent = None if caller is None else caller.node
        node = self.open_node(parent, redact(name), oxy.kind, snapshot(input))
        node.model, node.server, node.practice = oxy.model, oxy.server, oxy.practice
        frame = Frame(self, caller, oxy, node)
        if self.run.session is not None:
            frame.conversation = Conversation(frame)
        if caller is None:
            self.root = frame
            if self.debugger.stepping:
                self.debugger.request_pause()
        else:
            caller.children[frame] = asyncio.current_task(self.loop)  # type: ignore[assignment]
            caller.is_leaf = False
            if strand := strands.current():
                frame.strand, node.strand = strand, strand[len(caller.strand) :]
                node.branch = branch_in(caller)
        self.emit("opened", node)
        return frame

    def open_node(self, parent: Node | None, name: str, kind: str, input: Any) -> Node:
        number, parent_number = len(self._nodes), None if parent is None else parent.number
        node = Node(self.run.id, number, parent_number, name, kind, input, timestamp())
        node.given, node.opened = input, self.tick()
        self._nodes.append(node)
        return node

    def close(self, frame: Frame, status: Status) -> None:
        node = frame.node
        if frame.parent is not None:
            del frame.parent.children[frame]
        if frame.scopes is not None:
            frame.scopes.close(frame.output)
        if node.closed is not None:
            return
        if frame.stream is not None:
            frame.stream.flush()
        if status == "done":
            if frame.conversation is not None:
                frame.conversation.commit(frame)
            node.output, node.streamed = snapshot(frame.output, is_result=True), ""
        else:
            keep_late_output(frame)
        self.close_node(node, status)

    def close_node(self, node: Node, status: Status) -> None:
        # A coarse clock must not give it no time at all, which stands for a time that is unknown.
        node.ended, node.closed = max(timestamp(), node.started + 1e-6), self.tick()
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


def _context_with_masks(aspects: Sequence[Aspect]) -> contextvars.Context:
    """The calling cell's context, in which all that these aspects hide is masked too."""
    context = contextvars.copy_context()
    if aspects or secrets.masks.get():
        masks = tuple(mask for aspect in aspects for mask in getattr(aspect, "masks", ()))
        context.run(secrets.masks.set, masks)
    return context
