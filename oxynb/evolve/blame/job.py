"""Searches that go on in the background, until they end or are stopped."""

from __future__ import annotations

import asyncio
import concurrent.futures
from collections.abc import Sequence

from oxynb.base import threads
from oxynb.base.checks import whole_number
from oxynb.base.errors import OxyError
from oxynb.base.threads import cancel_and_wait
from oxynb.evolve.blame.inquiry import Inquiry
from oxynb.evolve.blame.ranking import Ranking
from oxynb.evolve.blame.verdict import Verdict
from oxynb.evolve.progress import Show, progress_bar
from oxynb.runtime.mas import CANCEL_PATIENCE_SECONDS

CONCURRENCY = 6


class Job:
    """It works on the runs' own loop, and `result` fills in meanwhile."""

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
        errors: list[OxyError] = []

        async def carry_out(inquiry: Inquiry) -> None:
            async with searches:  # so that a search which is stopped has finished some
                try:
                    await inquiry.carry_out(trials)
                except OxyError as error:  # such as a judge's slip, which must not cost the others
                    inquiry.verdict.outcome, inquiry.verdict.why = "stopped", str(error)
                    errors.append(error)

        tasks = {asyncio.create_task(carry_out(each)) for each in self._inquiries}
        try:
            await asyncio.gather(*tasks)
        finally:
            await cancel_and_wait(tasks)
        if errors and len(errors) == len(tasks):
            raise errors[0]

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
            show(forks, self.result.budget, "forks of the budget")
        else:
            done = sum(verdict.outcome != "searching" for verdict in verdicts)
            show(done, len(verdicts), f"{forks:,} forks so far")
