"""What the defining magics share: their flags, running a body, and showing a card."""

from __future__ import annotations

import argparse
import ast
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

from IPython.display import display

from oxynb.base.credentials import is_variable_name
from oxynb.base.errors import Failure, InvalidValue, did_you_mean
from oxynb.magics.command import Cell, flag, identifier
from oxynb.magics.notebook import current
from oxynb.notebook.hosts import current_host
from oxynb.runtime.mas import MAS
from oxynb.runtime.oxy import Oxy, ToolOptions
from oxynb.runtime.revisions import Promoted, own_text
from oxynb.share.history import HISTORY
from oxynb.share.secrecy import FromEnvironment
from oxynb.views.cards import as_line, component_card

USES = flag(
    "--uses", nargs="+", action="extend", metavar="NAME", help="the components that it may call"
)
CONFIRM = flag(
    "--confirm", action=argparse.BooleanOptionalAction, help="ask a person to approve each call"
)
REPEATABLE = flag(
    "--repeatable",
    action=argparse.BooleanOptionalAction,
    help="it is safe to repeat, so a fork may run it again without asking",
)
MAIN_THREAD = flag(
    "--main-thread",
    action="store_true",
    help="run on the notebook's main thread, for objects that are tied to it",
)
HEADERS = flag(
    "--header-env",
    action="append",
    metavar="HEADER=VARIABLE",
    help="send this HTTP header, with the value of this environment variable",
)
OUT = flag(
    "-o", "--out", type=identifier, metavar="VARIABLE", help="store the result in this variable"
)
SHARED = (
    flag(
        "--description",
        metavar="TEXT",
        help="what it is for; a model reads this to decide when to call it",
    ),
    CONFIRM,
    flag("--timeout", type=float, metavar="SECONDS", help="the time limit for each attempt"),
    flag(
        "--retries",
        type=int,
        metavar="N",
        help="how often to retry a failed call (default: 0, or 2 for a model on a server)",
    ),
    flag(
        "--max-concurrency",
        type=int,
        metavar="N",
        help="the most calls to it at one time (default: no limit)",
    ),
    flag(
        "--per-minute",
        type=float,
        metavar="N",
        help="the most calls to it in a minute (default: no limit)",
    ),
)


def given(cell: Cell, *names: str) -> dict[str, Any]:
    """Those of these flags that were used, so that the rest keep the Python API's defaults."""
    values = {name: getattr(cell.args, name, None) for name in names}
    return {name: value for name, value in values.items() if value is not None}


def options(cell: Cell) -> dict[str, Any]:
    return given(cell, *ToolOptions.__annotations__)


def keep(cell: Cell, result: Any) -> Any:
    """Put it in the variable that -o names, if any."""
    if cell.args.out:
        cell.shell.user_ns[cell.args.out] = result
    return result


def spelt(name: str) -> str:
    """The flag for a keyword of the Python API."""
    return f"--{name.replace('_', '-')}"


def refuse(cell: Cell, why: str, *flags: str) -> None:
    for name, value in given(cell, *flags).items():
        if value is not False:
            raise InvalidValue(f"{spelt(name)} {why}.")


def from_environment(variable: str) -> str:
    if variable in os.environ:
        return FromEnvironment(os.environ[variable], variable)
    if is_variable_name(variable) and (stored := current_host().secret(variable)):
        return FromEnvironment(stored, variable)
    shown = variable if variable.isupper() and is_variable_name(variable) else "of that name"
    raise InvalidValue(f"There is no environment variable {shown}. Set it, then run this again.")


def headers(cell: Cell) -> dict[str, str] | None:
    pairs = (pair.partition("=") for pair in cell.args.header_env or ())
    return {name: from_environment(variable) for name, _, variable in pairs} or None


def define(*components: Oxy) -> None:
    mas = current()
    replaced = {oxy.name: mas[oxy.name].kind for oxy in components if oxy.name in mas}
    before = mas.promoted()
    try:
        mas.add(*components)
    except InvalidValue:
        for oxy in components:
            oxy.close()
        raise
    for oxy in components:
        remarks = [
            f"{name!r} is not defined yet.{did_you_mean(name, mas.definitions())}"
            for name in oxy.permitted
            if name not in mas
        ]
        if replaced.get(oxy.name, oxy.kind) != oxy.kind:
            remarks.append(f"This replaces the {replaced[oxy.name]} of the same name.")
        if oxy.kind == "tool" and not oxy.description:
            remarks.append("With no docstring, a model has only its name to go by.")
        if oxy.kind == "tool" and "ctx" in oxy.parameters["properties"]:
            remarks.append("A model will fill in ctx, unless it is annotated as Context.")
        remarks += (promoted := list(_which_text_wins(mas, oxy, before)))
        card = component_card(oxy, remark=" ".join(remarks))
        display({"text/html": card, "text/plain": "\n".join([as_line(oxy), *promoted])}, raw=True)


def _which_text_wins(mas: MAS, oxy: Oxy, before: Promoted) -> Iterator[str]:
    for target in (each for each in before if each.name == oxy.name):
        if own_text(oxy, target.part) not in (over := mas.promoted().get(target, {})):
            yield f"This cell's {target.part} was edited, so it wins over the promoted one."
        elif over[own_text(oxy, target.part) or ""] != own_text(oxy, target.part):
            yield (
                f"The promoted {target.part} run{'s' * (target.part != 'examples')}, not this "
                "cell's. "
                f"%oxy prompts {target} shows both, and --roll-back undoes that."
            )


def filename_for(cell: Cell, source: str) -> str:
    """Under which tracebacks find this cell's lines."""
    number = len(cell.shell.user_ns.get("In", [""])) - 1
    return str(cell.shell.compile.cache(source, number, raw_code=source))


def explained(error: SyntaxError) -> InvalidValue:
    line = (error.text or "").strip()
    return InvalidValue(f"SyntaxError on line {error.lineno}: {error.msg}\n    {line}")


def run_body(cell: Cell) -> tuple[dict[str, Callable[..., Any]], Any]:
    """Run the body in the notebook's namespace. Gives its public functions, and its last value."""
    shell = cell.shell
    source = f"\n{cell.body}"  # so that line numbers count the magic's own line
    filename = filename_for(cell, source)
    try:
        tree = ast.parse(source, filename)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, filename, "exec", dont_inherit=True), shell.user_ns)
        HISTORY.add(source)
        value = None
        if isinstance(last, ast.Expr):
            value = eval(compile(ast.Expression(last.value), filename, "eval"), shell.user_ns)
            HISTORY.add_value(value, ast.unparse(last))
    except Exception as error:
        if isinstance(error, SyntaxError) and error.filename == filename:
            raise explained(error) from None
        failure = Failure.of(error, "")
        missing = error.name if isinstance(error, NameError) else None
        advice = f"\nAdd: from oxynb import {missing}" * (missing in dir(sys.modules["oxynb"]))
        raise InvalidValue(f"{failure}\n  {failure.where}{advice}") from None
    defined = [s.name for s in tree.body if isinstance(s, (ast.FunctionDef, ast.AsyncFunctionDef))]
    public = [name for name in defined if not name.startswith("_")] or defined
    return {name: shell.user_ns[name] for name in public}, value


def functions(cell: Cell) -> dict[str, Callable[..., Any]]:
    found = run_body(cell)[0]
    if not found:
        raise InvalidValue("This cell defines no function. Put a `def` below the magic's line.")
    return found


def one_function(cell: Cell) -> tuple[str, Callable[..., Any]]:
    """The component's name, and the function of that name, or else the last."""
    found = functions(cell)
    name = cell.args.name or list(found)[-1]
    return name, found.get(name) or list(found.values())[-1]
