"""Asking a person: for leave to run a call, or for a call's answer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from oxynb.core.context import Context
from oxynb.core.debugger import Decision, checked_input, take_input
from oxynb.core.errors import Denied
from oxynb.core.frame import Frame
from oxynb.core.node import Node
from oxynb.core.secrets import MASK
from oxynb.core.user_function import UserFunction
from oxynb.core.values import as_text

# Gives True to approve, False or a reason to reject, or a dict of arguments to run with instead.
Approver = Callable[[Node], Any]


async def approve(frame: Frame, input: Any) -> Decision:
    execution, name = frame.execution, frame.node.name
    if execution.approver is not None:
        with frame.clocks_stopped(paused=True):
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


async def ask_person(ctx: Context, input: Any) -> Any:
    """Pause until a person supplies this call's output."""
    frame = ctx._frame
    if not frame.execution.attended:
        raise Denied(
            f"{frame.node.name!r} needs a person to answer, and nobody can be asked under run() "
            "or arun(). Use a run cell, or mas.start()."
        )
    return (await frame.execution.debugger.pause(frame, "answer", input)).result()
