"""What a model's turns say of its tools' calls, where the tools' own spans say too little."""

from __future__ import annotations

import itertools
from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from typing import Any

from oxynb.adapters.traces.messages import tool_input
from oxynb.adapters.traces.spans import Span
from oxynb.adapters.traces.tree import new_node
from oxynb.records.node import Node
from oxynb.records.trace import calls_of

_NO_SPAN = "It has no span. Its result is taken from the model's next request."


def with_tool_calls(siblings: Sequence[Span], traced: Collection[str]) -> list[Node]:
    """Their nodes, and one for each call to a tool that is not among the `traced` names.

    A client's instrumentor sees no tools, only their results in the next request.
    """
    results = _results([span.node for span in siblings if span.node.kind == "llm"])
    nodes, asked = list[Node](), dict[str, Any]()
    for span in siblings:
        nodes.append(node := span.node)
        if node.kind == "tool" and not isinstance(node.input, dict):  # LangChain's may be one value
            given = asked.get(span.call_id, node.input)
            node.input = {} if given is None else tool_input(given)
        for call in calls_of(node) if node.kind == "llm" else ():
            asked[call.id] = call.arguments
            if call.name not in traced and results[call.id]:
                input, output = tool_input(call.arguments), results[call.id].popleft()
                nodes.append(new_node(call.name, "tool", input, output, node.ended or 0))
                nodes[-1].notes = (_NO_SPAN,)
    return nodes


def _results(turns: Sequence[Node]) -> defaultdict[str, deque[Any]]:
    """By the ids of their calls, which some servers use again in every turn."""
    results = defaultdict[str, deque[Any]](deque)
    for turn in turns:
        latest = reversed(turn.input.messages)
        for message in itertools.takewhile(lambda each: each["role"] != "assistant", latest):
            if message["role"] == "tool":
                results[message["tool_call_id"]].append(message["content"])
    return results
