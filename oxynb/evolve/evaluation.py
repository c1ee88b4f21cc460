"""Running a component on every item of a dataset, and scoring what comes of it."""

from __future__ import annotations

import asyncio
import contextlib
import copy
from collections import deque
from collections.abc import Callable, Collection
from typing import Any

from oxynb.aspects.budget import Budget
from oxynb.bank.bank import Bank
from oxynb.bank.data.dataset import Dataset
from oxynb.bank.tagging import EVALUATION, tagged
from oxynb.core import threads
from oxynb.core.errors import Failure, InvalidValue, OxyError, caution
from oxynb.core.frame import cancel_and_wait
from oxynb.core.mas import CANCEL_PATIENCE_SECONDS, MAS
from oxynb.core.messages import canonical_json, digest
from oxynb.core.oxy import whole_number
from oxynb.core.prices import cost
from oxynb.core.retrieval import held_out, input_key
from oxynb.core.run import Run
from oxynb.core.secrets import redact
from oxynb.core.snapshots import snapshot
from oxynb.evolve.allowance import Allowance
from oxynb.evolve.cases import Data, as_dataset, input_of, output_of
from oxynb.evolve.ledger import Ledger
from oxynb.evolve.progress import progress_bar
from oxynb.evolve.report import Report, Row
from oxynb.evolve.rewards import agreement_with_people
from oxynb.evolve.scorers import as_scorer
from oxynb.evolve.scoring import Case, Score, Scorer

CONCURRENCY = 8
SCORER_PATIENCE = 3  # failures before its first success, after which it is taken to be broken


def evaluate(
    mas: MAS,
    name: str,
    data: Data,
    *,
    scorer: Scorer | str | Callable[..., Any] = "exact",
    repeats: int = 1,
    concurrency: int = CONCURRENCY,
    budget: Budget | int | None = None,
    fresh: bool = False,
    progress: bool = True,
) -> Report:
    """Score a component on a dataset. A run that fails scores 0.

    `budget` is a number of runs, or a Budget for all of them together. With a bank, the same call
    carries on an evaluation that was cut short, unless `fresh`.
    """
    threads.refuse_on_loop("evaluate", "a plain `def`, which runs in a thread")
    job = Evaluation(mas, name, as_dataset(mas, data), as_scorer(scorer), repeats=repeats)
    job.keep_in_bank(fresh=fresh)
    with progress_bar(f"Evaluating {name}", shown=progress) as show:
        report = job.finish(
            concurrency, budget, lambda r: show(len(r.rows), r.planned, f"{r.score:.1%}")
        )
    if not report.complete:
        caution(f"The budget ran out after {len(report.rows):,} of {report.planned:,} runs.")
    return report


class Evaluation:
    """`hidden` are the keys of further inputs that no run may be shown as examples."""

    def __init__(
        self,
        mas: MAS,
        name: str,
        data: Dataset,
        scorer: Scorer,
        *,
        repeats: int = 1,
        hidden: Collection[str] = frozenset(),
    ) -> None:
        mas._definitions().check(name)
        if scorer.needs_expected and (blank := sum(item.expected is None for item in data)):
            raise InvalidValue(
                f"The scorer {scorer.name!r} needs what is expected, which {blank:,} of the "
                f"{len(data):,} items in {data} lack. Name its column with expected=."
            )
        self._mas, self._data, self._scorer = mas._on_trial({}), data, scorer
        self._repeats, self._hidden = whole_number(repeats, 1, "repeats"), frozenset(hidden)
        self._scorer_key = digest(canonical_json([scorer.name, scorer.identity]))
        self._ledger: Ledger | None = None
        self._scored, self._unscored = 0, list[str]()
        self.report = Report(name, str(data), scorer.name, len(data) * repeats, _mas=self._mas)

    def keep_in_bank(self, *, fresh: bool) -> Evaluation:
        bank, report = self._mas.bank, self.report
        if isinstance(bank, Bank):
            work = [self._data.digest, self._repeats]
            try:
                self._ledger = Ledger(bank, self._mas._definitions(), report, work, fresh=fresh)
            except OxyError as error:
                caution(f"This evaluation cannot be carried on if it is cut short. {error}")
                return self
            for row in self._ledger.rows(self._scorer_key):
                item = self._data[row["item"]]
                report.rows.append(
                    Row(input=snapshot(item.input), expected=snapshot(item.expected), **row)
                )
            report.agreement = agreement_with_people(bank, self._scorer.name)
        return self

    def finish(
        self,
        concurrency: int = CONCURRENCY,
        budget: Budget | int | None = None,
        on_progress: Callable[[Report], object] = lambda report: None,
    ) -> Report:
        """Blocks. The work is done on the runs' own loop."""
        report, ended = self.report, list[None]()
        work = self._work(whole_number(concurrency, 1, "concurrency"), Allowance(budget), ended)
        done = asyncio.run_coroutine_threadsafe(work, threads.loop())
        done.add_done_callback(lambda _: threads.announce())
        try:
            while not threads.wait_until(done.done, 0.2):
                on_progress(report)
        finally:
            if done.cancel():  # on an interrupt
                threads.wait_until(lambda: bool(ended), CANCEL_PATIENCE_SECONDS)
        done.result()
        report.rows.sort(key=lambda row: (row.item, row.repeat))
        if self._unscored:
            self._check_scorer(1)
            count, first = len(self._unscored), self._unscored[0]
            caution(f"{count:,} of the runs could not be scored, and count as 0. {first}")
        if self._ledger and report.complete:
            self._ledger.finish(report)
        return report

    async def _work(self, concurrency: int, allowance: Allowance, ended: list[None]) -> None:
        finished = {(row.item, row.repeat) for row in self.report.rows}
        every = (
            (item, repeat) for repeat in range(self._repeats) for item in range(len(self._data))
        )
        waiting = deque(each for each in every if each not in finished)
        tasks: set[asyncio.Task[Row]] = set()
        results = asyncio.Queue[asyncio.Task[Row]]()
        try:
            while True:
                while waiting and len(tasks) < concurrency and allowance.admit():
                    tasks.add(task := asyncio.create_task(self._row(*waiting.popleft())))
                    task.add_done_callback(results.put_nowait)
                if not tasks:
                    return
                tasks.remove(task := await results.get())
                self.report.rows.append(row := task.result())
                allowance.settle(row)
                self._check_scorer(SCORER_PATIENCE)
        finally:
            await cancel_and_wait(tasks)
            ended.append(None)
            threads.announce()

    def _check_scorer(self, patience: int) -> None:
        if not self._scored and len(self._unscored) >= patience:
            kept = " The runs are kept: mend it, and evaluate again." * bool(self._ledger)
            raise OxyError(f"{self._unscored[0]}{kept}")

    async def _run(self, index: int, repeat: int) -> Run:
        item, ledger = self._data[index], self._ledger
        found = await threads.in_thread(lambda: ledger.run_for(index, repeat)) if ledger else None
        if isinstance(found, Run):
            return found
        input = item.input
        if item.attachments:
            input = await threads.in_thread(lambda: input_of(item, self._data._bank))
        held_out.set(self._hidden | {input_key(item.input), input_key(input)})  # in this task alone
        with tagged(EVALUATION):
            execution = self._mas._unattended(self.report.name, None, None, found)
        # A copy, so that a component which changes its input cannot change the dataset.
        return await self._mas._await(
            execution, copy.deepcopy(input) if isinstance(input, (dict, list)) else input
        )

    async def _row(self, index: int, repeat: int) -> Row:
        item, run = self._data[index], await self._run(index, repeat)
        root, score, is_final = run.nodes[0], Score(0.0), True
        if run.status == "done":
            try:
                output = output_of(self._mas, run, root)
                score = await self._scorer.score(Case(output, item, root, run, self._mas))
                self._scored += 1
            except Exception as error:
                score, is_final = Score(0.0, f"The scorer failed: {Failure.of(error, '')}"), False
                self._unscored.append(score.reason)
        paid = [run, *filter(None, [score.run])]
        costs = await threads.in_thread(lambda: [cost(n) for each in paid for n in each.nodes])
        row = Row(
            *(index, repeat, snapshot(item.input), snapshot(item.expected), root.output),
            error=None if run.status == "done" else str(run.error or f"It was {run.status}."),
            score=score.value,
            reason=redact(score.reason),
            run_id=run.id,
            seconds=(root.ended or root.started) - root.started,
            tokens=sum(each.usage.total_tokens for each in paid),
            cost=None if None in costs else sum(filter(None, costs)),
            calls=len(costs),
            practice=run.practice,
        )
        if (ledger := self._ledger) is None:
            self.report._runs[run.id] = run
        elif is_final:
            with contextlib.suppress(OxyError):  # the run's own warning tells of a broken bank
                await threads.in_thread(lambda: ledger.write(row, self._scorer_key))
        return row
