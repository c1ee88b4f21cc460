"""A run read in other ways than as a graph: as totals, and as a conversation."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from oxynb.records.messages import Reply
from oxynb.records.node import ACTIVE, Node
from oxynb.records.prices import cost
from oxynb.records.values import as_text
from oxynb.runtime.run import Run
from oxynb.views.markup import markdown
from oxynb.views.rows import arguments, readable

LONGEST_TURN = 4_000
MOST_TURNS = 500


def end_of(node: Node, run: Run) -> float:
    return node.ended or (time.time() if run.status in ACTIVE else node.started)


def time_split(node: Node, run: Run) -> dict[str, float]:
    split = {"waiting": 0.0, "paused": 0.0}
    for delay in node.delays:
        split[delay.reason] += delay.end - delay.start
    return {"working": max(0.0, end_of(node, run) - node.started - sum(split.values())), **split}


def totals(run: Run) -> list[dict[str, Any]]:
    """By component. A model's tokens count for it, and also for the component that called it."""
    nodes = list(run.nodes)
    rows: dict[str, dict[str, Any]] = {}
    for node in nodes:
        blank = {"calls": 0, "failed": 0, "seconds": 0.0, "input": 0, "output": 0, "cost": 0.0}
        row = rows.setdefault(node.name, {"name": node.name, "kind": node.kind, **blank})
        row["calls"] += 1
        row["failed"] += node.status in ("failed", "denied")
        row["seconds"] += time_split(node, run)["working"]
        if node.reused or node.cached or node.status in ACTIVE:
            continue
        caller = nodes[node.parent_number or 0]
        price = cost(node)
        for payer in (rows[name] for name in {node.name, caller.name}):
            payer["input"] += node.usage.input_tokens
            payer["output"] += node.usage.output_tokens
            payer["cost"] = None if None in (price, payer["cost"]) else payer["cost"] + price
    return list(rows.values())


class _Turn(NamedTuple):
    tick: int
    number: int
    speaker: str
    listener: str
    text: str
    is_prose: bool


def conversation(run: Run) -> dict[str, Any]:
    """Who said what to whom, in the order in which it happened."""
    depths = {node.number: depth for node, depth in run.walk()}
    nodes = run.nodes[: len(depths)]
    turns = sorted(turn for node in nodes for turn in _turns(node, nodes))
    shown = []
    for turn in turns[:MOST_TURNS]:
        text = turn.text[:LONGEST_TURN] + "…" * (len(turn.text) > LONGEST_TURN)
        html = markdown(text) if turn.is_prose else None
        shown.append({**turn._asdict(), "depth": depths[turn.number], "text": text, "html": html})
    return {"turns": shown, "more": len(turns) - len(shown)}


def _turns(node: Node, nodes: list[Node]) -> Iterator[_Turn]:
    parent = None if node.parent_number is None else nodes[node.parent_number]
    caller, reply = parent.name if parent else "you", node.output
    if parent and parent.kind in ("agent", "llm", "step") and node.kind == "llm":
        # Its request repeats the history, and its calls and its answer each show by themselves.
        if node.closed and isinstance(reply, Reply) and reply and reply.tool_calls:
            yield _Turn(node.closed, node.number, caller, caller, str(reply), True)
        return
    if node.kind == "step" and isinstance(node.input, dict):
        intention = as_text(node.input.get("intention"))
        yield _Turn(node.opened, node.number, caller, node.name, intention, True)
    elif node.input is not None:
        named = isinstance(node.input, dict)
        text = f"{node.name}({arguments(node.input)})" if named else readable(node.input)
        yield _Turn(node.opened, node.number, caller, node.name, text, not named)
    if node.closed and (node.error or node.status == "done"):
        is_prose = isinstance(reply, str) and node.kind != "tool"
        text = node.error or readable(reply)
        yield _Turn(node.closed, node.number, node.name, caller, text, is_prose)
