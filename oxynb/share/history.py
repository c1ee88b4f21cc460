"""The code that a notebook has run, read as statements that bind, change and use names."""

from __future__ import annotations

import ast
import contextlib
import re
import symtable
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_RUN_AT_ONCE = ("listcomp", "setcomp", "dictcomp", "genexpr")


@dataclass(eq=False)
class Statement:
    """One top-level statement. `place` is its turn among all that have run."""

    text: str
    cell: int
    place: float

    @cached_property
    def tree(self) -> ast.stmt:
        return ast.parse(self.text).body[0]

    @cached_property
    def _table(self) -> symtable.SymbolTable:
        try:
            return symtable.symtable(self.text, "<cell>", "exec")
        except SyntaxError:  # a cell may await outside a function, and a module may not
            return symtable.symtable(re.sub(r"\b(?:await|async) ", "", self.text), "<cell>", "exec")

    @cached_property
    def binds(self) -> set[str]:
        return {
            s.get_name() for s in self._table.get_symbols() if s.is_assigned() or s.is_imported()
        }

    @cached_property
    def reads(self) -> dict[str, bool]:
        """The global names that it uses, and for each whether it does so as soon as it runs."""
        found = dict.fromkeys(_quoted_types(self.tree), False)
        for name, at_once in _globals_in(self._table, at_once=True):
            found[name] = found.get(name, False) or at_once
        # Of the names that it binds itself, as a loop does, only some build on an earlier value.
        others = {name: at_once for name, at_once in found.items() if name not in self.binds}
        return others | dict.fromkeys(self.binds & set(_read_before_bound(self.tree)), True)

    @cached_property
    def assigns_into(self) -> set[str]:
        """As `prices["tea"] = 3` does into `prices`."""
        parts = (n for n in _executed(self.tree) if isinstance(n, (ast.Attribute, ast.Subscript)))
        return {_owner(part) for part in parts if not isinstance(part.ctx, ast.Load)}

    @cached_property
    def calls_on(self) -> set[str]:
        """As `prices.clear()` does on `prices`, for its effect."""
        values = (node.value for node in _executed(self.tree) if isinstance(node, ast.Expr))
        calls = (value.func for value in values if isinstance(value, ast.Call))
        methods = {_owner(callee) for callee in calls if isinstance(callee, ast.Attribute)}
        decorators = getattr(self.tree, "decorator_list", ())  # such as @registry.add
        return methods | {_owner(each) for each in decorators if "." in ast.unparse(each)}

    @property
    def needs_a_notebook(self) -> bool:
        waits = (ast.Await, ast.AsyncFor, ast.AsyncWith)
        return "get_ipython" in self.reads or any(
            isinstance(n, waits) for n in _executed(self.tree)
        )


class History:
    def __init__(self) -> None:
        self.cells: list[tuple[str, int | None]] = []  # each with the line where it failed
        self._values: dict[int, str] = {}

    def add(self, source: str) -> None:
        self.cells.append((source, None))

    def cut(self, index: int, line: int) -> None:
        self.cells[index] = self.cells[index][0], line

    def add_value(self, value: Any, expression: str) -> None:
        """Note the expression behind a value that no variable holds."""
        with contextlib.suppress(TypeError):  # plain data, which needs no help to be spelt
            weakref.finalize(value, self._values.pop, id(value), None)
            self._values[id(value)] = expression

    def expression_of(self, value: Any) -> str | None:
        return self._values.get(id(value))

    def statements(self) -> list[Statement]:
        found: list[Statement] = []
        for cell, (source, failed) in enumerate(self.cells):
            with contextlib.suppress(SyntaxError, ValueError):  # then none of it ran
                for node in ast.parse(source).body:
                    if failed is None or (node.end_lineno or 0) < failed:
                        for text in _texts(node, source):
                            found.append(Statement(text, cell, len(found)))
        return found


HISTORY = History()


def _texts(node: ast.stmt, source: str) -> list[str]:
    """A statement as it was typed; an import as one statement for each name."""
    if isinstance(node, ast.Import):
        return [ast.unparse(ast.Import([alias])) for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [ast.unparse(ast.ImportFrom(node.module, [a], node.level)) for a in node.names]
    lines = re.split(r"\r\n?|\n", source)
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    text = "\n".join(lines[first - 1 : node.end_lineno])
    with contextlib.suppress(SyntaxError):
        if len(ast.parse(text).body) == 1:
            return [text]
    return [ast.unparse(node)]  # it shares a line with another


def _globals_in(table: symtable.SymbolTable, at_once: bool) -> Iterator[tuple[str, bool]]:
    for symbol in table.get_symbols():
        if symbol.is_referenced() and (table.get_type() == "module" or symbol.is_global()):
            yield symbol.get_name(), at_once
        elif symbol.is_declared_global():  # `global count; count += 1` counts as no reference
            yield symbol.get_name(), False
    for inner in table.get_children():
        is_called = inner.get_type() == "function" and inner.get_name() not in _RUN_AT_ONCE
        yield from _globals_in(inner, at_once and not is_called)


def _quoted_types(tree: ast.AST) -> Iterator[str]:
    def within(node: ast.AST) -> Iterator[str]:
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from re.findall(r"(?<![\w.])[^\W\d]\w*", node.value)
        elif isinstance(node, ast.Subscript) and ast.unparse(node.value).endswith("Annotated"):
            yield from within(getattr(node.slice, "elts", [node.slice])[0])
        elif not (isinstance(node, ast.Subscript) and ast.unparse(node.value).endswith("Literal")):
            for child in ast.iter_child_nodes(node):
                yield from within(child)

    for node in ast.walk(tree):
        if annotation := getattr(node, "annotation", None) or getattr(node, "returns", None):
            yield from within(annotation)


def _executed(node: ast.AST) -> Iterator[ast.AST]:
    """Its parts, but not those inside a definition."""
    if not isinstance(node, (*DEFINITIONS, ast.Lambda)):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _executed(child)


def _read_before_bound(tree: ast.stmt) -> Iterator[str]:
    bound: set[str] = set()

    def visit(node: ast.AST) -> Iterator[str]:
        children = list(ast.iter_child_nodes(node))
        match node:
            case ast.Name(id=name, ctx=ast.Load()) | ast.AugAssign(target=ast.Name(id=name)):
                yield from {name} - bound
            case ast.Name(id=name):
                bound.add(name)
            case ast.ExceptHandler(name=str(name)):
                bound.add(name)
            case ast.alias():
                bound.add((node.asname or node.name).partition(".")[0])
            case ast.Assign() | ast.AnnAssign() | ast.NamedExpr():
                children.reverse()  # the value comes before its target
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                children = getattr(node, "decorator_list", [])
        for child in children:
            yield from visit(child)
        if isinstance(node, DEFINITIONS):
            bound.add(node.name)

    return visit(tree)


def _owner(node: ast.AST) -> str:
    while isinstance(node, (ast.Attribute, ast.Subscript, ast.Call)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""
