"""The calls that can be blamed, and how to know each of them again in another run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from oxynb.adapters.calls import steady
from oxynb.records.conversations import calls_in
from oxynb.records.messages import LLMRequest, calls_by, canonical_json, digest
from oxynb.records.node import FINISHED, JOINED, Node
from oxynb.records.trace import Trace
from oxynb.records.values import plain


def suspects_of(trace: Trace, may_run: Callable[[str], bool]) -> list[Node]:
    """The calls that do a run's work, in the order that they ended.

    Agents, flows and teams only pass values on, so the search goes into them. It goes into a tool
    only if that may run again.
    """

    def inside(node: Node) -> Iterator[Node]:
        calls = trace.children[node.number]
        is_closed = node.kind == "llm" or (node.kind == "tool" and not may_run(node.name))
        if calls and not is_closed:
            for call in calls:
                yield from inside(call)
        elif node.status in FINISHED and node.kind != "step" and JOINED not in node.marks:
            yield node

    return sorted(inside(trace.nodes[0]), key=lambda node: node.closed or 0)


def owner_of(node: Node, trace: Trace) -> Node:
    """Who answers for a call. For a model's turn, that is the agent or the flow that took it."""
    while node.kind in ("llm", "step") and node.parent_number is not None:
        node = trace.nodes[node.parent_number]
    return node


def result_key(node: Node) -> str:
    """Equal for two calls that came to the same, apart from the ids of a model's tool calls."""
    if node.status != "done":
        return f"{node.status} {node.error}"
    calls = [[call.name, plain(call.arguments)] for call in calls_by(node.output)]
    return canonical_json([str(node.output) if node.kind == "llm" else plain(node.output), calls])


class InputKeys:
    """Equal for two calls that were asked the same. Unlike a fork's, a prompt counts here."""

    def __init__(self) -> None:
        self._of_nodes: dict[Node, str] = {}
        # Each turn repeats the messages before it. An entry holds its message, so no id is reused.
        self._of_messages: dict[int, tuple[Mapping[str, Any], str]] = {}

    def __call__(self, node: Node) -> str:
        if node not in self._of_nodes:
            asked = node.given
            if isinstance(asked, LLMRequest):
                asked = [*map(self._of_message, asked.messages), asked.tools, asked.output_schema]
            self._of_nodes[node] = digest(canonical_json([node.name, plain(asked)]))
        return self._of_nodes[node]

    def _of_message(self, message: Mapping[str, Any]) -> str:
        if id(message) not in self._of_messages:
            said = canonical_json([message["role"], message.get("content"), *calls_in(message)])
            self._of_messages[id(message)] = message, digest(steady(said))
        return self._of_messages[id(message)][1]


class Counterparts:
    """For each call of one run, which may still be going, the call in its place in a record."""

    def __init__(self, nodes: list[Node], record: Trace, input_key: InputKeys) -> None:
        self._nodes, self._record, self._input_key = nodes, record, input_key
        self._found: list[Node | None] = [record.nodes[0]]
        self._unclaimed: dict[int, dict[str, list[Node]]] = {}  # by caller, and then by name

    def of(self, node: Node) -> Node | None:
        while len(self._found) <= node.number:
            self._found.append(self._claim(self._nodes[len(self._found)]))
        return self._found[node.number]

    def _claim(self, node: Node) -> Node | None:
        if (caller := self._found[node.parent_number or 0]) is None:
            return None
        if caller.number not in self._unclaimed:
            self._unclaimed[caller.number] = by_name = defaultdict[str, list[Node]](list)
            for call in self._record.children[caller.number]:
                by_name[call.name].append(call)
        namesakes, key = self._unclaimed[caller.number][node.name], self._input_key(node)
        # In the same branch of a gather before all else, and then with the same input.
        closest = min(
            namesakes,
            key=lambda each: (each.branch != node.branch, self._input_key(each) != key),
            default=None,
        )
        if closest is not None:
            namesakes.remove(closest)
        return closest
