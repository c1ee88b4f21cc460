"""Excel workbooks. A cell is the value that it shows, and where it cannot be, that is said."""

from __future__ import annotations

import io
import itertools
import re
import warnings
from collections import defaultdict
from typing import Any, NamedTuple

from oxynb.base.errors import InvalidValue, OxyError, did_you_mean, warn_user
from oxynb.base.extras import require
from oxynb.base.files import listed, unpacked
from oxynb.datasets.formatted import shown
from oxynb.datasets.table import Table, header_among

# In the mode that can read a large workbook, openpyxl does not tell which cells are merged.
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+)(\d+):[A-Z]+(\d+)""")
_UNCOMPUTED = (
    "Formulas with no stored value are read as empty: {}. Open the file in a spreadsheet, and "
    "save it again."
)
_ERRORS = "Errors, such as #N/A, are read as that text: {}. Mend them in the spreadsheet."
_ROUNDED = (
    "Numbers are read with more digits than they show: {}. To have them as shown, save it as CSV."
)


class Sheet(NamedTuple):
    rows: list[list[Any]]
    doubts: dict[str, list[str]]  # the cells that each warning is about


def sheets_of(content: bytes) -> dict[str, Sheet]:
    require("excel", "Reading a workbook")
    import openpyxl

    try:
        archive = unpacked(content)
        with warnings.catch_warnings(action="ignore"):  # of styles, which are not read
            values, formulas = (
                openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=data_only)
                for data_only in (True, False)
            )
            return {
                each.title: _sheet(each, formulas[each.title], archive.read(each._worksheet_path))
                for each in values.worksheets
            }
    except OxyError:
        raise
    except Exception:  # openpyxl raises whatever its parsers do
        raise InvalidValue("It is not an .xlsx workbook, or is damaged. Save it as CSV.") from None


def _sheet(values: Any, formulas: Any, xml: bytes) -> Sheet:
    values.reset_dimensions()  # some programs write wrong ones
    formulas.reset_dimensions()
    rows, doubts = dict[int, list[Any]](), defaultdict[str, list[str]](list)
    for number, pair in enumerate(zip(values.rows, formulas.rows, strict=True), 1):
        texts = []
        for cell, typed in zip(*pair, strict=True):
            text, is_rounded = shown(cell.value, cell.number_format or "")
            texts.append(text)
            if typed.data_type == "f" and text is None and cell.data_type != "str":  # or it gave ""
                doubts[_UNCOMPUTED].append(cell.coordinate)
            elif cell.data_type == "e" or is_rounded:
                doubts[_ROUNDED if is_rounded else _ERRORS].append(cell.coordinate)
        if any(text is not None for text in texts):
            rows[number] = texts
    _fill_merged(rows, xml)
    return Sheet(list(rows.values()), doubts)


def _fill_merged(rows: dict[int, list[Any]], xml: bytes) -> None:
    """A cell that is merged down several rows is the value of each."""
    from openpyxl.utils import column_index_from_string

    for letters, first, last in _MERGED.findall(xml):
        column = column_index_from_string(letters.decode())
        if value := rows.get(int(first), [])[column - 1 : column]:
            for row in filter(None, map(rows.get, range(int(first), int(last) + 1))):
                row += [None] * (column - len(row))
                row[column - 1] = value[0]


def read_workbook(content: bytes, wanted: list[str], sheet: str | None) -> Table:
    sheets = sheets_of(content)
    if sheet is not None and sheet not in sheets:
        hint = did_you_mean(sheet, sheets) or f" It has {', '.join(sheets)}."
        raise InvalidValue(f"It has no sheet {sheet!r}.{hint}")
    found = {
        name: header_among(sheets[name].rows, wanted) for name in ([sheet] if sheet else sheets)
    }
    fitting = [name for name, (_, _, lacks) in found.items() if not lacks]
    if len(fitting) > 1:
        raise InvalidValue(
            f"The sheets {', '.join(fitting)} all have {', '.join(wanted)}. Choose with sheet=."
        )
    name = min(found, key=lambda name: (found[name][2], -len(found[name][1])))
    index, header, _ = found[name]
    for warning, cells in sheets[name].doubts.items():
        warn_user(warning.format(listed(cells)))
    return Table(header, itertools.islice(sheets[name].rows, index + 1, None))
