"""CSV, TSV and their kin. The separator is the one under which the wanted columns appear."""

from __future__ import annotations

import csv
import io
import itertools
from collections.abc import Iterator
from typing import Any

from oxynb.base.errors import InvalidValue
from oxynb.base.files import MAX_FILE_BYTES
from oxynb.datasets.table import Table, header_among, is_blank

SEPARATORS = ",\t;|"


def _rows(text: str, separator: str, **options: Any) -> Any:
    return csv.reader(io.StringIO(text), delimiter=separator, **options)


def read_delimited(text: str, wanted: list[str]) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES))
    text, top = text.rstrip("\x1a"), text[:200_000]
    found = {s: header_among(_rows(top, s, skipinitialspace=True), wanted) for s in SEPARATORS}
    separator = min(found, key=lambda s: (found[s][2], -len(found[s][1]), found[s][0]))
    index, header, _ = found[separator]
    if len(header) == 1:  # with one column, a comma is only a comma
        separator = "\x1f"
    # Typed by hand, as `a, b`. Where the header has no such spaces, a cell's own are kept.
    spaced: list[str] = next(itertools.islice(_rows(top, separator), index, None), [])[1:]
    options = {"skipinitialspace": bool(spaced) and all(cell[:1] == " " for cell in spaced)}
    if separator == "\t" and not _is_well_quoted(text, separator, options):
        options["quoting"] = csv.QUOTE_NONE  # type: ignore[assignment]  # as plain TSV is
    return Table(header, _body(_rows(text, separator, strict=True, **options), index, len(header)))


def _is_well_quoted(text: str, separator: str, options: dict[str, bool]) -> bool:
    try:
        return all(True for _ in _rows(text, separator, strict=True, **options))
    except csv.Error:
        return False


def _body(reader: Any, header_index: int, width: int) -> Iterator[list[str]]:
    line = 0
    try:
        for index, cells in enumerate(reader):
            if index > header_index:
                if not all(map(is_blank, cells[width:])):
                    raise InvalidValue(
                        f"Line {line + 1} has {len(cells)} cells, and the header has {width}. "
                        f"Put quotes around a cell that holds {reader.dialect.delimiter!r}."
                    )
                yield cells[:width]
            line = reader.line_num
    except csv.Error:
        raise InvalidValue(
            f"A quote that opens on line {line + 1} does not close at its cell's end. "
            'Inside a quoted cell, write " as "".'
        ) from None
