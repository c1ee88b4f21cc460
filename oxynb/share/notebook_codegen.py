"""Source for what a notebook holds: its variables by name, and its own code as it was typed."""

from __future__ import annotations

import ast
import inspect
import itertools
import linecache
import re
from collections.abc import Mapping
from types import CodeType, FunctionType
from typing import Any

from oxynb.aspects.named import NamedAspect
from oxynb.runtime.mas import MAS
from oxynb.runtime.oxy import Oxy
from oxynb.share.codegen import CannotExport, CodeGenerator
from oxynb.share.history import HISTORY
from oxynb.share.secrecy import without_secrets
from oxynb.share.slicing import NOW, Slice
from oxynb.share.statement import Statement

_BY_STRUCTURE = (Oxy, MAS, type, str)


class NotebookCodeGenerator(CodeGenerator):
    def __init__(self, mas: MAS, variables: Mapping[str, Any]) -> None:
        super().__init__()
        self._variables = variables
        self.bank_name = "bank" if self.is_free("bank", mas.bank) else "oxynb_bank"
        self._own = {"mas": mas} | ({self.bank_name: mas.bank} if mas.bank is not None else {})
        self._renamed: dict[FunctionType, str] = {}
        self.shares_variables = False  # with a component, as the Python tool has them
        self.used: set[str] = set()  # the variables that components hold or call
        self.slice = Slice(HISTORY.statements(), variables, self.definition, self._own)

    def is_free(self, name: str, value: Any) -> bool:
        return self._variables.get(name, value) is value

    def _own_name(self, value: Any) -> str | None:
        return next((name for name, held in self._own.items() if held is value), None)

    def definition(self, value: Any, name: str) -> str:
        """What to assign to this name: the value, but not by way of that very name."""
        own = self._own_name(value)
        return own if own and own != name else super()._code_for(value, name)

    def _code_for(self, value: Any, label: str) -> str:
        if name := self._own_name(value):
            return name
        if value is self._variables:
            self.shares_variables = True
            return "globals()"
        # An object may have state, so all that share it in the notebook must share it here.
        is_object = type(value).__module__ != "builtins" and not isinstance(value, _BY_STRUCTURE)
        if is_object and (name := self._by_variable(value)):
            return name
        try:
            return self._by_structure(value, label)
        except CannotExport:
            if (source := self._by_variable(value) or self._by_origin(value)) is None:
                raise
            return source

    def _by_structure(self, value: Any, label: str) -> str:
        if isinstance(value, NamedAspect):
            if not value.on:
                return self(value.aspect)
            return self.call(NamedAspect, value.name, value.aspect, on=value.on)
        if isinstance(value, MAS):
            return self.call(MAS, *value.added.values(), aspects=value.aspects)
        return super()._code_for(value, label)

    def _by_variable(self, value: Any) -> str | None:
        holders = [name for name, held in self._variables.items() if held is value]
        for name in sorted(holders, key=lambda name: name != getattr(value, "__name__", None)):
            if any(name in each.binds for each in self.slice.statements):
                self.slice.need(name)
                self.used.add(name)
                return name
        return None

    def _by_origin(self, value: Any) -> str | None:
        """By the code that made it."""
        if expression := HISTORY.expression_of(value):
            return self._expression(expression)
        if isinstance(value, type) and value.__qualname__ in self._variables:
            raise CannotExport(f"an earlier version of the class {value.__name__}")
        if inspect.ismethod(value):
            return f"{self(value.__self__)}.{value.__name__}"
        if not isinstance(value, FunctionType) or value.__globals__ is not self._variables:
            return None
        if value.__closure__:
            raise CannotExport(f"{value.__qualname__}, which was made inside another function")
        return self._lambda(value) if value.__name__ == "<lambda>" else self._shadowed(value)

    def _expression(self, source: str) -> str:
        self.slice.need_names_of(statement := Statement(source, -1, NOW))
        self.used |= statement.reads.keys()
        return without_secrets(source, self.secret)

    def _lambda(self, function: FunctionType) -> str | None:
        if function.__defaults__ or function.__kwdefaults__:  # as `i=i`, which has moved on
            raise CannotExport("a lambda with default values")
        code = function.__code__
        cell = ast.parse("".join(linecache.getlines(code.co_filename)))
        for node in ast.walk(cell):
            if isinstance(node, ast.Lambda) and _is_source_of(node, code):
                return self._expression(ast.unparse(node))
        return None

    def _shadowed(self, function: FunctionType) -> str | None:
        """A function whose name a later cell took, under a new name."""
        old, line = function.__name__, function.__code__.co_firstlineno
        lines = linecache.getlines(function.__code__.co_filename)[line - 1 :]
        text = "".join(inspect.getblock(lines)).rstrip()
        same = [each for each in self.slice.statements if each.text == text]
        if function not in self._renamed and same and not text.startswith("@"):
            taken = {*self._variables, *self._renamed.values()}
            new = next(f"{old}_{n}" for n in itertools.count(2) if f"{old}_{n}" not in taken)
            renamed = re.sub(rf"def\s+{old}\b", f"def {new}", text, count=1)
            self.slice.take(Statement(renamed, -1, same[-1].place))
            self._renamed[function] = new
        return self._renamed.get(function)


def _is_source_of(node: ast.Lambda, code: CodeType) -> bool:
    """A line may hold several lambdas, so the columns of the code's instructions decide."""
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    places = [(line, column) for line, _, column, _ in code.co_positions() if line and column]
    return node.lineno == code.co_firstlineno and any(start <= place < end for place in places)
