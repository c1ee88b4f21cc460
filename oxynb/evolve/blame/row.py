"""The suspects of one bisection, with the trial that belongs to each cut."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oxynb.evolve.blame.bisection import Belief, Ending, Result
from oxynb.evolve.blame.clues import CLEARED, suspicion
from oxynb.evolve.blame.laboratory import Laboratory
from oxynb.evolve.blame.remedies import Remedy
from oxynb.evolve.blame.scene import Scene
from oxynb.evolve.blame.trial import Change, Trial
from oxynb.records.node import Node

ENOUGH = 3  # the odds, beforehand, that the calls found so far are all that must change


class Row:
    """Every trial mends the calls that are `given`, and the row of `suspects` up to its cut."""

    def __init__(
        self,
        scene: Scene,
        laboratory: Laboratory,
        remedy: Remedy,
        suspects: list[Node],
        *,
        given: Sequence[Node] = (),
        onward: bool = False,
    ) -> None:
        self._scene, self._lab, self._remedy, self._given = scene, laboratory, remedy, given
        ends = [end for end, node in enumerate(suspects, 1) if remedy.might_mend(node)]
        self.candidates = [suspects[end - 1] for end in ends]
        self.changes = [
            Change(remedy, frozenset(n.number for n in (*given, *suspects[:end])), onward=onward)
            for end in (0, *ends)
        ]
        self._is_backward = onward or remedy.from_the_end

    async def try_at(self, cut: int) -> None:
        await self._lab.run((self.changes[cut], self._purpose(cut)))

    def results(self) -> list[Result]:
        return [
            Result(cut, self._ending(trial), trial.turns)
            for cut, change in enumerate(self.changes)
            for trial in self._lab.trials.get(change, ())
        ]

    def _ending(self, trial: Trial) -> Ending:
        key, roots = self._scene.result_key, (trial.run.nodes[0], self._scene.trace.nodes[0])
        if trial.passed:
            return Ending.PASSED
        return Ending.AS_BEFORE if key(roots[0]) == key(roots[1]) else Ending.OTHERWISE

    def in_doubt(self, boundary: int) -> int | None:
        """The last cut short of it, if that was tried once, and failed unlike the first run."""
        short = [each for each in self.results() if each.cut < boundary]
        last = [each for each in short if each.cut == short[-1].cut]
        is_doubtful = len(last) == 1 and last[0].ending is Ending.OTHERWISE and last[0].live_calls
        return last[0].cut if is_doubtful else None

    def belief(self) -> Belief:
        weights = suspicion(self._scene, self._lab.trials, self._remedy, self.candidates)
        none_of_them = (ENOUGH if self._given else CLEARED) * (sum(weights) or 1)
        return Belief([none_of_them, *weights], self.results(), is_random=self._lab.is_random)

    def most_telling(self) -> int:
        return self.belief().most_telling(self._live_calls())

    def likeliest_to_pass(self) -> int:
        return self.belief().likeliest_to_pass(self._live_calls())

    def _live_calls(self) -> list[int]:
        """How many turns a trial at each cut is likely to take afresh."""
        turns = [node for node in self._scene.suspects.values() if node.kind == "llm"]
        mended = [sum(node.number in change.mended for node in turns) for change in self.changes]
        if self._is_backward:
            return mended
        seen = {0: len(turns) - mended[0], len(mended) - 1: 0}
        for cut, ending, live_calls in self.results():
            if ending is not Ending.AS_BEFORE:  # those were mostly replayed
                seen[cut] = live_calls
        cuts = sorted(seen)
        return [round(n) for n in np.interp(range(len(mended)), cuts, [seen[c] for c in cuts])]

    def _purpose(self, cut: int) -> str:
        parts = [f"node {node.number}" for node in self._given]
        if cut and len(self.changes[cut].mended) == len(self._given) + 1:
            parts.append(f"node {self.candidates[cut - 1].number}")
        elif cut:
            extent = "from node {}" if self._is_backward else "up to node {}"
            parts.append(f"each call {extent.format(self.candidates[cut - 1].number)}")
        if not parts:
            return "control: every call replayed"
        return f"{'search' if cut else 'proof'}: {' and '.join(parts)}, {self._remedy}"
