"""Runs the trials of one search, within its budget, and remembers what they showed."""

from __future__ import annotations

import asyncio
from collections import defaultdict

from oxynb.base.threads import cancel_and_wait
from oxynb.datasets.turns import is_turn
from oxynb.evolve.blame.calls import result_key
from oxynb.evolve.blame.forking import start_trial
from oxynb.evolve.blame.remedies import FromAnotherModel, Remedy
from oxynb.evolve.blame.scene import Scene
from oxynb.evolve.blame.trial import Change, Trial
from oxynb.evolve.blame.verdict import Count, Verdict
from oxynb.evolve.first_reply import until_first_reply


class OutOfBudget(Exception):
    pass


class PassedUnchanged(Exception):
    """Every call gave what it gave in the run that failed, and yet a fork passed."""


class Laboratory:
    def __init__(self, scene: Scene, verdict: Verdict, slots: asyncio.Semaphore) -> None:
        self._scene, self._verdict, self._slots = scene, verdict, slots
        self.trials = defaultdict[Change, list[Trial]](list)  # those that have ended
        self._replies: dict[str, str] = {}  # by request
        self.forks_left = verdict.budget
        self.again = Remedy(scene.trace, scene.input_key)

    @property
    def is_random(self) -> bool:
        return self._verdict.is_random

    def count(self, change: Change) -> Count:
        trials = self.trials.get(change, [])
        return Count(sum(bool(trial.passed) for trial in trials), len(trials))

    def count_with(self, remedy: Remedy) -> Count:
        counts = [self.count(change) for change in self.trials if change.remedy is remedy]
        return Count(sum(each.passed for each in counts), sum(each.forks for each in counts))

    def passing(self, change: Change) -> Trial | None:
        return next((trial for trial in self.trials.get(change, ()) if trial.passed), None)

    async def run(self, *asked: tuple[Change, str]) -> None:
        """Each change with its purpose, all at once. Those past the budget are left out."""
        if not self.forks_left:
            raise OutOfBudget
        tasks = {asyncio.create_task(self._run(*each)) for each in asked[: self.forks_left]}
        self.forks_left -= len(tasks)
        try:
            await asyncio.gather(*tasks)
        finally:
            await cancel_and_wait(tasks)

    async def _run(self, change: Change, purpose: str) -> None:
        scene, goal = self._scene, self._verdict.goal
        is_one_turn = is_turn(goal.item.input, goal.item.expected)
        async with self._slots:
            aspects = until_first_reply(scene.mas) if is_one_turn else scene.mas.aspects
            self._verdict.evidence.append(trial := start_trial(scene, change, purpose, aspects))
            if (await trial.run.finished()).status == "cancelled":  # by a person, in its debugger
                raise asyncio.CancelledError
            if isinstance(change.remedy, FromAnotherModel):
                change.remedy.check()
            trial.passed, trial.reason = await goal.judge(scene.mas, trial.run)
        self.trials[change].append(trial)
        self._look_for_chance(trial, change)
        if trial.passed and self._is_as_recorded(trial):
            raise PassedUnchanged

    def _look_for_chance(self, trial: Trial, change: Change) -> None:
        for node in (node for node in trial.live if node.kind == "llm"):
            reply = result_key(node)
            if self._replies.setdefault(self._scene.input_key(node), reply) != reply:
                self._verdict.is_random = True
        if 0 < self.count(change).passed < self.count(change).forks:
            self._verdict.is_random = True

    def _is_as_recorded(self, trial: Trial) -> bool:
        pairs = ((self._scene.suspects[number], now) for number, now in trial.places.items())
        is_alike = all(result_key(then) == result_key(now) for then, now in pairs)
        known = {node.number for node in trial.places.values()}
        return is_alike and all({node.number, node.parent_number} & known for node in trial.live)
