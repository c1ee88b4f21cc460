"""One search from start to end: its settings are checked, and its verdict is put into words."""

from __future__ import annotations

import asyncio
from collections.abc import Collection, Iterable

from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue, NotFound, did_you_mean, with_advice
from oxynb.evolve.blame.laboratory import Laboratory, OutOfBudget, PassedUnchanged
from oxynb.evolve.blame.passing import Goal
from oxynb.evolve.blame.proof import MOST_CALLS
from oxynb.evolve.blame.remarks import changes_since, remarks_on, runs_a_cell
from oxynb.evolve.blame.remedies import FromAnotherModel, FromAnotherRun, Remedy
from oxynb.evolve.blame.scene import Scene
from oxynb.evolve.blame.verdict import Outcome, Verdict
from oxynb.llms.others import HumanLLM
from oxynb.records.node import FINISHED
from oxynb.records.retrieval import held_out, input_key
from oxynb.runtime.debug.debugger import UNSET
from oxynb.runtime.events import keeps_warnings
from oxynb.runtime.fork.point import ForkPoint
from oxynb.runtime.mas import MAS
from oxynb.runtime.run import Run

BUDGET = 60
MOST_SUSPECTS = 1_000  # the bisection weighs every cut against every suspect
_ONE_AT_A_TIME = asyncio.Semaphore()


def check_run(mas: MAS, run: Run) -> None:
    if not isinstance(run, Run):
        raise InvalidValue(f"blame takes a Run or a Report, not {run!r}. bank.load(id) gives one.")
    if run.status not in FINISHED:
        raise with_advice(
            InvalidValue,
            f"That run is {run.status}, so it has no result to explain.",
            python="run.wait() waits for a run, and mas.fork(run) carries one on.",
        )
    if run.name not in mas:
        raise NotFound(f"To blame a run of {run.name!r}, first run the cells that define it.")
    try:
        ForkPoint(run, run.nodes[0], UNSET, UNSET, mas.definitions()).root_input()
    except InvalidValue:
        raise InvalidValue(
            "That run's input was not stored whole, so it cannot be forked. Run it again, and "
            "blame the new run."
        ) from None


class Inquiry:
    def __init__(
        self,
        mas: MAS,
        run: Run,
        goal: Goal,
        *,
        llm: str | None = None,
        against: Run | None = None,
        allow: Iterable[str] = (),
        budget: int = BUDGET,
        hidden: Collection[str] = (),
    ) -> None:
        """`hidden` are the keys of further inputs that no trial may be shown as examples."""
        check_run(mas, run)
        if llm is not None and (mas[llm].kind != "llm" or isinstance(mas[llm], HumanLLM)):
            raise InvalidValue(f"{llm!r} is not a language model. llm= names one to ask instead.")
        if against is not None and not (isinstance(against, Run) and against.name == run.name):
            raise InvalidValue(f"against= takes a run of {run.name!r} that passed.")
        self.verdict = Verdict(run, mas, goal, whole_number(budget, 1, "budget"))
        allowed = _allowed(mas, allow, run, against)
        self.verdict.llm, self.verdict.against, self.verdict.allow = llm, against, tuple(allowed)
        self._scene = Scene(mas.on_trial({}), run, allowed, against)
        if (count := len(self._scene.suspects)) > MOST_SUSPECTS:
            raise InvalidValue(
                f"Blame searches up to {MOST_SUSPECTS:,} calls to models and tools, and this run "
                f"has {count:,}. Run the part that you suspect by itself, and blame that."
            )
        self._llm, self._against, self._hidden = llm, against, frozenset(hidden)

    async def carry_out(self, slots: asyncio.Semaphore) -> None:
        """In a task of its own. `slots` bound the trials that are under way at once."""
        verdict = self.verdict
        # Shown its own corrected answer as an example, any run would pass.
        held_out.set(self._hidden | {input_key(verdict.run.input)})
        keeps_warnings.set(True)
        if runs_a_cell(self._scene):  # whose forks would all work on the notebook's variables
            slots = _ONE_AT_A_TIME
        outcome, verdict.why = await self._search(slots)
        verdict.notes += remarks_on(verdict, outcome, self._scene) if verdict.evidence else ()
        verdict.outcome = outcome

    async def _search(self, slots: asyncio.Semaphore) -> tuple[Outcome, str]:
        from oxynb.evolve.blame.search import Search  # it loads NumPy, which is slow

        scene, verdict = self._scene, self.verdict
        if (await verdict.goal.judge(scene.mas, scene.run))[0]:
            return "passes", ""
        better, laboratory = await self._remedies(), Laboratory(scene, verdict, slots)
        search = Search(scene, laboratory)
        try:
            verdict.proof = await search.find(better)
        except PassedUnchanged:
            return "flaky", (
                "A fork passed although every call gave what it gave before. So the cause is in "
                "the code of a flow, or in the scorer: chance, the time, or a change made since."
            )
        except OutOfBudget:
            pass
        if verdict.proof:
            verdict.notes += search.notes
            turns = (node for node in verdict.mended if node.kind == "llm")
            verdict.is_random |= any(node in verdict.proof.trial.live for node in turns)
            return "found" if verdict.node else "several", ""
        count = laboratory.count_with(laboratory.again)
        if count.passed == count.forks > 0 and (changes := changes_since(verdict, scene)):
            return "outdated", f"{changes} As it is now, {count} forks passed."
        if count.passed:
            return "flaky", f"With the same models and tools, {count} forks passed."
        return "nothing", self._why_nothing(laboratory, better)

    async def _remedies(self) -> list[Remedy]:
        scene, remedies = self._scene, list[Remedy]()
        if against := self._against:
            if not (await self.verdict.goal.judge(scene.mas, against))[0]:
                raise InvalidValue(
                    f"Run {against.id[:8]} does not pass either, so there is nothing to copy. "
                    f"{self.verdict.goal}"
                )
            remedies.append(FromAnotherRun(scene.trace, scene.input_key))
            remedies[0].learn_from(against)
        if self._llm:
            remedies.append(FromAnotherModel(scene.trace, scene.input_key, self._llm))
        return remedies

    def _why_nothing(self, laboratory: Laboratory, better: list[Remedy]) -> str:
        if not laboratory.forks_left:
            return "The budget ran out first. Give it more forks."
        if any(trial.passed for trial in self.verdict.evidence):
            return f"Some forks passed, but no change to {MOST_CALLS} calls or fewer was enough."
        if not better:
            return (
                f"It failed all {laboratory.count_with(laboratory.again).forks} times that it was "
                "run again. Give blame a better model to ask, or a run that passed to copy from."
            )
        if self._against:
            return "No fork passed. The cause may be in the input, or in the code of a flow."
        return (
            f"No fork passed, even with every turn answered by {self._llm}. The cause may be a "
            "prompt, the input or a tool. A tool can be blamed only against a run that passed."
        )


def _allowed(mas: MAS, allow: Iterable[str], run: Run, against: Run | None) -> frozenset[str]:
    definitions, names = mas.definitions(), [allow] if isinstance(allow, str) else list(allow)
    known = {*definitions, *(node.name for each in (run, against) if each for node in each.nodes)}
    # Another framework's tools have no names until they are called.
    for name in () if definitions.may_call_any_name(run.name) else names:
        if name not in known:
            raise NotFound(f"There is no tool {name!r} to allow.{did_you_mean(name, known)}")
    return frozenset({*names, *definitions.expand(name for name in names if name in definitions)})
