"""The one path that every call takes.

open node → permission → replay → user aspects → validate → breakpoint or approval → cache
  → budget → wait for a slot → retry, timeout → execute → breakpoint (after, on error) → close node

A stage that most calls skip is a plain function, which hands on the next stage's coroutine.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import TYPE_CHECKING, Any

from oxynb.core import threads
from oxynb.core.approval import approve
from oxynb.core.context import Context
from oxynb.core.debugger import Decision
from oxynb.core.errors import Denied, Failure, InvalidValue, OxyError, is_final
from oxynb.core.events import report, warn
from oxynb.core.frame import Frame
from oxynb.core.late import keep_result_in_hand
from oxynb.core.messages import CAVEAT, NO_USAGE
from oxynb.core.namespace import at_stage
from oxynb.core.oxy import Aspect, Call, Oxy, Undefined
from oxynb.core.snapshots import has_changed, holds_the_same, snapshot

if TYPE_CHECKING:
    from oxynb.core.execution import Execution
    from oxynb.core.mas import Cache
    from oxynb.core.slots import Slots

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

    A `part` of the caller, such as a step, needs no definition, and has the caller's permissions.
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
                frame.output = await proceed(frame, input)
            else:
                frame.output = await execution.replay.answer(frame, input, proceed)
        finally:
            if frame.children:
                await frame.cancel_children()
    except BaseException as error:  # even a tool's sys.exit() ends only that call
        if isinstance(error, GeneratorExit) and not _is_running(frame):
            raise  # Python is closing a task that was dropped
        if _is_cancellation(error):
            keep_result_in_hand(frame)
            execution.close(frame, "cancelled")
            raise
        frame.exception = error
        denied = isinstance(error, Denied) or frame.was_denied
        if denied:  # what a guard withheld must not stay on show
            frame.end_stream(discard=True)
        frame.node.error = Failure.of(error, frame.node.name, frame.oxy.fatal and not denied)
        execution.close(frame, "denied" if denied else "failed")
    else:
        if caller is not None and not frame.node.reused:
            frame.node.mutates = has_changed(input, frame.node.given)
        execution.close(frame, "done")

    if execution.recorder and caller and _is_worth_keeping(frame):
        with caller.clocks_stopped(paused=False) if caller.is_timed else contextlib.nullcontext():
            await execution.recorder.flush(COMMIT_PATIENCE_SECONDS)
        execution.delivered(frame.node)
    return frame


def _is_worth_keeping(frame: Frame) -> bool:
    worked = frame.used_thread or time.time() - frame.node.started > WORTH_KEEPING_SECONDS
    return worked and frame.is_leaf and not frame.node.reused


def _is_running(frame: Frame) -> bool:
    task = frame.parent.children.get(frame) if frame.parent else frame.execution.task
    return threads.on_loop() and asyncio.current_task() is task


def _is_cancellation(error: BaseException) -> bool:
    # A component may also raise CancelledError by awaiting a cancelled task of its own.
    task = asyncio.current_task()
    return isinstance(error, asyncio.CancelledError) and bool(task and task.cancelling())


def proceed(frame: Frame, input: Any) -> Awaitable[Any]:
    """All of the path that a replayed call is spared."""
    aspects = frame.namespace.outer
    if frame.oxy.aspects or frame.inherited:
        aspects = at_stage((*aspects, *frame.inherited, *frame.oxy.aspects), after_cache=False)
    if isinstance(frame.refusal, Denied):  # no aspect may answer for it, but a log may note it
        aspects = tuple(aspect for aspect in aspects if getattr(aspect, "only_watches", False))
        frame.edit = None
    if aspects:
        return _through(aspects, frame, input, _under_breakpoints)
    return _under_breakpoints(frame, input, as_given=True)


async def _through(aspects: tuple[Aspect, ...], frame: Frame, input: Any, then: Stage) -> Any:
    call = Call(frame.node.name, frame.node.kind, input, Context(frame))

    async def step(index: int) -> Any:
        if index == len(aspects):
            return await then(frame, call.input)
        return await aspects[index](call, functools.partial(step, index + 1))

    return await step(0)


async def _under_breakpoints(frame: Frame, given: Any, *, as_given: bool = False) -> Any:
    debugger, node = frame.execution.debugger, frame.node
    input, first_try, approved = given, True, frame.approved
    if frame.is_answered:
        return frame.in_hand[0]
    while True:
        decision: Decision | None = None
        try:
            if (edit := frame.edit) is not None:
                frame.edit = None
                input = given = edit(given)
            if frame.refusal is not None:
                raise frame.refusal
            if not frame.input_is_valid:
                input = frame.oxy.validate_input(
                    given if as_given else frame.oxy.shape_input(given)
                )
                if not (as_given and (input is given or holds_the_same(node.input, input))):
                    node.input = snapshot(input)
            if frame.oxy.confirm and not approved:
                decision, approved = await approve(frame, input), True
            elif first_try and debugger.armed and debugger.stops_at(frame, "before", input):
                decision = await debugger.pause(frame, "before", input)
            if decision is not None:
                input = decision.input_or(input)
            if decision is None or not decision.ends_call:
                output = await _cached(frame, input)
                frame.in_hand = (output,)
        except Exception as error:
            stoppable = debugger.armed and not isinstance(error, Denied)
            if not (stoppable and debugger.stops_at(frame, "error", input, error=error)):
                raise
            decision = await debugger.pause(frame, "error", input, error=error)
            if not decision.again and not decision.ends_call:
                raise
        else:
            if decision is not None and decision.ends_call:
                return decision.result()
            if not (debugger.armed and debugger.stops_at(frame, "after", input, output=output)):
                return output
            decision = await debugger.pause(frame, "after", input, output=output)
            if not decision.again and not decision.ends_call:
                return output
        if decision.ends_call:
            return decision.result()
        input = given = decision.input_or(given)
        first_try = False
        frame.end_stream(discard=True)


def _cached(frame: Frame, input: Any) -> Awaitable[Any]:
    cache = frame.execution.cache
    if cache is None:
        return _budgeted(frame, input)
    if (key := frame.oxy.cache_key(input)) is None:
        if why := frame.oxy._why_uncached:
            remark = f"The replies of {frame.node.name!r} are not cached, since {why}"
            if cache.strict:
                raise OxyError(remark)
            warn(frame.execution.run, remark)
        return _budgeted(frame, input)
    return _from_cache(frame, input, cache, key)


async def _from_cache(frame: Frame, input: Any, cache: Cache, key: str) -> Any:
    node = frame.node
    # A run that asks the same thing several times, as a vote does, wants several answers.
    frame.execution.asked[key] += 1
    key = f"{key}-{count}" if (count := frame.execution.asked[key]) > 1 else key

    async def ask(operation: functools.partial[Any]) -> Any:
        try:
            with frame.clocks_stopped(paused=False):
                return await threads.in_thread(operation)
        except Exception as error:
            report(frame.execution.run, "The cache", error)
            return None

    # A person who retries a call, or forks at it, wants a new answer, not the same one again.
    afresh = not cache.strict and any(each.retried for each in frame.lineage())
    if not afresh and hasattr(cache, "_remark_on") and (remark := cache._remark_on(key)):
        warn(frame.execution.run, remark)
    kept = None if afresh else await ask(functools.partial(cache.get, key))
    node.cached = kept is not None
    if kept is not None:
        node.usage = getattr(kept, "usage", NO_USAGE)
        if caveat := getattr(kept, "state", {}).get(CAVEAT):
            frame.note(caveat)
            warn(frame.execution.run, caveat)
        return frame.oxy.revive_output(kept)
    if cache.strict:
        raise OxyError(
            f"This request to {node.name!r} is not in the cache, and the cache is strict. "
            "Restore the prompt and the question, or allow live calls with %oxy cache on."
        )
    output = await _budgeted(frame, input)
    await ask(functools.partial(cache.put, key, snapshot(output)))
    return output


def _budgeted(frame: Frame, input: Any) -> Awaitable[Any]:
    budgets = frame.namespace.inner
    if frame.oxy.aspects or frame.inherited:
        budgets = at_stage((*frame.inherited, *budgets, *frame.oxy.aspects), after_cache=True)
    return _through(budgets, frame, input, _in_slot) if budgets else _in_slot(frame, input)


def _in_slot(frame: Frame, input: Any) -> Awaitable[Any]:
    slots = frame.oxy.slots
    return _executed(frame, input) if slots is None else _holding(slots, frame, input)


async def _holding(slots: Slots, frame: Frame, input: Any) -> Any:
    async with slots.held_by(frame):
        return await _executed(frame, input)


def _executed(frame: Frame, input: Any) -> Awaitable[Any]:
    oxy = frame.oxy
    if oxy.retries or oxy.timeout is not None or oxy.per_minute is not None:
        return _with_retries(frame, input)
    return oxy.execute(Context(frame), input)


async def _with_retries(frame: Frame, input: Any) -> Any:
    oxy, attempt = frame.oxy, 0
    while True:
        if oxy.per_minute is not None:
            await _await_turn(frame, 60 / oxy.per_minute)
        try:
            work = oxy.execute(Context(frame), input)
            if oxy.timeout is None:
                return await work
            return await frame.in_time(oxy.timeout, work, functools.partial(_timed_out, oxy))
        except Exception as error:
            hopeless = attempt >= oxy.retries or is_final(error)
            delay = None if hopeless else oxy.retry_delay(error, attempt)
            if delay is None:
                raise
            attempt += 1
            frame.note(f"Retry {attempt} of {oxy.retries}, after {Failure.of(error, oxy.name)}")
        await frame.cancel_children()
        frame.end_stream(discard=True)
        with frame.waiting():
            await asyncio.sleep(delay)


async def _await_turn(frame: Frame, gap: float) -> None:
    now = threads.loop().time()
    turn = max(now, frame.oxy.next_turn)
    frame.oxy.next_turn = turn + gap
    if turn > now:
        with frame.waiting():
            await asyncio.sleep(turn - now)


def _timed_out(oxy: Oxy) -> TimeoutError:
    return TimeoutError(
        f"{oxy.name!r} timed out after {oxy.timeout:g} s. Raise its timeout if it needs longer."
    )
