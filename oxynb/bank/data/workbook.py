"""Excel workbooks. A cell is the text that was typed into it."""

from __future__ import annotations

import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

from oxynb.bank.data.records import as_cell
from oxynb.bank.data.table import Table, header_among
from oxynb.bank.files import MAX_FILE_BYTES
from oxynb.core.errors import InvalidValue, OxyError, did_you_mean
from oxynb.core.extras import require

MOST_UNPACKED = 10 * MAX_FILE_BYTES
_PADDED = re.compile(r"(0+)(?:\.(0+))?")


def _text(cell: Any) -> Any:
    value = cell.value
    if type(value) in (int, float):
        if shown := _PADDED.fullmatch(cell.number_format or ""):  # 007 is 7 with the format 000
            places = len(shown[2] or "")
            if round(value, places) == value:
                return f"{value:0{len(shown[0])}.{places}f}"
        return as_cell(float(f"{value:.15g}") if type(value) is float else value)
    if isinstance(value, str):
        return value.replace("_x000D_", "").replace("\r\n", "\n")
    return as_cell(value)


def sheets_of(content: bytes) -> dict[str, list[list[Any]]]:
    require("excel", "Reading a workbook")
    import openpyxl

    try:
        parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if sum(part.file_size for part in parts) > MOST_UNPACKED:
            raise InvalidValue(f"It unpacks to over {MOST_UNPACKED // 10**6:,} MB. Split it.")
        with warnings.catch_warnings(action="ignore"):  # of styles, which are not read
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            return {sheet.title: list(_cells(sheet)) for sheet in book.worksheets}
    except OxyError:
        raise
    except Exception:  # openpyxl raises whatever its parsers do
        raise InvalidValue("It is not an .xlsx workbook, or is damaged. Save it as CSV.") from None


def _cells(sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # some programs write wrong ones
    for row in sheet.iter_rows():
        if any(cell.value is not None for cell in row):
            yield [_text(cell) for cell in row]


def read_workbook(content: bytes, wanted: list[str], sheet: str | None) -> Table:
    sheets = sheets_of(content)
    if sheet is not None and sheet not in sheets:
        hint = did_you_mean(sheet, sheets) or f" It has {', '.join(sheets)}."
        raise InvalidValue(f"It has no sheet {sheet!r}.{hint}")
    found = {name: header_among(sheets[name], wanted) for name in ([sheet] if sheet else sheets)}
    fitting = [name for name, (_, _, lacks) in found.items() if not lacks]
    if len(fitting) > 1:
        raise InvalidValue(
            f"The sheets {', '.join(fitting)} all have {', '.join(wanted)}. Choose with sheet=."
        )
    name = min(found, key=lambda name: (found[name][2], -len(found[name][1])))
    index, header, _ = found[name]
    return Table(header, itertools.islice(sheets[name], index + 1, None))
