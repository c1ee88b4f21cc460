"""Leave to run a call that is defined with `confirm`: from an approver, or else from a person."""

from __future__ import annotations

from typing import Any

from oxynb.base.errors import Denied
from oxynb.base.secrets import MASK
from oxynb.records.values import as_text
from oxynb.runtime.context import Context
from oxynb.runtime.debug.debugger import Decision, checked_input, take_input
from oxynb.runtime.frame import Frame
from oxynb.runtime.timeouts import paused
from oxynb.runtime.user_function import UserFunction


async def approve(frame: Frame, input: Any) -> Decision:
    decision = await _ask(frame, input)
    frame.overrides.approved = True  # so that a retry does not ask again
    return decision


async def _ask(frame: Frame, input: Any) -> Decision:
    execution, name = frame.execution, frame.node.name
    if execution.approver is not None:
        with paused(frame):
            verdict = await UserFunction(execution.approver)(Context(frame), frame.node)
        if isinstance(verdict, dict):
            take_input(frame, edited := checked_input(frame.oxy, verdict, frame.node.input, input))
            return Decision(input=edited)
        if verdict is True or (type(verdict).__name__ == "bool" and verdict):  # NumPy's too
            return Decision()
        reason = f": {verdict}" if verdict and isinstance(verdict, str) else "."
        raise Denied(f"The approver rejected this call to {name!r}{reason}")
    if not execution.attended:
        raise Denied(
            f"{name!r} needs a person's approval, and nobody can be asked under run() or arun(). "
            "Use a run cell or mas.start(), give an approver, or define it with confirm=False."
        )
    if MASK in as_text(frame.node.input):
        frame.note(f"Where this shows {MASK}, it will run with text that is hidden here.")
    return await execution.debugger.pause(frame, "approval", input)
