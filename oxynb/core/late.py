"""A tool's work that goes on after its call was cancelled or timed out."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import inspect
from collections.abc import Iterator

from oxynb.core import threads
from oxynb.core.errors import Failure
from oxynb.core.frame import Frame
from oxynb.core.snapshots import snapshot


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


def keep_result_in_hand(frame: Frame) -> None:
    """For a call that is cancelled after its work is done, as at a pause on its result."""
    if frame.in_hand and frame.oxy.kind == "tool" and not frame.oxy.repeatable:
        frame.node.outlived = True
        frame.late_output = (snapshot(frame.in_hand[0], is_result=True),)
        frame.note("It had finished when it was stopped, so it did take effect.")


def left_in_thread(frame: Frame, thread: threads.Outcome) -> None:
    _left_running(frame, "its thread went on")
    if frame.node.outlived:
        thread.add_done_callback(functools.partial(_take_result, frame))


def _take_result(frame: Frame, thread: threads.Outcome) -> None:
    output, error = thread.result()
    if inspect.iscoroutine(output):  # the work itself was still to come
        output.close()
    elif error is not None:
        frame.note(f"Its thread ended later, with {Failure.of(error, frame.node.name)}")
    else:
        frame.settle_scopes()
        frame.late_output = (snapshot(output, is_result=True),)
        if frame.node.closed is not None:
            frame.keep_late_output()
        frame.note("Its thread finished later, so it did take effect.")
