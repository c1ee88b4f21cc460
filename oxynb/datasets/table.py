"""Rows under a header, however they were saved."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from oxynb.base.errors import InvalidValue, did_you_mean
from oxynb.records.values import excerpt

MOST_TITLE_ROWS = 50
_GAPS = re.compile(r"[\s_-]+")

Cells = Sequence[Any]


def column_key(name: object) -> str:
    """Equal for "Final answer", "final_answer" and " FINAL-ANSWER"."""
    text = unicodedata.normalize("NFKC", "" if name is None else str(name))
    return _GAPS.sub("_", text.casefold().replace("\ufeff", "").strip())


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def header_among(rows: Iterable[Cells], wanted: Iterable[str]) -> tuple[int, list[Any], int]:
    """The likeliest header: its place, its cells, and how many of the wanted columns it lacks."""
    keys = set(map(column_key, wanted))
    top = [list(cells) for cells in itertools.islice(rows, MOST_TITLE_ROWS)] or [[]]

    def unlikeliness(index: int) -> tuple[int, int]:
        cells = [cell for cell in top[index] if not is_blank(cell)]
        lacks = len(keys - set(map(column_key, cells)))
        # A title is narrower than the header, even where it is one of the columns' names.
        return lacks, -len(cells) if lacks else len(cells) == 1

    index = min(range(len(top)), key=unlikeliness)
    return index, top[index], unlikeliness(index)[0]


@dataclass
class Table:
    header: Cells
    body: Iterable[Cells]

    def require(self, wanted: Iterable[str]) -> None:
        keys = list(map(column_key, self.header))
        names = [str(cell).strip() for cell in self.header if not is_blank(cell)]
        found = ", ".join(repr(excerpt(name, 40)) for name in names[:30]) or "none"
        for name in wanted:
            if (count := keys.count(column_key(name))) != 1:
                problem = f"are {count} columns" if count else "is no column"
                hint = " Rename one." if count else did_you_mean(name, names)
                if name == "input" and not count:
                    hint += " Name the input's column with --input (input=)."
                raise InvalidValue(f"There {problem} {name!r}. The columns found: {found}.{hint}")

    def rows(self) -> Iterator[dict[str, Any]]:
        """By `column_key`, without empty cells, empty rows, or the header when it comes again."""
        keys = list(map(column_key, self.header))
        named = [
            key if keys.index(key) == n else key and f"{key}_{n + 1}" for n, key in enumerate(keys)
        ]
        first = next((n for n, key in enumerate(keys) if key), 0)
        for cells in self.body:
            may_repeat = len(cells) > first and column_key(cells[first]) == keys[first]
            if may_repeat and len(keys) > 1 and list(map(column_key, cells)) == keys:
                continue
            pairs = zip(named, cells, strict=False)
            if row := {key: cell for key, cell in pairs if key and not is_blank(cell)}:
                yield row
