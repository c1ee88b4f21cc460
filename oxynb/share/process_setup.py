"""What a notebook set up around its components: the process, libraries, and `mas.app`."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

from oxynb.base import credentials
from oxynb.runtime.mas import MAS
from oxynb.share.codegen import CannotExport
from oxynb.share.import_order import library_of
from oxynb.share.mutations import CHANGING_METHODS, PROCESS
from oxynb.share.slicing import Slice
from oxynb.share.statement import Statement, executed

_RANDOM = re.compile(r"(numpy\.)?random\.")


def carry_set_up(slice: Slice, read_as_secrets: Container[str]) -> set[str]:
    """Gives the environment variables whose set-up is left out because it holds a secret."""
    withheld: set[str] = set()
    for statement in filter(slice.sets_up, slice.statements):
        names = {name[1:] for name in slice.changes[statement] if name.startswith("$")}
        if any(name in read_as_secrets or _is_secret(name, statement) for name in names):
            withheld |= names
        else:
            _take_if_possible(slice, statement, PROCESS)
    _carry_draws(slice)
    return withheld


def _carry_draws(slice: Slice) -> None:
    """After a seed, each random number rests on all that were drawn before it."""

    def calls(statement: Statement) -> list[str]:
        made = (node.func for node in executed(statement.tree) if isinstance(node, ast.Call))
        return [name for name in map(slice.imports.origin, made) if _RANDOM.match(name)]

    places = [each.place for each in slice.chosen() if calls(each)]
    is_seeded = False
    for statement in slice.statements:
        if is_seeded and calls(statement) and statement.place < max(places, default=0):
            _take_if_possible(slice, statement, "the random numbers")
        is_seeded |= any(name.endswith("seed") for name in calls(statement))


def _take_if_possible(slice: Slice, statement: Statement, name: str) -> None:
    try:
        slice.take_if_harmless(statement, name)
    except CannotExport:  # no component is known to need it, so the module may still load
        slice.leave_out(statement, name)


def _is_secret(variable: str, statement: Statement) -> bool:
    typed = {*_texts(statement)} - {variable}  # it may have been set again since
    values = [os.environ.get(variable, ""), *typed]
    return any(credentials.is_secret(variable, value) for value in values)


def name_library_calls(slice: Slice, lines: Iterable[str]) -> None:
    """Such as `shop.configure(…)`, where one of the module's lines imports shop."""
    packages = set(map(library_of, lines)) - {""}
    for statement in filter(slice.may_act_outside, slice.statements):
        for node in executed(statement.tree):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
                package = slice.imports.origin(node.value.func).partition(".")[0]
                if package in packages:
                    slice.leave_out(statement, package)


def others_app_keys(mas: MAS, slice: Slice, variables: Mapping[str, Any]) -> dict[Any, None]:
    """The keys of `mas.app` that the bank holds, and that this notebook's cells did not set."""
    named: list[Any] = []
    for statement in slice.statements:
        if any(map(_writes_to_app, executed(statement.tree))):
            named += _texts(statement)
            for value in map(variables.get, statement.reads):  # as in mas.app.update(settings)
                named += value if isinstance(value, (dict, list, tuple, set)) else [value]
    own = {key for key in named if isinstance(key, (str, int))}
    stored = MAS(bank=mas.bank).app
    return {key: None for key in mas.app if key in stored and key not in own}


def _writes_to_app(node: ast.AST) -> bool:
    match node:
        case ast.Subscript(ctx=ast.Store()):
            return any(getattr(part, "attr", "") == "app" for part in ast.walk(node.value))
        case ast.Call(func=ast.Attribute(value=holder, attr=method)):
            is_app = any(getattr(part, "attr", "") == "app" for part in ast.walk(holder))
            return is_app and CHANGING_METHODS.fullmatch(method) is not None
    return False


def _texts(statement: Statement) -> Iterator[str]:
    """Its strings, and the names of its keyword arguments."""
    for node in ast.walk(statement.tree):
        match node:
            case ast.Constant(value=str(text)) | ast.keyword(arg=str(text)):
                yield text
