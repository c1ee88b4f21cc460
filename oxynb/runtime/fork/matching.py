"""Finds the record of each call that a fork makes."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterable

from oxynb.records.node import Node
from oxynb.runtime.fork.dependence import Ends
from oxynb.runtime.fork.plan import Fate, Plan
from oxynb.runtime.frame import Frame

ANY_BRANCH = None


class Records:
    """Recorded calls, each of which can be claimed once."""

    def __init__(self, records: Iterable[Node]) -> None:
        self.claimed: set[int] = set()
        self._by_name: dict[str, list[Node]] = {}
        self._by_input: dict[str, dict[tuple[str, str | None], deque[Node]]] = {}
        for record in records:
            self._by_name.setdefault(record.name, []).append(record)

    def claim(self, frame: Frame, *branches: str | None) -> Node | None:
        """The first with this call's name and input, in the first of these branches to have one."""
        node = frame.node
        if node.name not in self._by_name:
            return None
        if node.name not in self._by_input:
            table = self._by_input[node.name] = {}
            for record in self._by_name[node.name]:
                for place in itertools.product(_keys(frame, record), (record.branch, ANY_BRANCH)):
                    table.setdefault(place, deque()).append(record)
        for branch, key in itertools.product(branches, _keys(frame, node)):
            equal = self._by_input[node.name].get((key, branch))
            while equal:
                if (record := equal.popleft()).number not in self.claimed:
                    self.claimed.add(record.number)
                    return record
        return None


def _keys(frame: Frame, node: Node) -> list[str]:
    """The closest first."""
    key, hint = frame.oxy.replay_key(node.given), frame.oxy.replay_hint(node.given)
    return [f"{key} {hint}", key] if hint else [key]


class Visit:
    """A recorded call that is running again, and what of its record is still unclaimed."""

    def __init__(self, plan: Plan, record: Node) -> None:
        self.record, self._plan = record, plan
        calls = plan.children[record.number]
        self._calls = Records(sorted(calls, key=lambda call: call.number in plan.dependent))
        self._branches: dict[str | None, deque[Node]] = {}
        for call in calls:
            if call.number not in plan.dependent:
                for branch in (call.branch, ANY_BRANCH):
                    self._branches.setdefault(branch, deque()).append(call)
        self._knows_branches = any(call.branch for call in calls)  # older records do not
        self._owed: dict[str | None, dict[str, deque[tuple[Node, Node]]]] = {}
        self.changes = deque(change.tick for change in record.changes)
        self.diverged = False
        self.chosen = Ends()  # its call that led to the chosen node, once that has ended
        self.redone = Ends()  # its calls that had not ended well, and have now run again

    def claim(self, frame: Frame) -> Node | None:
        return self._calls.claim(frame, frame.node.branch, self._branch_of(frame.node))

    def _branch_of(self, node: Node) -> str | None:
        """Its branch of a gather, unless the code or the timing leaves no telling."""
        # Gathers that begin in asyncio's own tasks are numbered in the order that they come.
        if node.branch and len(node.strand) > node.branch.count("/"):
            return ANY_BRANCH
        if self._knows_branches and (
            node.branch.rstrip("/") in self.record.marks or self.redone.precede(node)
        ):
            return node.branch
        return ANY_BRANCH

    def expected(self, node: Node) -> Node | None:
        """The recorded call that was due where this unrecorded one was made, if any was."""
        due = self._branches.get(self._branch_of(node))
        while due and due[0].number in self._calls.claimed:
            due.popleft()
        return due[0] if due and not self.redone.precede(node) else None

    def claim_owed(self, stray: Node, name: str) -> Node | None:
        """A run of this tool that an unrecorded call may be about to repeat."""
        branch, plan = self._branch_of(stray), self._plan
        if branch not in self._owed:
            self._owed[branch] = {}
            for call in self._branches.get(branch, ()):
                for tool in plan.tools_run(call):
                    if plan.is_owed(tool) or plan.leads_to_chosen(call):
                        self._owed[branch].setdefault(tool.name, deque()).append((call, tool))
        owed = self._owed[branch].get(name)
        while owed:
            call, tool = owed.popleft()
            if call.number not in self._calls.claimed:
                return tool
        return None

    def last_reused_tick(self, gather: str) -> int | None:
        """When the last call of a gather ended that the fork answers from the record."""
        plan, calls = self._plan, self._plan.children[self.record.number]
        inside = (c for c in calls if c.branch.startswith(f"{gather}."))
        reused = (n for c in inside for n in plan.subtree(c) if plan.fates[n.number] is Fate.REUSE)
        return max((node.closed or 0 for node in reused), default=None)
