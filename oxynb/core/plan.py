"""What a fork does with each call of the run that it starts from."""

from __future__ import annotations

import bisect
import enum
import math
from collections.abc import Iterator, Sequence

from oxynb.core.errors import CallError, Failure
from oxynb.core.node import FINISHED, Node

GRACE_SECONDS = 0.25
LONGEST_STALL_SECONDS = 10.0

# The mark of a call that works on its caller's state, and so must run whenever its caller does.
JOINED = "joined"


class Fate(enum.Enum):
    REUSE = enum.auto()  # answered from the record, with all that it called
    ENTER = enum.auto()  # run again, so that its own calls can be told apart
    CHOSEN = enum.auto()
    ABANDON = enum.auto()  # it was cancelled, and is expected to be again
    LIVE = enum.auto()


class Plan:
    def __init__(self, nodes: Sequence[Node], chosen: Node | None) -> None:
        self.nodes, self.chosen = list(nodes), chosen
        self.children: dict[int, list[Node]] = {node.number: [] for node in self.nodes}
        for node in self.nodes[1:]:
            self.children[node.parent_number or 0].append(node)
        # What happened after the chosen node ended may have depended on it.
        self.horizon = chosen.closed if chosen and chosen.closed else math.inf
        self.ancestors = self._above([chosen] if chosen else [])
        extending = [node for node in self.nodes if node.extends]
        self._must_enter = self._above(extending) | {node.number for node in extending}
        self.fates: list[Fate] = []
        self._actors: dict[int, Node] = {}  # by tick: whose own code must run to get there
        for node in self.nodes:
            self.fates.append(self._fate(node))
            for tick in self.ticks(node):
                inside = tick != node.opened or node.parent_number is None
                self._actors[tick] = node if inside else self.nodes[node.parent_number or 0]

    def _above(self, nodes: Sequence[Node]) -> set[int]:
        found: set[int] = set()
        for node in nodes:
            while node.parent_number is not None and node.parent_number not in found:
                found.add(node.parent_number)
                node = self.nodes[node.parent_number]
        return found

    def _fate(self, node: Node) -> Fate:
        if node.parent_number is not None:
            above = self.fates[node.parent_number]
            if above is not Fate.ENTER:
                return Fate.REUSE if above is Fate.REUSE else Fate.LIVE
        calls = bool(self.children[node.number])
        must_enter = node.number in self._must_enter or JOINED in node.marks
        if must_enter and node is not self.chosen and node.opened < self.horizon:
            return Fate.ENTER
        if self.chosen is None:
            if node.status == "done" or (node.status in FINISHED and self._was_handled(node)):
                return Fate.REUSE
            return Fate.ENTER if calls or node.input_edited else Fate.LIVE
        if node is self.chosen:
            return Fate.CHOSEN
        if node.number in self.ancestors:
            return Fate.ENTER
        if node.opened > self.horizon:
            return Fate.LIVE
        earlier = node.closed is not None and node.closed < self.chosen.opened
        if node.status in FINISHED and (earlier or not calls):
            return Fate.REUSE
        if calls:
            return Fate.ENTER
        return Fate.ABANDON if earlier else Fate.LIVE

    def _was_handled(self, node: Node) -> bool:
        """Whether its caller took this failure and went on, so that later calls rest on it."""
        if node.parent_number is None or node.closed is None:
            return False
        siblings = self.children[node.parent_number]
        fatal = self.nodes[node.parent_number].error
        # The caller's own error is this one, or was raised while it handled this one.
        causes = (each for each in reversed(siblings) if each.error and fatal)
        cause = next((c for c in causes if c.error == fatal or _led_to(c, fatal)), None)
        return node is not cause and siblings[-1].opened > node.closed

    def ticks(self, node: Node) -> list[int]:
        """The moments of a call whose order the fork keeps."""
        fate = self.fates[node.number]
        if fate is Fate.LIVE:
            return []
        ticks = [node.opened]
        if fate is not Fate.CHOSEN:
            ticks += [*(change.tick for change in node.changes), *node.marks.values()]
        if node.closed is not None and (fate is Fate.REUSE or self.chosen is not None):
            ticks.append(node.closed)
        return ticks if fate is Fate.REUSE else [tick for tick in ticks if tick <= self.horizon]

    def all_ticks(self) -> list[int]:
        return list(self._actors)

    def subtree(self, node: Node) -> Iterator[Node]:
        waiting = [node]
        while waiting:
            node = waiting.pop()
            yield node
            waiting += self.children[node.number]

    def patience(self, tick: int) -> float:
        """How long to wait for a moment: about as long as it took to come the first time."""
        actor = self._actors[tick]
        moments = sorted(
            (at, when)
            for node in (actor, *self.children[actor.number])
            for at, when in ((node.opened, node.started), (node.closed, node.ended))
            if at is not None and when is not None
        )
        after = min(bisect.bisect_left(moments, (tick, 0.0)), len(moments) - 1)
        gap = moments[after][1] - moments[max(after - 1, 0)][1]
        return GRACE_SECONDS + min(2 * gap, LONGEST_STALL_SECONDS)


def _led_to(node: Node, failure: Failure | None) -> bool:
    return failure is not None and f"{CallError.__name__}: {node.error}\n" in failure.traceback
