"""Adds what is public to tests/public_surface.txt. Run: python -m scripts.surface

That file is a promise to programs, so this never takes anything out of it.
"""

import argparse
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import oxynb.magics.dispatch  # noqa: F401 (it fills COMMANDS)
from oxynb import MAS, Agent
from oxynb.cli.main import parser
from oxynb.magics.command import COMMANDS
from oxynb.serve import create_app
from scripts.public import MADE_BY_OXYNB, attributes, member_names, public_names, results

FILE = Path(__file__).parents[1] / "tests" / "public_surface.txt"
HEAD = "# What programs may rely on. A word is never removed. scripts/surface.py adds new ones."

Surface = dict[str, set[str]]


def _parameters(function: Any) -> Iterator[str]:
    """Each by its name, its place if it has one, and whether it may be left out."""
    found = inspect.signature(function).parameters.values()
    for place, each in enumerate(p for p in found if p.name not in ("self", "cls")):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield "*" if each.kind is each.VAR_POSITIONAL else "**"
        elif not each.name.startswith("_"):
            yield from [f"{place}:{each.name}"] * (each.kind <= each.POSITIONAL_OR_KEYWORD)
            yield f"{each.name}{'?' * (each.default is not each.empty)}"


def _python() -> Iterator[tuple[str, Iterator[str] | list[str]]]:
    modules = public_names()
    public = {value for values in modules.values() for value in values.values()}
    for title, values in {**modules, "result": results()}.items():
        for name, value in values.items():
            is_made = title == "result" or name in MADE_BY_OXYNB
            is_error = inspect.isclass(value) and issubclass(value, BaseException)
            yield f"{title}.{name}", [] if is_made or is_error else _parameters(value)
            if inspect.isclass(value):
                fields = attributes(value) if is_made or name == "Bank" else []
                for member in (*fields, *member_names(value, public)):
                    method = getattr(value, member, None)
                    takes = _parameters(method) if inspect.isroutine(method) else []
                    yield f"{title}.{name}.{member}", takes


def _flags(title: str, reader: argparse.ArgumentParser) -> Iterator[tuple[str, list[str]]]:
    words = []
    for action in reader._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, below in action.choices.items():
                yield from _flags(f"{title} {name}", below)
        else:
            name = (action.option_strings or [action.dest])[-1]
            words += [
                *(action.option_strings or [name]),
                *(f"{name}={c}" for c in action.choices or ()),
            ]
    yield title, words


def _routes() -> Iterator[tuple[str, list[str]]]:
    guard: Any = create_app(MAS(Agent("any")))
    for route in guard._app.routes:
        yield f"route {route.path}", list(route.methods or ())


def today() -> Surface:
    magics = (
        pair for name, each in COMMANDS.items() for pair in _flags(f"%oxy {name}", each.parser())
    )
    every = (*_python(), *magics, *_flags("oxynb", parser()), *_routes())
    return {key: set(words) for key, words in every}


def promised() -> Surface:
    lines = (line.partition(" |") for line in FILE.read_text().splitlines()[1:])
    return {key: set(words.split()) for key, _, words in lines}


def missing(wanted: Surface, found: Surface) -> list[str]:
    """An argument that was needed may have become optional."""
    return sorted(
        [key for key in wanted if key not in found]
        + [
            f"{key} {w}"
            for key in wanted.keys() & found
            for w in wanted[key]
            if not {w, f"{w}?"} & found[key]
        ]
    )


if __name__ == "__main__":
    old, new = promised() if FILE.exists() else {}, today()
    merged = {key: old.get(key, set()) | new.get(key, set()) for key in sorted(old | new)}
    lines = (" ".join([key, "|", *sorted(words)]) for key, words in merged.items())
    FILE.write_text("\n".join([HEAD, *lines]) + "\n")
