"""Makes a trial: an ordinary fork, with two aspects that decide how each call is answered."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any

from oxynb.base.errors import Denied
from oxynb.evolve.blame.calls import Counterparts
from oxynb.evolve.blame.remedies import Proceed
from oxynb.evolve.blame.scene import Scene, has_effects, is_a_person
from oxynb.evolve.blame.trial import Change, Numbers, Trial
from oxynb.records.node import FINISHED, Node
from oxynb.records.trace import Trace
from oxynb.records.values import NotKept
from oxynb.runtime.context import Call
from oxynb.runtime.debug.debugger import UNSET
from oxynb.runtime.fork.branching import prepare_fork
from oxynb.runtime.fork.standing_in import borrow, component_of, is_refused, replay
from oxynb.runtime.options import RunOptions
from oxynb.runtime.oxy import Aspect


def start_trial(scene: Scene, change: Change, purpose: str, aspects: Iterable[Aspect]) -> Trial:
    director, cache = _Director(scene, change), scene.mas.cache
    options = RunOptions(
        aspects=[director.direct, *aspects, _Guard(scene, director)],
        approver=scene.approve,
        cache=None if cache and cache.strict else False,
        subscribers=(),
        isolated=True,
        store=False,
    )
    node = _holder_of(scene, change.at or change.mended)
    fork = prepare_fork(scene.mas, scene.run, node, UNSET, UNSET, options, attended=False)
    fork.run.fork_reason = f"blame: {purpose}"
    director.begin(trial := Trial(fork.run, purpose))
    fork.launch()
    return trial


def _holder_of(scene: Scene, numbers: Numbers) -> int:
    """The lowest call that all of these are in. A caller's number is below its callee's."""
    found = set(numbers) or {0}
    while len(found) > 1:
        found.remove(last := max(found))
        found.add(scene.trace.nodes[last].parent_number or 0)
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
