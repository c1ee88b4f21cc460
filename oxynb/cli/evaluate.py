"""`oxynb eval`: a score that a CI job can hold a change to."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any

from oxynb.bank.flags import IMPORT_FLAGS, values
from oxynb.base.errors import InvalidValue
from oxynb.cli.app import load_app
from oxynb.cli.terminal import say
from oxynb.records.conversations import as_line
from oxynb.records.values import excerpt

MOST_SHOWN = 10


def register(commands: Any) -> None:
    parser = commands.add_parser("eval", help="score a component on a dataset", allow_abbrev=False)
    parser.add_argument("app", metavar="APP", help="a Python file that defines a MAS")
    parser.add_argument("name", metavar="NAME", help="the component to evaluate")
    parser.add_argument(
        "--data", required=True, help="a file, or the name of a dataset in the MAS's bank"
    )
    for names, options in IMPORT_FLAGS:
        parser.add_argument(*names, **options)
    several: dict[str, Any] = {"action": "append", "default": []}
    parser.add_argument(
        "--scorer", **several, help="a scorer's name, or a function in APP (default: exact)"
    )
    parser.add_argument(
        "--judge",
        **several,
        metavar="RUBRIC",
        help="have the model named default score each output against this rubric",
    )
    parser.add_argument(
        "--min-score",
        type=float,
        metavar="0..1",
        help="exit with status 1 if any score is below this",
    )
    parser.add_argument(
        "--repeats",
        type=int,
        default=1,
        metavar="N",
        help="how many times to run each item (default: 1)",
    )
    parser.add_argument(
        "--concurrency",
        type=int,
        default=8,
        metavar="N",
        help="how many items run at once (default: 8)",
    )
    parser.add_argument(
        "--fresh",
        action="store_true",
        help="start again, instead of resuming an interrupted evaluation",
    )
    parser.set_defaults(act=_evaluate)


def _evaluate(args: argparse.Namespace) -> int:
    from oxynb.datasets.importing import read_items
    from oxynb.evolve import scorers
    from oxynb.evolve.cases import as_dataset, bank_of
    from oxynb.evolve.evaluation import evaluate

    if args.min_score is not None and not 0 <= args.min_score <= 1:
        raise InvalidValue("--min-score is from 0 to 1, such as 0.8.")
    mas, data, file = load_app(args.app), args.data, Path(args.data)
    if file.is_file() or file.suffix:
        items, _ = read_items(file, **(columns := values(args, IMPORT_FLAGS)))
        if any(item.attachments for item in items):
            data = bank_of(mas, "A dataset with attachments").import_dataset(
                file.stem, file, **columns
            )
        else:
            (data := as_dataset(mas, items)).name = file.name
    variables = vars(sys.modules[f"oxynb_app_{Path(args.app).stem}"])
    chosen = scorers.scorers_named(args.scorer, variables, [*map(scorers.judge, args.judge)])
    settings = {key: getattr(args, key) for key in ("repeats", "concurrency", "fresh")}
    report = evaluate(mas, args.name, data, scorer=chosen, **settings)
    say(report)
    for row in report.wrong_rows()[:MOST_SHOWN]:
        given, got, wanted = (
            excerpt(as_line(v), 70) for v in (row.input, row.error or row.output, row.expected)
        )
        say(
            f"  {row.run_id[:8]}  {given} → {got}"
            + f" (expected {wanted})" * (row.expected is not None)
        )
    if args.min_score is not None and min(report.scores.values()) < args.min_score - 1e-9:
        say(f"That is below the least score of {args.min_score:.1%}.")
        return 1
    return 0
