"""A spreadsheet's cell as the value that it shows."""

from __future__ import annotations

import datetime
import re
from typing import Any

from oxynb.datasets.records import as_cell

_UNSEEN = re.compile(r"\[[^\]]*\]|[_*].")  # colours, locales and padding
_LITERAL = re.compile(r'"[^"]*"|\\.')
_CODE = re.compile(r'(?:0|[-+() /]|"[^"]*"|\\.)*')  # as in 000, 00000-0000 and "No. "000
_PADDED = re.compile(r"(0+)\.(0+)")
_PLACES = re.compile(r"[0#](?:\.([0#?]+))?(?![0#,.])")


def shown(value: Any, format: str) -> tuple[Any, bool]:
    """Its text, and whether the sheet shows fewer digits. A date is given in ISO form."""
    if isinstance(value, str):
        return value.replace("_x000D_", "").replace("\r\n", "\n"), False
    if type(value) in (int, float):
        return _number(value, format)
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        text = f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    elif isinstance(value, datetime.time):
        text = str(value)
    else:
        return as_cell(value), False
    return text if "s" in format.lower() else text.removesuffix(":00"), False


def _number(value: float, format: str) -> tuple[str, bool]:
    format = _UNSEEN.sub("", format.rpartition(";")[2] if "[<" in format else format.split(";")[0])
    bare = _LITERAL.sub("", format)
    percent = "%" * ("%" in bare)
    if percent or isinstance(value, float):  # a spreadsheet has 15 digits
        value = float(f"{value * (100 if percent else 1):.15g}")
    if value >= 0 and value == int(value) and "0" in bare and _CODE.fullmatch(format):
        return _filled(format, str(int(value)).zfill(bare.count("0"))), False
    if (padded := _PADDED.fullmatch(bare.rstrip("% "))) and round(value, len(padded[2])) == value:
        return f"{value:0{len(padded[0])}.{len(padded[2])}f}{percent}", False
    places = _PLACES.search(bare)
    return as_cell(value) + percent, bool(places and round(value, len(places[1] or "")) != value)


def _filled(format: str, digits: str) -> str:
    """From the right. The first 0 takes all the digits that are left."""
    parts = re.findall(r'"[^"]*"|\\.|.', format)
    for index in reversed(range(len(parts))):
        if parts[index] != "0":
            parts[index] = parts[index].strip('"').removeprefix("\\")
        elif "0" in parts[:index]:
            digits, parts[index] = digits[:-1], digits[-1]
        else:
            parts[index] = digits
    return "".join(parts)
