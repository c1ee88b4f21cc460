"""Picks, from all that a notebook has run, the statements that some names depend on."""

from __future__ import annotations

import ast
import builtins
import contextlib
import math
import types
from collections.abc import Callable, Mapping
from typing import Any

from oxynb.core.values import excerpt
from oxynb.share.spelling import CannotSpell
from oxynb.share.statement import Statement

NOW = math.inf
_DATA = (dict, list, set)


class Slice:
    """`spell` writes a variable's value, for when no statement would give that back."""

    def __init__(
        self,
        statements: list[Statement],
        variables: Mapping[str, Any],
        spell: Callable[[Any, str], str],
        provided: Mapping[str, Any],
    ) -> None:
        self.statements, self._variables, self._spell = statements, variables, spell
        self._provided = provided  # what the module defines for itself
        self._chosen: dict[Statement, None] = {}
        self._done: set[tuple[str, float]] = set()
        self._written: set[str] = set()
        self.left_out: dict[Statement, str] = {}  # calls that may have changed a variable
        self.moved_on: set[str] = set()  # variables that were changed from inside a function

    def chosen(self) -> list[Statement]:
        """In the order that they ran, without the repeats that running a cell again leaves."""
        kept: list[Statement] = []
        latest: dict[str, str] = {}
        for each in sorted(self._chosen, key=lambda each: each.place):
            is_repeat = each.binds and all(latest.get(name) == each.text for name in each.binds)
            if not is_repeat or any(map(each.reads.get, each.binds)):
                kept.append(each)
            latest |= dict.fromkeys(each.assigns_into | each.calls_on, "")
            latest |= dict.fromkeys(each.binds, each.text)
        return kept

    def need(self, name: str, at: float = NOW) -> None:
        """Carry a variable as it stood at that place. Raises `CannotSpell`."""
        if (name, at) in self._done:
            return
        self._done.add((name, at))
        try:
            self._carry(name, at)
        except CannotSpell:
            self._done.remove((name, at))  # so that all who need it are named
            raise

    def take(self, statement: Statement, at: float = NOW) -> None:
        """Carry a statement whose results are used at that place."""
        if statement.needs_a_notebook:
            raise CannotSpell(f"`{excerpt(statement.text, 60)}`, which works only in a notebook")
        self.need_names_of(statement, at)
        self._chosen[statement] = None

    def need_names_of(self, statement: Statement, at: float = NOW) -> None:
        for name, at_once in statement.reads.items():
            if at_once and name == "mas" and statement.place < NOW:
                raise CannotSpell(f"`{excerpt(statement.text, 60)}`, which uses mas too early")
            if at_once or (at < NOW and self._binder(name, at)):
                self.need(name, statement.place if at_once else at)
            if not at_once:
                self.need(name)

    def _binder(self, name: str, at: float) -> Statement | None:
        earlier = (each for each in reversed(self.statements) if each.place < at)
        return next((each for each in earlier if name in each.binds), None)

    def _carry(self, name: str, at: float) -> None:
        binder, value = self._binder(name, at), self._variables.get(name)
        if name in self._provided:
            if value is not self._provided[name]:
                raise CannotSpell(f"the variable {name}, whose name the module needs")
            return None
        if binder is None and name not in self._variables:
            if not hasattr(builtins, name):
                raise CannotSpell(f"{name}, which is not defined")
            return None
        if binder is None:
            return self._write(name, -1)
        if isinstance(binder.tree, (ast.Import, ast.ImportFrom)):
            return self._take_import(name, binder, at)
        is_current = binder is self._binder(name, NOW) and name in self._variables
        if is_current and hasattr(type(value), "_source"):
            return self._write(name, binder.place)
        self.take(binder, at)
        later = [each for each in self.statements if binder.place < each.place < at]
        changes = [each for each in later if name in each.assigns_into | each.calls_on]
        for change in changes:
            # A call in a later cell is more often a trial, such as mail.send(), than a setting up.
            if change.cell == binder.cell or name in change.assigns_into or type(value) in _DATA:
                self.take(change, at)
            else:
                self.left_out[change] = name
        if is_current and not changes and _has_moved_on(binder, value):
            self.moved_on.add(name)
        return None

    def _take_import(self, name: str, binder: Statement, at: float) -> None:
        self.take(binder)
        for each in self.statements:
            is_sibling = isinstance(each.tree, ast.Import) and each.text.startswith(
                f"import {name}."
            )
            if each.place < at and is_sibling and name in each.binds:
                self.take(each)  # `import a.b` and `import a.c` both bind a
            elif binder.place < each.place < at and name in each.assigns_into:
                self.left_out[each] = name

    def _write(self, name: str, place: float) -> None:
        if name in self._written:
            return
        value = self._variables[name]
        if isinstance(value, types.ModuleType):
            text = f"import {value.__name__} as {name}".removesuffix(f" as {value.__name__}")
        else:
            try:
                source = self._spell(value, name)
            except CannotSpell as error:
                raise CannotSpell(f"the variable {name}, which holds {error}") from None
            text = f"{name} = {source}" * (source != name)
        self._written.add(name)
        if text:
            self._chosen[Statement(text, -1, place)] = None


def _has_moved_on(binder: Statement, value: Any) -> bool:
    match binder.tree:
        case ast.Assign(targets=[ast.Name()], value=made) | ast.AnnAssign(value=ast.expr() as made):
            with contextlib.suppress(ValueError, TypeError):  # it is no literal
                first = ast.literal_eval(made)
                return type(first) is not type(value) or bool(first != value)
    return False
