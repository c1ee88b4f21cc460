"""Running a component on every item of a dataset, and scoring what comes of it."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Callable, Collection, Coroutine, Sequence
from typing import Any

from oxynb.aspects.budget import Budget
from oxynb.bank.bank import Bank
from oxynb.base import threads
from oxynb.base.checks import whole_number
from oxynb.base.clock import timestamp
from oxynb.base.errors import InvalidValue, OxyError, warn_user
from oxynb.base.threads import cancel_and_wait
from oxynb.datasets.dataset import Dataset
from oxynb.datasets.turns import is_turn
from oxynb.evolve.allowance import Allowance
from oxynb.evolve.behaviour import behaviour_of
from oxynb.evolve.cases import Data, as_dataset
from oxynb.evolve.first_reply import check_takes_turns
from oxynb.evolve.ledger import Ledger
from oxynb.evolve.progress import Show, progress_bar
from oxynb.evolve.report import Report, Row
from oxynb.evolve.rewards import agreement_with_people
from oxynb.evolve.scorers import Scoring, as_scorers
from oxynb.evolve.scoring import Scorer
from oxynb.evolve.trial import UNSCORED, Trial
from oxynb.evolve.workers import on_workers
from oxynb.runtime.mas import CANCEL_PATIENCE_SECONDS, MAS

CONCURRENCY = 8
SCORER_PATIENCE = 3  # failures before its first success, after which it is taken to be broken


def evaluate(
    mas: MAS,
    name: str,
    data: Data,
    *,
    scorer: Scoring | Sequence[Scoring] = "exact",
    repeats: int = 1,
    concurrency: int = CONCURRENCY,
    budget: Budget | int | None = None,
    fresh: bool = False,
    executor: Any = None,
    progress: bool = True,
) -> Report:
    """Score the component `name` on `data`: a dataset, its name, or (input, expected) pairs.

    A run that fails scores 0. `scorer` is a name, a function or a list of them. All are reported,
    and the first gives the report's `score`. Each item is run `repeats` times, with `concurrency`
    runs at once. `budget` is a number of runs, or a Budget shared by all the runs. With a bank,
    repeating the call resumes an interrupted evaluation, unless `fresh` is true. `executor` is a
    Dask Client, whose workers then make the runs. `progress` shows a bar.
    """
    threads.refuse_on_loop("evaluate", "a plain `def`, which runs in a thread")
    job = Evaluation(mas, name, as_dataset(mas, data), *as_scorers(scorer), repeats=repeats)
    job.keep_in_bank(fresh=fresh)
    if executor is not None:
        job.use(executor)
    with progress_bar(f"Evaluating {name}", shown=progress) as show:
        report = job.finish(show, concurrency, budget)
    if not report.complete:
        warn_user(f"The budget ran out after {len(report.rows):,} of {report.planned:,} runs.")
    return report


class Evaluation:
    def __init__(
        self,
        mas: MAS,
        name: str,
        data: Dataset,
        *scorers: Scorer,
        repeats: int = 1,
        hidden: Collection[str] = frozenset(),
    ) -> None:
        mas.definitions().check(name)
        if any(is_turn(item.input, item.expected) for item in data):
            check_takes_turns(mas[name])
        for scorer in scorers:
            if scorer.needs_expected and (blank := sum(item.expected is None for item in data)):
                raise InvalidValue(
                    f"The scorer {scorer.name!r} needs what is expected, which {blank:,} of the "
                    f"{len(data):,} items in {data} lack. Name its column with expected= "
                    "(--expected) when you import it."
                )
        self._trial = Trial(mas.on_trial({}), name, data, scorers, frozenset(hidden))
        self._repeats = whole_number(repeats, 1, "repeats")
        self._make_row: Callable[[int, int], Coroutine[Any, Any, Row]] = self._row_here
        self._began, self._has_stopped = timestamp(), False
        self._scored, self._unscored = 0, list[str]()
        self.report = Report(
            name, str(data), scorers[0].name, len(data) * repeats, mas=self._trial.mas
        )
        self.report.items, self.report.scorers = data, scorers

    def keep_in_bank(self, *, fresh: bool) -> Evaluation:
        trial, report = self._trial, self.report
        if isinstance(bank := trial.mas.bank, Bank):
            work = [trial.data.digest, self._repeats, sorted(trial.hidden)]
            work.append(behaviour_of(*trial.mas.aspects))
            try:
                trial.ledger = Ledger(
                    bank, trial.mas.definitions(), report, work, trial.scorers, fresh=fresh
                )
            except OxyError as error:
                warn_user(f"This evaluation cannot be carried on if it is cut short. {error}")
                return self
            report.rows += trial.ledger.rows(trial.data)
            report.carried_over = len(report.rows)
            report.agreement = agreement_with_people(bank, report.scorer)
        return self

    def use(self, executor: Any) -> None:
        self._make_row = on_workers(executor, self._trial)

    def finish(
        self, show: Show, concurrency: int = CONCURRENCY, budget: Budget | int | None = None
    ) -> Report:
        """Blocks. The work is done on the runs' own loop."""
        report = self.report
        threads.remember_main_loop()
        work = self._work(whole_number(concurrency, 1, "concurrency"), Allowance(budget))
        done = asyncio.run_coroutine_threadsafe(work, threads.loop())
        done.add_done_callback(lambda _: threads.announce())
        try:
            while not threads.wait_until(done.done, 0.2):
                show(len(report.rows), report.planned, f"{report.score:.1%}")
        finally:
            if done.cancel():  # on an interrupt
                threads.wait_until(lambda: self._has_stopped, CANCEL_PATIENCE_SECONDS)
        done.result()
        report.rows.sort(key=lambda row: (row.item, row.repeat))
        if self._unscored:
            self._check_scorer(1)
            count, first = len(self._unscored), self._unscored[0]
            warn_user(f"{count:,} of the runs could not be scored, and count as 0. {first}")
        if self._trial.ledger and report.complete:
            self._trial.ledger.finish(report)
        return report

    async def _work(self, concurrency: int, allowance: Allowance) -> None:
        finished = {(row.item, row.repeat) for row in self.report.rows}
        every = (
            (item, repeat)
            for repeat in range(self._repeats)
            for item in range(len(self._trial.data))
        )
        waiting = deque(each for each in every if each not in finished)
        tasks: set[asyncio.Task[Row]] = set()
        results = asyncio.Queue[asyncio.Task[Row]]()
        try:
            while True:
                while waiting and len(tasks) < concurrency and allowance.admit():
                    tasks.add(task := asyncio.create_task(self._make_row(*waiting.popleft())))
                    task.add_done_callback(results.put_nowait)
                if not tasks:
                    return
                tasks.remove(task := await results.get())
                self.report.rows.append(row := task.result())
                allowance.settle(row)
                if row.reason.startswith(UNSCORED):
                    self._unscored.append(row.reason)
                elif row.error is None:
                    self._scored += 1
                self._check_scorer(SCORER_PATIENCE)
        finally:
            await cancel_and_wait(tasks)
            self._has_stopped = True
            threads.announce()

    def _check_scorer(self, patience: int) -> None:
        if not self._scored and len(self._unscored) >= patience:
            kept = " The runs are kept: mend it, and evaluate again." * bool(self._trial.ledger)
            raise OxyError(f"{self._unscored[0]}{kept}")

    async def _row_here(self, index: int, repeat: int) -> Row:
        row, run = await self._trial.row(index, repeat)
        if run.started < self._began:
            self.report.carried_over += 1
        if self._trial.ledger is None or run.warnings:  # it may be in no bank
            self.report.unstored_runs[run.id] = run
        return row
