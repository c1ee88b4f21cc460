"""Which calls could have depended on which, judged by their strands (see base/strands.py).

A task that was started before a call ended was not waiting for that call, however late its own
calls came. So the calls of one `gather` never depend on each other, whichever finishes first.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from oxynb.base.strands import Strand
from oxynb.records.node import Node


def partings(node: Node) -> Iterator[tuple[Strand, int]]:
    """Each strand that a call came from, with the last tick at which it could hear from it."""
    for depth, tick in enumerate((*node.strand, node.opened)):
        yield node.strand[:depth], tick


class Ends:
    """When some calls of one caller ended, to tell which of its other calls come after them."""

    def __init__(self, ended: Iterable[Node] = ()) -> None:
        self._first: dict[Strand, int] = {}
        for node in ended:
            if node.closed is not None:
                self.add(node, node.closed)

    def add(self, node: Node, tick: int) -> None:
        for strand, _ in partings(node):
            self._first[strand] = min(tick, self._first.get(strand, tick))

    def precede(self, node: Node) -> bool:
        return any(self._first.get(strand, math.inf) < tick for strand, tick in partings(node))


class Starts:
    """When all the calls of one caller began, to tell which of them had a call come after it."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._last: dict[Strand, int] = {}
        for node in nodes:
            for strand, tick in partings(node):
                self._last[strand] = max(tick, self._last.get(strand, tick))

    def follow(self, node: Node) -> bool:
        closed = node.closed or math.inf
        return any(self._last[strand] > closed for strand, _ in partings(node))
