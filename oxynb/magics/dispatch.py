"""Registers %oxy, and hands each use to its subcommand."""

from __future__ import annotations

import importlib
import itertools
import linecache
import pkgutil
import re

from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import no_var_expand

import oxynb.magics
from oxynb.base import errors, threads
from oxynb.base.errors import InvalidValue, OxyError, did_you_mean
from oxynb.base.secrets import redact
from oxynb.magics import completion, guide, journal
from oxynb.magics.command import COMMANDS, Cell, Command, MagicError, command, flag, split
from oxynb.magics.notebook import current
from oxynb.notebook import display
from oxynb.notebook.nest import allow_nested_loops

_ENDS_IN_A_QUESTION = re.compile(r"^(\s*%%?oxy\s+\S+\s.*\?)(?=\s*$)")

for _module in pkgutil.iter_modules(oxynb.magics.__path__):
    importlib.import_module(f"oxynb.magics.{_module.name}")  # which registers its commands


def _find(name: str) -> Command:
    if name not in COMMANDS:
        hint = did_you_mean(name, COMMANDS) or " %oxy help lists them."
        raise InvalidValue(f"%oxy has no subcommand {name!r}.{hint}")
    return COMMANDS[name]


@command("nest", example="%oxy nest")
def nest(cell: Cell) -> None:
    """Let your own code call asyncio.run() in a cell. oxynb itself does not need this."""
    print(f"Nested event loops are on, through {allow_nested_loops()}.")


@command(
    "help",
    flag("topic", nargs="?", help="the subcommand to explain (default: list them all)"),
    example="%oxy help run",
)
def explain(cell: Cell) -> None:
    """List the subcommands, or explain one."""
    topic = cell.args.topic
    print(_find(topic).parser().format_help() if topic else guide.summaries())


def _perform(shell: InteractiveShell, line: str, body: str | None) -> None:
    if not (typed := split(line)):
        print(guide.overview())
        return
    name, *words = typed
    chosen = _find("help" if name in ("-h", "--help") else name)
    if {"-h", "--help"} & set(itertools.takewhile("--".__ne__, words)):
        print(chosen.parser().format_help())
        return
    args = chosen.read(words)
    has_body = bool(body and body.strip())
    if chosen.body == "required" and not has_body:
        raise InvalidValue(f"{chosen.spelling} needs a body, as in:\n\n{chosen.example}")
    if chosen.body == "none" and has_body:
        raise InvalidValue(f"{chosen.spelling} takes no body. Write it with one %.")
    chosen.run(Cell(shell, args, body or ""))


def register(shell: InteractiveShell) -> None:
    @no_var_expand
    def oxy(line: str, cell: str | None = None) -> None:
        """Define and run agents, tools, models and flows. %oxy help lists the subcommands."""
        try:
            _perform(shell, line, cell)
        except OxyError as error:
            raise MagicError(redact(str(error))) from None
        except KeyboardInterrupt:
            raise MagicError("Interrupted.") from None

    def name_source(filename: str) -> str:
        if hasattr(shell.compile, "format_code_name"):
            return " ".join(shell.compile.format_code_name(filename) or [filename])
        # IPython 7 knows which files are cells, but not their numbers.
        return "Cell" if filename in getattr(linecache, "_ipython_cache", ()) else filename

    shell.register_magic_function(oxy, "line_cell")
    shell.input_transformers_cleanup.append(_keep_from_ipython)
    completion.register(shell)
    journal.register(shell)
    errors.name_source = name_source
    display.notebook_mas = current
    threads.remember_main_loop()  # for runs that a widget or a search starts from another thread
    current()  # fixes the bank's place, before the notebook can change its folder


def _keep_from_ipython(lines: list[str]) -> list[str]:
    """IPython would refuse a cell with no body, and take a final ? as a request for help."""
    is_cell = bool(lines) and lines[0].startswith("%%")
    marked = [
        _ENDS_IN_A_QUESTION.sub(r"\1 #", line) if index == 0 or not is_cell else line
        for index, line in enumerate(lines)
    ]
    return [*marked, "\n"] if len(lines) == 1 and lines[0].startswith("%%oxy") else marked
