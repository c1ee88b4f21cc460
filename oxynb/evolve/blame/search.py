"""The search: find a fork that passes, bisect towards the run that failed, and prove the result."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from oxynb.evolve.blame.laboratory import Laboratory, OutOfBudget
from oxynb.evolve.blame.proof import MOST_CALLS, PROOF_FORKS, prove
from oxynb.evolve.blame.remedies import Remedy
from oxynb.evolve.blame.row import Row
from oxynb.evolve.blame.scene import Scene
from oxynb.evolve.blame.verdict import Proof
from oxynb.records.node import Node

RERUNS = 7  # a fair coin gives tails so many times running one time in 128
SHARE_FOR_A_FIRST_PASS = 0.7  # of the forks that are left


class Search:
    def __init__(self, scene: Scene, laboratory: Laboratory) -> None:
        self._scene, self._lab = scene, laboratory
        self.notes: list[str] = []

    async def find(self, better: Sequence[Remedy]) -> Proof | None:
        """`better` are the remedies that the user gave."""
        lab, again = self._lab, self._lab.again
        everything = Row(self._scene, lab, again, self._row_for(again)[::-1])
        await lab.run((everything.changes[-1], "control: the whole run again"))
        # If it passes as it is, any change to an early call would seem to help.
        is_lucky = lab.count_with(again).passed > 0
        for remedy in [again, *better] if is_lucky else [*better, again]:
            if remedy is again and better and not (lab.is_random or lab.count_with(again).passed):
                continue
            if await self._find_passing(remedy) and (proof := await self._narrow(remedy)):
                return proof
        return None

    def _row_for(self, remedy: Remedy) -> list[Node]:
        return [node for node in self._scene.suspects.values() if remedy.applies_to(node)]

    async def _find_passing(self, remedy: Remedy) -> bool:
        """First with every call changed. Then with the first ones kept, so that fewer can slip."""
        if remedy.passing:
            return True
        lab, most = self._lab, SHARE_FOR_A_FIRST_PASS * self._lab.forks_left
        suspects = self._row_for(remedy)[::-1]
        row = Row(self._scene, lab, remedy, suspects, onward=remedy is not lab.again)
        # Only by failing alike several times does a model show that it is not random.
        fewest = RERUNS if remedy is lab.again else 2
        while not (passing := next(filter(None, map(lab.passing, row.changes[::-1])), None)):
            tries = len(row.results())
            if not suspects or tries >= (most if lab.is_random else fewest):
                return False
            await row.try_at(row.likeliest_to_pass() if lab.is_random else len(suspects))
        remedy.learn_from(passing.run)
        return True

    async def _narrow(self, remedy: Remedy) -> Proof | None:
        lab, suspects = self._lab, self._row_for(remedy)
        proof = None
        while lab.forks_left:
            was_random = lab.is_random
            with contextlib.suppress(OutOfBudget):
                needed = await self._needed(remedy, suspects[:: -1 if remedy.from_the_end else 1])
                proof = (await prove(lab, remedy, needed) if needed else None) or proof
                if lab.is_random != was_random and not (proof and remedy.from_the_end):
                    continue  # it took single trials at their word, so an earlier call may be it
                if proof or not needed or not lab.is_random:
                    break
                remedy.acquitted.update(needed)  # its controls did as well, so the cause is another
        return proof

    async def _needed(self, remedy: Remedy, suspects: list[Node]) -> list[Node]:
        """Each bisection finds the last call in the row that must change, given those found."""
        needed: list[Node] = []
        while isinstance(found := await self._bisect(remedy, suspects, needed), Node):
            if len(needed) == MOST_CALLS:
                return []
            needed, suspects = [*needed, found], suspects[: suspects.index(found)]
        if not found:
            return []
        for node in needed:  # a slip may have made it seem needed
            others = [each for each in needed if each is not node]
            if others and await self._are_enough(remedy, others):
                needed = others
        return sorted(needed, key=lambda node: node.closed or 0)

    async def _are_enough(self, remedy: Remedy, nodes: list[Node]) -> bool:
        lab, row = self._lab, Row(self._scene, self._lab, remedy, [], given=nodes)
        while not lab.passing(change := row.changes[0]):
            if lab.count(change).forks >= (RERUNS if lab.is_random else 1):
                return False
            await row.try_at(0)
        return True

    async def _bisect(self, remedy: Remedy, suspects: list[Node], given: list[Node]) -> Node | bool:
        """The call at the boundary. True if those `given` are enough, and False if nothing is."""
        lab, row = self._lab, Row(self._scene, self._lab, remedy, suspects, given=given)
        while True:
            if lab.passing(row.changes[0]):
                return True
            belief = row.belief()
            is_pressed = lab.is_random and lab.forks_left <= 3 * PROOF_FORKS
            if (is_pressed and given) or (belief.is_sure and belief.boundary == 0):
                await row.try_at(0)
            elif not (belief.is_sure or is_pressed):
                await row.try_at(row.most_telling())
            elif not belief.boundary:
                return False
            elif not lab.is_random and (cut := row.in_doubt(belief.boundary)) is not None:
                await row.try_at(cut)  # which shows whether the models are random after all
            else:
                if not belief.is_sure:
                    self.notes.append("The budget was too small to rule out every other call.")
                return row.candidates[belief.boundary - 1]
