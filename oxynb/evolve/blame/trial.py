"""One trial: a fork in which some calls are changed, and nothing else is let change the world."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from oxynb.agents.remote import RemoteAgent
from oxynb.agents.steps.human import HumanAgent
from oxynb.base.errors import Denied
from oxynb.evolve.blame.calls import Counterparts, InputKeys, result_key, suspects_of
from oxynb.evolve.blame.remedies import Proceed, Remedy
from oxynb.llms.others import HumanLLM
from oxynb.records.node import FINISHED, Node
from oxynb.records.trace import Trace
from oxynb.records.values import NotKept
from oxynb.runtime.context import Call
from oxynb.runtime.debug.debugger import UNSET
from oxynb.runtime.fork.branching import prepare_fork
from oxynb.runtime.fork.standing_in import borrow, component_of, is_refused, replay
from oxynb.runtime.mas import MAS
from oxynb.runtime.options import RunOptions
from oxynb.runtime.oxy import Aspect, Oxy
from oxynb.runtime.run import Run

Numbers = frozenset[int]  # of calls in the run that failed


@dataclass(frozen=True)
class Change:
    """The calls in `mended` get the remedy, and those in `afresh` are made again.

    Any other gives what it gave, unless its input is new. With `onward`, a call that the first run
    never made gets the remedy too. The fork starts at the lowest call that holds all of `at`.
    """

    remedy: Remedy
    mended: Numbers
    afresh: Numbers = frozenset()
    at: Numbers = frozenset()
    onward: bool = False


@dataclass(eq=False)
class Trial:
    """One fork of a search, with why it was made and how it came out."""

    run: Run
    purpose: str
    passed: bool | None = None  # until it has ended
    reason: str = ""  # the scorer's
    places: dict[int, Node] = field(default_factory=dict, repr=False)  # by suspect: its call here
    live: list[Node] = field(default_factory=list, repr=False)  # the models and tools that ran
    asked: set[Node] = field(default_factory=set, repr=False)  # those, and their callers
    held_back: list[Node] = field(default_factory=list, repr=False)  # simulated, or else denied

    @property
    def turns(self) -> int:
        """How many times it asked a model."""
        return sum(node.kind == "llm" for node in self.live)


def is_a_person(oxy: Oxy) -> bool:
    return isinstance(oxy, (HumanAgent, HumanLLM))


def has_effects(oxy: Oxy) -> bool:
    is_guarded = oxy.kind == "tool" and (oxy.confirm or not oxy.repeatable)
    return is_guarded or is_a_person(oxy) or isinstance(oxy, RemoteAgent)


class Scene:
    """The run that failed, and what its trials may do."""

    def __init__(self, mas: MAS, run: Run, allow: Collection[str], against: Run | None) -> None:
        self.mas, self.run, self.allow = mas, run, allow
        self.trace, self.input_key = Trace(run), InputKeys()
        self.result_key = functools.cache(result_key)  # only for calls that have ended
        self.records = [self.trace, *([Trace(against)] if against else [])]
        self.allowed_calls: list[Node] = []  # that have really been made, in its trials
        self.suspects = {node.number: node for node in suspects_of(self.trace, self._may_enter)}

    def _may_enter(self, tool: str) -> bool:
        definitions = self.mas.definitions()
        foreign = getattr(definitions[self.run.name], "repeatable_tools", ())
        is_harmless = tool in definitions and not has_effects(definitions[tool])
        return is_harmless or tool in (*self.allow, *foreign)

    def approve(self, node: Node) -> Any:
        """No person is asked. What has not been allowed meets the guard next."""
        approver = self.mas.approver if node.name in self.allow else None
        return approver(node) if approver else True

    def guarded(self) -> list[str]:
        """The names in its run that a person may allow. Another framework's may not need that."""
        definitions = self.mas.definitions()
        return [
            name
            for name, kind in dict.fromkeys((node.name, node.kind) for node in self.trace.nodes)
            if (kind == "tool" and not self._may_enter(name))
            or isinstance(definitions.get(name), RemoteAgent)
        ]

    def start(self, change: Change, purpose: str, aspects: Iterable[Aspect]) -> Trial:
        director, cache = _Director(self, change), self.mas.cache
        options = RunOptions(
            aspects=[director.direct, *aspects, _Guard(self, director)],
            approver=self.approve,
            cache=None if cache and cache.strict else False,
            subscribers=(),
            isolated=True,
            store=False,
        )
        node = self._holder_of(change.at or change.mended)
        fork = prepare_fork(self.mas, self.run, node, UNSET, UNSET, options, attended=False)
        fork.run.fork_reason = f"blame: {purpose}"
        director.begin(trial := Trial(fork.run, purpose))
        fork.launch()
        return trial

    def _holder_of(self, numbers: Numbers) -> int:
        """The lowest call that all of these are in. A caller's number is below its callee's."""
        found = set(numbers) or {0}
        while len(found) > 1:
            found.remove(last := max(found))
            found.add(self.trace.nodes[last].parent_number or 0)
        return found.pop()


class _Director:
    """Decides, before all other aspects, whether a call is mended, replayed or made."""

    def __init__(self, scene: Scene, change: Change) -> None:
        self._scene, self._change = scene, change

    def begin(self, trial: Trial) -> None:
        self.trial = trial
        self.counterparts = Counterparts(trial.run.nodes, self._scene.trace, self._scene.input_key)

    async def direct(self, call: Call, proceed: Proceed) -> Any:
        scene, change, ctx, node = self._scene, self._change, call.ctx, call.ctx.record
        record = self.counterparts.of(node)
        suspect = scene.suspects.get(record.number) if record else None
        is_delegated = node.number and ctx.run.nodes[node.parent_number or 0].kind == "llm"
        if is_delegated or is_refused(ctx) or component_of(ctx).always_runs:
            return await proceed()
        if suspect:
            self.trial.places[suspect.number] = node
        is_mended = suspect.number in change.mended if suspect else change.onward and not record
        with contextlib.suppress(NotKept):  # then it is made, if the guard lets it
            if is_mended and change.remedy.applies_to(suspect or node):
                return await change.remedy.answer(call, suspect, proceed)
            is_held = suspect and suspect.number not in change.afresh
            if suspect and is_held and scene.input_key(suspect) == scene.input_key(node):
                return await replay(ctx, [suspect, *scene.trace.below(suspect)])
        return await proceed()


class _Guard:
    """The last thing before a component's own code. It answers for those that have effects."""

    after_cache = True

    def __init__(self, scene: Scene, director: _Director) -> None:
        self._scene, self._director = scene, director

    async def __call__(self, call: Call, proceed: Proceed) -> Any:
        scene, oxy, node = self._scene, component_of(call.ctx), call.ctx.record
        if has_effects(oxy):
            if is_a_person(oxy) or oxy.name not in scene.allow:
                return await self._stand_in(call)
            with contextlib.suppress(NotKept):
                if earlier := self._settled(node):
                    return await replay(call.ctx, [earlier])
            if not oxy.permitted:  # or else its own calls are suspects, and must be made
                scene.allowed_calls.append(node)
        if node.kind in ("llm", "tool"):
            trial = self._director.trial
            trial.live.append(node)
            trial.asked |= {node, trial.run.nodes[node.parent_number or 0]}
        return await proceed()

    def _settled(self, node: Node) -> Node | None:
        """The same call, if it was refused, or did its work with no calls of its own."""
        scene = self._scene
        recorded = [each for trace, each in self._closest_first(node) if not any(trace.below(each))]
        made = (each for each in scene.allowed_calls if each.status == "done")
        for each in (*recorded, *made):
            if each.status != "failed" and scene.input_key(each) == scene.input_key(node):
                return each
        return None

    async def _stand_in(self, call: Call) -> Any:
        input_key, trial, node = self._scene.input_key, self._director.trial, call.ctx.record
        why = "it has no recorded result"
        for trace, record in self._closest_first(node):
            records = [record, *trace.below(record)]
            try:
                if input_key(record) == input_key(node):
                    return await replay(call.ctx, records)
                if record.status == "done":
                    output = await borrow(call.ctx, records)
                    call.ctx.note("It did not run. This result was recorded for another input.")
                    node.simulated = True
                    trial.held_back.append(node)
                    return output
            except NotKept as error:
                why = f"its result cannot be reused, since {error}"
        trial.held_back.append(node)
        raise Denied(f"Blame does not run {node.name!r}, and {why}.")

    def _closest_first(self, node: Node) -> list[tuple[Trace, Node]]:
        """The recorded calls to its component: with its input, and then in its place."""
        input_key, own = self._scene.input_key, self._director.counterparts.of(node)
        found = [
            (trace, each)
            for trace in self._scene.records
            for each in trace.nodes
            if (each.name, each.kind) == (node.name, node.kind) and each.status in FINISHED
        ]
        return sorted(found, key=lambda f: (input_key(f[1]) != input_key(node), f[1] is not own))
