"""Matching the calls that a model asked for with the spans of the tools that ran."""

from __future__ import annotations

import itertools
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

from oxynb.adapters.traces.messages import tool_input
from oxynb.adapters.traces.spans import Span
from oxynb.adapters.traces.tree import new_node
from oxynb.records.messages import ToolCall
from oxynb.records.node import Node
from oxynb.records.trace import calls_of

_NO_SPAN = "It has no span. Its result is taken from the model's next request."


def with_tool_calls(siblings: Sequence[Span]) -> list[Node]:
    """Their nodes, and one for each call that has a result but no span.

    A client's instrumentor sees no tools, only their results in the next request.
    """
    unclaimed, results = defaultdict[str, list[Span]](list), defaultdict[str, deque[Any]](deque)
    for span in siblings:
        if span.node.kind != "llm":
            unclaimed[span.node.name].append(span)
            continue
        latest = reversed(span.node.input.messages)
        for message in itertools.takewhile(lambda each: each["role"] != "assistant", latest):
            if message["role"] == "tool":
                results[message["tool_call_id"]].append(message["content"])
    nodes = []
    for span in siblings:
        nodes.append(turn := span.node)
        for call in calls_of(turn) if turn.kind == "llm" else ():
            result = results[call.id].popleft() if results[call.id] else None
            if ran := _claim(call, turn, unclaimed[call.name]):
                if ran.kind == "tool" and not isinstance(ran.input, dict):
                    ran.input = call.arguments
            elif result is not None:
                at = turn.ended or turn.started
                nodes.append(new_node(call.name, "tool", call.arguments, result, at))
                nodes[-1].notes = (_NO_SPAN,)
    for node in nodes:
        if node.kind == "tool":
            node.input = {} if node.input is None else tool_input(node.input)
    return nodes


def _claim(call: ToolCall, turn: Node, spans: list[Span]) -> Node | None:
    """The span with its id, or else the first since its turn."""
    since = (at for at, span in enumerate(spans) if span.node.started >= turn.started)
    same = (at for at, span in enumerate(spans) if span.call_id == call.id)
    found = next(itertools.chain(same, since), None)
    return None if found is None else spans.pop(found).node
