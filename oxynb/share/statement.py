"""Which names a statement binds and uses."""

from __future__ import annotations

import ast
import builtins
import inspect
import re
import symtable
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_NOTEBOOKS_MAS = re.compile(r"\boxynb\.current\(|^from oxynb import current\b")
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
    def _own_names(self) -> tuple[set[str], set[str]]:
        return _bindings(self.tree)

    @property
    def binds(self) -> set[str]:
        return self._own_names[0]

    @cached_property
    def reads(self) -> dict[str, bool]:
        """The global names that it uses, and for each whether it does so as soon as it runs."""
        found = dict.fromkeys(_quoted_types(self.tree), False)
        for name, at_once in _globals_in(self._table, at_once=True):
            found[name] = found.get(name, False) or at_once
        # Of the names that it binds itself, as a loop does, only some build on an earlier value.
        # Since Python 3.12 a comprehension's variables pass for global ones.
        loops = (node.target for node in executed(self.tree) if isinstance(node, ast.comprehension))
        own = self.binds | {
            n.id for each in loops for n in ast.walk(each) if isinstance(n, ast.Name)
        }
        others = {name: at_once for name, at_once in found.items() if name not in own}
        return others | dict.fromkeys(own & self._own_names[1], True)

    @cached_property
    def needs_a_notebook(self) -> bool:
        waits = (ast.Await, ast.AsyncFor, ast.AsyncWith)
        if any(isinstance(node, waits) for node in executed(self.tree)):
            return True
        return "get_ipython" in self.reads or bool(_NOTEBOOKS_MAS.search(self.text))


class Imports:
    """What a dotted name in the notebook's code stands for."""

    def __init__(self, statements: Iterable[Statement], variables: Mapping[str, Any]) -> None:
        self._variables = variables
        self._origins: dict[str, str] = {}
        for node in (node for each in statements for node in ast.walk(each.tree)):
            if isinstance(node, ast.ImportFrom):
                self._origins |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
            for alias in node.names if isinstance(node, ast.Import) else ():
                package = alias.name.partition(".")[0]
                self._origins[alias.asname or package] = alias.name if alias.asname else package

    def origin(self, node: ast.AST) -> str:
        """Such as numpy.random.seed for `np.random.seed`. Empty if it is not from an import."""
        if isinstance(node, ast.Attribute):
            return (owner := self.origin(node.value)) and f"{owner}.{node.attr}"
        return self._origins.get(node.id, "") if isinstance(node, ast.Name) else ""

    def value(self, node: ast.AST) -> Any:
        """What it holds now, found without running any of the user's code; or None."""
        if isinstance(node, ast.Attribute):
            return inspect.getattr_static(self.value(node.value), node.attr, None)
        return self._variables.get(node.id) if isinstance(node, ast.Name) else None


def is_builtin(name: str, variables: Mapping[str, Any]) -> bool:
    """IPython has a wrapper of its own in the variable `open`."""
    if not hasattr(builtins, name):
        return False
    wrapped = getattr(variables.get(name), "__wrapped__", None)
    return name not in variables or wrapped is getattr(builtins, name)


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


def executed(*nodes: ast.AST) -> Iterator[ast.AST]:
    """These and their parts, but not those inside a definition."""
    for node in nodes:
        if not isinstance(node, (*DEFINITIONS, ast.Lambda)):
            yield node
            yield from executed(*ast.iter_child_nodes(node))


def _bindings(tree: ast.stmt) -> tuple[set[str], set[str]]:
    """The names that it binds, and those that it reads before binding them."""
    bound, read = set[str](), set[str]()

    def visit(node: ast.AST, bound: set[str]) -> None:
        children = list(ast.iter_child_nodes(node))
        match node:
            case ast.Name(id=name, ctx=ast.Load()) | ast.AugAssign(target=ast.Name(id=name)):
                read.update({name} - bound)
            case ast.Name(id=name, ctx=ast.Store()) | ast.ExceptHandler(name=str(name)):
                bound.add(name)
            case ast.alias():
                bound.add((node.asname or node.name).partition(".")[0])
            case ast.Assign() | ast.AnnAssign() | ast.NamedExpr():
                children.reverse()  # the value comes before its target
            case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
                children, bound = [*node.generators, *children], set(bound)
            case ast.comprehension():
                children = [node.iter, node.target, *node.ifs]
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.Lambda():
                children = [*getattr(node, "decorator_list", ()), *getattr(node, "bases", ())]
        for child in children:
            visit(child, bound)
        if isinstance(node, DEFINITIONS):
            bound.add(node.name)

    visit(tree, bound)
    return bound, read
