"""The magics for agents that were written with another framework."""

from __future__ import annotations

import ast
from types import CodeType

from IPython.display import display

from oxynb.adapters.cell import Code, WatchedCell
from oxynb.adapters.external import External
from oxynb.base.errors import InvalidValue
from oxynb.magics import cells
from oxynb.magics.cells import MAIN_THREAD, SHARED, define, options
from oxynb.magics.command import Cell, command, flag, names
from oxynb.magics.notebook import current
from oxynb.magics.runs import WATCHING, hold_for
from oxynb.share.history import HISTORY

_HOW = (
    flag(
        "--repeatable-tools",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="these tools are safe to repeat, so a fork may run them again without asking",
    ),
    MAIN_THREAD,
)


@command(
    "watch",
    flag(
        "name", nargs="?", default="cell", help="the name to record its runs under (default: cell)"
    ),
    *WATCHING,
    *_HOW,
    body="required",
    example='%%oxy watch --break search\nagent.invoke({"messages": ["Who wrote Emma?"]})',
)
def watch(cell: Cell) -> None:
    """Run a cell of Python in the debugger, whichever framework its agent is written in.

    The agent's model and tool calls become nodes. A fork runs the cell again, using the notebook's
    variables.
    """
    args, mas, text = cell.args, current(), cell.body.strip("\n")
    source = "\n" * (1 + cell.body.index(text)) + cell.shell.transform_cell(text)
    code = Code(
        *_compiled(cell, source), cell.shell.user_ns, names(args.repeatable_tools), args.main_thread
    )
    if args.name not in mas:
        mas.add(WatchedCell(args.name))
    if not isinstance(watched := mas[args.name], WatchedCell):
        raise InvalidValue(
            f"{args.name!r} is the name of a defined {watched.kind}. Give this cell another, as in "
            "%%oxy watch trial."
        )
    watched.known[text] = code
    run = mas.start(args.name, text, breakpoints=args.breakpoints, store=not args.no_bank)
    HISTORY.add(source)
    hold_for(cell, run)
    if run.status == "done" and run.output is not None and not text.rstrip().endswith(";"):
        display(run.output)


def _compiled(cell: Cell, source: str) -> tuple[CodeType, CodeType | None]:
    filename, flags = cells.filename_for(cell, source), ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    try:
        tree = ast.parse(source, filename)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        statements = compile(tree, filename, "exec", flags, dont_inherit=True)
        if not isinstance(last, ast.Expr):
            return statements, None
        value = ast.Expression(last.value)
        return statements, compile(value, filename, "eval", flags, dont_inherit=True)
    except SyntaxError as error:
        raise cells.explained(error) from None


@command(
    "external",
    flag("name", nargs="?", help="the component's name (default: the function's name)"),
    *_HOW,
    *SHARED,
    body="required",
    example="%%oxy external\ndef support(question):\n    return agent.run_sync(question).output",
)
def external(cell: Cell) -> None:
    """Define a component from a function that runs another framework's agent.

    You can then run, evaluate and call it like any other component. The agent's model and tool
    calls become nodes.
    """
    name, function = cells.one_function(cell)
    how = {
        "repeatable_tools": names(cell.args.repeatable_tools),
        "main_thread": cell.args.main_thread,
    }
    define(External(name, function, **how | options(cell)))
