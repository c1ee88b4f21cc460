"""What a fork does with each call of the run that it starts from."""

from __future__ import annotations

import bisect
import enum
import math
from collections.abc import Iterator, Sequence

from oxynb.base.errors import CallError, Failure
from oxynb.records.node import FINISHED, JOINED, Node
from oxynb.runtime.fork.dependence import Ends, Starts

GRACE_SECONDS = 0.25
LONGEST_STALL_SECONDS = 10.0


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
        self.horizon = chosen.closed if chosen and chosen.closed else math.inf
        if chosen and JOINED in chosen.marks:  # its caller hears from it while it works
            self.horizon = chosen.marks[JOINED]
        self.ancestors = self._above([chosen] if chosen else [])
        way = [*(self.nodes[number] for number in self.ancestors), *filter(None, [chosen])]
        self._way = {node.parent_number: Ends([node]) for node in way}  # by caller
        extending = [node for node in self.nodes if node.extends]
        self._must_enter = self._above(extending) | {node.number for node in extending}
        # Joined calls hear of each other at any time, so there only the clock can tell.
        joined = (node for node in self.nodes if JOINED in node.marks)
        self.by_clock = {node.parent_number for node in joined} & self.ancestors
        self.dependent: set[int] = set()  # the chosen node's own calls, and all that come after it
        self.late: set[int] = set()  # calls that now give what came after they were stopped
        self._handled: dict[int, set[int]] = {}
        self._moments: dict[int, list[tuple[int, float]]] = {}
        self.fates: list[Fate] = []
        self._actors: dict[float, Node] = {}  # by tick: whose own code must run to get there
        for node in self.nodes:
            self._place(node)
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

    def leads_to_chosen(self, node: Node) -> bool:
        return node is self.chosen or node.number in self.ancestors

    def _place(self, node: Node) -> None:
        """Settle whether a call depends on the chosen one."""
        caller = node.parent_number
        if self.chosen is None or caller is None or self.leads_to_chosen(node):
            return
        if caller in self.by_clock:
            self.by_clock.add(node.number)
            comes_after = node.opened > self.horizon
        else:
            comes_after = caller in self._way and self._way[caller].precede(node)
        if comes_after or caller in self.dependent or caller == self.chosen.number:
            self.dependent.add(node.number)

    def last_tick(self, node: Node) -> float:
        """Up to when a call that is entered goes as it did the first time."""
        is_affected = self.leads_to_chosen(node) or node.number in self.by_clock
        return self.horizon if is_affected else math.inf

    def _fate(self, node: Node) -> Fate:
        if node is self.chosen:
            return Fate.CHOSEN
        if node.number in self.dependent:
            return Fate.LIVE
        if node.parent_number is not None and self.fates[node.parent_number] is not Fate.ENTER:
            return self.fates[node.parent_number]
        if node.number in self.ancestors or node.number in self._must_enter or JOINED in node.marks:
            return Fate.ENTER
        # A tool's own code may have had an effect, so it is not run for the sake of its calls.
        calls = bool(self.children[node.number])
        is_whole = node.kind == "tool" or not calls
        if self.chosen is None:
            is_past = node.status != "done" and self._was_handled(node)
            is_reused = node.status == "done" or is_past
        else:
            is_past = node.closed is not None and node.closed < self.chosen.opened
            is_reused = is_past or is_whole
            if node.status == "cancelled" and node.kind == "tool" and not is_past:
                is_past = self._was_handled(node) or self._ends_by_itself(node.parent_number)
        if is_reused and node.status in FINISHED:
            return Fate.REUSE
        if is_past and (node.kind == "tool" or (self.chosen and not calls)):
            return Fate.ABANDON
        if node.finished_late:
            self.late.add(node.number)
            return Fate.REUSE
        return Fate.ENTER if calls or node.input_edited else Fate.LIVE

    def _ends_by_itself(self, number: int | None) -> bool:
        call = self.nodes[number or 0]
        return call.status in FINISHED and self.last_tick(call) == math.inf

    def _was_handled(self, node: Node) -> bool:
        """Whether its caller took its failure or gave it up, and went on to make other calls."""
        if (caller := node.parent_number) is None:
            return False
        if caller not in self._handled:
            siblings = [each for each in self.children[caller] if each.number not in self.dependent]
            fatal = self.nodes[caller].error
            # The caller's own error is this one, or was raised while it handled this one.
            failed = (each for each in reversed(siblings) if each.error and fatal)
            cause = next((c for c in failed if c.error == fatal or _led_to(c, fatal)), None)
            # What the cause cut short, or the end of the run, was not given up by choice.
            ended = (cause.closed or 0) if cause else math.inf
            starts = Starts(siblings)
            # A fork that ended too soon lacks the calls that followed a failure which it replayed.
            is_cut_short = bool(self.nodes[0].unreplayed)
            self._handled[caller] = {
                each.number
                for each in siblings
                if each is not cause
                and (starts.follow(each) or (is_cut_short and each.reused and each.error))
                and (each.status in FINISHED or (each.closed or 0) < ended)
            }
        return node.number in self._handled[caller]

    def ticks(self, node: Node) -> list[int]:
        """The moments of a call whose order the fork keeps."""
        fate = self.fates[node.number]
        if fate is Fate.LIVE:
            return []
        ticks = [node.opened]
        if fate is not Fate.CHOSEN:
            ticks += [*(change.tick for change in node.changes), *node.marks.values()]
        if fate is Fate.REUSE:
            return [*ticks, node.closed] if node.closed else ticks
        if node.closed and self.chosen and (node.status in FINISHED or node.closed < self.horizon):
            ticks.append(node.closed)
        last = self.last_tick(node)
        return [tick for tick in ticks if tick <= last]

    def all_ticks(self) -> list[float]:
        return list(self._actors)

    def subtree(self, node: Node) -> Iterator[Node]:
        waiting = [node]
        while waiting:
            node = waiting.pop()
            yield node
            waiting += self.children[node.number]

    def tools_run(self, node: Node) -> list[Node]:
        """The calls to tools, at or below a call, that took effect or may have, in their order."""
        tools = (each for each in self.subtree(node) if each.kind == "tool")
        ran = (each for each in tools if each.status in ("done", "failed") or each.outlived)
        return sorted(ran, key=lambda each: each.number)

    def is_owed(self, tool: Node) -> bool:
        """Whether a tool's call must not happen a second time, unless a person says so."""
        if self.leads_to_chosen(tool) or tool.number in self.dependent:
            return False
        return tool.outlived or self.fates[tool.number] in (Fate.REUSE, Fate.ABANDON)

    def is_joined_beside(self, call: Node) -> bool:
        """Whether this is a joined call beside the chosen node, and was set going before it."""
        is_beside = JOINED in call.marks and call.parent_number in self.ancestors
        is_beside = is_beside and call.number in self.by_clock
        return is_beside and bool(call.strand) and call.strand[-1] < self.horizon

    def run_again(self) -> list[Node]:
        """The tools that ran in the original, and that the fork is to run as they come."""
        beside = filter(self.is_joined_beside, self.nodes)
        spared = {tool.number for call in beside for tool in self.tools_run(call)}
        ran = self.tools_run(self.nodes[0])
        return [tool for tool in ran if not self.is_owed(tool) and tool.number not in spared]

    def patience(self, tick: float) -> float:
        """How long to wait for a moment: about as long as it took to come the first time."""
        actor = self._actors.get(tick, self.nodes[0])
        if actor.number not in self._moments:
            self._moments[actor.number] = sorted(
                (at, when)
                for node in (actor, *self.children[actor.number])
                for at, when in ((node.opened, node.started), (node.closed, node.ended))
                if at is not None and when is not None
            )
        moments = self._moments[actor.number]
        after = min(bisect.bisect_left(moments, (tick, 0.0)), len(moments) - 1)
        gap = moments[after][1] - moments[max(after - 1, 0)][1]
        return GRACE_SECONDS + min(2 * gap, LONGEST_STALL_SECONDS)


def _led_to(node: Node, failure: Failure | None) -> bool:
    return failure is not None and f"{CallError.__name__}: {node.error}\n" in failure.traceback
