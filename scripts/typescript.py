"""Writes the widgets' TypeScript types from the Python ones. Run: python -m scripts.typescript

It starts at the return type of every `@request`, and describes each class that it reaches.
"""

import ast
import dataclasses
import importlib
import inspect
import json
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import oxynb.views
from oxynb.labelling.records import SampleStatus
from oxynb.records.node import Phase, Status
from oxynb.views.editors import Editor
from oxynb.views.requests import Payload
from oxynb.views.service import Service
from oxynb.views.workbench.sample_card import Answer, Option

FILE = Path(__file__).parents[1] / "js" / "src" / "generated.ts"
NOTICE = "// Written by scripts/typescript.py. To change it, change oxynb/views and run that."

PLAIN = {str: "string", int: "number", float: "number", bool: "boolean", NoneType: "null"}
# A union does not know its own name, so those that the widgets name are listed.
ALIASES = {
    Status: "Status",
    Phase: "Phase",
    SampleStatus: "SampleStatus",
    Editor: "Editor",
    Option: "Option",
    Answer: "Answer",
}


def requests(service: type = Service) -> Iterator[tuple[str, Any]]:
    """Each with its return type, for this service and all that extend it."""
    for name, method in vars(service).items():
        if hasattr(method, "is_request"):
            yield name, get_type_hints(method)["return"]
    for below in service.__subclasses__():
        yield from requests(below)


def attributes(cls: type) -> Iterator[tuple[str, Any]]:
    """Python keeps no record of `self.name: type`, so those are read from the source."""
    yield from get_type_hints(cls).items()
    for owner in (each for each in reversed(cls.__mro__) if issubclass(each, Payload)):
        names = vars(sys.modules[owner.__module__])
        for node in ast.walk(ast.parse(inspect.getsource(owner))):
            if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Attribute):
                yield node.target.attr, eval(ast.unparse(node.annotation), names)


def written(kind: Any, reached: list[type], *, by_alias: bool = True) -> str:
    """One type in TypeScript. The classes that it names are added to `reached`."""
    origin, arguments = get_origin(kind), get_args(kind)
    if by_alias and kind in ALIASES:
        return ALIASES[kind]
    if kind is Any or kind in PLAIN:
        return PLAIN.get(kind, "unknown")
    if origin is Literal:
        return " | ".join(map(json.dumps, arguments))
    parts = [written(each, reached) for each in arguments]
    if origin in (Union, UnionType):
        return " | ".join(dict.fromkeys(parts))
    if origin is list:
        return f"({parts[0]})[]" if " | " in parts[0] else f"{parts[0]}[]"
    if origin is tuple:
        return f"[{', '.join(parts)}]"
    if origin is dict:
        return f"Record<{', '.join(parts)}>"
    if issubclass(kind, tuple):  # a NamedTuple is sent as a list
        return f"[{', '.join(f'{n}: {written(t, reached)}' for n, t in attributes(kind))}]"
    if not (issubclass(kind, Payload) or dataclasses.is_dataclass(kind)):
        raise TypeError(f"A widget cannot be sent a {kind}. Describe it with a Payload.")
    if kind not in reached:
        reached.append(kind)
    return kind.__name__


def interface(name: str, members: Any, reached: list[type]) -> str:
    """A member that is given two different types is written twice, which TypeScript refuses."""
    lines = dict.fromkeys(f"  {member}: {written(kind, reached)};\n" for member, kind in members)
    return f"export interface {name} {{\n{''.join(lines)}}}"


def source() -> str:
    for module in pkgutil.walk_packages(oxynb.views.__path__, "oxynb.views."):
        importlib.import_module(module.name)  # so that every service is defined
    reached: list[type] = []
    blocks = [NOTICE]
    for kind, name in ALIASES.items():
        blocks.append(f"export type {name} = {written(kind, reached, by_alias=False)};")
    blocks.append(interface("Results", sorted(requests(), key=lambda each: each[0]), reached))
    for cls in reached:  # which grows meanwhile
        blocks.append(interface(cls.__name__, attributes(cls), reached))
    if len({cls.__name__ for cls in reached}) < len(reached):
        raise TypeError("Two payloads have one name, and TypeScript would merge them.")
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    FILE.write_text(source(), encoding="utf-8")
