"""The three places in the pipeline where a call may stop for a person.

Each gives the pause to await, or None if the call goes straight on.
"""

from __future__ import annotations

from collections.abc import Awaitable
from typing import Any

from oxynb.base.errors import Denied
from oxynb.runtime.debug.approval import approve
from oxynb.runtime.debug.debugger import Decision
from oxynb.runtime.frame import Frame


def pause_before(frame: Frame, input: Any, *, is_first: bool) -> Awaitable[Decision] | None:
    """For an approval, or else at a breakpoint. A retry does not meet that breakpoint again."""
    if frame.oxy.confirm and not frame.overrides.approved:
        return approve(frame, input)
    debugger = frame.execution.debugger
    if debugger.armed and is_first and debugger.stops_at(frame, "before", input):
        return debugger.pause(frame, "before", input)
    return None


def pause_after(frame: Frame, input: Any, output: Any) -> Awaitable[Decision] | None:
    debugger = frame.execution.debugger
    if debugger.armed and debugger.stops_at(frame, "after", input, output=output):
        return debugger.pause(frame, "after", input, output=output)
    return None


def pause_on_error(frame: Frame, input: Any, error: Exception) -> Awaitable[Decision] | None:
    """A denial is final, so there is nothing to stop for."""
    debugger = frame.execution.debugger
    may_stop = debugger.armed and not isinstance(error, Denied)
    if may_stop and debugger.stops_at(frame, "error", input, error=error):
        return debugger.pause(frame, "error", input, error=error)
    return None
