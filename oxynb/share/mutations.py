"""Which variables a statement changes, by itself or through the notebook's functions."""

from __future__ import annotations

import ast
import builtins
import contextlib
import re
import types
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from oxynb.share.statement import Imports, Statement, executed

# What stands for things that are no variables. An environment variable is "$NAME".
PROCESS, _ARGUMENTS, _SELF = "the process", "its arguments", "its object"

# Each name that it changes, and whether it surely does: `db.execute(…)` may only read.
Changed = Iterator[tuple[str, bool]]
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

CHANGING_METHODS = re.compile(
    r"add|(append|extend|pop)(left)?|clear|discard|insert|popitem|remove|reverse|rotate|setdefault"
    r"|sort|subtract|(\w+_)?update|setLevel|addHandler"
)
_READING_METHODS = re.compile(r"copy|count|get|index|items|keys|values|head|tail|describe|info")
_CHANGING_FUNCTIONS = re.compile(r"setattr|delattr|next|random\.shuffle|heapq\.heap\w+|.*\.insort")
_SHOWING = re.compile(r"(oxynb|IPython|pprint|rich|json|logging)\..*")
_SETTING_UP = re.compile(
    r"dotenv\.load_dotenv|logging\.(basicConfig|disable|config\.\w+)|(numpy\.)?random\.seed"
    r"|torch\.manual_seed|warnings\.(filterwarnings|simplefilter)|os\.(chdir|putenv)"
    r"|site\.addsitedir|sys\.setrecursionlimit|locale\.setlocale|pandas\.set_option"
)
_SETTING_UP_MAGIC = re.compile(r"run_line_magic\('(?:cd|dotenv|(?:set_)?env', '(\w+)[ =])")
_PASSING_ON = ("enumerate", "zip", "reversed", "sorted", "iter", "next", "max", "min")
_FIXED = (str, bytes, int, float, type(None), types.ModuleType, types.FunctionType, type)


class Mutations:
    """Give it the statements in the order that they ran."""

    def __init__(self, variables: Mapping[str, Any], imports: Imports) -> None:
        self._variables, self._imports = variables, imports
        self._functions: dict[str, Function] = {}
        self._classes: dict[str, dict[str, Function]] = {}  # their methods
        self._holds: dict[str, set[str]] = {}  # after `shop = Shop(stock)`, shop holds stock

    def follow(self, statement: Statement) -> dict[str, bool]:
        found = [*self._in([statement.tree, *_timed(statement)], set())]
        if magic := _SETTING_UP_MAGIC.search(statement.text):
            found += [(PROCESS, True), *[(f"${magic[1]}", True)] * bool(magic[1])]
        self._learn(statement)
        changed: dict[str, bool] = {}
        for name, is_sure in found:
            inside = {name, *filter(self._can_change, self._holds.get(name, ()))}
            around = (n for n, held in self._holds.items() if name in held and self._can_change(n))
            for each in (*inside, *around):
                changed[each] = is_sure or changed.get(each, False)
        return changed

    def by_using(self, name: str) -> set[str]:
        """What this function, or the methods of this class or object, would change now."""
        kinds = (name, type(self._variables.get(name)).__name__)
        methods = [each for kind in kinds for each in self._classes.get(kind, {}).values()]
        is_class = name in self._classes
        return {
            name if changed == _SELF else changed
            for each in (*methods, *self._called(name))
            for changed, _ in self._in_function(each, set())
            if changed != _SELF or not is_class  # what changes then is an instance
        }

    def _learn(self, statement: Statement) -> None:
        made: dict[str, set[str]] = {}
        for name, source in _aliases([statement.tree]):
            made.setdefault(name, set()).update({source}, self._holds.get(source, ()))
        for name in statement.binds:
            for known in (self._functions, self._classes, self._holds):
                known.pop(name, None)
            for held in self._holds.values():
                held.discard(name)
        self._holds |= {name: held - {name} for name, held in made.items()}
        match statement.tree:
            case ast.FunctionDef() | ast.AsyncFunctionDef() as function:
                self._functions[function.name] = function
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Lambda() as short):
                self._functions[name] = short
            case ast.ClassDef(name=name, body=body):
                kinds = (ast.FunctionDef, ast.AsyncFunctionDef)
                self._classes[name] = {each.name: each for each in body if isinstance(each, kinds)}

    def _can_change(self, name: str) -> bool:
        return not isinstance(self._variables.get(name, []), _FIXED)

    def _called(self, name: str) -> Iterator[Function]:
        for each in (name, *self._holds.get(name, ())):  # as an alias or a partial holds it
            if function := self._functions.get(each) or self._classes.get(each, {}).get("__init__"):
                yield function

    def _methods(self, owner: Any, name: str) -> list[Function]:
        """The notebook's methods of that name: of any class, if the owner is not known."""
        kinds = [kind.__name__ for kind in type(owner).__mro__]
        if owner is None or isinstance(owner, type):
            kinds = list(self._classes)
        return [method for kind in kinds if (method := self._classes.get(kind, {}).get(name))]

    def _in(self, body: Iterable[ast.AST], open_calls: set[Function]) -> Changed:
        nodes = list(executed(*body))
        for_effect = {node.value for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            match node:
                case ast.Attribute() | ast.Subscript() if not isinstance(node.ctx, ast.Load):
                    key = node.slice if isinstance(node, ast.Subscript) else None
                    yield from self._stored_into(node.value, [key])
                case ast.AugAssign(target=ast.Attribute() as target, value=value):
                    yield from self._stored_into(target, getattr(value, "keys", []))
                case ast.Global():
                    yield from ((name, True) for name in node.names)
                case ast.Call():
                    yield from self._in_call(node, node in for_effect, open_calls)
        for part in body:
            for each in getattr(part, "decorator_list", ()):
                call = each if isinstance(each, ast.Call) else ast.Call(each, [], [])
                yield from self._in_call(call, True, open_calls)

    def _stored_into(self, holder: ast.expr, keys: Iterable[ast.expr | None]) -> Changed:
        if self._imports.origin(holder) not in ("os.environ", "sys.path"):
            yield from ((name, True) for name in _sources(holder))
            return
        yield PROCESS, True
        if self._imports.origin(holder) == "os.environ":
            yield from ((f"${key.value!s}", True) for key in keys if isinstance(key, ast.Constant))

    def _in_call(self, call: ast.Call, is_for_effect: bool, open_calls: set[Function]) -> Changed:
        callee, origin = call.func, self._imports.origin(call.func)
        values = [*call.args, *(each.value for each in call.keywords)]
        given = [name for each in values for name in _sources(each) if self._can_change(name)]
        owners, own = list[str](), list[Function]()
        if isinstance(callee, ast.Name):
            origin = origin or callee.id
            own += self._called(callee.id)
            if callee.id == "map" and isinstance(first := values[0], ast.Name):
                own += self._called(first.id)
        elif isinstance(callee, ast.Attribute) and not self._is_module(callee.value):
            owners = [*_sources(callee.value)]
            own += self._methods(self._imports.value(callee.value), callee.attr)
            if CHANGING_METHODS.fullmatch(callee.attr):
                yield from self._stored_into(callee.value, _keys_of(call))
            elif is_for_effect and not own and not _READING_METHODS.fullmatch(callee.attr):
                yield from ((name, False) for name in owners)
        for function in own:
            for name, is_sure in self._in_function(function, open_calls):
                meant = {_ARGUMENTS: given, _SELF: owners}.get(name, [name])
                yield from ((each, is_sure) for each in meant)
        if _SETTING_UP.fullmatch(origin):
            yield PROCESS, True
        elif _CHANGING_FUNCTIONS.fullmatch(origin) and values:
            yield from ((name, True) for name in _sources(values[0]))
        elif is_for_effect and "." in origin and not _SHOWING.fullmatch(origin):
            yield from ((name, False) for name in given)

    def _is_module(self, node: ast.expr) -> bool:
        return isinstance(self._imports.value(node), types.ModuleType)

    def _in_function(self, function: Function, open_calls: set[Function]) -> Changed:
        """With each of its local names traced back to the global or the argument behind it."""
        if function in open_calls:
            return
        body = function.body if isinstance(function.body, list) else [function.body]
        nodes = list(executed(*body))
        behind: dict[str, set[str]] = {
            node.id: set()
            for node in nodes
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }
        for each in (node for node in ast.walk(function.args) if isinstance(node, ast.arg)):
            behind[each.arg] = {_ARGUMENTS}
        if any(function in methods.values() for methods in self._classes.values()):
            is_static = "staticmethod" in map(ast.unparse, getattr(function, "decorator_list", ()))
            for first in [*function.args.posonlyargs, *function.args.args][: not is_static]:
                behind[first.arg] = {_SELF}
        for name in (name for node in nodes if isinstance(node, ast.Global) for name in node.names):
            behind[name] = {name}
        for name, source in _aliases(body):
            behind[name] |= behind.get(source, {source} if self._can_change(source) else set())
        for name, is_sure in set(self._in(body, open_calls | {function})):
            yield from ((each, is_sure) for each in behind.get(name, [name]))


def _timed(statement: Statement) -> list[ast.stmt]:
    """The code that it runs under %time or %%time."""
    match statement.tree:
        case ast.Expr(ast.Call(args=[ast.Constant("time"), *_, ast.Constant(str(code))])):
            with contextlib.suppress(SyntaxError):
                return ast.parse(code).body if "get_ipython" in statement.reads else []
    return []


def _keys_of(call: ast.Call) -> list[ast.expr | None]:
    """The keys that `update` or `setdefault` is given."""
    first = call.args[0] if call.args else None
    keys = first.keys if isinstance(first, ast.Dict) else [first]
    return [*keys, *(ast.Constant(each.arg) for each in call.keywords if each.arg)]


def _aliases(body: Iterable[ast.AST]) -> Iterator[tuple[str, str]]:
    """As `row = stock[item]` makes row stand for a part of stock."""
    for node in executed(*body):
        match node:
            case (
                ast.Assign(targets=[target, *_], value=value)
                | ast.AnnAssign(target=target, value=ast.expr() as value)
                | ast.For(target=target, iter=value)
                | ast.withitem(optional_vars=ast.expr() as target, context_expr=value)
            ):
                for part in ast.walk(target):
                    if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
                        yield from ((part.id, source) for source in _sources(value))


def _sources(node: ast.AST | None) -> Iterator[str]:
    """The variables that the value of an expression may share an object with."""
    parts: list[Any] = []
    match node:
        case ast.Name(id=name):
            yield name
        case ast.Attribute() | ast.Subscript() | ast.Starred():
            parts = [node.value]
        case ast.Call(func=ast.Attribute(attr="copy" | "deepcopy")):
            pass
        case ast.Call(func=ast.Name(id=name)) if hasattr(builtins, name):
            parts = node.args * (name in _PASSING_ON)
        case ast.Call():
            owner = node.func.value if isinstance(node.func, ast.Attribute) else None
            parts = [owner, *node.args, *(each.value for each in node.keywords)]
        case ast.List() | ast.Tuple():
            parts = node.elts
        case ast.Dict() | ast.BoolOp():
            parts = node.values
    for part in parts:
        yield from _sources(part)
