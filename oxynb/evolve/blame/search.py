"""The search: find a fork that passes, bisect towards the run that failed, and prove the result."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from oxynb.evolve.blame import bisection
from oxynb.evolve.blame.calls import result_key
from oxynb.evolve.blame.laboratory import Laboratory
from oxynb.evolve.blame.remedies import Remedy
from oxynb.evolve.blame.trial import Change, Scene, Trial
from oxynb.evolve.blame.verdict import Verdict
from oxynb.evolve.statistics import chance_of_lead
from oxynb.records.node import Node

# Three forks that pass against three that fail would come about by chance one time in 20.
PROOF_FORKS, BY_CHANCE = 3, 0.05
BY_CHANCE_IF_FLAKY = 0.01  # stricter, since the counts are looked at again after each pair
MOST_PAIRS = 12
MOST_CALLS = 3  # that must change together
# How much of a run is kept, in each try for a fork that passes. Keeping more leaves less to chance.
KEPT = (0, 0, 0.5, 0, 0.75, 0.25, 0, 0.5, 0.875, 0, 0.625, 0.375)
CLEARED = 0.02  # the weight of a suspect that a trial has spoken for
ENOUGH = 3  # the odds, beforehand, that the calls found so far are all that must change


class Search:
    def __init__(self, scene: Scene, verdict: Verdict, laboratory: Laboratory) -> None:
        self._scene, self._verdict, self._lab = scene, verdict, laboratory
        self._suspects = list(scene.suspects.values())
        self.again = Remedy(scene.trace, scene.input_key)
        self.rerun = self._onward(self.again, 0)

    async def find(self, better: Sequence[Remedy]) -> None:
        """Fill in the verdict, if a cause can be proved. `better` are the user's remedies."""
        await self._lab.run((self.rerun, "control: the whole run again"))
        # If it passes as it is, any change to an early call would seem to help.
        is_lucky = self._lab.passing(self.rerun) is not None
        for remedy in [self.again, *better] if is_lucky else [*better, self.again]:
            if remedy is self.again and better and not (is_lucky or self._may_be_luck()):
                continue
            if await self._find_passing(remedy) and await self._narrow(remedy):
                return

    def _may_be_luck(self) -> bool:
        return self._verdict.is_random or self._lab.count_with(self.again).passed > 0

    # 1. A fork that passes, however much is changed in it.

    def _onward(self, remedy: Remedy, kept: float) -> Change:
        rest = self._suspects[int(kept * len(self._suspects)) :]
        return Change(remedy, frozenset(node.number for node in rest), onward=True)

    async def _find_passing(self, remedy: Remedy) -> bool:
        lab, stop_at = self._lab, self._lab.forks_left // 2
        for tries, kept in enumerate(itertools.cycle(KEPT)):
            change = self._onward(remedy, kept)
            if remedy.passing or lab.forks_left < stop_at:
                break
            if tries == 2 and not self._verdict.is_random:
                break
            if tries or not lab.trials[change]:
                first = min(change.mended, default=0)
                which = f"each call from node {first} on" if kept else "every call"
                await lab.run((change, f"search: {which} is {remedy}"))
            if passing := lab.passing(change):
                remedy.learn_from(passing.run)
        return remedy.passing is not None

    # 2. The fewest calls that must change.

    async def _narrow(self, remedy: Remedy) -> bool:
        row = [node for node in self._suspects if remedy.applies_to(node)]
        row = row[::-1] if remedy.from_the_end else row
        while True:
            was_random = self._verdict.is_random
            needed = await self._needed(remedy, row)
            is_proved = bool(needed) and await self._prove(remedy, needed)
            if self._verdict.is_random == was_random:
                return is_proved
            self._verdict.nodes.clear()  # it took single trials at their word, so look again
            self._verdict.proof = self._verdict.changed = self._verdict.controls = None

    async def _needed(self, remedy: Remedy, row: list[Node]) -> list[Node]:
        """Each bisection finds the last call in the row that must change, given those found."""
        needed: list[Node] = []
        while isinstance(found := await self._bisect(remedy, row, needed), Node):
            if len(needed) == MOST_CALLS:
                return []
            needed, row = [*needed, found], row[: row.index(found)]
        if not found:
            return []
        for node in needed[:-1]:  # a slip may have made it seem needed
            others = [each for each in needed if each is not node]
            if await self._bisect(remedy, [node], others) is True:
                needed = others
        return sorted(needed, key=lambda node: node.closed or 0)

    async def _bisect(self, remedy: Remedy, row: list[Node], given: list[Node]) -> Node | bool:
        """The call at the boundary. True if those `given` are enough, and False if nothing is."""
        candidates = [node for node in row if remedy.might_mend(node)]
        changes = [
            self._mending(remedy, [*given, *row[:end]])
            for end in (0, *(row.index(node) + 1 for node in candidates))
        ]
        while True:
            weights = [self._weight(remedy, node) for node in candidates]
            odds = ENOUGH if given else CLEARED
            results = [
                bisection.Result(cut, bool(trial.passed), sum(n.kind == "llm" for n in trial.live))
                for cut, change in enumerate(changes)
                for trial in self._lab.trials[change]
            ]
            boundary, is_sure, cut = bisection.estimate(
                [odds * (sum(weights) or 1), *weights], results, is_random=self._verdict.is_random
            )
            is_pressed = self._lab.forks_left <= 2 * PROOF_FORKS and self._verdict.is_random
            if is_sure or (is_pressed and (not given or self._lab.passing(changes[0]))):
                if not is_sure and not given:
                    self._verdict.notes.append("The budget was too small to rule out other calls.")
                if is_sure and boundary == 0 and not self._lab.passing(changes[0]):
                    cut = 0
                else:
                    return candidates[boundary - 1] if boundary else boundary == 0 or not is_sure
            await self._lab.run((changes[cut], self._purpose(remedy, given, candidates[:cut])))

    def _weight(self, remedy: Remedy, suspect: Node) -> float:
        """Little, if it was harmless in a fork that passed, or came right by itself."""
        right = None if remedy.from_the_end else remedy.in_passing(suspect)
        for change, trials in self._lab.trials.items():
            for trial in trials:
                if (node := trial.places.get(suspect.number)) is None:
                    continue
                if trial.passed and result_key(node) == result_key(suspect):
                    return CLEARED
                is_by_itself = change.remedy is self.again or suspect.number not in change.mended
                if right and is_by_itself and result_key(node) == result_key(right):
                    return CLEARED
        return 1.0

    def _mending(self, remedy: Remedy, nodes: Sequence[Node]) -> Change:
        return Change(remedy, frozenset(node.number for node in nodes))

    def _purpose(self, remedy: Remedy, given: list[Node], run_of: list[Node]) -> str:
        parts = [f"node {node.number}" for node in given]
        if len(run_of) > 1:
            extent = "from node {} on" if remedy.from_the_end else "up to node {}"
            parts.append(f"each call {extent.format(run_of[-1].number)}")
        else:
            parts += [f"node {node.number}" for node in run_of]
        if not parts:
            return "control: every call is replayed"
        return f"{'search' if run_of else 'proof'}: {' and '.join(parts)} {_be(parts)} {remedy}"

    # 3. The proof: forks with that change, against forks with none.

    async def _prove(self, remedy: Remedy, needed: list[Node]) -> bool:
        lab, change = self._lab, self._mending(remedy, needed)
        if (proof := lab.passing(change)) is None:
            return False
        # A change has later calls made again, which may be all that it does. So a control does too.
        made = frozenset(n for n, node in proof.places.items() if node in proof.live)
        control = Change(self.again, frozenset(), made - change.mended, at=change.mended)
        both = (change, self._purpose(remedy, needed, [])), (control, "control: with no change")
        wanted = [each for each in both for _ in range(PROOF_FORKS - lab.count(each[0]).forks)]
        while True:
            if wanted and lab.forks_left:
                await lab.run(*wanted)
            changed, controls = lab.count(change), lab.count(control)
            chance = chance_of_lead(*changed, *controls)
            if chance <= (BY_CHANCE_IF_FLAKY if controls.passed else BY_CHANCE):
                break
            is_no_better = controls.passed * changed.forks >= changed.passed * controls.forks
            if not lab.forks_left or is_no_better or controls.forks >= MOST_PAIRS + PROOF_FORKS:
                if controls.passed or controls.forks < PROOF_FORKS:
                    return False
                self._verdict.notes.append(f"So few passed that it may be luck (p = {chance:.2f}).")
                break
            wanted = list(both) if controls.forks >= changed.forks else [both[1]]
        return self._conclude(remedy, needed, proof, change, control)

    def _conclude(
        self, remedy: Remedy, needed: list[Node], proof: Trial, change: Change, control: Change
    ) -> bool:
        if any(node.number not in proof.places for node in needed):
            return False
        verdict = self._verdict
        verdict.proof, verdict.nodes, verdict.remedy = proof, needed, str(remedy)
        verdict.changed, verdict.controls = self._lab.count(change), self._lab.count(control)
        return True


def _be(subjects: list[str]) -> str:
    return "are" if len(subjects) > 1 else "is"
