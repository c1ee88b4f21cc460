"""A digest of the user's own code behind some objects, to tell whether it has been edited."""

from __future__ import annotations

import contextlib
import dis
import functools
import inspect
import re
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

from oxynb.records.messages import canonical_json, digest
from oxynb.runtime.oxy import Options, Oxy
from oxynb.runtime.user_function import fingerprint

MOST_MEMBERS = 200  # a larger container holds data, not functions
_CONSTANTS = (str, bytes, int, float, re.Pattern, type(None))


def behaviour_of(*roots: Any) -> str:
    """It covers the helpers and the constants that their code names, however deep.

    It also covers the constants that a component of the user's own class was made with.
    What a list, a dict or an object holds is left out, apart from code, since runs may change it.
    """
    code, constants, assigned = list[Any](), list[tuple[str, str]](), set[str]()
    waiting, seen = [*roots, *(v for root in roots for v in _attributes(root))], set[int]()
    for each in waiting:
        if id(each) in seen or isinstance(each, _CONSTANTS):
            continue
        seen.add(id(each))
        waiting += _parts(each)
        if inspect.isfunction(each) and _is_users(each.__globals__.get("__name__")):
            code.append(fingerprint(each))
            assigned |= {step.argval for step in _steps(each.__code__) if _assigns(step)}
        for name, value in _named_by(each):
            waiting.append(value)
            if _is_constant(value):
                constants.append((name, getattr(value, "pattern", None) or repr(value)))
    # A name that the code itself assigns, such as a counter, is no constant.
    return digest(canonical_json([code, [repr(c) for c in constants if c[0] not in assigned]]))


def _parts(value: Any) -> list[Any]:
    if type(value) in (list, tuple, dict):
        members = value.values() if isinstance(value, dict) else value
        return list(members) if len(value) <= MOST_MEMBERS else []
    if isinstance(value, functools.partial):
        return [value.func]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if isinstance(value, (staticmethod, classmethod)):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, type):
        own = [base for base in value.__mro__ if _is_users(base.__module__)]
        return [member for base in own for member in vars(base).values()]
    if _is_users(type(value).__module__):
        return [type(value), *filter(callable, _attributes(value))]
    return [inspect.getattr_static(value, "__wrapped__", None)]  # under a library's decorator


def _named_by(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, functools.partial):
        yield from [*(("", each) for each in value.args), *value.keywords.items()]
    if isinstance(value, Oxy) and _is_users(value.__module__) and (recipe := value.__recipe__()):
        yield from (("", each) for each in recipe.args)
        own = sorted(recipe.kwargs.keys() - Options.__annotations__.keys())
        yield from ((f"{name}=", recipe.kwargs[name]) for name in own)
    if isinstance(value, type) and _is_users(value.__module__):
        yield from (each for each in vars(value).items() if not each[0].startswith("__"))
    if not (inspect.isfunction(value) and _is_users(value.__globals__.get("__name__"))):
        return
    yield from (("", each) for each in value.__defaults__ or ())
    yield from (value.__kwdefaults__ or {}).items()
    yield from _closure(value).items()
    steps = list(_steps(value.__code__))
    for name in (step.argval for step in steps if step.opname == "LOAD_GLOBAL"):
        yield name, (found := value.__globals__.get(name))
        if inspect.ismodule(found) and _is_users(found.__name__):
            used = (step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD"))
            yield from ((each, vars(found).get(each)) for each in used)


def _closure(function: Any) -> dict[str, Any]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    found = {}
    for name, cell in cells:
        with contextlib.suppress(ValueError):  # it has no value yet
            found[name] = cell.cell_contents
    return found


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _steps(inner)


def _assigns(step: dis.Instruction) -> bool:
    return step.opname in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")


def _attributes(value: Any) -> list[Any]:
    return list(getattr(value, "__dict__", {}).values())


def _is_constant(value: Any) -> bool:
    return all(map(_is_constant, value)) if type(value) is tuple else isinstance(value, _CONSTANTS)


def _is_users(module: Any) -> bool:
    """A notebook's, a script's, or that of a file which is not installed."""
    package = str(module).partition(".")[0]
    if package == "oxynb" or package in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module == "__main__" or not re.search("(site|dist)-packages", file)
