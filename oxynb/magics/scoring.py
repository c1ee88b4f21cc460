"""The flags by which a magic is told how to score a run."""

from __future__ import annotations

from oxynb.base.errors import InvalidValue
from oxynb.evolve import scorers
from oxynb.evolve.scoring import Scorer
from oxynb.magics.command import Cell, flag
from oxynb.runtime.components import DEFAULT_MODEL

SCORING = (
    flag(
        "--scorer",
        action="append",
        metavar="NAME",
        help="how to score an output: exact (the default), contains, numeric, regex, json, "
        "gaia, tool_path or a variable",
    ),
    flag(
        "--judge",
        action="append",
        metavar="RUBRIC",
        help="have a model score each output against this rubric",
    ),
    flag(
        "--judge-llm",
        metavar="NAME",
        default=DEFAULT_MODEL,
        help="the model that --judge uses (default: the model named default)",
    ),
)


def all_scorers(cell: Cell) -> list[Scorer]:
    args = cell.args
    judges = [scorers.judge(rubric, llm=args.judge_llm) for rubric in args.judge or ()]
    return scorers.scorers_named(args.scorer or (), cell.shell.user_ns, judges)


def one_scorer(cell: Cell) -> Scorer:
    first, *others = all_scorers(cell)
    if others:
        raise InvalidValue("A search aims at one score, so give one --scorer or one --judge.")
    return first
