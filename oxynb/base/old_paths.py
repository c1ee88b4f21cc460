"""Imports by the paths that oxynb's modules had before they were laid out in layers.

An exported module holds its notebook's imports, such as `from oxynb.core.errors import Denied`.
Python asks this finder last, so only about a module that is not there.
"""

from __future__ import annotations

import functools
import importlib
import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

# Each old package, with the packages that its modules went to.
_PACKAGES = {
    "core": ("base", "records", "runtime", "runtime.debug", "runtime.fork", "retrieval"),
    "bank": ("store", "retrieval", "records", "base"),
    "bank.data": ("datasets",),
    "bank.knowledge": ("retrieval",),
    "bank.labelling": ("labelling",),
    "bank.training": ("datasets.training",),
    "flows": ("runtime",),
    "kernel": ("notebook",),
    "steps": ("agents.steps",),
    "views": ("notebook",),
}


def _new_path(old: str) -> str | None:
    package, _, name = old.rpartition(".")
    paths = (f"oxynb.{new}.{name}" for new in _PACKAGES.get(package, ()))
    return next(filter(find_spec, paths), None)


class OldPaths:
    """A finder and loader for `sys.meta_path`."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        top, _, old = name.partition(".")
        if top != "oxynb" or not (old in _PACKAGES or _new_path(old)):
            return None
        return ModuleSpec(name, self, is_package=old in _PACKAGES)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's usual empty module will do."""

    def exec_module(self, module: ModuleType) -> None:
        if new := _new_path(module.__name__.removeprefix("oxynb.")):
            names = vars(importlib.import_module(new))
            vars(module).update({name: names[name] for name in names if not name.startswith("__")})
            # A public name may have gone on to another module.
            vars(module)["__getattr__"] = sys.modules["oxynb"].__getattr__
        else:
            vars(module)["__getattr__"] = functools.partial(_submodule, module.__name__)


def _submodule(package: str, name: str) -> ModuleType:
    """For `oxynb.core.errors.Denied`, in code that imports only oxynb."""
    if not find_spec(f"{package}.{name}"):
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    return importlib.import_module(f"{package}.{name}")
