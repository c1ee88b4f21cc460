"""How generated Python is laid out."""

from __future__ import annotations

import re
import sys
import textwrap
from collections.abc import Iterable

ROOM = 80  # for one expression, which leaves some of a line for its indentation


def bracketed(opening: str, parts: Iterable[str], closing: str) -> str:
    """On one line if it fits, and otherwise with each part on its own."""
    listed = list(parts)
    line = f"{opening}{', '.join(listed)}{closing}"
    if len(line) <= ROOM and "\n" not in line:
        return line
    return "\n".join([opening, *(indented(f"{part},") for part in listed), closing])


def quoted(text: str) -> str:
    """Any text as a literal. None of its lines is changed by being indented."""
    if len(text) <= ROOM - 10:
        return _literal(text)
    pieces = re.findall(r"[^\n]{0,69}\n|[^\n]{1,70}\Z|[^\n]{1,69} |[^\n]{1,70}", text)
    return "\n".join(["(", *(indented(_literal(piece)) for piece in pieces), ")"])


def _literal(text: str) -> str:
    written = repr(str(text))
    return written if '"' in text else f'"{written[1:-1]}"'


def indented(source: str) -> str:
    return textwrap.indent(source, "    ")


def import_block(lines: Iterable[str]) -> str:
    """One-name imports, merged and sorted, with the standard library's first."""
    names: dict[str, list[str]] = {}
    for line in set(lines):
        start, _, name = line.partition(" import ")
        names.setdefault(start, []).append(name)
    sections: dict[int, list[str]] = {}
    for start in sorted(names, key=lambda start: (start.startswith("from "), start.lower())):
        listed = sorted(names[start], key=lambda n: (not n.isupper(), n[:1].islower(), n.lower()))
        merged = f"{start} import {', '.join(listed)}" if any(listed) else start
        if len(merged) > ROOM + 8 and "*" not in listed:
            merged = bracketed(f"{start} import (", listed, ")")
        package = start.split()[1].partition(".")[0]
        section = 0 if package == "__future__" else 1 if package in sys.stdlib_module_names else 2
        sections.setdefault(section, []).append(merged)
    return "\n\n".join("\n".join(sections[section]) for section in sorted(sections))
