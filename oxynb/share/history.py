"""The code that a notebook has run."""

from __future__ import annotations

import ast
import contextlib
import re
import weakref
from typing import Any

from oxynb.share.statement import Statement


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
        with contextlib.suppress(TypeError):  # plain data, which needs no help to be written
            weakref.finalize(value, self._values.pop, id(value), None)
            self._values[id(value)] = expression

    def expression_of(self, value: Any) -> str | None:
        return self._values.get(id(value))

    def statements(self) -> list[Statement]:
        found: list[Statement] = []
        for cell, (source, failed) in enumerate(self.cells):
            with contextlib.suppress(SyntaxError, ValueError):  # then none of it ran
                compile(source, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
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
