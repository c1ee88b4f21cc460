"""The pipeline that every call takes. The functions below are in this order:

permission → open node → limits → replay → aspects → validate → pause before → cache → budget
  → slot → retry, timeout → execute → pause after → close node → commit

A stage that most calls skip is a plain function, which hands on the next stage's coroutine.
"""

from __future__ import annotations

import asyncio
import functools
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any

from oxynb.base import threads
from oxynb.base.errors import Denied, Failure, InvalidValue
from oxynb.records.snapshots import has_changed, holds_the_same, snapshot
from oxynb.runtime.caching import through_cache
from oxynb.runtime.context import Call, Context
from oxynb.runtime.debug.pauses import pause_after, pause_before, pause_on_error
from oxynb.runtime.frame import Frame
from oxynb.runtime.late import keep_result_in_hand
from oxynb.runtime.namespace import at_stage
from oxynb.runtime.oxy import Aspect, Oxy, Undefined
from oxynb.runtime.retries import with_retries
from oxynb.runtime.streaming import restart_stream
from oxynb.runtime.timeouts import clocks_stopped

if TYPE_CHECKING:
    from oxynb.runtime.execution import Execution
    from oxynb.runtime.slots import Slots

Stage = Callable[[Frame, Any], Awaitable[Any]]
_UNDEFINED = Undefined()

# A call that took this long did real work, so its record is made safe before the run goes on.
WORTH_KEEPING_SECONDS = 0.001
COMMIT_PATIENCE_SECONDS = 0.25


async def call(
    execution: Execution,
    caller: Frame | None,
    name: str,
    input: Any,
    *,
    named: bool = False,
    permitted: bool = False,
    refusal: Exception | None = None,
    part: Oxy | None = None,
    for_model: bool = False,
) -> Frame:
    """Make one call, and return its closed frame. Only cancellation is raised.

    A `named` input is a dict of arguments. A `part` of the caller needs no definition, and has the
    caller's permissions. A call that is refused still gets a node, which shows why.
    """
    if not isinstance(name, str):
        raise InvalidValue(f"Call a component by its name, as text, not by {name!r}.")
    namespace = (caller or execution).namespace
    oxy = part or namespace.definitions.get(name, _UNDEFINED)
    if caller is not None:
        if execution.cancelled or caller.node.closed is not None:
            raise asyncio.CancelledError
        if not (permitted or part or namespace.may_call(caller.principal, name)):
            refusal = namespace.denial(caller.principal, name)
    try:
        if not named:
            input = oxy.shape_input(input)
        elif isinstance(input, (dict, Mapping)):
            input = oxy.shape_input(oxy.from_arguments(input))
    except InvalidValue as error:
        refusal = refusal or error

    frame = execution.open(caller, oxy, name, input)
    frame.refusal, frame.is_part, frame.is_for_a_model = refusal, part is not None, for_model
    try:
        try:
            execution.check_limits(frame)
            if execution.replay is None:
                frame.output = await _aspects(frame, input)
            else:  # a fork, which goes on to the aspects only if it has no record to answer with
                frame.output = await execution.replay.answer(frame, input, _aspects)
        finally:
            if frame.children:
                await frame.cancel_children()
    except BaseException as error:  # even a tool's sys.exit() ends only that call
        _close_after(error, frame)
    else:
        if caller is not None and not frame.node.reused:
            frame.node.mutates |= has_changed(input, frame.node.given)
        execution.close(frame, "done")
    if execution.recorder and _is_worth_keeping(frame):
        await _commit(frame)
    return frame


def _aspects(frame: Frame, input: Any) -> Awaitable[Any]:
    aspects = frame.namespace.outer
    if frame.oxy.aspects or frame.inherited:
        aspects = at_stage((*aspects, *frame.inherited, *frame.oxy.aspects), after_cache=False)
    if isinstance(frame.refusal, Denied):  # no aspect may answer for it, but a log may note it
        aspects = tuple(aspect for aspect in aspects if getattr(aspect, "only_watches", False))
        frame.overrides.edit = None
    if aspects:
        return _through(aspects, frame, input, _attempts)
    return _attempts(frame, input, as_given=True)


async def _attempts(frame: Frame, given: Any, *, as_given: bool = False) -> Any:
    """One attempt, and one more whenever a person asks for that at a pause."""
    if frame.overrides.answer:
        return frame.overrides.answer[0]
    is_first = True
    while True:
        input = given
        try:
            input = _validate(frame, given, as_given=as_given)
            if pause := pause_before(frame, input, is_first=is_first):
                decision = await pause
                if decision.ends_call:
                    break
                input = decision.input_or(input)
            output = await _cache(frame, input)
            frame.in_hand = (output,)
        except Exception as error:
            pause = pause_on_error(frame, input, error)
            if not pause or (decision := await pause).changes_nothing:
                raise
        else:
            pause = pause_after(frame, input, output)
            if not pause or (decision := await pause).changes_nothing:
                return output
        if decision.ends_call:
            break
        given, is_first = decision.input_or(given), False
        restart_stream(frame)
    return decision.result()


def _validate(frame: Frame, given: Any, *, as_given: bool) -> Any:
    """The input to run with, which its node then shows. No aspect has touched one `as_given`."""
    node, oxy, overrides = frame.node, frame.oxy, frame.overrides
    if (edit := overrides.edit) is not None:
        overrides.edit = None
        given = edit(given)
    if frame.refusal is not None:
        raise frame.refusal
    if overrides.input_is_valid:
        return given
    input = oxy.validate_input(given if as_given else oxy.shape_input(given))
    if not (as_given and (input is given or holds_the_same(node.input, input))):
        node.input = snapshot(input)
    return input


def _cache(frame: Frame, input: Any) -> Awaitable[Any]:
    cache = frame.execution.cache
    return _budget(frame, input) if cache is None else through_cache(cache, frame, input, _budget)


def _budget(frame: Frame, input: Any) -> Awaitable[Any]:
    """The aspects that count only work which is really done."""
    budgets = frame.namespace.inner
    if frame.oxy.aspects or frame.inherited:
        budgets = at_stage((*frame.inherited, *budgets, *frame.oxy.aspects), after_cache=True)
    return _through(budgets, frame, input, _slot) if budgets else _slot(frame, input)


def _slot(frame: Frame, input: Any) -> Awaitable[Any]:
    slots = frame.oxy.slots
    return _execute(frame, input) if slots is None else _holding(slots, frame, input)


async def _holding(slots: Slots, frame: Frame, input: Any) -> Any:
    async with slots.held_by(frame):
        return await _execute(frame, input)


def _execute(frame: Frame, input: Any) -> Awaitable[Any]:
    oxy = frame.oxy
    if oxy.retries or oxy.timeout is not None or oxy.per_minute is not None:
        return with_retries(frame, input)
    return oxy.execute(Context(frame), input)


def _close_after(error: BaseException, frame: Frame) -> None:
    """Close the node of a call that raised. A cancellation goes on up."""
    if isinstance(error, GeneratorExit) and not _is_running(frame):
        raise error  # Python is closing a task that was dropped
    if _is_cancellation(error):
        keep_result_in_hand(frame)
        frame.execution.close(frame, "cancelled")
        raise error
    frame.exception = error
    denied = isinstance(error, Denied) or frame.overrides.denied
    if denied:  # what a guard withheld must not stay on show
        restart_stream(frame)
    frame.node.error = Failure.of(error, frame.node.name, frame.oxy.fatal and not denied)
    frame.execution.close(frame, "denied" if denied else "failed")


async def _commit(frame: Frame) -> None:
    """Wait for the bank to take this call's record, so that a crash does not repeat its work."""
    execution = frame.execution
    assert execution.recorder is not None
    with clocks_stopped(*frame.lineage()):
        await execution.recorder.flush(COMMIT_PATIENCE_SECONDS)
    execution.delivered(frame.node)


async def _through(aspects: tuple[Aspect, ...], frame: Frame, input: Any, then: Stage) -> Any:
    call = Call(frame.node.name, frame.node.kind, input, Context(frame))

    async def step(index: int) -> Any:
        if index == len(aspects):
            return await then(frame, call.input)
        return await aspects[index](call, functools.partial(step, index + 1))

    return await step(0)


def _is_worth_keeping(frame: Frame) -> bool:
    worked = frame.used_thread or time.time() - frame.node.started > WORTH_KEEPING_SECONDS
    return worked and frame.is_leaf and frame.parent is not None and not frame.node.reused


def _is_running(frame: Frame) -> bool:
    task = frame.parent.children.get(frame) if frame.parent else frame.execution.task
    return threads.on_loop() and asyncio.current_task() is task


def _is_cancellation(error: BaseException) -> bool:
    # A component may also raise CancelledError by awaiting a cancelled task of its own.
    task = asyncio.current_task()
    return isinstance(error, asyncio.CancelledError) and bool(task and task.cancelling())
