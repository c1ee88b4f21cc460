"""The record of a run: plain data, which a store can take whole."""

from __future__ import annotations

import operator
import os
import random
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from oxynb.base.clock import timestamp
from oxynb.base.errors import Failure, NotFound, did_you_mean
from oxynb.records.conversations import is_conversation, last_request
from oxynb.records.messages import LLMRequest, Usage, text_of
from oxynb.records.node import Node, Status
from oxynb.records.prices import is_uncounted
from oxynb.records.values import as_text, excerpt

NodeRef = Node | str | int

# Asking the system for each id would hand the GIL to another thread at the start of every run.
_ids = random.Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_ids.seed)


def new_run_id() -> str:
    return _ids.randbytes(8).hex()


@dataclass(eq=False, repr=False)
class RunRecord:
    """A call with all the calls that it led to. It holds no component, task or connection."""

    id: str
    name: str  # of the component that was called
    session: str | None = None
    status: Status = "running"
    started: float = field(default_factory=timestamp)
    ended: float | None = None
    nodes: list[Node] = field(default_factory=list)  # every call so far, in starting order
    warnings: list[str] = field(default_factory=list)
    starting_scopes: dict[str, Mapping[Any, Any]] = field(default_factory=dict)
    forked_from: str | None = None  # a run's id
    forked_at: str | None = None  # a node's id in that run
    fork_reason: str = ""
    family: str = ""  # the id of the run at the root of its tree of forks

    def __post_init__(self) -> None:
        self.family = self.family or self.id

    @property
    def input(self) -> Any:
        """The recorded input of the run's top-level call."""
        return self.nodes[0].input if self.nodes else None

    @property
    def error(self) -> Failure | None:
        """Why it failed, if it did."""
        return self.nodes[0].error if self.status == "failed" and self.nodes else None

    def explain(self, failure: Failure) -> str:
        inside = f" in {failure.component!r}" if failure.component not in ("", self.name) else ""
        where = f"\n  {failure.where}" if failure.where else ""
        return f"{self.name!r} failed{inside}: {failure}{where}"

    @property
    def usage(self) -> Usage:
        """The tokens that this run spent. Its `uncounted` calls are not included."""
        return Usage.of_all([n.usage for n in self.nodes if not (n.reused or n.cached)])

    @property
    def uncounted(self) -> int:
        """How many of its calls used an unknown number of tokens."""
        return sum(is_uncounted(node) for node in self.nodes if node.server)

    @property
    def saved(self) -> Usage:
        """The tokens that it did not spend, thanks to a fork or the cache."""
        return Usage.of_all([n.usage for n in self.nodes if n.reused or n.cached])

    @property
    def practice(self) -> bool:
        """Whether the practice model, which is no language model, took part."""
        return any(map(operator.attrgetter("practice"), self.nodes))

    def node(self, which: NodeRef) -> Node:
        """The node `which`: an id, a number, a name, or `name#2` for the second with that name."""
        nodes = self.nodes
        text = which.id if isinstance(which, Node) else str(which)
        number = text.removeprefix(f"{self.id}-")
        if number.isdecimal() and int(number) < len(nodes):
            return nodes[int(number)]
        name, _, nth = text.rpartition("#")
        if not nth.isdecimal() or not name:
            name, nth = text, ""
        named = [node for node in nodes if node.name == name]
        if len(named) > 1 and not nth:
            raise NotFound(
                f"{name!r} was called {len(named)} times. "
                f"Choose one, from '{name}#1' to '{name}#{len(named)}'."
            )
        if not 0 < int(nth or 1) <= len(named):
            hint = did_you_mean(text, {node.name for node in nodes})
            raise NotFound(f"Run {self.id} has no node {text!r}.{hint}")
        return named[int(nth or 1) - 1]

    def walk(self) -> Iterator[tuple[Node, int]]:
        """The nodes with their depths, each directly followed by its own calls."""
        children: dict[int | None, list[Node]] = {}
        for node in list(self.nodes):
            children.setdefault(node.parent_number, []).append(node)
        stack = [(node, 0) for node in children.get(None, [])]
        while stack:
            node, depth = stack.pop()
            yield node, depth
            stack += [(child, depth + 1) for child in reversed(children.get(node.number, []))]

    def summary(self) -> dict[str, Any]:
        """What a list of runs shows. The bank keeps it, to list runs without their nodes."""
        root = nodes[0] if (nodes := self.nodes) else None
        result = root and (root.error or (as_text(root.output) if root.status == "done" else ""))
        asked = root and root.input
        if isinstance(asked, LLMRequest):
            asked = "".join(map(text_of, asked.messages[-1:]))
        elif type(asked) is list and is_conversation(asked):
            asked = last_request(asked).get("content")
        return {
            "input": "" if asked is None else excerpt(as_text(asked), 200),
            "output": excerpt(result or "", 200),
            "calls": len(nodes),
            "tokens": self.usage.total_tokens,
            "uncounted": self.uncounted,
            "practice": self.practice,
            "fork": self.fork_reason,
        }
