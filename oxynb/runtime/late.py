"""A tool's work that goes on after its call was cancelled or timed out."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import inspect
from collections.abc import Awaitable, Iterator
from concurrent.futures import Future
from typing import Any

from oxynb.base import threads
from oxynb.base.errors import Failure
from oxynb.records.snapshots import snapshot
from oxynb.runtime.call_scopes import scopes_of
from oxynb.runtime.frame import Frame


def _left_running(frame: Frame, what: str) -> None:
    if not frame.oxy.repeatable:
        frame.node.outlived = True
        frame.note(f"It was stopped here, but {what}, so it may have taken effect.")


@contextlib.contextmanager
def on_a_server(frame: Frame) -> Iterator[None]:
    try:
        yield
    except asyncio.CancelledError:
        _left_running(frame, "its server may have gone on")
        raise


async def with_its_threads(frame: Frame, work: Awaitable[Any]) -> Any:
    """Await an async tool, and notice if it is stopped while a thread works for it."""
    started: list[Future[Any]] = []
    token = threads.handed_off.set(started)
    try:
        return await work
    except asyncio.CancelledError:
        if any(each.running() for each in started):
            _left_running(frame, "a thread went on for it")
        raise
    finally:
        if threads.handed_off.get() is started:  # Python may close a dropped task from anywhere
            threads.handed_off.reset(token)


def keep_late_output(frame: Frame) -> None:
    if frame.late_output and frame.node.status != "done":
        frame.node.output, frame.node.finished_late = frame.late_output[0], True


def keep_result_in_hand(frame: Frame) -> None:
    """For a call that is cancelled after its work is done, as at a pause on its result."""
    if frame.in_hand and frame.oxy.kind == "tool" and not frame.oxy.repeatable:
        frame.node.outlived = True
        frame.late_output = (snapshot(frame.in_hand[0], is_result=True),)
        frame.note("It had finished when it was stopped, so it did take effect.")


def left_in_thread(frame: Frame, thread: threads.Outcome, what: str = "its thread went on") -> None:
    _left_running(frame, what)
    if frame.node.outlived:
        thread.add_done_callback(functools.partial(_take_result, frame))


def _take_result(frame: Frame, thread: threads.Outcome) -> None:
    output, error = thread.result()
    if inspect.iscoroutine(output):  # the work itself was still to come
        output.close()
    elif error is not None:
        frame.note(f"Its thread ended later, with {Failure.of(error, frame.node.name)}")
    else:
        scopes_of(frame).settle()
        frame.late_output = (snapshot(output, is_result=True),)
        if frame.node.closed is not None:
            keep_late_output(frame)
        frame.note("Its thread finished later, so it did take effect.")
