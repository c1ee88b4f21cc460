"""A run's nodes, read as the dialogue that a model took part in."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from oxynb.records.answers import choices_of
from oxynb.records.messages import LLMRequest, ToolCall, calls_by
from oxynb.records.node import CONVERSATION, JOINED, Node
from oxynb.records.run import RunRecord
from oxynb.records.values import as_text

_SOURCES = re.compile(r"\n\nSources: \[\d.*\Z")


class Trace:
    def __init__(self, run: RunRecord) -> None:
        self.run, self.nodes = run, list(run.nodes)
        self.children = defaultdict[int | None, list[Node]](list)
        for node in self.nodes:
            self.children[node.parent_number].append(node)

    def below(self, node: Node) -> Iterator[Node]:
        for child in self.children[node.number]:
            yield child
            yield from self.below(child)

    def history(self, node: Node) -> Any:
        """The conversation that it had had before this run."""
        return self.run.starting_scopes.get(CONVERSATION, {}).get(node.name)

    def turns(self, node: Node) -> list[Node]:
        """The model calls that stand for it: its own, or the one that asked for a tool."""
        if node.kind == "llm":
            found = [node]
        elif node.kind == "tool":
            siblings = self.children[node.parent_number]
            found = [each for each in siblings if each.kind == "llm" and each.number < node.number]
            found = [each for each in found[-1:] if node.name in (c.name for c in calls_of(each))]
        else:
            calls = self.children[node.number]
            found = [call for call in calls if call.kind == "llm"]
            # Around another framework's agents, the last of them gave the answer.
            if node.kind == "agent" and not found and calls and calls[-1].kind == "agent":
                return [] if JOINED in calls[-1].marks else self.turns(calls[-1])
        return [each for each in found if isinstance(each.input, LLMRequest)]

    def offered(self, node: Node) -> list[Mapping[str, Any]]:
        return [tool["function"] for turn in self.turns(node)[:1] for tool in turn.input.tools]

    def first_call(self, node: Node) -> ToolCall | None:
        calls = [call for turn in self.turns(node)[:1] for call in calls_of(turn)]
        return next((c for c in calls if node.kind != "tool" or c.name == node.name), None)

    def answers(self, node: Node) -> list[str]:
        """The choices that its answer was held to, if it was."""
        return next((choices_of(turn.input.output_schema) for turn in self.turns(node)), [])

    def routes(self, node: Node) -> tuple[list[str], str | None]:
        """Where it could have sent its request, and where it did."""
        if answers := self.answers(node):
            said = as_text(node.output)
            return answers, next((a for a in answers if said == a or f'"{a}"' in said), None)
        names, call = [function["name"] for function in self.offered(node)], self.first_call(node)
        written = (str(turn.output).strip() for turn in self.turns(node)[:1])  # as a Router allows
        return names, call.name if call else next((each for each in written if each in names), None)


def calls_of(turn: Node) -> tuple[ToolCall, ...]:
    return calls_by(turn.output)


def uncited(answer: Any) -> Any:
    """Without the list of sources, which its agent added and its model did not write."""
    return _SOURCES.sub("", answer) if type(answer) is str else answer
