"""Reading a taxonomy: one `A > B > C` path a line."""

from __future__ import annotations

import csv
import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from oxynb.base.decoding import decoded
from oxynb.base.errors import InvalidValue, warn_user
from oxynb.base.files import read_limited
from oxynb.learning.levels import SEPARATOR
from oxynb.records.values import excerpt

MOST_BYTES = 20_000_000
MOST_CATEGORIES = 100_000
MOST_LEVELS = 20  # each is a nested call, and a MAS allows 32
LONGEST_LINE = 2_000

Source = str | os.PathLike[str] | Iterable[str]
Levels = tuple[str, ...]

_FORM = "A taxonomy has one path a line, as in: Pets > Dogs > Dog Food"
_SPACED = re.compile(r"(?:^| )>(?= |$)")
_CELLS = re.compile(r"[^\s>]\t+[^\s>]")
_ID = re.compile(r"\d+(?: [-\u2013\u2014] | ?[:.)] | ?\| ?)|gid://\S+ : ")  # the last is Shopify's
_PUBLISHED_ID = re.compile(r"\d+ - |gid://")
_NUMBER = re.compile(r"\d+ ")
_ARROW = re.compile(r" (?:->|=>|>>|[\u2192\u203a\u00bb]) ")


def read_taxonomy(source: Source) -> dict[Levels, bool]:
    """Every category, after its parent, with whether it has a line of its own."""
    where = "the taxonomy"
    if isinstance(source, (str, os.PathLike)):
        source = _lines_in(where := os.fspath(source))
    lines = _without_ids(_tidied(source, where), where)
    if not any(SEPARATOR in line for line in lines.values()):
        lines = {number: _ARROW.sub(SEPARATOR, line) for number, line in lines.items()}
    is_spaced = any(SEPARATOR in line for line in lines.values())
    paths = {number: _levels(line, is_spaced) for number, line in lines.items()}
    known = {path[:end] for path in paths.values() for end in range(1, len(path[:MOST_LEVELS]) + 1)}
    categories: dict[Levels, bool] = {}
    for number, levels in paths.items():
        path = _resplit(levels, known) if any(">" in level for level in levels) else levels
        if not all(path):
            shown = excerpt(lines[number], 80)
            raise InvalidValue(f"Line {number} of {where} has a level with no name: {shown}")
        if len(path) > MOST_LEVELS:
            raise InvalidValue(
                f"Line {number} of {where} has {len(path)} levels, past the limit of "
                f"{MOST_LEVELS}. {_FORM}"
            )
        for end in range(1, len(path)):
            categories.setdefault(path[:end], False)
        categories[path] = True
        if len(categories) > MOST_CATEGORIES:
            raise _too_many(where)
    if not categories:
        raise InvalidValue(f"There is no category in {where}. {_FORM}")
    return categories


def _lines_in(name: str) -> list[str]:
    path = Path(name).expanduser()
    if ">" in name and not os.path.lexists(path):
        raise InvalidValue("Text is taken as a file's path. Give lines as a list.")
    if (text := decoded(read_limited(path, MOST_BYTES), path.name)) is None:
        raise InvalidValue(f"{name} is not text. Save it as plain text. {_FORM}")
    return text.split("\n")


def _tidied(lines: object, where: str) -> dict[int, str]:
    """The lines that hold a path, by number."""
    if not isinstance(lines, Iterable) or isinstance(lines, (bytes, dict)):
        kind = type(lines).__name__
        raise InvalidValue(f"A taxonomy is a file's path or a list of lines, not {kind}.")
    kept, tabbed, indents = {}, 0, set()
    for number, line in enumerate(lines, 1):
        if not isinstance(line, str):
            shown = excerpt(repr(line), 60)
            raise InvalidValue(f"Line {number} of {where} is {shown}, not text. {_FORM}")
        if len(line) > LONGEST_LINE:
            raise InvalidValue(
                f"Line {number} of {where} has over {LONGEST_LINE:,} characters. {_FORM}"
            )
        text = _unquoted(" ".join(unicodedata.normalize("NFC", line).split()).strip("\ufeff ,;"))
        if text and not text.startswith("#"):
            kept[number] = text
            tabbed += bool(_CELLS.search(line))
            indents.add(len(line) - len(line.lstrip()))
        if len(kept) > MOST_CATEGORIES:
            raise _too_many(where)
    first = next(iter(kept.values()), "")
    has_header = len(kept) > 1 and ">" not in first and _all_have_cells(list(kept.values()))
    if has_header or tabbed > len(kept) / 2:
        raise InvalidValue(f"There are several columns in {where}. Keep only the paths. {_FORM}")
    if len(indents) > 1 and not any(">" in line for line in kept.values()):
        warn_user(f"The indents in {where} are not read as levels. {_FORM}")
    return kept


def _all_have_cells(lines: list[str]) -> bool:
    """In a name, a comma has a space after it."""
    return all(re.search(r"[,;]\S", line) for line in lines)


def _unquoted(line: str) -> str:
    """A spreadsheet puts quotes around a line that has a comma."""
    if line.startswith('"') and line.endswith('"') and '"' not in line[1:-1].replace('""', ""):
        return next(csv.reader([line]))[0].strip()
    return line


def _without_ids(lines: dict[int, str], where: str) -> dict[int, str]:
    if not _are_numbered(lines, _ID):
        if len(lines) > 2 and _are_numbered(lines, _NUMBER):
            warn_user(
                f"The numbers that start the lines of {where} are read as parts of names. If they "
                "are ids, write them as in: 12 - Pets > Dogs"
            )
        return lines
    bare = {
        n: line[found.end() :] if (found := _ID.match(line)) else line for n, line in lines.items()
    }
    if all(line[:1].isdecimal() for line in bare.values()):  # ranges, as in "3 - 5 years"
        return lines
    # Numbers in another form may be part of the names, unless they split a category in two.
    is_published = all(map(_PUBLISHED_ID.match, lines.values()))
    if not is_published and _count_roots(bare) == _count_roots(lines):
        return lines
    if re.match(r"(?i)(?:\w+[ _])?id\W", lines[first := min(lines)]) and ">" not in lines[first]:
        del bare[first]  # a header
    return bare


def _count_roots(lines: dict[int, str]) -> int:
    return len({_ARROW.split(line)[0].partition(">")[0].strip() for line in lines.values()})


def _are_numbered(lines: dict[int, str], start: re.Pattern[str]) -> bool:
    """Nearly all, and each in its own way: a number that is part of a name comes again below it."""
    starts = [found[0] for line in lines.values() if (found := start.match(line))]
    may_lack = max(len(lines) // 10, len(lines) > 2)
    return len(set(starts)) == len(starts) >= max(1, len(lines) - may_lack)


def _levels(line: str, is_spaced: bool) -> Levels:
    return tuple(level.strip() for level in (_SPACED.split(line) if is_spaced else line.split(">")))


def _resplit(levels: Levels, known: set[Levels]) -> Levels:
    """A > that lacks its spaces is part of a name, unless a known category stands before it."""
    path: Levels = ()
    for level in levels:
        while ">" in level and (*path, level.partition(">")[0].strip()) in known:
            parent, _, level = level.partition(">")
            path += (parent.strip(),)
        path += (level.strip(),)
    return path


def _too_many(where: str) -> InvalidValue:
    return InvalidValue(f"There are over {MOST_CATEGORIES:,} categories in {where}. Take a part.")
