"""The working state of one call in progress. Its lasting record is its node."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from oxynb.core import threads
from oxynb.core.errors import CallError
from oxynb.core.messages import Messages
from oxynb.core.node import Change, Delay, Node, Strand
from oxynb.core.scopes import CONVERSATION, Scope, Store
from oxynb.core.secrets import redact, shown_key, split_unfinished
from oxynb.core.snapshots import StandIn, snapshot

if TYPE_CHECKING:
    from oxynb.core.execution import Execution
    from oxynb.core.namespace import Namespace
    from oxynb.core.oxy import Aspect, Oxy
    from oxynb.core.slots import Slots

SHORT_STREAM = 20_000  # characters
BATCH_SECONDS = 0.05


class Frame:
    # Most calls need none of these, so they are not set for each.
    output: Any = None
    exception: BaseException | None = None
    refusal: Exception | None = None  # why the call may not run as it was made
    _timers: tuple[asyncio.Timeout, ...] = ()
    input_is_valid = False  # an edit is validated when it is made, and only then
    was_denied = False  # in the run that this one replays
    approved = False  # in the run that this one replays
    retried = False
    heard: Messages | None = None  # its conversation as it stood when the call was made
    unheard: Sequence[Mapping[str, Any]] = ()  # turns that its caller gave, to begin a session
    said: Sequence[Mapping[str, Any]] = ()  # what to add to that, if the call ends well
    answers_in_text = True
    has_slot = False
    awaited_slots: tuple[Slots, ...] = ()  # by calls below it, while it holds one
    edit: Callable[[Any], Any] | None = None  # a fork's, to apply where a person's would be
    is_leaf = True
    is_part = False  # of its caller
    is_for_a_model = False  # its result goes to one, and not to someone's code
    used_thread = False
    strand: Strand = ()  # from the run's first task to this call's
    in_hand: tuple[Any, ...] = ()  # its own result, while that is on its way to the caller
    is_answered = False  # by a fork, with what is in hand
    late_output: tuple[Any, ...] = ()  # a snapshot, if its thread finished after it was stopped
    person_is_editing = False
    _own_scope: Store | None = None
    _unsent = ""
    _batch: list[str] | None = None
    _batch_due = 0.0
    _holds = 0
    _time_left: tuple[tuple[asyncio.Timeout, float], ...] = ()
    _pauses = 0
    _paused_since = 0.0

    def __init__(self, execution: Execution, parent: Frame | None, oxy: Oxy, node: Node) -> None:
        self.execution, self.parent, self.oxy, self.node = execution, parent, oxy, node
        self.depth: int = parent.depth + 1 if parent else 0
        self.namespace: Namespace = parent.namespace if parent else execution.namespace
        # Aspects that a caller began, and that cover all which it leads to.
        self.inherited: tuple[Aspect, ...] = parent.inherited if parent else ()
        self.children: dict[Frame, asyncio.Task[Any]] = {}  # the open ones
        self.gathers: dict[str, int] = {}
        self.borrowed: dict[tuple[Store, Any], None] = {}

    def lineage(self) -> Iterator[Frame]:
        """This call, then its callers."""
        frame: Frame | None = self
        while frame is not None:
            yield frame
            frame = frame.parent

    @property
    def principal(self) -> Oxy:
        """The component whose permissions this call has."""
        return self.parent.principal if self.is_part and self.parent else self.oxy

    @property
    def is_timed(self) -> bool:
        """Whether it, or a caller, has a timeout running."""
        return bool(self._timers) or (self.parent is not None and self.parent.is_timed)

    def result(self) -> Any:
        if self.node.error is not None:
            raise CallError(self.node.error) from self.exception
        return self.output

    def keep_late_output(self) -> None:
        if self.late_output and self.node.status != "done":
            self.node.output, self.node.finished_late = self.late_output[0], True

    def store(self, name: str) -> Store:
        if name != "node":
            return self.execution.stores[self._qualified(name)]
        if self._own_scope is None:
            self._own_scope = Store("node")
        return self._own_scope

    def _qualified(self, scope: str) -> str:
        """A mounted system keeps its own application scope."""
        return f"app{self.namespace.path}" if scope == "app" else scope

    def scope(self, name: str) -> Scope:
        return Scope(self.store(name), self)

    def record(self, scope: str, action: Any, path: tuple[Any, ...], value: Any) -> None:
        if self.node.closed is None or self.node.outlived:
            tick = self.execution.next_tick()
            if (key := shown_key(path[0])) is not path[0]:
                # Without the key, a fork cannot make this change again, and a stand-in tells it so.
                path, value = (key, *path[1:]), StandIn("<a value under a secret key>")
            self.node.changes.append(
                Change(tick, self._qualified(scope), action, path, value, self.person_is_editing)
            )
            if self.execution.replay is not None:
                self.execution.replay.scope_changed(self)

    def settle_scopes(self) -> None:
        for store, key in list(self.borrowed):
            store.settle(key, self)

    @property
    def speaker(self) -> str:
        path = self.namespace.path
        return f"{path}/{self.oxy.name}" if path else self.oxy.name

    def join_conversation(self) -> None:
        """Add its turns, with the answer as its caller got it, after any aspect or edit."""
        *turns, answer = self.said
        if isinstance(self.output, str) and self.answers_in_text:
            answer = {**answer, "content": str(self.output)}
        added, path = Messages([*turns, answer]), (self.speaker,)
        self.store(CONVERSATION).apply(Change(0, CONVERSATION, "extend", path, None), added)
        self.record(CONVERSATION, "extend", path, snapshot(added))

    def note(self, text: str) -> None:
        self.node.notes += (redact(text),)
        self.execution.emit("updated", self.node)

    def stream(self, text: str, *, last: bool = False) -> None:
        text, self._unsent = (
            (self._unsent + text, "") if last else split_unfinished(self._unsent + text)
        )
        if text and self.node.closed is None:
            text = redact(text)
            self._record_streamed(text)
            self.execution.emit("streamed", self.node, text)

    def _record_streamed(self, text: str, *, last: bool = False) -> None:
        """Adding to a text copies it, so a long one takes its new pieces a batch at a time."""
        if self._batch is None:
            self._batch = []
        self._batch.append(text)
        if last or len(self.node.streamed) < SHORT_STREAM or time.monotonic() > self._batch_due:
            batch, self._batch = self._batch, None
            self.node.streamed += "".join(batch)
            self._batch_due = time.monotonic() + BATCH_SECONDS

    def end_stream(self, *, discard: bool = False) -> None:
        if discard:
            if self.node.streamed:  # no text means that it begins again
                self.execution.emit("streamed", self.node)
            self._unsent = self.node.streamed = ""
            self._batch = None
        if self._unsent:
            self.stream("", last=True)
        if self._batch:
            self._record_streamed("", last=True)

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        start = time.time()
        try:
            yield
        finally:
            self.node.delays += (Delay("waiting", start, time.time()),)

    @contextlib.contextmanager
    def clocks_stopped(self, *, paused: bool, callers: bool = True) -> Iterator[None]:
        """Keep this stretch from counting against this call's timeout, or its callers'."""
        frames = list(self.lineage()) if callers else [self]
        for frame in frames:
            frame._stop_clock(paused)
        try:
            yield
        finally:
            for frame in frames:
                frame._start_clock(paused)

    async def in_time(
        self, seconds: float, work: Awaitable[Any], late: Callable[[], Exception]
    ) -> Any:
        """Await some work, or raise `late()`. Time in which the clocks are stopped is free."""
        timer = asyncio.timeout(seconds)
        self._timers += (timer,)
        try:
            async with timer:
                output = await work
        except TimeoutError:
            if not timer.expired():
                raise
        finally:
            self._timers = tuple(each for each in self._timers if each is not timer)
        if timer.expired():  # even if the work swallowed its cancellation
            raise late()
        return output

    def _stop_clock(self, paused: bool) -> None:
        self._holds += 1
        if self._holds == 1 and self._timers:
            now, running = threads.loop().time(), [t for t in self._timers if not t.expired()]
            self._time_left = tuple((timer, (timer.when() or now) - now) for timer in running)
            for timer in running:
                timer.reschedule(None)
        self._pauses += paused
        if paused and self._pauses == 1:
            self._paused_since = time.time()

    def _start_clock(self, paused: bool) -> None:
        self._holds -= 1
        for timer, left in self._time_left if self._holds == 0 else ():
            if timer in self._timers:
                timer.reschedule(threads.loop().time() + left)
        self._pauses -= paused
        if paused and self._pauses == 0:
            self.node.delays += (Delay("paused", self._paused_since, time.time()),)
            self.execution.emit("updated", self.node)

    async def cancel_children(self) -> None:
        """End the calls that this one started and did not wait for."""
        await cancel_and_wait(set(self.children.values()) - {asyncio.current_task()})


async def cancel_and_wait(tasks: set[Any], patience: float = 2.0) -> None:
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks, timeout=patience)
