"""`oxynb test`: a stored run as a regression test."""

from __future__ import annotations

import argparse
import contextlib
from typing import Any

from oxynb.base.errors import InvalidValue
from oxynb.cli.app import load_app
from oxynb.share import write_test


def register(commands: Any) -> None:
    parser = commands.add_parser("test", help="write a stored run as a pytest test of an app")
    parser.add_argument("app", help="a Python file that defines mas, with its bank")
    parser.add_argument("run", help="the start of a run's id, or last")
    parser.add_argument("file", help="the file to write, such as test_sums.py")
    parser.add_argument(
        "--force", action="store_true", help="overwrite the file, even if it was edited"
    )
    parser.set_defaults(act=_write)


def _write(args: argparse.Namespace) -> None:
    from oxynb.bank.bank import Bank

    with contextlib.closing(load_app(args.app)) as mas:
        bank = mas.bank
    if not isinstance(bank, Bank):
        raise InvalidValue(f"The mas of {args.app} has no bank. Give it one: bank=Bank().")
    run = bank.load(next(iter(bank.runs(1)), "last") if args.run == "last" else args.run)
    write_test(run, args.file, app=args.app, force=args.force)
    print(f"Wrote {args.file}.")
