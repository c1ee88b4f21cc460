"""Asks a person before a fork runs a tool whose effect may be there already."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Sequence
from typing import Any

from oxynb.base.errors import Denied
from oxynb.base.threads import cancel_and_wait
from oxynb.records.messages import canonical_json, digest
from oxynb.records.node import Node
from oxynb.records.values import NotKept, as_text, excerpt, plain
from oxynb.runtime.debug.debugger import Decision
from oxynb.runtime.frame import Frame

LOOK_SECONDS = 0.1


def has_effects(frame: Frame) -> bool:
    return frame.oxy.kind == "tool" and not frame.oxy.repeatable and frame.refusal is None


def place_of(node: Node, nodes: Sequence[Node]) -> str:
    """Names where in its run a call was made: by which callers, and in which of their gathers."""
    way = [[node.name, node.branch]]
    while node.parent_number is not None:
        node = nodes[node.parent_number]
        way.append([node.name, node.branch])
    return digest(canonical_json(way))


def debts_of(node: Node, nodes: Sequence[Node]) -> tuple[str, str]:
    """A later fork knows a tool's call by its input or, if that holds a new id, by its place."""
    return digest(canonical_json([node.name, plain(node.given)])), place_of(node, nodes)


async def ask_for_result(frame: Frame, input: Any, why: NotKept) -> Decision:
    """For a call whose record holds too little to be reused."""
    if frame.oxy.repeatable:
        frame.note(f"Its result cannot be reused: {why}. It is repeatable, so it runs again.")
        return Decision()
    frame.note(f"Its result cannot be reused: {why}. Run it again, or supply an output.")
    _check_attended(frame, "has no result that can be reused")
    return await frame.execution.debugger.pause(frame, "stand-in", input)


def _check_attended(frame: Frame, problem: str) -> None:
    if not frame.execution.attended:
        frame.node.outlived = frame.node.kind == "tool"  # so that a fork of this fork asks too
        raise Denied(
            f"{frame.node.name!r} {problem}, and nobody can be asked whether to run it again. "
            "Use mas.fork(), or define it with repeatable=True if that is harmless."
        )


async def ask_to_repeat(
    frame: Frame, input: Any, earlier: Node | None, *, is_own: bool = False
) -> Decision | None:
    """`earlier` is the call that ran before, if its record is at hand.

    If that is this call's own record, the question ends with None when a late result comes.
    """
    output, own = None, earlier if is_own else None
    if earlier is None:
        frame.note(
            "It may have run in a run that this one descends from, perhaps with another input. "
            "Its result is not at hand."
        )
    elif own:
        frame.note("It was stopped in the first run, but may have taken effect.")
    else:
        if not frame.node.notes:  # or they tell of that call already
            frame.note(f"It ran in the first run, with {excerpt(as_text(earlier.input), 200)}.")
        with contextlib.suppress(NotKept):
            if earlier.status == "done" or earlier.finished_late:
                output = frame.oxy.revive_output(earlier.output)
    _check_attended(frame, "may have taken effect already")
    asking = asyncio.ensure_future(frame.execution.debugger.pause(frame, "repeat", input, output))
    try:
        while not asking.done():
            if own and own.finished_late:
                return None
            await asyncio.wait([asking], timeout=LOOK_SECONDS if own else None)
        return asking.result()
    except asyncio.CancelledError:
        frame.node.outlived = True  # so that a fork of this fork asks too
        raise
    finally:
        if not asking.done():
            await cancel_and_wait({asking})
