"""A run read in other ways than as a graph: as totals, and as a conversation."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from oxynb.records.conversations import as_line, is_conversation
from oxynb.records.messages import Reply
from oxynb.records.node import ACTIVE, Node
from oxynb.records.prices import cost, is_uncounted, is_untimed
from oxynb.records.values import as_text
from oxynb.runtime.run import Run
from oxynb.views.dialogue import Line, dialogue
from oxynb.views.markup import markdown
from oxynb.views.requests import Payload
from oxynb.views.rows import arguments, readable

LONGEST_TURN = 4_000
MOST_TURNS = 500


class TimeSplit(Payload):
    """A call's seconds, by how they were spent. `working` is None if that is unknown."""

    def __init__(self, node: Node, run: Run) -> None:
        end = node.ended or (time.time() if run.status in ACTIVE else node.started)
        self.waiting: float = sum(d.end - d.start for d in node.delays if d.reason == "waiting")
        self.paused: float = sum(d.end - d.start for d in node.delays if d.reason == "paused")
        working = max(0.0, end - node.started - self.waiting - self.paused)
        self.working: float | None = None if is_untimed(node) else working


@dataclass
class Total(Payload):
    name: str
    kind: str
    calls: int = 0
    failed: int = 0
    seconds: float | None = 0.0
    input: int = 0
    output: int = 0
    uncounted: int = 0
    cost: float | None = 0.0


def totals(run: Run) -> list[Total]:
    """By component. A model's tokens count for it, and also for the component that called it."""
    nodes = list(run.nodes)
    rows: dict[str, Total] = {}
    for node in nodes:
        row = rows.setdefault(node.name, Total(node.name, node.kind))
        row.calls += 1
        row.failed += node.status in ("failed", "denied")
        row.seconds = _sum(row.seconds, TimeSplit(node, run).working)
        if node.reused or node.cached or node.status in ACTIVE:
            continue
        caller = nodes[node.parent_number or 0]
        price = cost(node)
        for payer in (rows[name] for name in {node.name, caller.name}):
            payer.input += node.usage.input_tokens
            payer.output += node.usage.output_tokens
            payer.uncounted += is_uncounted(node)
            payer.cost = _sum(payer.cost, price)
    return list(rows.values())


def _sum(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first + second


class _Said(NamedTuple):
    tick: int
    number: int
    speaker: str
    listener: str
    text: str
    is_prose: bool


class Turn(Payload):
    def __init__(self, said: _Said, depth: int) -> None:
        self.number: int = said.number
        self.depth: int = depth
        self.speaker: str = said.speaker
        self.listener: str = said.listener
        self.text: str = said.text[:LONGEST_TURN] + "…" * (len(said.text) > LONGEST_TURN)
        self.html: str | None = markdown(self.text) if said.is_prose else None


class Transcript(Payload):
    """The `lines` of a run that is one conversation. Of any other, who said what to whom."""

    def __init__(self, run: Run, *, given_code: bool = False) -> None:
        depths = {node.number: depth for node, depth in run.walk()}
        nodes = run.nodes[: len(depths)]
        lines = dialogue(nodes)
        said = [] if lines else sorted(turn for node in nodes for turn in _turns(node, nodes))
        if given_code and said:  # whose comments would be drawn as headings
            said[0] = said[0]._replace(is_prose=False)
        self.lines: list[Line] = [Line(each) for each in lines[:MOST_TURNS]]
        self.turns: list[Turn] = [Turn(each, depths[each.number]) for each in said[:MOST_TURNS]]
        self.more: int = max(0, len(lines or said) - MOST_TURNS)


def _turns(node: Node, nodes: list[Node]) -> Iterator[_Said]:
    parent = None if node.parent_number is None else nodes[node.parent_number]
    caller, reply = parent.name if parent else "you", node.output
    if parent and parent.kind in ("agent", "llm", "step") and node.kind == "llm":
        # Its request repeats the history, and its calls and its answer each show by themselves.
        if node.closed and isinstance(reply, Reply) and reply and reply.tool_calls:
            yield _Said(node.closed, node.number, caller, caller, str(reply), True)
        return
    if node.kind == "step" and isinstance(node.input, dict):
        intention = as_text(node.input.get("intention"))
        yield _Said(node.opened, node.number, caller, node.name, intention, True)
    elif is_conversation(node.input):
        yield _Said(node.opened, node.number, caller, node.name, as_line(node.input), True)
    elif node.input is not None:
        named = isinstance(node.input, dict)
        text = f"{node.name}({arguments(node.input)})" if named else readable(node.input)
        yield _Said(node.opened, node.number, caller, node.name, text, not named)
    if node.closed and (node.error or node.status == "done"):
        is_prose = isinstance(reply, str) and node.kind != "tool"
        text = node.error or readable(reply)
        yield _Said(node.closed, node.number, node.name, caller, text, is_prose)
