"""Whether a module may run a statement again, or might then repeat an effect on the outside."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from oxynb.share.mutations import CHANGING_METHODS
from oxynb.share.statement import Imports, Statement, executed, is_builtin

# What only computes, reads, or sets up this process. Any other import may lead outside.
_INSIDE = re.compile(
    r"(__future__|abc|bisect|collections|contextlib|copy|csv|dataclasses|datetime|decimal|difflib"
    r"|enum|fractions|functools|glob|hashlib|heapq|itertools|json|locale|logging|math|operator"
    r"|pathlib|random|re|site|statistics|string|textwrap|time|tomllib|types|typing|unicodedata|uuid"
    r"|warnings|zoneinfo|networkx|numpy|pandas|pydantic|scipy|sklearn|yaml|torch\.manual_seed"
    r"|dotenv\.(load_dotenv|find_dotenv|dotenv_values)|threading\.R?Lock|urllib\.parse"
    r"|os\.(environ|getcwd|getenv|listdir|path|pathsep|putenv|sep|walk)"
    r"|sys\.(path|setrecursionlimit|stderr|stdout))(\..*)?"
)
# The ways in which even those write to a file.
_WRITING = re.compile(
    r"write\w*|save\w*|\w*dump|to_(csv|excel|feather|hdf|json|parquet|pickle|sql)|tofile"
    r"|chmod|mkdir|rename|rmdir|touch|unlink|\w+link_to"
)
_OUTSIDE_BUILTINS = ("print", "input", "exec", "eval", "__import__", "globals", "exit", "quit")


@dataclass
class _Reach:
    """What using a variable involves."""

    leads_outside: bool = False
    reads_later: set[str] = field(default_factory=set)  # the globals of the functions in it
    rests_on: set[Statement] = field(default_factory=set)  # that made it, and may act outside

    def add(self, other: _Reach) -> None:
        self.leads_outside |= other.leads_outside
        self.reads_later |= other.reads_later
        self.rests_on |= other.rests_on


class SideEffects:
    """Give it the statements in the order that they ran."""

    def __init__(
        self, statements: list[Statement], variables: Mapping[str, Any], imports: Imports
    ) -> None:
        self._variables, self._imports = variables, imports
        self._last_binders = {name: each for each in statements for name in each.binds}
        self._names: dict[str, _Reach] = {}

    def follow(self, statement: Statement, changed: Iterable[str]) -> set[Statement]:
        """The statements that may act outside if this one runs again: itself, or those it needs."""
        reach = self._reach({name for name, now in statement.reads.items() if now} - {"print"})
        reach.reads_later |= {name for name, at_once in statement.reads.items() if not at_once}
        reach.leads_outside |= self._leads_outside(statement.tree)
        if statement.needs_a_notebook or any(self._acts(c, statement) for c in _calls(statement)):
            reach.rests_on.add(statement)
        else:
            for name in changed:
                self._names.setdefault(name, self._unbound(name)).add(reach)
        for name in statement.binds:
            is_data = self._last_binders[name] is statement and self._is_data(name)
            self._names[name] = _Reach(rests_on=set(reach.rests_on))
            if not is_data:  # however data was got, it can do nothing
                self._names[name].add(reach)
        return reach.rests_on

    def _reach(self, names: Iterable[str]) -> _Reach:
        total, seen, waiting = _Reach(), set[str](), set(names)
        while waiting:
            seen.add(name := waiting.pop())
            total.add(self._names.get(name) or self._unbound(name))
            waiting |= total.reads_later - seen
        return total

    def _unbound(self, name: str) -> _Reach:
        """A built-in, or what a magic or `import *` made."""
        if is_builtin(name, self._variables):
            return _Reach(leads_outside=name in _OUTSIDE_BUILTINS)
        return _Reach(leads_outside=not self._is_data(name))

    def _is_data(self, name: str) -> bool:
        waiting, seen = list[Any]([self._variables.get(name, ...)]), set[int]()
        while waiting:
            # By exact type, since a subclass may have any methods.
            if type(value := waiting.pop()) in (dict, list, tuple, set):
                if id(value) not in seen:
                    seen.add(id(value))
                    waiting += value.values() if type(value) is dict else value
            elif type(value) not in (str, bytes, bool, int, float, type(None)):
                return False
        return True

    def _acts(self, call: ast.expr, statement: Statement) -> bool:
        if isinstance(call, ast.Call) and self._is_harmless_itself(call):
            return False
        names = {node.id for node in ast.walk(call) if isinstance(node, ast.Name)}
        code: ast.AST = call
        if names - statement.reads.keys():  # such as a loop's variable, which may hold anything
            code, names = statement.tree, set(statement.reads) - {"print"}
        return self._leads_outside(code) or self._reach(names).leads_outside

    def _is_harmless_itself(self, call: ast.Call) -> bool:
        """It prints, makes a library's object, or stores its arguments without using them."""
        callee = self._imports.value(call.func)
        if isinstance(callee, type) and callee.__module__ not in ("__main__", "builtins"):
            return callee.__module__ != "subprocess"
        match call.func:
            case ast.Name(id="print"):
                return not any(each.arg == "file" for each in call.keywords)
            case ast.Attribute(value=holder, attr=method) if CHANGING_METHODS.fullmatch(method):
                is_headers = isinstance(holder, ast.Attribute) and holder.attr == "headers"
                is_plain = type(self._imports.value(holder)) in (dict, list, set)
                return is_headers or (is_plain and method != "sort")
        return False

    def _leads_outside(self, code: ast.AST) -> bool:
        """By what it says itself, whatever its variables hold."""
        nodes = list(ast.walk(code))
        inner = {node.value for node in nodes if isinstance(node, ast.Attribute)}
        is_in_memory = any(getattr(node, "value", None) == ":memory:" for node in nodes)
        for node in nodes:
            origin = "" if node in inner else self._imports.origin(node)
            is_inside = _INSIDE.fullmatch(origin) or (is_in_memory and "sqlite3" in origin)
            if (origin and not is_inside) or (isinstance(node, ast.Call) and _writes(node)):
                return True
        return False


def _calls(statement: Statement) -> list[ast.expr]:
    """Those that it makes as it runs. A decorator is one."""
    calls = (node for node in executed(statement.tree) if isinstance(node, ast.Call))
    return [*getattr(statement.tree, "decorator_list", ()), *calls]


def _writes(call: ast.Call) -> bool:
    is_method = isinstance(call.func, ast.Attribute)
    name = getattr(call.func, "attr" if is_method else "id", "")
    if name == "open":
        modes = [
            *call.args[not is_method :][:1],
            *(k.value for k in call.keywords if k.arg == "mode"),
        ]
        return any(getattr(mode, "value", None) not in ("r", "rb", "rt") for mode in modes)
    is_move = name == "replace" and len(call.args) == 1  # a path's; a text's takes two
    return is_method and (is_move or _WRITING.fullmatch(name) is not None)
