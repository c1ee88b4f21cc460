"""Answers a fork's calls from the record of the run that it starts from."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from oxynb.base import threads
from oxynb.base.errors import CallError, Denied
from oxynb.records.node import FINISHED, Node
from oxynb.records.snapshots import snapshot
from oxynb.records.values import NotKept, as_text, excerpt, restore, revive
from oxynb.runtime.debug.debugger import UNSET, Decision, take_input
from oxynb.runtime.fork import remarks, reuse
from oxynb.runtime.fork.matching import ANY_BRANCH, Records, Visit
from oxynb.runtime.fork.plan import Fate
from oxynb.runtime.fork.point import Diverged, ForkPoint
from oxynb.runtime.fork.repeats import (
    ask_for_result,
    ask_to_repeat,
    debts_of,
    has_effects,
    place_of,
)
from oxynb.runtime.fork.sequencer import Sequencer
from oxynb.runtime.frame import Frame

Proceed = Callable[[Frame, Any], Awaitable[Any]]


class Replay:
    def __init__(self, point: ForkPoint) -> None:
        self.point, self._plan = point, point.plan
        self._sequencer = Sequencer(self._plan.all_ticks(), self._plan.patience)
        self._last_tick = max(self._plan.all_ticks(), default=0)
        self._visits: dict[Frame, Visit] = {}
        self._strays: dict[Frame, Visit] = {}  # calls that should have had a record, and have none
        self._wanted: set[Frame] = set()  # the chosen call, and those that come after it
        self._spare: dict[Frame, Records] = {}  # the tools that a joined call ran past the horizon
        self._settled: set[int] = set()  # the records that were reused, or that a person saw to
        self._debts = list(self._plan.nodes[0].unreplayed)
        self._reached = self._plan.chosen is None
        self._divergence = ""

    async def answer(self, frame: Frame, input: Any, proceed: Proceed) -> Any:
        if frame.parent is None:
            return await self._answer_root(frame, input, proceed)
        try:
            if record := self._match(frame, frame.parent):
                return await self._follow(frame, record, input, proceed)
            return await self._run(frame, None, input, proceed)
        finally:
            self._strays.pop(frame, None)
            self._wanted.discard(frame)

    async def _answer_root(self, frame: Frame, input: Any, proceed: Proceed) -> Any:
        try:
            output = await self._follow(frame, self._plan.nodes[0], input, proceed)
        except BaseException as error:
            frame.node.unreplayed = self._unreplayed()
            if isinstance(error, Exception):
                self._check_reached(f"it failed first ({error})")
                if self._plan.chosen is None:
                    remarks.tell_of_replayed_failure(frame.execution.run)
            raise
        self._check_reached("it ended first")
        return output

    def _unreplayed(self) -> tuple[str, ...]:
        """The tools whose results this fork ended too soon to take over."""
        tools = self._plan.tools_run(self._plan.nodes[0])
        left = (t for t in tools if self._plan.is_owed(t) and t.number not in self._settled)
        return (*self._debts, *(debt for tool in left for debt in debts_of(tool, self._plan.nodes)))

    def _check_reached(self, otherwise: str) -> None:
        if not self._reached:
            raise self.point.never_reached(self._divergence or otherwise)

    def _match(self, frame: Frame, caller: Frame) -> Node | None:
        visit, node = self._visits.get(caller), frame.node
        if visit is None:
            return None
        if visit.chosen.precede(node):
            self._wanted.add(frame)
            return None
        if record := visit.claim(frame):
            return record
        if self._plan.chosen and self._reached and visit.record.number in self._plan.by_clock:
            self._wanted.add(frame)
        elif expected := visit.expected(node):
            self._strays[frame] = visit
            if self._plan.fates[expected.number] is not Fate.LIVE or expected.outlived:
                remarks.tell_of_mismatch(frame, expected)
        if not visit.diverged:
            visit.diverged = True
            self._give_up(visit.record)
            if not self._divergence and visit.record.number in self._plan.ancestors:
                self._divergence = (
                    f"it diverged where {caller.node.name!r} called {node.name!r} with "
                    f"{excerpt(as_text(node.given), 120)}, which the first run did not"
                )
        return None

    def _give_up(self, record: Node, *, but: int | None = None) -> None:
        ticks = (tick for node in self._plan.subtree(record) for tick in self._plan.ticks(node))
        self._sequencer.give_up(tick for tick in ticks if tick != but)

    # What the rest of the run asks for.

    def scope_changed(self, frame: Frame) -> None:
        visit = self._visits.get(frame)
        if visit and visit.changes:
            threads.loop().call_soon_threadsafe(self._sequencer.give_up, [visit.changes.popleft()])

    async def await_mark(self, frame: Frame, name: str) -> None:
        if visit := self._visits.get(frame):
            await self._sequencer.take(visit.record.marks.get(name))

    async def await_reuse(self, frame: Frame, gather: str) -> None:
        """Before a gather cancels its calls: let those that are reused take over their records."""
        if (visit := self._visits.get(frame)) and (last := visit.last_reused_tick(gather)):
            await self._sequencer.pass_after(last)

    async def changes_to(self, frame: Frame, key: str) -> AsyncIterator[Any]:
        """What this call put under a key of its own scope the first time, each at its moment."""
        if (visit := self._visits.get(frame)) is None:
            return
        # An earlier attempt of the call has had those that are no longer listed.
        to_come = {tick for tick in visit.changes if tick < self._plan.last_tick(visit.record)}
        for change in visit.record.changes:
            if change.tick in to_come and (change.scope, change.path[0]) == ("node", key):
                await self._sequencer.take(change.tick)
                yield change.value

    async def caught_up(self) -> None:
        """Wait until all that is replayed has happened."""
        await self._sequencer.pass_after(self._last_tick)

    def finished(self, frame: Frame) -> None:
        if self.point.is_unedited:
            remarks.tell_if_unexplained(frame.execution.run, self._plan.nodes)

    # Each fate.

    async def _follow(self, frame: Frame, record: Node, input: Any, proceed: Proceed) -> Any:
        plan = self._plan
        fate = plan.fates[record.number]
        # Today's permissions come first, but a value that a person supplies runs nothing.
        newly_denied = isinstance(frame.refusal, Denied) and record.status != "denied"
        if plan.is_joined_beside(record):
            later = [tool for tool in plan.tools_run(record) if tool.number in plan.dependent]
            self._spare[frame] = Records(tool for tool in later if tool.status == "done")
        try:
            await self._sequencer.take(record.opened)
            if fate is Fate.CHOSEN:
                return await self._run_chosen(frame, record, input, proceed)
            if fate is Fate.LIVE or newly_denied:
                return await self._run_live(frame, record, input, proceed)
            if fate is Fate.ABANDON:
                await self._await_cancellation(frame, record)
                return await self._run(frame, record, input, proceed)
            is_late = record.number in plan.late
            is_at_hand = (record.status in FINISHED or is_late) and not frame.oxy.always_runs
            if fate is Fate.REUSE and is_at_hand:
                return await self._reuse(frame, record, input, proceed, is_late=is_late)
            return await self._run(frame, record, input, proceed)
        except asyncio.CancelledError:
            if record.kind == "tool" and plan.is_owed(record) and not frame.node.outlived:
                # A later fork of this fork must know that it has run.
                reuse.copy_work(record, frame)
                self._settled.add(record.number)
            raise
        finally:
            self._visits.pop(frame, None)
            self._spare.pop(frame, None)
            self._give_up(record)
            if frame.parent and (visit := self._visits.get(frame.parent)):
                if plan.leads_to_chosen(record):
                    visit.chosen.add(frame.node, frame.execution.tick())
                elif fate in (Fate.LIVE, Fate.ENTER) and record.status != "done":
                    visit.redone.add(frame.node, frame.execution.tick())

    async def _run_live(self, frame: Frame, record: Node, input: Any, proceed: Proceed) -> Any:
        if record.number in self._plan.dependent:
            self._wanted.add(frame)
        try:
            return await self._run(frame, record, input, proceed)
        finally:
            # It was unfinished at the chosen node. Ending sooner could change the way there.
            if record.opened < self._plan.horizon < (record.closed or 0):
                await self._sequencer.take(record.closed)

    async def _run(self, frame: Frame, record: Node | None, input: Any, proceed: Proceed) -> Any:
        """Run a call, unless it is a tool that would repeat its effect."""
        decision: Decision | None = Decision()
        if has_effects(frame):
            if spare := self._spare_record(frame):
                return await self._reuse(frame, spare, input, proceed)
            decision = await self._leave_to_run(frame, record, input)
        if decision is None:
            assert record is not None
            return await self._reuse(frame, record, input, proceed, is_late=True)
        return await self._as_decided(frame, record, decision, input, proceed)

    async def _as_decided(
        self, frame: Frame, record: Node | None, decision: Decision, input: Any, proceed: Proceed
    ) -> Any:
        if decision.ends_call:
            return decision.result()
        fate = record and self._plan.fates[record.number]
        if record and fate in (Fate.ENTER, Fate.REUSE) and decision.input is UNSET:
            return await self._enter(frame, record, input, proceed)
        return await proceed(frame, decision.input_or(input))

    def _spare_record(self, frame: Frame) -> Node | None:
        spare = next((self._spare[each] for each in frame.lineage() if each in self._spare), None)
        return spare.claim(frame, ANY_BRANCH) if spare else None

    async def _leave_to_run(self, frame: Frame, record: Node | None, input: Any) -> Decision | None:
        """Ask a person, if the tool may have run already. None means that its result has come."""
        top = next((f for f in frame.lineage() if f in self._wanted or f in self._strays), None)
        if top in self._wanted:
            if not self._plan.by_clock:  # a fork that is bound to fail must change nothing
                self._check_reached("it went past it")
            return Decision()
        earlier = record if record and record.outlived and self._plan.is_owed(record) else None
        if top is not None and earlier is None:
            due = self._strays[top].expected(top.node)
            if due and due.name == top.node.name and self._plan.leads_to_chosen(due):
                self._check_reached("it went past it")
            earlier = self._strays[top].claim_owed(top.node, frame.node.name)
        nodes = frame.execution.run.nodes
        debts = debts_of(frame.node, nodes) if self._debts else ()
        if earlier is None and not any(debt in self._debts for debt in debts):
            if record is not None and record.status not in ("failed", "denied"):
                remarks.tell_of_running_again(frame, record)
            return Decision()
        if record is not None:
            self._give_up(record)
        decision = await ask_to_repeat(frame, input, earlier, is_own=earlier is record)
        if earlier is None:
            for debt in {*debts} & {*self._debts}:
                self._debts.remove(debt)
        elif place_of(earlier, self._plan.nodes) == place_of(frame.node, nodes):
            self._settled.add(earlier.number)  # from another place, its own call may yet come
        return decision

    async def _run_chosen(self, frame: Frame, record: Node, input: Any, proceed: Proceed) -> Any:
        self._reached = frame.overrides.afresh = True
        self._wanted.add(frame)
        try:
            if self.point.output is not UNSET:
                frame.node.input, frame.node.input_edited = record.input, record.input_edited
                frame.node.output_edited = True
                return self.point.output_for(frame.oxy)
            self._repeat_edits(frame, record, self.point.input)
            output = await proceed(frame, input)
            if frame.overrides.edit is not None and self.point.input is not UNSET:
                raise Diverged(f"An aspect answered for {record.name!r}, so its edit was not used.")
            return output
        finally:
            await self._sequencer.take(record.closed)

    async def _enter(self, frame: Frame, record: Node, input: Any, proceed: Proceed) -> Any:
        self._visits[frame] = Visit(self._plan, record)
        # Had it not been approved, it would have made no call.
        frame.overrides.approved = bool(self._plan.children[record.number])
        try:
            self._repeat_edits(frame, record, UNSET)
            output = await proceed(frame, input)
        finally:
            self._give_up(record, but=record.closed)
            await self._sequencer.take(record.closed)
        if record.output_edited and record.closed and record.closed < self._plan.last_tick(record):
            frame.node.output_edited = True
            if record.error is not None:
                raise CallError(record.error)
            return frame.oxy.revive_output(record.output)
        return output

    def _repeat_edits(self, frame: Frame, record: Node, new_input: Any) -> None:
        """Do again what a person did to this call before it ran, and then any new edit."""
        calls = self._plan.children[record.number]
        for change in record.changes:
            if change.by_person and (not calls or change.tick < calls[0].opened):
                reuse.apply(frame, frame.node, change, revive(change.value, as_data=True))
                self.scope_changed(frame)

        def edit(input: Any) -> Any:
            if record.input_edited:
                try:
                    input = revive(record.input, as_data=True)
                except NotKept:
                    input = restore(record.input, snapshot(input), input)
            edited = input if new_input is UNSET else restore(new_input, snapshot(input), input)
            take_input(frame, input := frame.oxy.validate_input(frame.oxy.shape_input(edited)))
            return input

        if record.input_edited or new_input is not UNSET:
            frame.overrides.edit = edit

    async def _await_cancellation(self, frame: Frame, record: Node) -> None:
        records, values = list(self._plan.subtree(record)), {}
        with contextlib.suppress(NotKept):
            values = reuse.scope_values(records)
        self._settled.update(each.number for each in records)
        self._sequencer.give_up([record.closed])
        await reuse.play_back(frame, records, values, self._sequencer)
        await asyncio.sleep((record.ended or 0) - self._plan.nodes[0].started + 1)
        frame.node.reused = False

    async def _reuse(
        self, frame: Frame, record: Node, input: Any, proceed: Proceed, *, is_late: bool = False
    ) -> Any:
        records, has_output = list(self._plan.subtree(record)), is_late or record.status == "done"
        try:
            output, values = reuse.kept_by(frame, records, has_output=has_output)
        except NotKept as why:
            self._give_up(record)
            decision = await ask_for_result(frame, input, why)
            self._settled.add(record.number)
            return await self._as_decided(frame, record, decision, input, proceed)

        await reuse.play_back(frame, records, values, self._sequencer)
        await self._sequencer.take(record.closed)
        self._settled.update(each.number for each in records)
        if record.shares_scope:
            remarks.tell_of_sharing(frame)
        if record.error is not None and not has_output:
            reuse.fail_like(record, frame)
        if is_late:  # no aspect has seen this result yet
            frame.overrides.answer = frame.in_hand = (output,)
            return await proceed(frame, input)
        return output
