"""Where the imports and the bank go among a module's statements."""

from __future__ import annotations

import ast
import re
import sys

from oxynb.share.codegen import public_home
from oxynb.share.slicing import NOW, Slice
from oxynb.share.statement import Statement


def arrange(slice: Slice, imports: set[str], bank: str) -> tuple[list[Statement], set[str]]:
    """The module's statements in order, and the imports for its top.

    A library that was imported after some set-up, such as `sys.path.insert`, is so here too.
    """
    chosen = slice.chosen()
    body = [each for each in chosen if not isinstance(each.tree, (ast.Import, ast.ImportFrom))]
    set_up = [each.place for each in body if slice.sets_up(each)]
    top = set()
    for line in sorted(imports | {_public(each.text) for each in chosen if each not in body}):
        made = Statement(line, -1, _first_import(slice, library_of(line)))
        if min(set_up, default=NOW) < made.place < _first_use(made, body):
            body.append(made)
        else:
            top.add(line)
    if bank:  # set-up may say where it is
        made = Statement(bank, -1, 0)
        needed = [each.place for each in body if each.binds & made.reads.keys()]
        made.place = min(max(set_up + needed, default=-2) + 0.5, _first_use(made, body) - 0.5)
        body.append(made)
    return sorted(body, key=lambda each: each.place), top


def _public(line: str) -> str:
    """A cell's import of one of oxynb's names, from the public module if one offers it."""
    found = re.match(r"from (oxynb\.\S+) import (\w+)", line)
    return line.replace(found[1], public_home(found[1], found[2]), 1) if found else line


def library_of(line: str) -> str:
    """The package that a line imports. Empty for Python's own, for oxynb, and for other code."""
    found = re.match(r"(?:import|from) (\w+)", line)
    package = found[1] if found else ""
    return "" if package == "oxynb" or package in sys.stdlib_module_names else package


def _first_import(slice: Slice, library: str) -> float:
    places = (each.place for each in slice.statements if library_of(each.text) == library)
    return next(places, -NOW) if library else -NOW


def _first_use(made: Statement, body: list[Statement]) -> float:
    """A function that uses it later does not count."""
    return min((each.place for each in body if any(map(each.reads.get, made.binds))), default=NOW)
