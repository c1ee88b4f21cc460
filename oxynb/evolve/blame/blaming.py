"""`blame`: for one run, or for each wrong row of a report."""

from __future__ import annotations

import asyncio
import concurrent.futures
from collections.abc import Iterable, Sequence
from typing import Any, overload

from oxynb.base import threads
from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue
from oxynb.base.threads import cancel_and_wait
from oxynb.evolve.blame.inquiry import BUDGET, Inquiry, check_run
from oxynb.evolve.blame.passing import Goal, goal_for
from oxynb.evolve.blame.ranking import Ranking
from oxynb.evolve.blame.verdict import Verdict
from oxynb.evolve.progress import Show, progress_bar
from oxynb.evolve.report import Report, Row
from oxynb.evolve.scorers import Scoring, as_scorer
from oxynb.runtime.mas import CANCEL_PATIENCE_SECONDS, MAS
from oxynb.runtime.run import Run

CONCURRENCY = 6


@overload
def blame(mas: MAS, run: Run, **settings: Any) -> Verdict: ...
@overload
def blame(mas: MAS, run: Report, **settings: Any) -> Ranking: ...
def blame(  # type: ignore[misc]
    mas: MAS,
    run: Run | Report,
    *,
    expected: Any = None,
    scorer: Scoring | None = None,
    llm: str | None = None,
    against: Run | None = None,
    allow: Iterable[str] = (),
    budget: int = BUDGET,
    concurrency: int = CONCURRENCY,
    progress: bool = True,
) -> Verdict | Ranking:
    """Find the call that made `run` go wrong, and prove it with a fork that passes.

    A run passes if `scorer`, by default "exact", gives it 1 against `expected`. With neither, the
    run's annotation or its dataset row is used, and a run that failed only has to end well.

    To mend a call, it asks the model `llm`, or takes the result from the passing run `against`, or
    else makes the call again. A tool that is not repeatable never runs, unless it is in `allow`.
    It makes at most `budget` forks, `concurrency` of them at once. `progress` shows a bar.

    Given a report, it does this for each wrong row, and ranks the components.
    """
    threads.refuse_on_loop("blame", "a plain `def`, which runs in a thread")
    settings: dict[str, Any] = {"llm": llm, "against": against, "allow": allow, "budget": budget}
    job = prepare(mas, run, expected, scorer, concurrency=concurrency, **settings)
    return job.wait(progress=progress)


def prepare(
    mas: MAS,
    subject: Run | Report,
    expected: Any,
    scorer: Scoring | None,
    *,
    concurrency: int = CONCURRENCY,
    allow: Iterable[str] = (),
    **settings: Any,
) -> Job:
    settings["allow"] = [allow] if isinstance(allow, str) else list(allow)
    if not isinstance(subject, Report):
        check_run(mas, subject)
        inquiry = Inquiry(mas, subject, goal_for(mas, subject, expected, scorer), **settings)
        return Job([inquiry], inquiry.verdict, concurrency)
    if expected is not None or settings.get("against") is not None:
        raise InvalidValue("A report takes no expected= or against=, since each row has its own.")
    inquiries = [
        Inquiry(mas, subject.run(row), goal_of_row(subject, row, scorer), **settings)
        for row in subject.wrong_rows()
    ]
    return Job(inquiries, Ranking(subject, [each.verdict for each in inquiries]), concurrency)


def goal_of_row(report: Report, row: Row, scorer: Scoring | None = None) -> Goal:
    """By the first of the report's scorers that the row falls short of."""
    short = next((each for each in report.scorers if row.scores[each.name] < 1), report.scorers[0])
    chosen = short if scorer is None else as_scorer(scorer)
    return Goal(report.items[row.item], chosen, "its row of the report")


class Job:
    """Searches that go on in the background, on the runs' own loop. `result` fills in meanwhile."""

    def __init__(
        self,
        inquiries: Sequence[Inquiry],
        result: Verdict | Ranking,
        concurrency: int,
    ) -> None:
        self.result, self._inquiries = result, inquiries
        self._concurrency = whole_number(concurrency, 1, "concurrency")
        self._task: asyncio.Task[None] | None = None
        self.ended: concurrent.futures.Future[None] = concurrent.futures.Future()

    def start(self) -> Job:
        threads.remember_main_loop()
        threads.post(threads.loop(), self._begin)
        return self

    def stop(self) -> None:
        threads.post(threads.loop(), self._cancel)

    def _cancel(self) -> None:
        if self._task is not None:
            self._task.cancel()

    def _begin(self) -> None:
        self._task = threads.loop().create_task(self._work())
        self._task.add_done_callback(self._end)

    async def _work(self) -> None:
        trials, searches = (asyncio.Semaphore(self._concurrency) for _ in range(2))

        async def carry_out(inquiry: Inquiry) -> None:
            async with searches:  # so that a search which is stopped has finished some
                await inquiry.carry_out(trials)

        tasks = {asyncio.create_task(carry_out(each)) for each in self._inquiries}
        try:
            await asyncio.gather(*tasks)
        finally:
            await cancel_and_wait(tasks)

    def _end(self, task: asyncio.Task[None]) -> None:
        for verdict in (each.verdict for each in self._inquiries):
            verdict.outcome = "stopped" if verdict.outcome == "searching" else verdict.outcome
        if not task.cancelled() and (error := task.exception()):
            self.ended.set_exception(error)
        else:
            self.ended.set_result(None)
        threads.announce()

    def wait(self, *, progress: bool) -> Verdict | Ranking:
        """Start, and block until the end. An interrupt stops every trial."""
        with progress_bar("Blaming", shown=progress) as show:
            try:
                self.start()
                while not threads.wait_until(self.ended.done, 0.2):
                    self._show(show)
            finally:
                self.stop()
                threads.wait_until(self.ended.done, CANCEL_PATIENCE_SECONDS)
        self.ended.result()
        return self.result

    def _show(self, show: Show) -> None:
        verdicts = [each.verdict for each in self._inquiries]
        forks = sum(len(verdict.evidence) for verdict in verdicts)
        if isinstance(self.result, Verdict):
            show(forks, self.result.budget, "forks, at most")
        else:
            done = sum(verdict.outcome != "searching" for verdict in verdicts)
            show(done, len(verdicts), f"rows, {forks:,} forks")
