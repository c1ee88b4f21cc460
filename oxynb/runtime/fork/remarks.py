"""What a fork says when its result may not be the one that a person expects."""

from __future__ import annotations

from collections.abc import Sequence

from oxynb.records.messages import canonical_json
from oxynb.records.node import Node
from oxynb.records.values import as_text, excerpt, plain
from oxynb.runtime.events import warn
from oxynb.runtime.frame import Frame
from oxynb.runtime.run import Run


def tell_of_sharing(frame: Frame) -> None:
    warn(
        frame.execution.run,
        f"{frame.node.name!r} returned an object that is also in a scope. In this fork they are "
        "two copies, so a change to one does not show in the other. Return a copy to avoid that.",
    )


def tell_of_mismatch(frame: Frame, expected: Node) -> None:
    node = frame.node
    was = f"{expected.name!r} with {excerpt(as_text(expected.given), 120)}"
    frame.note(f"The first run called {was} here.")
    warn(
        frame.execution.run,
        f"A call to {node.name!r} does not match the first run, so it is not reused. The usual "
        "cause is changed code, or a time or a random number that a flow makes by itself.",
    )


def tell_of_running_again(frame: Frame, record: Node) -> None:
    if record.status == "done":
        frame.note("Its own code runs again, since the fork needs the calls that it makes.")
    else:
        frame.note(f"It was {record.status} in the first run, and runs again from its start.")


def tell_of_replayed_failure(run: Run) -> None:
    if replayed := [node for node in run.nodes if node.reused and node.status == "failed"]:
        name = replayed[-1].name
        warn(run, f"The failure of {name!r} was handled, so it is replayed. Fork there to run it.")


def tell_if_unexplained(run: Run, original: Sequence[Node]) -> None:
    """For a fork with no edit: another result must come from a call that gave another result."""
    before, now = original[0], run.nodes[0]
    if before.status != "done" or now.status != "done" or _text(before) == _text(now):
        return
    given = {(node.name, _text(node)) for node in _leaves(original)}
    live = [node for node in _leaves(run.nodes) if not node.reused]
    if now not in live and all((node.name, _text(node)) in given for node in live):
        warn(
            run,
            "Nothing was edited, and each call gave what it gave before, yet the result differs. "
            "A flow's own code runs again in a fork. It may have been changed, or depend on the "
            "time, on chance, on the order of parallel calls, or on an object that a reused tool "
            "changed in the first run.",
        )


def _leaves(nodes: Sequence[Node]) -> list[Node]:
    callers = {node.parent_number for node in nodes}
    return [node for node in nodes if node.number not in callers or node.kind == "tool"]


def _text(node: Node) -> str:
    return canonical_json([plain(node.output), str(node.error)])
