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
    """Show one run's calls, and what was said of it."""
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
    """Import traces or chat logs as runs; or with a name first, a table as a dataset."""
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
    """Write the approved data to train on, or a copy of the whole bank."""
    say(_bank(args).export(args.file, name=args.name, **values(args, flags.EXPORT_FLAGS)))


def _merge(args: Args) -> int:
    """Add what other banks hold, with no duplicates."""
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
    """Delete old runs, by age or down to a size."""
    say(f"Deleted {_bank(args).prune(**values(args, flags.PRUNE_FLAGS)):,} runs.")


def _check(args: Args) -> None:
    """Check that the bank is sound, and that each of its runs can be read."""
    (bank := _bank(args)).check(runs=True)
    say(f"{bank.location} is sound, and holds {bank.count():,} runs.")


def register(commands: Any) -> None:
    bank = commands.add_parser("bank", help="list, import, export, merge, prune, and show progress")
    actions = bank.add_subparsers(title="actions", metavar="ACTION", required=True)

    def action(act: Callable[[Args], Any], shared: flags.Flags = ()) -> argparse.ArgumentParser:
        made: argparse.ArgumentParser = actions.add_parser(
            act.__name__[1:], help=act.__doc__, description=act.__doc__, allow_abbrev=False
        )
        made.add_argument("--bank", metavar="PLACE", help="default: $OXYBANK_URL, or ./.oxybank")
        for names, options in shared:
            made.add_argument(*names, **options)
        made.set_defaults(act=act)
        return made

    action(_ls, flags.FILTER_FLAGS).add_argument("--limit", type=int, default=20, metavar="N")
    action(_show).add_argument("run", help="the start of its id, or last")
    importing = action(_import, (*flags.TRACE_FLAGS, *flags.IMPORT_FLAGS))
    for names, options in flags.NAME_FLAGS:
        importing.add_argument(*names, dest="run_name", metavar="NAME", **options)
    importing.usage = "%(prog)s [options] FILE\n       %(prog)s [options] DATASET TABLE"
    importing.add_argument("name", metavar="FILE or DATASET", help="a FILE may be a folder")
    # With nargs="?", no flag could stand between the two.
    table = importing.add_argument(
        "file", metavar="TABLE", help="CSV, TSV, JSON, JSON Lines or xlsx"
    )
    table.required = False
    exporting = action(_export, flags.EXPORT_FLAGS)
    exporting.add_argument("file")
    exporting.add_argument("--name", metavar="COMPONENT", help="keep to one component")
    merging = action(_merge)
    merging.add_argument(
        "others",
        nargs="+",
        metavar="BANK",
        help="a folder, a file, a URL or a quoted pattern with *",
    )
    merging.add_argument(
        "--settings", action="store_true", help="take its rules, scopes, cache and promotions too"
    )
    table_of_class = action(_progress)
    table_of_class.add_argument("file", nargs="?", metavar="FILE.csv")
    table_of_class.add_argument(
        "--students", nargs="+", metavar="NAME", help="default: all who have run a check"
    )
    table_of_class.add_argument(
        "--force", action="store_true", help="replace a file that is no earlier export"
    )
    action(_prune, flags.PRUNE_FLAGS)
    action(_check)
