"""`blame`: for one run, or for each wrong row of a report."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, overload

from oxynb.base import threads
from oxynb.base.errors import InvalidValue
from oxynb.evolve.blame.inquiry import BUDGET, Inquiry, check_run
from oxynb.evolve.blame.job import CONCURRENCY, Job
from oxynb.evolve.blame.passing import Goal, goal_for
from oxynb.evolve.blame.ranking import Ranking
from oxynb.evolve.blame.verdict import Verdict
from oxynb.evolve.report import Report, Row
from oxynb.evolve.scorers import Scoring, as_scorer
from oxynb.runtime.mas import MAS
from oxynb.runtime.run import Run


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

    A run passes if `scorer`, by default "exact", gives it 1 against `expected`. If you give
    neither, the run's annotation or its dataset row is used, and a run that failed only has to
    finish without an error.

    To correct a call, blame asks the model `llm`, or takes the result from the passing run
    `against`, or else repeats the call. A tool that is not repeatable never runs, unless it is in
    `allow`. At most `budget` forks are made, `concurrency` at a time. `progress` shows a bar.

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
