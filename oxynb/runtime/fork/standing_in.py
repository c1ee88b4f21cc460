"""For an aspect that answers a call in its component's place, as blame's trials do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oxynb.records.messages import NO_USAGE
from oxynb.records.node import Node
from oxynb.runtime.context import Context, frame_of
from oxynb.runtime.fork import reuse
from oxynb.runtime.fork.sequencer import Sequencer
from oxynb.runtime.oxy import Oxy


def component_of(ctx: Context) -> Oxy:
    """Its name may be another's inside a mounted system, and a part has no definition at all."""
    return frame_of(ctx).oxy


def is_refused(ctx: Context) -> bool:
    """Whether its caller made it so badly that it will fail, whatever its component would say."""
    return frame_of(ctx).refusal is not None


async def replay(ctx: Context, records: Sequence[Node]) -> Any:
    """End as a recorded call did, with its changes to the scopes. Raises `NotKept`.

    `records` are that call, and then all below it.
    """
    frame, record = frame_of(ctx), records[0]
    output, values = reuse.kept_by(frame, records, has_output=record.status == "done")
    await reuse.play_back(frame, records, values, Sequencer((), lambda tick: 0.0))
    if record.status != "done":
        reuse.fail_like(record, frame)
    return output


async def borrow(ctx: Context, records: Sequence[Node]) -> Any:
    """`replay` the record of another call. This one's node keeps its own input."""
    node = ctx.record
    given, input, notes = node.given, node.input, node.notes
    try:
        return await replay(ctx, records)
    finally:
        node.given, node.input, node.notes, node.usage = given, input, notes, NO_USAGE
        node.reused = node.input_edited = False


async def ask_instead(ctx: Context, name: str, input: Any) -> Any:
    """Call a component of the run's own system, whatever this call is permitted."""
    frame = frame_of(ctx)
    own, frame.namespace = frame.namespace, frame.execution.namespace
    try:
        return (await frame.execution.call(frame, name, input, permitted=True)).result()
    finally:
        frame.namespace = own
