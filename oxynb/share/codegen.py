"""Python source that gives a value back."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime
import decimal
import enum
import functools
import inspect
import math
import sys
import types
import typing
import uuid
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from oxynb.base.errors import OxyError
from oxynb.records.messages import FrozenDict, FrozenList, Reply
from oxynb.records.recipe import Recipe
from oxynb.runtime.oxy import Oxy
from oxynb.share.formatting import bracketed, quoted
from oxynb.share.secrecy import variable_for

LONGEST = 1_000_000  # characters, for one value

_MADE_FROM_TEXT = (Path, decimal.Decimal, uuid.UUID)
_PUBLIC = ("oxynb", "oxynb.testing", "oxynb.share", "oxynb.serve")


class CannotExport(OxyError):
    """Its message says what the value is, such as "a Connection"."""


class CodeGenerator:
    """Call it with a value, to get its source. It collects the imports that its results need."""

    def __init__(self) -> None:
        self.imports: set[str] = set()
        self.environment: dict[str, str] = {}  # the variables that stand for secrets
        self._open: set[int] = set()

    def __call__(self, value: Any, label: str = "") -> str:
        if id(value) in self._open:
            raise CannotExport(f"a {type(value).__name__} that holds itself")
        self._open.add(id(value))
        try:
            return self._code_for(value, label)
        finally:
            self._open.remove(id(value))

    def call(self, maker: Callable[..., Any], /, *args: Any, **kwargs: Any) -> str:
        """A call, without the arguments that only repeat a default."""
        parameters: Mapping[str, inspect.Parameter] = {}
        with contextlib.suppress(ValueError):  # a built-in, such as partial, may have no signature
            parameters = inspect.signature(maker).parameters
        named = {k: v for k, v in kwargs.items() if not _is_default(v, parameters.get(k))}
        by_place = dict(enumerate(parameters.values()))
        while args and _is_default(args[-1], by_place.get(len(args) - 1)):
            args = args[:-1]
        parts = [self(v, by_place[n].name if n in by_place else "") for n, v in enumerate(args)]
        parts += [f"{k}={self(v, k)}" for k, v in named.items() if k.isidentifier()]
        if others := {k: v for k, v in named.items() if not k.isidentifier()}:
            parts.append(f"**{self(others)}")
        return bracketed(f"{self(maker)}(", parts, ")")

    def secret(self, text: str, label: str) -> str | None:
        """Code that reads this text from the environment, if it is a secret."""
        if (name := variable_for(text, label)) is None:
            return None
        options = (name, *(f"{name}_{n}" for n in range(2, len(self.environment) + 2)))
        name = next(each for each in options if self.environment.setdefault(each, text) == text)
        self.imports.add("import os")
        return f"os.environ[{quoted(name)}]"

    def is_free(self, name: str, value: Any) -> bool:
        """Whether the generated module can have this value under this name."""
        return True

    def _code_for(self, value: Any, label: str) -> str:
        kind = type(value)
        if write := getattr(kind, "_source", None):  # a user's object may write its own source
            return str(write(value, self))
        if hasattr(kind, "__recipe__") and (recipe := value.__recipe__()):
            return self._from_recipe(recipe)
        if value is None or kind in (bool, int):
            return repr(value)
        if kind is float:
            return repr(value) if math.isfinite(value) else f'float("{value}")'
        if isinstance(value, enum.Enum):
            return f"{self(kind)}.{value.name}"
        if kind is Reply and value.tool_calls:
            calls = list(value.tool_calls)
            return (
                self.call(Reply, str(value), calls)
                if value
                else self(calls if calls[1:] else calls[0])
            )
        if isinstance(value, str):
            return self.secret(value, label) or _within_limit(quoted(value[: LONGEST + 1]))
        if kind in (dict, FrozenDict):
            return _joined("{", (f"{self(k)}: {self(v, str(k))}" for k, v in value.items()), "}")
        if kind in (list, FrozenList):
            return _joined("[", map(self, value), "]")
        if kind is tuple:
            return (
                f"({self(value[0])},)" if len(value) == 1 else _joined("(", map(self, value), ")")
            )
        if kind is set:
            return _joined("{", sorted(map(self, value)), "}") if value else "set()"
        return self._object(value)

    def _from_recipe(self, recipe: Recipe) -> str:
        kwargs = dict(recipe.kwargs)
        if recipe.args and kwargs.get("name") == getattr(recipe.args[0], "__name__", ""):
            del kwargs["name"]  # a tool is named after its function anyway
        return self.call(recipe.maker, *recipe.args, **kwargs) + recipe.part

    def _object(self, value: Any) -> str:
        kind = type(value)
        if origin := typing.get_origin(value):
            inside = ["None" if a is type(None) else self(a) for a in typing.get_args(value)]
            if origin in (typing.Union, types.UnionType):
                return " | ".join(inside)
            return bracketed(f"{self(origin)}[", inside, "]")
        if name := self._imported(value):
            return name
        if isinstance(value, _MADE_FROM_TEXT):
            if isinstance(value, Path):  # forward slashes work wherever the module is run
                return f"{self(Path)}({self(value.as_posix())})"
            return f"{self(kind)}({self(str(value))})"
        if kind in (datetime.date, datetime.time, datetime.datetime):
            return f"{self(kind)}.fromisoformat({self(value.isoformat())})"
        if kind is functools.partial:
            return self.call(kind, value.func, *value.args, **value.keywords)
        if isinstance(value, BaseModel):
            aliases = {name: field.alias or name for name, field in kind.model_fields.items()}
            return self.call(kind, **{aliases.get(name, name): held for name, held in value})
        is_ours = kind.__module__.startswith("oxynb.") and not isinstance(value, type)
        if is_ours or dataclasses.is_dataclass(kind):
            return self._from_attributes(value)
        named = getattr(value, "__qualname__", None)
        raise CannotExport(named if isinstance(named, str) else f"a {kind.__name__}")

    def _from_attributes(self, value: Any) -> str:
        """For a class that keeps each of its arguments under the argument's name."""
        args: list[Any] = []
        kwargs: dict[str, Any] = {}
        for name, p in inspect.signature(type(value)).parameters.items():
            if not hasattr(value, name):
                raise CannotExport(f"a {type(value).__name__}")
            held = getattr(value, name)
            if p.kind is p.VAR_POSITIONAL:
                args += held
            elif p.kind is not p.KEYWORD_ONLY and p.default is p.empty:
                args.append(held)
            else:
                kwargs[name] = held
        return self.call(type(value), *args, **kwargs)

    def _imported(self, value: Any) -> str | None:
        """Its name, if a module offers it: the public one where there is a choice."""
        name, home = getattr(value, "__name__", None), getattr(value, "__module__", None)
        if not isinstance(name, str) or not isinstance(home, str) or home == "__main__":
            return None
        if home.startswith("oxynb."):
            for group in ("toolsets", "scorers"):
                members = getattr(sys.modules["oxynb"], group)
                if name in members.__all__ and getattr(members, name) is value:
                    return f"{self._import('oxynb', group, members)}.{name}"
            home = public_home(home, name)
        if getattr(sys.modules.get(home), name, None) is not value:
            return None
        return name if home == "builtins" else self._import(home, name, value)

    def _import(self, module: str, name: str, value: Any) -> str:
        is_free = self.is_free(name, value)
        self.imports.add(f"from {module} import {name}" if is_free else f"import {module}")
        return name if is_free else f"{module}.{name}"


def describes_itself(value: Any) -> bool:
    """Whether it says how it is made. A component's usual recipe only repeats what a cell did."""
    kind = type(value)
    recipe = getattr(kind, "__recipe__", None)
    return hasattr(kind, "_source") or recipe not in (None, Oxy.__recipe__)


def public_home(module: str, name: str) -> str:
    """The public module that offers this name of one of oxynb's modules; else that module."""
    value = getattr(sys.modules.get(module), name, None)
    for public in filter(None, map(sys.modules.get, _PUBLIC)):
        if name in public.__all__ and getattr(public, name) is value:
            return public.__name__
    return module


def _is_default(value: Any, parameter: inspect.Parameter | None) -> bool:
    if parameter is None:
        return False
    default = parameter.default
    if type(default) is tuple and type(value) is list:
        return not default and not value
    is_simple = isinstance(default, (str, int, float, tuple))
    return value is default or (is_simple and type(value) is type(default) and value == default)


def _joined(opening: str, parts: Iterable[str], closing: str) -> str:
    listed, size = [], 0
    for part in parts:
        listed.append(part)
        if (size := size + len(part) + 2) > LONGEST:
            break
    return _within_limit(bracketed(opening, listed, closing))


def _within_limit(source: str) -> str:
    if len(source) >= LONGEST:
        raise CannotExport(f"a value of over {LONGEST:,} characters")
    return source
