"""The magics that browse the bank, and take data out of it."""

from __future__ import annotations

from typing import Any

from IPython.display import display

from oxynb.bank.flags import EXPORT_FLAGS, FILTER_FLAGS, PRUNE_FLAGS, TRACE_FLAGS, values
from oxynb.base.errors import InvalidValue
from oxynb.magics.command import Cell, command, flag
from oxynb.magics.lookup import RUN, bank, find_run
from oxynb.magics.notebook import current
from oxynb.notebook.workbench import show_workbench

_ACTIONS = {
    "import": "FILE…",
    "export": "FILE",
    "merge": "BANK…",
    "progress": "[FILE.csv]",
    "tag": "RUN TAG…",
    "delete": "RUN…",
    "prune": "",
}


@command(
    "bank",
    flag("run", nargs="?", help=f"the run to open ({RUN}), or an action"),
    flag("words", nargs="*", default=(), help="the action's arguments"),
    *FILTER_FLAGS,
    *TRACE_FLAGS,
    *EXPORT_FLAGS,
    *PRUNE_FLAGS,
    flag(
        "--settings",
        action="store_true",
        help="with merge: also copy the rules, scopes, cached replies and promotions",
    ),
    flag(
        "--students",
        nargs="+",
        metavar="NAME",
        help="with progress: the class list (default: everyone who has run a check)",
    ),
    example="%oxy bank\n%oxy bank --status failed --text refund\n%oxy bank import logs.jsonl\n"
    "%oxy bank export train.jsonl --format sft\n%oxy bank prune --days 30\n"
    "%oxy bank merge /home/*/course/.oxybank\n%oxy bank progress",
)
def browse(cell: Cell) -> None:
    """Browse the stored runs in the workbench, open one run, or manage the bank.

    The actions are: import FILE…, export FILE, merge BANK…, progress [FILE.csv], tag RUN TAG…,
    delete RUN… and prune.

    With no action, the flags from --name to --session filter the workbench's runs. With import,
    --name names the runs whose source names no agent. With export, it selects one component's data.
    """
    action, words = cell.args.run, cell.args.words
    if action is None:
        filters: Any = values(cell.args, FILTER_FLAGS)
        show_workbench(bank(), filters=filters)
    elif action not in _ACTIONS and not words:
        display(find_run(cell.shell, action))
    elif action == "import" and words:
        for path in words:
            print(bank().import_traces(path, name=cell.args.name, score=cell.args.score))
    elif action == "export" and len(words) == 1:
        print(bank().export(words[0], name=cell.args.name, **values(cell.args, EXPORT_FLAGS)))
    elif action == "merge" and words:
        if not (merged := bank().merge_all(*words, settings=cell.args.settings)).runs:
            raise InvalidValue(repr(merged))
        print(merged)
    elif action == "progress" and len(words) <= 1:
        display(progress := bank().progress(cell.args.students))
        if words:
            print(progress.to_csv(words[0], force=cell.args.force))
    elif action == "tag" and len(words) > 1:
        bank().tag(find_run(cell.shell, words[0]), *words[1:])
    elif action == "delete" and words:
        bank().delete(*(find_run(cell.shell, word) for word in words))
        print(f"Deleted {len(words):,} of the runs.")
    elif action == "prune" and not words:
        print(f"Deleted {bank().prune(**values(cell.args, PRUNE_FLAGS)):,} runs.")
    else:
        forms = "; ".join(f"{name} {takes}".strip() for name, takes in _ACTIONS.items())
        raise InvalidValue(f"%oxy bank takes one run, or one of these: {forms}.")


@command(
    "forget",
    flag("session", nargs="?", help="a session id; leave it out to clear the application scope"),
    example="%oxy forget s1",
)
def forget(cell: Cell) -> None:
    """Clear a session's scope and conversation, or clear the application scope."""
    current().forget(session := cell.args.session)
    print("The application scope is empty." if session is None else f"{session!r} starts afresh.")
