"""Keeps keys out of generated Python, which reads them from the environment instead."""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

from oxynb.base import secrets


class FromEnvironment(str):
    """Text that an exported module reads from this variable."""

    variable: str

    def __new__(cls, text: str, variable: str = "") -> FromEnvironment:
        made = super().__new__(cls, text)
        made.variable = variable
        return made


def variable_for(text: str, label: str) -> str | None:
    """The environment variable to read in place of a secret; None for any other text.

    `label` is the name of the argument, key or variable that holds the text.
    """
    if isinstance(text, FromEnvironment) and text.variable:
        return text.variable
    looks_like_one = secrets.names_a_secret(label) and len(text) >= 12 and " " not in text
    is_named = bool(text) and (secrets.is_secret_field(label) or looks_like_one)
    if not is_named and secrets.redact(text) == text:
        return None
    holding = (
        name for name in filter(secrets.names_a_secret, os.environ) if os.getenv(name) == text
    )
    return next(holding, None) or re.sub(r"\W", "_", label, flags=re.ASCII).upper() or "SECRET"


def without_secrets(source: str, lookup: Callable[[str, str], str | None]) -> str:
    """Source, with each literal for which `lookup(text, label)` gives code replaced by that."""
    lines = source.encode().split(b"\n")  # columns count bytes
    literals = sorted(_literals(ast.parse(source), ""), key=lambda found: _span(found[0]))
    for node, label in reversed(literals):
        if code := lookup(str(node.value), label):
            first, start, last, end = _span(node)
            lines[first - 1 : last] = [
                lines[first - 1][:start] + code.encode() + lines[last - 1][end:]
            ]
    return b"\n".join(lines).decode()


def _span(node: ast.expr) -> tuple[int, int, int, int]:
    return node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0


def _literals(node: ast.AST, label: str) -> Iterator[tuple[ast.Constant, str]]:
    """Each string, with the name that it is given to."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node, label
    elif not isinstance(node, ast.JoinedStr):
        labels = {id(value): _name(target) for target, value in _pairs(node)}
        for child in ast.iter_child_nodes(node):
            yield from _literals(child, labels.get(id(child), ""))


def _pairs(node: ast.AST) -> Iterator[tuple[Any, Any]]:
    match node:
        case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target):
            yield target, node.value
        case ast.keyword():
            yield node, node.value
        case ast.Dict():
            yield from zip(node.keys, node.values, strict=True)
        case ast.arguments():
            yield from zip(
                reversed(node.posonlyargs + node.args), node.defaults[::-1], strict=False
            )
            yield from zip(node.kwonlyargs, node.kw_defaults, strict=True)


def _name(target: ast.AST | None) -> str:
    match target:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.arg(arg=name):
            return name
        case ast.keyword(arg=str(name)) | ast.Constant(value=str(name)):
            return name
        case ast.Subscript():
            return _name(target.slice)
    return ""
