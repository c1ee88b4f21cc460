"""JSON, JSON Lines, DataFrames and lists of dicts. A cell is text, as it would be in a CSV."""

from __future__ import annotations

import datetime
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from oxynb.base.errors import InvalidValue
from oxynb.datasets.table import Table, column_key, header_among
from oxynb.records.conversations import is_chat

MESSAGES = "messages"  # the column that holds a conversation

_GAP = r"(?:[\s,\ufeff]|(?://|#).*)*+"  # between values, with any lines of comment
_STARTS_AS_JSON = re.compile(_GAP + r'(?:\[\s*[\[{\]]|\{\s*["}])')
_BETWEEN = re.compile(_GAP)


class _Number(str):
    """As it was typed: 1.50 is not 1.5."""


def as_cell(value: Any) -> Any:
    """Text for a single value, and the structure for a list or an object."""
    if isinstance(value, (Mapping, list, tuple)):
        return _structure(value)
    if value is None or isinstance(value, str):
        return None if value is None else str(value)
    if hasattr(value, "tolist") and not isinstance(value, datetime.date):
        return as_cell(value.tolist())
    if value != value:  # NaN, as pandas writes an empty cell
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    return str(value)


def _structure(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _structure(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_structure(item) for item in value]
    return json.loads(value) if isinstance(value, _Number) else value


def read_records(source: Any) -> Table:
    if hasattr(source, "notna"):  # pandas
        frame = source.reset_index() if any(source.index.names) else source
        cells = frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None)
        return Table(list(frame.columns), ([*map(as_cell, row)] for row in cells))
    try:
        records = list(source.to_dicts() if hasattr(source, "to_dicts") else source)
    except TypeError:
        records = [None]
    if not all(isinstance(record, Mapping) for record in records):
        raise InvalidValue("A dataset comes from a file, a DataFrame, or a list of dicts.")
    names = {column_key(name): name for record in records for name in record}
    keyed = ({column_key(name): value for name, value in record.items()} for record in records)
    return Table([*names.values()], ([as_cell(row.get(key)) for key in names] for row in keyed))


def _values(text: str) -> Iterator[Any]:
    """One value, or many one after another, as in JSON Lines."""
    decoder = json.JSONDecoder(parse_int=_Number, parse_float=_Number, strict=False)
    place = 0
    while (gap := _BETWEEN.match(text, place)) and gap.end() < len(text):
        try:
            value, place = decoder.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            raise InvalidValue(f"Its JSON is broken on line {error.lineno}: {error.msg}.") from None
        except RecursionError:
            raise InvalidValue("Its JSON is nested too deeply.") from None
        yield value


def read_json(text: str, wanted: list[str]) -> Table | None:
    """None if the text is not JSON at all."""
    if not _STARTS_AS_JSON.match(text):
        return None
    values = list(_values(text))
    rows = _rows_in(values[0], wanted) if len(values) == 1 else values
    if rows and all(map(is_chat, rows)):
        rows = [{MESSAGES: row} for row in rows]
    if rows and all(isinstance(row, list) for row in rows):
        index, header, _ = header_among(rows, wanted)
        return Table(header, ([*map(as_cell, row)] for row in rows[index + 1 :]))
    return read_records([row for row in rows if row is not None])


def _rows_in(value: Any, wanted: list[str]) -> list[Any]:
    """The usual ways to write a table as one value, pandas' own among them."""
    if isinstance(value, list):
        return value
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return [value["columns"], *value["data"]]
    parts = list(value.values())
    if any(is_chat(part) and wanted[0] not in part[0] for part in parts):
        return [value]  # its messages are one cell, and no table
    if column_key(wanted[0]) in map(column_key, value):
        if all(isinstance(part, dict) for part in parts):  # by column, then by index
            return [{name: part.get(index) for name, part in value.items()} for index in parts[0]]
        if all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
            return [list(value), *map(list, zip(*parts, strict=True))]
        return [value]
    lists = {k: v for k, v in value.items() if isinstance(v, list) and v and isinstance(v[0], dict)}
    fitting = [k for k, rows in lists.items() if column_key(wanted[0]) in map(column_key, rows[0])]
    if len(fitting) > 1:
        raise InvalidValue(f"It holds several tables: {', '.join(fitting)}. Save one alone.")
    if lists:
        return lists[(fitting or list(lists))[0]]
    return parts if parts and all(isinstance(part, dict) for part in parts) else [value]
