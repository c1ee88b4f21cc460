"""Calls that were read from somewhere, put together as a run."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from oxynb.base.errors import InvalidValue
from oxynb.base.secrets import redact
from oxynb.records.conversations import is_conversation
from oxynb.records.messages import digest
from oxynb.records.node import Node
from oxynb.records.run import RunRecord
from oxynb.records.snapshots import snapshot
from oxynb.records.values import as_text, excerpt

MOST_CALLS = 20_000  # a trace's run is written again for each lot of its spans
DEEPEST = 200
LONGEST_NAME = 200

Children = Mapping[Node, Sequence[Node]]


@dataclass(eq=False, repr=False)
class ImportedRun(RunRecord):
    tags: list[str] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    off_scale: set[str] = field(default_factory=set)  # fields that would be scores, if from 0 to 1

    def summary(self) -> dict[str, Any]:
        """A conversation is listed by its first request, since its last is often just "Yes"."""
        listed = super().summary()
        if is_conversation(self.input):
            opening = next(each for each in self.input if each["role"] == "user")
            listed["input"] = excerpt(as_text(opening.get("content")), 200)
        return listed


def run_id_for(source: str) -> str:
    """The same in every bank and at every import, which is how a run is known to be there."""
    return digest(source)[:16]


def new_node(name: str, kind: str, input: Any, output: Any, at: float) -> Node:
    """A finished call that took no time, with its secrets masked. `assemble` gives it its place."""
    name, input = excerpt(redact(name), LONGEST_NAME), snapshot(input)
    return Node("", 0, None, name, kind, input, at, "done", snapshot(output), ended=at)


def assemble(run_id: str, root: Node, children: Children) -> ImportedRun:
    """Nodes are numbered in the order of the numbers that they come with, then of their starts."""
    run = ImportedRun(run_id, root.name, None, root.status, root.started, root.ended)
    arrivals = itertools.count()
    ready = [(0, 0.0, next(arrivals), root)]
    while ready:
        node = heapq.heappop(ready)[-1]
        node.run_id, node.number, node.given = run_id, len(run.nodes), node.input
        run.nodes.append(node)
        for child in children.get(node, ()):
            child.parent_number = node.number
            heapq.heappush(ready, (child.number, child.started, next(arrivals), child))
    if len(run.nodes) > MOST_CALLS:
        raise InvalidValue(f"It has over {MOST_CALLS:,} calls, which is the limit for a run.")
    _set_clock(run)
    return run


def _set_clock(run: RunRecord) -> None:
    """Transcripts and exports go by the logical clock. Here each call ends before the next."""
    ticks, inside = itertools.count(1), list[Node]()
    for node, depth in run.walk():
        while len(inside) > depth:
            inside.pop().closed = next(ticks)
        node.opened = next(ticks)
        inside.append(node)
    for node in reversed(inside):
        node.closed = next(ticks)
