"""Copies a recorded call into a fork, with its own calls and its changes to the scopes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

from oxynb.base.errors import CallError
from oxynb.records.node import Change, Node
from oxynb.records.values import NotKept, revive
from oxynb.runtime.call_scopes import scopes_of
from oxynb.runtime.fork.sequencer import Sequencer
from oxynb.runtime.frame import Frame

_COPIED: tuple[str, ...] = ("given", "input", "usage", "notes", "input_edited", "output_edited")
_COPIED += ("model", "server", "practice", "prompts", "mutates", "shares_scope", "simulated")
_OPEN, _CLOSE, _SPLIT = object(), object(), object()


def scope_values(records: Sequence[Node]) -> dict[int, Any]:
    """What these calls put into shared scopes, by tick. Raises `NotKept`."""
    changes = (change for record in records for change in record.changes)
    return {change.tick: revive(change.value) for change in changes if change.scope != "node"}


def kept_by(
    frame: Frame, records: Sequence[Node], *, has_output: bool
) -> tuple[Any, dict[int, Any]]:
    """The output and the scope values with which a record can answer. Raises `NotKept`."""
    if records[0].mutates:
        raise NotKept("it changed its input in place")
    output = frame.oxy.revive_output(records[0].output) if has_output else None
    return output, scope_values(records)


def fail_like(record: Node, frame: Frame) -> NoReturn:
    assert record.error is not None
    copy_work(record, frame)
    frame.overrides.denied = record.status == "denied"
    raise CallError(record.error)


async def play_back(
    frame: Frame, records: Sequence[Node], values: dict[int, Any], sequencer: Sequencer
) -> None:
    """`records` are the call's own, and then all below it. Each moment waits for its turn."""
    own, *below = records
    execution, copies, splits = frame.execution, {own.number: frame.node}, dict[int, int]()
    _copy(own, frame.node)
    moments: dict[int, tuple[Node, object]] = {}
    for each in records:
        moments |= {change.tick: (each, change) for change in each.changes}
        moments |= {tick: (each, mark) for mark, tick in each.marks.items()}
    for each in below:
        moments |= dict.fromkeys(each.strand, (each, _SPLIT))
        moments[each.opened] = each, _OPEN
        if each.closed:
            moments[each.closed] = each, _CLOSE
    try:
        for tick, (each, what) in sorted(moments.items()):
            if what is _SPLIT:
                splits[tick] = execution.tick()
                continue
            await sequencer.take(tick)
            if isinstance(what, Change):
                if what.scope == "node" or tick in values:
                    apply(frame, copies[each.number], what, values.get(tick))
            elif isinstance(what, str):
                copies[each.number].marks[what] = execution.tick()
            elif what is _OPEN:
                parent = copies[each.parent_number or 0]
                copy = execution.open_node(parent, each.name, each.kind, each.given)
                copy.strand, copy.branch = tuple(splits[at] for at in each.strand), each.branch
                copies[each.number] = copy
                _copy(each, copy)
                execution.emit("opened", copy)
            else:
                copy = copies[each.number]
                copy.output, copy.error = each.output, each.error
                copy.outlived, copy.finished_late = each.outlived, each.finished_late
                execution.close_node(copy, each.status)
    finally:
        for copy in copies.values():
            if copy.closed is None and copy is not frame.node:
                execution.close_node(copy, "cancelled")


def apply(frame: Frame, node: Node, change: Change, value: Any) -> None:
    if change.scope != "node" or not node.reused:
        scopes_of(frame).store(change.scope).apply(change, value)
    node.changes.append(change._replace(tick=frame.execution.tick()))


def copy_work(record: Node, frame: Frame) -> None:
    """For a call that does not end well: whether its tool took effect, and with what result."""
    frame.node.outlived = record.outlived or record.status == "done"
    if record.finished_late or record.status == "done":
        frame.late_output = (record.output,)


def _copy(record: Node, node: Node) -> None:
    for name in _COPIED:
        setattr(node, name, getattr(record, name))
    node.reused = True
