"""%oxy blame."""

from __future__ import annotations

from IPython.display import display

from oxynb.evolve.blame.blaming import prepare
from oxynb.evolve.blame.inquiry import BUDGET
from oxynb.evolve.blame.job import CONCURRENCY
from oxynb.evolve.report import Report
from oxynb.magics.cells import OUT, given, keep
from oxynb.magics.command import Cell, command, flag, names
from oxynb.magics.lookup import RUN, find_run
from oxynb.magics.notebook import current
from oxynb.magics.scoring import SCORING, one_scorer


@command(
    "blame",
    flag(
        "run",
        nargs="?",
        default="last",
        help=f"{RUN} (the default); or a variable that holds a report",
    ),
    flag(
        "--expected",
        metavar="TEXT",
        help="the right answer (default: from the run's annotation or its dataset row)",
    ),
    *SCORING,
    flag(
        "--llm",
        metavar="NAME",
        help="a stronger model, to try in place of the model at a suspect call",
    ),
    flag(
        "--against",
        metavar="RUN",
        help="a run that passed, whose results are tried at suspect calls",
    ),
    flag(
        "--allow",
        nargs="+",
        action="extend",
        metavar="TOOL",
        help="let the forks run these tools, although they are not repeatable",
    ),
    flag(
        "--budget",
        type=int,
        metavar="FORKS",
        help=f"the most forks to try for each run (default: {BUDGET})",
    ),
    flag(
        "--concurrency",
        type=int,
        metavar="N",
        help=f"how many forks run at once (default: {CONCURRENCY})",
    ),
    OUT,
    example="%oxy blame last --expected 42 --scorer contains --llm strong -o verdict",
)
def blame(cell: Cell) -> None:
    """Find the call that made a run go wrong, and prove it with a fork that passes.

    Given an evaluation's report, it does this for each wrong row, and ranks the components by the
    failures that they caused.
    """
    args, named = cell.args, cell.shell.user_ns.get(cell.args.run)
    job = prepare(
        current(),
        named if isinstance(named, Report) else find_run(cell.shell, args.run),
        args.expected,
        one_scorer(cell) if args.scorer or args.judge else None,
        against=args.against and find_run(cell.shell, args.against),
        allow=names(args.allow),
        **given(cell, "llm", "budget", "concurrency"),
    )
    keep(cell, job.result)  # first, so that an interrupt loses no finished verdict
    display(job.wait(progress=True))
