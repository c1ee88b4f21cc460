"""`oxynb bank`: the bank from a terminal."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from oxynb.bank import flags
from oxynb.bank.flags import values
from oxynb.base.errors import InvalidValue, NotFound
from oxynb.cli.terminal import say
from oxynb.records.values import as_text, excerpt

if TYPE_CHECKING:
    from oxynb.bank.bank import Bank

Args = argparse.Namespace


def _bank(args: Args, *, create: bool = False) -> Bank:
    from oxynb.bank.bank import Bank

    bank = Bank(args.bank)
    if not create and not bank.database.exists:
        raise NotFound(f"There is no bank at {bank.location}. Name one with --bank.")
    return bank


def _ls(args: Args) -> None:
    """List the runs, newest first."""
    from oxynb.store.catalog import run_line

    for run in _bank(args).runs(args.limit, **values(args, flags.FILTER_FLAGS)):
        say(run_line(run))


def _show(args: Args) -> None:
    """Show one run's calls and annotations."""
    bank = _bank(args)
    run = bank.load(next(iter(bank.runs(1)), "last") if args.run == "last" else args.run)
    say(f"{run.id}  {run.name}  {run.status}{'  (practice model)' * run.practice}")
    for node, depth in run.walk():
        given = "" if node.kind == "llm" else f"({excerpt(as_text(node.input), 80)})"
        result = excerpt(node.error or as_text(node.output), 120)
        say(f"{'  ' * depth}{node.name}{given}  {node.status}  {result}")
    for said in bank.annotations(run):
        parts = {name: getattr(said, name) for name in ("score", "label", "correction", "comment")}
        told = ", ".join(f"{k} {as_text(v)}" for k, v in parts.items() if v is not None)
        say(f"{said.author}{' (model-labelled)' * said.model_labelled}: {told}")


def _import(args: Args) -> int:
    """Import traces or chat logs as runs, or import a table as a dataset."""
    for_runs, for_table = values(args, flags.TRACE_FLAGS), values(args, flags.IMPORT_FLAGS)
    if args.run_name is not None:
        for_runs["name"] = args.run_name
    if wrong := list(for_table if args.file is None else for_runs):
        form = "import DATASET TABLE" if args.file is None else "import FILE, with no dataset"
        raise InvalidValue(f"--{wrong[0]} goes with {form}.")
    bank = _bank(args, create=True)
    if args.file is None:  # so the first word is the file
        say(report := bank.import_traces(args.name, **for_runs))
        return 2 if report.problems else 0
    data = bank.import_dataset(args.name, args.file, **for_table)
    say(f"{data} holds {len(data):,} items.")
    return 0


def _export(args: Args) -> None:
    """Export the approved data for training, or a copy of the whole bank."""
    say(_bank(args).export(args.file, name=args.name, **values(args, flags.EXPORT_FLAGS)))


def _merge(args: Args) -> int:
    """Merge other banks into this one, without duplicates."""
    say(report := _bank(args, create=True).merge_all(*args.others, settings=args.settings))
    return 2 if report.problems else 0


def _progress(args: Args) -> None:
    """Show who has passed which exercise, and save the table if a file is named."""
    progress = _bank(args).progress(args.students)
    table = repr(progress)
    if not "✓".encode(sys.stdout.encoding or "utf-8", "ignore"):  # or each sign would be a "?"
        table = table.translate(str.maketrans("✓✗·", "+x."))
    say(table)
    if args.file is not None:
        say(progress.to_csv(args.file, force=args.force))


def _prune(args: Args) -> None:
    """Delete old runs, by age or until the bank fits a size."""
    say(f"Deleted {_bank(args).prune(**values(args, flags.PRUNE_FLAGS)):,} runs.")


def _check(args: Args) -> None:
    """Check that the bank is undamaged, and that each of its runs can be read."""
    (bank := _bank(args)).check(runs=True)
    say(f"{bank.location} is sound, and holds {bank.count():,} runs.")


def register(commands: Any) -> None:
    bank = commands.add_parser("bank", help="list, import, export, merge or prune stored runs")
    actions = bank.add_subparsers(title="actions", metavar="ACTION", required=True)

    def action(act: Callable[[Args], Any], shared: flags.Flags = ()) -> argparse.ArgumentParser:
        made: argparse.ArgumentParser = actions.add_parser(
            act.__name__[1:], help=act.__doc__, description=act.__doc__, allow_abbrev=False
        )
        for names, options in (*flags.PLACE_FLAGS, *shared):
            made.add_argument(*names, **options)
        made.set_defaults(act=act)
        return made

    action(_ls, flags.FILTER_FLAGS).add_argument(
        "--limit", type=int, default=20, metavar="N", help="the most runs to list (default: 20)"
    )
    action(_show).add_argument("run", help="the start of a run's id, or last")
    importing = action(_import, (*flags.TRACE_FLAGS, *flags.IMPORT_FLAGS))
    for names, options in flags.NAME_FLAGS:
        importing.add_argument(*names, dest="run_name", metavar="NAME", **options)
    importing.usage = "%(prog)s [options] FILE\n       %(prog)s [options] DATASET TABLE"
    importing.add_argument(
        "name",
        metavar="FILE or DATASET",
        help="a file or folder of traces, or the name of the dataset to create",
    )
    # With nargs="?", no flag could stand between the two.
    table = importing.add_argument(
        "file", metavar="TABLE", help="the dataset's table: CSV, TSV, JSON, JSON Lines or xlsx"
    )
    table.required = False
    exporting = action(_export, flags.EXPORT_FLAGS)
    exporting.add_argument("file", help="the file to write")
    exporting.add_argument("--name", metavar="COMPONENT", help="export only this component's data")
    merging = action(_merge)
    merging.add_argument(
        "others",
        nargs="+",
        metavar="BANK",
        help="the banks to merge: each a folder, a file, a URL or a quoted pattern with *",
    )
    merging.add_argument(
        "--settings",
        action="store_true",
        help="also copy their rules, scopes, cached replies and promotions",
    )
    table_of_class = action(_progress)
    table_of_class.add_argument(
        "file", nargs="?", metavar="FILE.csv", help="also save the table to this file"
    )
    table_of_class.add_argument(
        "--students",
        nargs="+",
        metavar="NAME",
        help="the class list (default: everyone who has run a check)",
    )
    table_of_class.add_argument(
        "--force", action="store_true", help="overwrite a file that is not an earlier export"
    )
    action(_prune, flags.PRUNE_FLAGS)
    action(_check)
