"""Pausing a run's calls, and taking a person's decision on each. All of it runs on the loop."""

from __future__ import annotations

import asyncio
import time
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from oxynb.base import threads
from oxynb.base.errors import (
    CallError,
    Denied,
    Failure,
    InvalidValue,
    OxyError,
    did_you_mean,
    with_advice,
)
from oxynb.base.secrets import redact
from oxynb.records.node import Node, Phase
from oxynb.records.snapshots import snapshot
from oxynb.records.values import restore
from oxynb.runtime.call_scopes import scopes_of
from oxynb.runtime.debug.breakpoints import Breakpoint
from oxynb.runtime.frame import Frame
from oxynb.runtime.oxy import Oxy
from oxynb.runtime.scopes import SCOPES
from oxynb.runtime.timeouts import paused

if TYPE_CHECKING:
    from oxynb.runtime.execution import Execution

StepKind = Literal["into", "over", "out"]
QUESTIONS = ("approval", "answer", "repeat")


class _Unset:
    def __repr__(self) -> str:
        return "<unchanged>"


UNSET: Any = _Unset()  # None is a value that a person may well supply


@dataclass(slots=True)
class Decision:
    """What a person wants done with a paused call."""

    input: Any = UNSET
    output: Any = UNSET
    failure: Failure | None = None
    again: bool = False

    @property
    def ends_call(self) -> bool:
        return self.output is not UNSET or self.failure is not None

    @property
    def changes_nothing(self) -> bool:
        return not (self.again or self.ends_call)

    def input_or(self, current: Any) -> Any:
        return current if self.input is UNSET else self.input

    def result(self) -> Any:
        if self.failure is not None:
            raise CallError(self.failure)
        return self.output


@dataclass(slots=True)
class Pause:
    frame: Frame
    phase: Phase
    input: Any
    output: Any
    decided: asyncio.Future[Decision]
    since: float = field(default_factory=time.time)


def checked_input(oxy: Oxy, edited: Any, shown: Any, real: Any) -> Any:
    return oxy.validate_input(oxy.shape_input(restore(edited, shown, real)))


def take_input(frame: Frame, input: Any) -> None:
    """Record an edited input, which has been validated."""
    frame.node.input, frame.node.input_edited = snapshot(input), True
    frame.overrides.input_is_valid = True
    if isinstance(frame.refusal, InvalidValue):
        frame.refusal = None


class Debugger:
    def __init__(self, execution: Execution, breakpoints: Iterable[Breakpoint]) -> None:
        # Weakly, so that a finished run is freed at once, and not by a later garbage collection.
        self._execution: Execution = weakref.proxy(execution)
        self.breakpoints = tuple(breakpoints)
        self.pauses: dict[int, Pause] = {}
        self.stepping = False  # stop before every call...
        self._skip: Frame | None = None  # ...except those inside this one
        self._stop_after: Frame | None = None
        self._halted_at: float | None = None
        self._halted_for = 0.0

    @cached_property
    def _moving(self) -> asyncio.Event:
        return asyncio.Event()

    @property
    def armed(self) -> bool:
        return self.stepping or bool(self.breakpoints)

    def stops_at(
        self,
        frame: Frame,
        phase: Phase,
        input: Any,
        output: Any = None,
        error: Exception | None = None,
    ) -> bool:
        node = frame.node
        if self.stepping:
            if phase == "before" and all(each is not self._skip for each in frame.lineage()):
                return True
            if phase != "before" and frame is self._stop_after:
                return True
        points = [point for point in self.breakpoints if point.when == phase and point.covers(node)]
        if isinstance(error, CallError):  # stop where a failure begins, not at every caller too
            points = [point for point in points if point.target == node.name]
        if not points:
            return False
        self._show(frame, output, error)

        def variables() -> Mapping[str, Any]:
            scopes = {name: scopes_of(frame).store(name).values for name in SCOPES}
            known = {"input": input, "output": output, "error": node.error, "name": node.name}
            return {**scopes, **known, **(input if isinstance(input, dict) else {})}

        for point in points:
            try:
                if point.holds(node, variables):
                    return True
            except Exception as problem:  # stopping is the only way to have it noticed
                frame.note(f"The breakpoint {point} raised {type(problem).__name__}: {problem}")
                return True
        self._show(frame, None, None)
        return False

    def _show(self, frame: Frame, output: Any, error: Exception | None) -> None:
        node = frame.node
        node.output = snapshot(output)
        node.error = None if error is None else Failure.of(error, node.name, frame.oxy.fatal)

    async def pause(
        self,
        frame: Frame,
        phase: Phase,
        input: Any,
        output: Any = None,
        error: Exception | None = None,
    ) -> Decision:
        node = frame.node
        scopes_of(frame).settle()
        if frame.stream is not None:
            frame.stream.flush()
        self._show(frame, output, error)
        pause = Pause(frame, phase, input, output, threads.loop().create_future())
        node.status, node.phase = "paused", phase
        self.pauses[node.number] = pause
        self._changed("paused", node)
        try:
            with paused(frame):
                return await pause.decided
        finally:
            self._release(pause)

    def _release(self, pause: Pause) -> None:
        node = pause.frame.node
        if self.pauses.pop(node.number, None):
            node.status, node.phase = "running", None
            self._show(pause.frame, None, None)
            self._changed("resumed", node)

    def _changed(self, event: Literal["paused", "resumed"], node: Node) -> None:
        self._execution.run.status = "paused" if self.pauses else "running"
        self._time_halts()
        self._execution.emit(event, node)
        threads.announce()

    def _time_halts(self) -> None:
        now = time.monotonic()
        self._halted_for += now - (self._halted_at or now)
        halted = any(pause.phase != "answer" for pause in self.pauses.values())
        self._halted_at = now if halted else None
        (self._moving.clear if halted else self._moving.set)()

    async def sleep(self, seconds: float) -> None:
        """Time in which a call is paused does not count, unless a person is to answer that call."""

        def clock() -> float:
            return (self._halted_at or time.monotonic()) - self._halted_for

        end = clock() + seconds
        while (left := end - clock()) > 0:
            await (self._moving.wait() if self._halted_at else asyncio.sleep(left))

    # What a person can ask for.

    def request_pause(self) -> None:
        # A run that has no call left to make stops just before it ends.
        self.stepping, self._skip, self._stop_after = True, None, self._execution.root

    def resume_all(self) -> None:
        if not self.pauses and not self.stepping:
            raise self._not_paused()
        # A question to a person is never answered wholesale.
        plain = [p for p in self.pauses.values() if p.phase not in QUESTIONS]
        if self.pauses and not plain:
            self.decide(self.find(None))
        self.stepping = False
        for pause in plain:
            self._go(pause, Decision())

    def find(self, node: Node | None) -> Pause:
        if node is not None:
            if node.number not in self.pauses:
                raise OxyError(f"Node {node.number} ({node.name!r}) is {node.status}, not paused.")
            return self.pauses[node.number]
        if not self.pauses:
            raise self._not_paused()
        if len(self.pauses) > 1:
            waiting = ", ".join(f"{n} ({p.frame.node.name})" for n, p in self.pauses.items())
            raise with_advice(
                OxyError,
                f"Several calls are paused: {waiting}.",
                python="Choose one with node=.",
                widget="Select one, and answer it by itself.",
            )
        return next(iter(self.pauses.values()))

    def _not_paused(self) -> OxyError:
        status = self._execution.run.status
        return with_advice(
            OxyError,
            f"The run is {status}, not paused.",
            python="run.wait_for_pause() waits for a pause.",
        )

    def decide(
        self,
        pause: Pause,
        *,
        input: Any = UNSET,
        output: Any = UNSET,
        error: BaseException | str | None = None,
        retry: bool = False,
        step: StepKind | None = None,
    ) -> None:
        """Let a call go on. Whatever is refused is refused before anything changes."""
        frame, node = pause.frame, pause.frame.node
        if (input is not UNSET) + (output is not UNSET) + (error is not None) > 1:
            raise InvalidValue("Give one of input=, output= and error=, not several.")
        again = retry or (input is not UNSET and pause.phase in ("after", "error"))
        decision = Decision(again=again and pause.phase in ("after", "error"))
        namespace = self._execution.todays_namespace(frame) if again else frame.namespace
        is_listed = not frame.is_part or frame.namespace.definitions.get(node.name) is frame.oxy
        oxy = namespace.definitions[node.name] if again and is_listed else frame.oxy
        if pause.phase == "answer" and output is UNSET and error is None:
            raise with_advice(
                InvalidValue,
                f"{node.name!r} waits for your answer.",
                python="Give it with run.resume(output=...).",
                widget="Write it, then press Send.",
            )
        if input is not UNSET:
            decision.input = checked_input(oxy, input, node.input, pause.input)
        elif output is not UNSET:
            output = oxy.validate_output(restore(output, node.output, pause.output))
            decision.output = oxy.carry_over(output, pause.output)
        elif error is not None:
            kind = "Error" if isinstance(error, str) else type(error).__name__
            decision.failure = Failure(kind, redact(str(error)), "", "", node.name, oxy.fatal)

        if again:
            frame.oxy, frame.namespace, frame.overrides.afresh = oxy, namespace, True
            frame.note("Retried by a person.")
        if input is not UNSET:
            take_input(frame, decision.input)
        elif again and frame.overrides.input_is_valid:
            decision.input = pause.input
        frame.overrides.denied = isinstance(error, Denied)
        node.output_edited = (
            decision.ends_call and not frame.overrides.denied and pause.phase != "answer"
        )
        self.stepping = step is not None
        self._skip = {"over": frame, "out": frame.parent or frame}.get(step or "")
        self._stop_after = frame.parent if step == "out" else None
        self._go(pause, decision)

    def _go(self, pause: Pause, decision: Decision) -> None:
        self._release(pause)
        threads.resolve(pause.decided, decision)

    def edit_scope(self, pause: Pause, name: str, values: Mapping[Any, Any]) -> None:
        if name not in SCOPES:
            raise InvalidValue(f"There is no scope {name!r}.{did_you_mean(name, SCOPES)}")
        if not isinstance(values, Mapping):
            raise InvalidValue("A scope is a mapping of keys to values, such as {'city': 'Oslo'}.")
        scopes = scopes_of(pause.frame)
        store, scope = scopes.store(name), scopes.scope(name)
        edited, shown = map(store.by_real_keys, (values, store.snapshot()))
        wanted = restore(edited, shown, store.values)
        scopes.person_is_editing = True
        try:
            for key in [key for key in scope if key not in wanted]:
                del scope[key]
            for key, value in list(wanted.items()):
                if key not in scope or store.values[key] is not value:
                    scope[key] = value
        finally:
            scopes.person_is_editing = False
        self._execution.emit("updated", pause.frame.node)
