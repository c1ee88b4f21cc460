"""Answers a fork's calls from the record of the run that it starts from."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from oxynb.core import threads
from oxynb.core.debugger import UNSET, checked_input, take_input
from oxynb.core.errors import CallError, Denied, InvalidValue, OxyError
from oxynb.core.events import warn
from oxynb.core.frame import Frame
from oxynb.core.node import FINISHED, Change, Node
from oxynb.core.oxy import Oxy
from oxynb.core.plan import Fate, Plan
from oxynb.core.snapshots import snapshot
from oxynb.core.turnstile import Turnstile
from oxynb.core.values import NotKept, as_text, excerpt, restore, revive

if TYPE_CHECKING:
    from oxynb.core.run import Run

Proceed = Callable[[Frame, Any], Awaitable[Any]]
_COPIED: tuple[str, ...] = ("given", "input", "usage", "notes", "input_edited", "output_edited")
_COPIED += ("model", "server", "practice", "prompts")


class Diverged(OxyError):
    """A fork never came to the node that it was to start from."""


@dataclass(slots=True)
class _Visit:
    """A recorded call that is running again, and what of its record is still unclaimed."""

    record: Node
    calls: dict[str, dict[str, deque[Node]]] = field(default_factory=dict)  # by name, then input
    changes: deque[int] = field(default_factory=deque)
    diverged: bool = False


class Replay:
    def __init__(
        self, run: Run, chosen: Node | None, input: Any, output: Any, today: Mapping[str, Oxy]
    ) -> None:
        if not run.nodes:
            raise InvalidValue("That run has made no call yet, so there is nothing to fork.")
        if input is not UNSET and output is not UNSET:
            raise InvalidValue("Give a fork input= or output=, not both.")
        if chosen is None and (input is not UNSET or output is not UNSET):
            raise InvalidValue("Say which node to edit: mas.fork(run, node, ...).")
        # A name inside a mounted system may mean another component than it does outside.
        self._plan = Plan(run.nodes, chosen)
        above = (today.get(run.nodes[number].name) for number in self._plan.ancestors)
        mounted = any(each is not None and each.system is not None for each in above)
        oxy = today.get(chosen.name) if chosen and not mounted else None
        if chosen and oxy and chosen.kind == "step" != oxy.kind:  # only its namesake
            oxy = None
        self._output_is_checked = oxy is not None
        if chosen and oxy and output is not UNSET:
            output = oxy.carry_over(oxy.validate_output(output), chosen.output)
        if chosen and oxy and input is not UNSET:
            with contextlib.suppress(NotKept):  # then it is checked when the real value is at hand
                checked_input(oxy, input, chosen.input, revive(chosen.input, as_data=True))
        self._original_input, self._input, self._output = run._input, input, output
        self._turnstile = Turnstile(self._plan.all_ticks(), self._plan.patience)
        self._late_ticks = itertools.count(max(self._plan.all_ticks(), default=0) + 1)
        self._visits: dict[Frame, _Visit] = {}
        self._reached = chosen is None
        self._divergence = ""
        self._untyped_input = False

    def __str__(self) -> str:
        if (chosen := self._plan.chosen) is None:
            return "carried on"
        for what, value in (("input", self._input), ("output", self._output)):
            if value is not UNSET:
                shown = "" if chosen.kind == "llm" else excerpt(as_text(snapshot(value)), 60)
                return f"{chosen.name}: {what} {shown or 'edited'}"
        return f"{chosen.name}: run again"

    def root_input(self) -> Any:
        root = self._plan.nodes[0]
        try:
            with contextlib.suppress(NotKept):
                return revive(root.given)
            if self._original_input is UNSET:
                self._untyped_input = True
            return revive(root.given, as_data=True)
        except NotKept as error:
            if self._original_input is not UNSET:
                return self._original_input
            if self._plan.chosen is root and self._input is not UNSET:
                return None
            raise InvalidValue(
                f"The run's own input cannot be given again: {error}. "
                "Fork from node 0, with input=."
            ) from None

    async def answer(self, frame: Frame, input: Any, proceed: Proceed) -> Any:
        if frame.parent is not None:
            record = self._match(frame, frame.parent)
            if record is None:
                return await proceed(frame, input)
            return await self._follow(frame, record, input, proceed)
        try:
            output = await self._follow(frame, self._plan.nodes[0], input, proceed)
        except Exception as error:
            self._check_reached(f"it failed first ({error})")
            self._explain_repeat(frame.execution.run)
            raise
        self._check_reached("it ended first")
        return output

    def _explain_repeat(self, run: Run) -> None:
        replayed = [node for node in run.nodes if node.reused and node.status == "failed"]
        if self._plan.chosen is None and replayed:
            name = replayed[-1].name
            warn(
                run,
                f"The failure of {name!r} was handled, so it is replayed. Fork there to run it.",
            )

    def _check_reached(self, otherwise: str) -> None:
        if not self._reached and (chosen := self._plan.chosen):
            advice = "Fork from an earlier node."
            if self._untyped_input:
                advice = "Its stored input comes back as plain data unless `input` is annotated."
            raise Diverged(
                f"The fork never reached node {chosen.number} ({chosen.name!r}): "
                f"{self._divergence or otherwise}. {advice}"
            )

    def _match(self, frame: Frame, caller: Frame) -> Node | None:
        visit = self._visits.get(caller)
        if visit is None:
            return None
        node, key = frame.node, frame.oxy.replay_key
        recorded = self._plan.children[visit.record.number]
        if node.name not in visit.calls:
            by_input = visit.calls.setdefault(node.name, {})
            for record in recorded:
                if record.name == node.name:
                    by_input.setdefault(key(record.given), deque()).append(record)
        if equal := visit.calls[node.name].get(key(node.given)):
            return equal.popleft()
        if not visit.diverged:
            visit.diverged = True
            self._give_up(visit.record)
            if not self._divergence and visit.record.number in self._plan.ancestors:
                self._divergence = (
                    f"it diverged where {caller.node.name!r} called {node.name!r} with "
                    f"{excerpt(as_text(node.given), 120)}, which the first run did not"
                )
        return None

    def _give_up(self, record: Node) -> None:
        subtree = self._plan.subtree(record)
        self._turnstile.give_up([tick for node in subtree for tick in self._plan.ticks(node)])

    def scope_changed(self, frame: Frame) -> None:
        visit = self._visits.get(frame)
        if visit and visit.changes:
            threads.loop().call_soon_threadsafe(self._turnstile.give_up, [visit.changes.popleft()])

    async def await_mark(self, frame: Frame, name: str) -> None:
        if visit := self._visits.get(frame):
            await self._turnstile.take(visit.record.marks.get(name))

    async def changes_to(self, frame: Frame, key: str) -> AsyncIterator[Any]:
        """What this call put under a key of its own scope the first time, each at its moment."""
        if (visit := self._visits.get(frame)) is None:
            return
        # An earlier attempt of the call has had those that are no longer listed.
        to_come = {tick for tick in visit.changes if tick < self._plan.horizon}
        for change in visit.record.changes:
            if change.tick in to_come and (change.scope, change.path[0]) == ("node", key):
                await self._turnstile.take(change.tick)
                yield change.value

    async def caught_up(self) -> None:
        """Wait until all that is replayed has happened."""
        await self._turnstile.take(next(self._late_ticks))

    async def _follow(self, frame: Frame, record: Node, input: Any, proceed: Proceed) -> Any:
        fate = self._plan.fates[record.number]
        # Today's permissions come first, but a value that a person supplies runs nothing.
        newly_denied = isinstance(frame.refusal, Denied) and record.status != "denied"
        try:
            await self._turnstile.take(record.opened)
            if fate is Fate.CHOSEN:
                return await self._run_chosen(frame, record, input, proceed)
            if fate is Fate.LIVE or newly_denied:
                return await self._run_live(frame, record, input, proceed)
            if fate is Fate.ABANDON:
                await self._await_cancellation(frame, record)
                return await proceed(frame, input)
            if fate is Fate.REUSE and record.status in FINISHED:
                return await self._reuse(frame, record, input, proceed)
            return await self._enter(frame, record, input, proceed)
        finally:
            self._visits.pop(frame, None)
            self._give_up(record)

    async def _run_live(self, frame: Frame, record: Node, input: Any, proceed: Proceed) -> Any:
        try:
            return await proceed(frame, input)
        finally:
            # It was unfinished at the chosen node. Ending sooner could change the way there.
            if record.opened < self._plan.horizon < (record.closed or 0):
                await self._turnstile.take(record.closed)

    async def _run_chosen(self, frame: Frame, record: Node, input: Any, proceed: Proceed) -> Any:
        self._reached = frame.retried = True
        try:
            if self._output is not UNSET:
                frame.node.input, frame.node.input_edited = record.input, record.input_edited
                frame.node.output_edited = True
                if self._output_is_checked:
                    return self._output
                return frame.oxy.carry_over(frame.oxy.validate_output(self._output), record.output)
            self._repeat_edits(frame, record, self._input)
            output = await proceed(frame, input)
            if frame.edit is not None and self._input is not UNSET:
                raise Diverged(f"An aspect answered for {record.name!r}, so its edit was not used.")
            return output
        finally:
            await self._turnstile.take(record.closed)

    async def _enter(self, frame: Frame, record: Node, input: Any, proceed: Proceed) -> Any:
        self._visits[frame] = _Visit(record, changes=deque(c.tick for c in record.changes))
        frame.approved = bool(self._plan.children[record.number])  # or it would have made no call
        try:
            self._repeat_edits(frame, record, UNSET)
            output = await proceed(frame, input)
        finally:
            self._turnstile.give_up(
                tick
                for node in self._plan.subtree(record)
                for tick in self._plan.ticks(node)
                if tick != record.closed
            )
            await self._turnstile.take(record.closed)
        if record.output_edited and record.closed and record.closed < self._plan.horizon:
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
                _apply(frame, frame.node, change, revive(change.value, as_data=True))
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
            frame.edit = edit

    async def _await_cancellation(self, frame: Frame, record: Node) -> None:
        frame.node.reused = True
        for change in record.changes:
            await self._turnstile.take(change.tick)
            with contextlib.suppress(NotKept):
                _apply(frame, frame.node, change, revive(change.value))
        self._turnstile.give_up([record.closed])
        await asyncio.sleep((record.ended or 0) - self._plan.nodes[0].started + 1)
        frame.node.reused = False

    async def _reuse(self, frame: Frame, record: Node, input: Any, proceed: Proceed) -> Any:
        records = list(self._plan.subtree(record))
        try:
            if record.mutates:
                raise NotKept("it changed its input in place")
            output = frame.oxy.revive_output(record.output) if record.status == "done" else None
            values = {
                change.tick: revive(change.value)
                for each in records
                for change in each.changes
                if change.scope != "node"
            }
        except NotKept as error:
            return await self._ask_for(frame, record, input, proceed, error)

        execution, copies = frame.execution, {record.number: frame.node}
        _copy(record, frame.node)
        moments: list[tuple[int, Node, Change | str | None]] = []
        for each in records:
            moments += [(change.tick, each, change) for change in each.changes]
            moments += [(tick, each, mark) for mark, tick in each.marks.items()]
            if each is not record:
                moments += [(tick, each, None) for tick in (each.opened, each.closed) if tick]
        try:
            for tick, each, what in sorted(moments, key=lambda moment: moment[0]):
                await self._turnstile.take(tick)
                if isinstance(what, Change):
                    _apply(frame, copies[each.number], what, values.get(tick))
                elif what is not None:
                    copies[each.number].marks[what] = execution.tick()
                elif tick == each.opened:
                    parent = copies[each.parent_number or 0]
                    copy = execution.open_node(parent, each.name, each.kind, each.given)
                    copies[each.number] = copy
                    _copy(each, copy)
                    execution.emit("opened", copy)
                else:
                    copy = copies[each.number]
                    copy.output, copy.error = each.output, each.error
                    execution.close_node(copy, each.status)
        finally:
            for copy in copies.values():
                if copy.closed is None and copy is not frame.node:
                    execution.close_node(copy, "cancelled")
        await self._turnstile.take(record.closed)
        if record.error is not None:
            frame.was_denied = record.status == "denied"
            raise CallError(record.error)
        return output

    async def _ask_for(
        self, frame: Frame, record: Node, input: Any, proceed: Proceed, why: NotKept
    ) -> Any:
        self._give_up(record)
        frame.note(f"Its result cannot be reused: {why}. Run it again, or supply an output.")
        decision = await frame.execution.debugger.pause(frame, "stand-in", input)
        if decision.ends_call:
            return decision.result()
        if decision.input is not UNSET:
            return await proceed(frame, decision.input)
        return await self._enter(frame, record, input, proceed)


def _copy(record: Node, node: Node) -> None:
    for name in _COPIED:
        setattr(node, name, getattr(record, name))
    node.reused, node.mutates = True, record.mutates


def _apply(frame: Frame, node: Node, change: Change, value: Any) -> None:
    if change.scope != "node" or not node.reused:
        frame.store(change.scope).apply(change, value)
    node.changes.append(change._replace(tick=frame.execution.tick()))
