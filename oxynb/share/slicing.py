"""Picks, from all that a notebook has run, the statements that some names depend on."""

from __future__ import annotations

import ast
import contextlib
import math
import re
import types
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from oxynb.base.secrets import redact
from oxynb.records.values import excerpt
from oxynb.share.codegen import CannotExport, describes_itself
from oxynb.share.mutations import PROCESS, Mutations
from oxynb.share.side_effects import SideEffects
from oxynb.share.statement import Imports, Statement, is_builtin

NOW = math.inf


class Slice:
    """`code_for` writes a variable's value, for when no statement would give that back."""

    def __init__(
        self,
        statements: list[Statement],
        variables: Mapping[str, Any],
        code_for: Callable[[Any, str], str],
        provided: Mapping[str, Any],
    ) -> None:
        self.statements, self._variables, self._code_for = statements, variables, code_for
        self._provided = provided  # what the module defines for itself
        self._chosen: dict[Statement, None] = {}
        self._done: set[tuple[str, float]] = set()
        self._written: set[str] = set()
        self._left_out: dict[Statement, str] = {}  # each with what it may have changed
        self.moved_on: set[str] = set()  # variables that no longer hold their first value
        self._unchecked: set[str] = set()  # variables of which that cannot be told
        self.imports = imports = Imports(statements, variables)
        self._mutations = Mutations(variables, imports)
        effects = SideEffects(statements, variables, imports)
        self.changes = {each: self._mutations.follow(each) for each in statements}
        self._risks = {each: effects.follow(each, self.changes[each]) for each in statements}

    @property
    def left_out(self) -> dict[Statement, str]:
        return {each: name for each, name in self._left_out.items() if each not in self._chosen}

    def open_to_runs(self, used: Iterable[str]) -> set[str]:
        """The variables that runs may have changed through these names, without our seeing it."""
        return self._unchecked & {each for name in used for each in self._mutations.by_using(name)}

    def may_act_outside(self, statement: Statement) -> bool:
        return statement in self._risks.get(statement, ())

    def sets_up(self, statement: Statement) -> bool:
        """Whether it sets up the process, as `load_dotenv()` does."""
        return PROCESS in self.changes.get(statement, ())

    def chosen(self) -> list[Statement]:
        """In the order that they ran, without the repeats that running a cell again leaves."""
        kept: list[Statement] = []
        latest: dict[str, str] = {}
        for each in sorted(self._chosen, key=lambda each: each.place):
            made = each.binds or self._setting(each)
            is_repeat = made and all(latest.get(name) == each.text for name in made)
            if not is_repeat or any(map(each.reads.get, each.binds)):
                kept.append(each)
            latest |= dict.fromkeys(self.changes.get(each, ()), "")
            latest |= dict.fromkeys(made, each.text)
        return kept

    def _setting(self, statement: Statement) -> set[str]:
        """What it sets in the process, if doing that twice is the same as doing it once."""
        is_fixed = all(self.imports.origin(ast.Name(name)) for name in statement.reads)
        if self.sets_up(statement) and is_fixed and not re.search(r"seed|\+=", statement.text):
            return {re.split(r"[(=]", statement.text)[0]}
        return set()

    def need(self, name: str, at: float = NOW) -> None:
        """Carry a variable as it stood at that place. Raises `CannotExport`."""
        if (name, at) in self._done:
            return
        self._done.add((name, at))
        try:
            self._carry(name, at)
        except CannotExport:
            self._done.remove((name, at))  # so that all who need it are named
            raise

    def take(self, statement: Statement, at: float = NOW) -> None:
        """Carry a statement whose results are used at that place."""
        if statement.needs_a_notebook:
            raise CannotExport(f"{_quoted(statement)}, which works only in a notebook")
        self.need_names_of(statement, at)
        self._chosen[statement] = None

    def take_if_harmless(self, change: Statement, name: str, at: float = NOW) -> None:
        """What acts outside may only have been tried, and a module must not do it again."""
        if all(risk is not change and risk in self._chosen for risk in self._risks[change]):
            self.take(change, at)
        else:
            self.leave_out(change, name)

    def leave_out(self, statement: Statement, name: str) -> None:
        self._left_out.setdefault(statement, name)

    def need_names_of(self, statement: Statement, at: float = NOW) -> None:
        for name, at_once in statement.reads.items():
            if at_once and name == "mas" and statement.place < NOW:
                raise CannotExport(f"{_quoted(statement)}, which uses mas too early")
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
                raise CannotExport(f"the variable {name}, whose name the module needs")
            return None
        if binder is None and is_builtin(name, self._variables):
            return None
        if binder is None and name not in self._variables:
            raise CannotExport(f"{name}, which is not defined")
        if binder is None:
            return self._write(name, -1)
        if isinstance(binder.tree, (ast.Import, ast.ImportFrom)):
            return self._take_import(name, binder, at)
        is_current = binder is self._binder(name, NOW) and name in self._variables
        if is_current and describes_itself(value):
            return self._write(name, binder.place)
        self.take(binder, at)
        changes = self._changes_to(name, binder, at)
        for change in changes:
            # An unknown method in a later cell is more often a look, such as model.score().
            if self.changes[change][name] or change.cell == binder.cell:
                self.take_if_harmless(change, name, at)
            else:
                self.leave_out(change, name)
        if is_current and at == NOW:
            is_changed = any(each in self._chosen for each in changes)
            if (moved_on := None if is_changed else _has_moved_on(binder, value)) is None:
                self._unchecked.add(name)
            elif moved_on:
                self.moved_on.add(name)
        return None

    def _changes_to(self, name: str, binder: Statement, at: float) -> list[Statement]:
        later = (each for each in self.statements if binder.place < each.place < at)
        return [each for each in later if name in self.changes[each]]

    def _take_import(self, name: str, binder: Statement, at: float) -> None:
        self.take(binder)
        for each in self.statements:
            is_sibling = isinstance(each.tree, ast.Import) and each.text.startswith(
                f"import {name}."
            )
            if each.place < at and is_sibling and name in each.binds:
                self.take(each)  # `import a.b` and `import a.c` both bind a
            elif each.place < at and self.changes[each].get(name):  # an import resets nothing
                self.take_if_harmless(each, name, at)

    def _write(self, name: str, place: float) -> None:
        if name in self._written:
            return
        value = self._variables[name]
        if isinstance(value, types.ModuleType):
            text = f"import {value.__name__} as {name}".removesuffix(f" as {value.__name__}")
        else:
            try:
                source = self._code_for(value, name)
            except CannotExport as error:
                raise CannotExport(f"the variable {name}, which holds {error}") from None
            text = f"{name} = {source}" * (source != name)
        self._written.add(name)
        if text:
            self._chosen[Statement(text, -1, place)] = None


def _quoted(statement: Statement) -> str:
    return f"`{excerpt(redact(statement.text), 60)}`"


def _has_moved_on(binder: Statement, value: Any) -> bool | None:
    """None if that cannot be told."""
    match binder.tree:
        case ast.Assign(targets=[ast.Name()], value=made) | ast.AnnAssign(value=ast.expr() as made):
            with contextlib.suppress(ValueError, TypeError):  # it is no literal
                first = ast.literal_eval(made)
                return type(first) is not type(value) or bool(first != value)
    return None
