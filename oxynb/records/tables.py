"""Tables and arrays as a model reads them: every cell and digit, or a line about the rest."""

from __future__ import annotations

import bisect
import csv
import io
import json
import math
import sys
from collections.abc import Callable
from typing import Any

from oxynb.base.libraries import is_a, loaded


def table_text(table: Any, limit: int) -> str:
    """CSV, with as many whole rows as fit."""
    table = table.to_frame() if is_a(table, "pandas.Series", "polars.Series") else table
    rows, columns = table.shape
    shown = _most_that_fit(lambda count: _csv(table, count), rows, limit)
    text = _csv(table, shown)
    if len(text) > limit:
        kept = f"the first {limit:,} characters of the header and the first row"
    elif shown < rows:
        kept = f"the first {shown:,} rows"
    else:
        return text if rows else f"{text}\n[The table has no rows.]"
    return (
        f"{text[:limit]}\n[truncated: these are {kept}, of {rows:,} rows and {columns:,} columns]"
    )


def _csv(table: Any, rows: int) -> str:
    if is_a(table, "pandas.DataFrame"):
        index = table.index
        is_telling = any(index.names) or not (
            is_a(index, "pandas.RangeIndex") and (index.start, index.step) == (0, 1)
        )
        # A cell may hold an array.
        with loaded("numpy.printoptions")(threshold=sys.maxsize, floatmode="unique"):
            text: str = table.head(rows).to_csv(index=is_telling, lineterminator="\n")
        return text.removesuffix("\n")
    names = getattr(table, "column_names", None) or table.columns
    start = table.slice(0, rows)
    cells = start.rows() if hasattr(start, "rows") else (r.values() for r in start.to_pylist())
    csv.writer(buffer := io.StringIO(), lineterminator="\n").writerows([names, *cells])
    return buffer.getvalue().removesuffix("\n")


def array_data(array: Any, limit: int) -> Any:
    """Its numbers as lists, or past the limit, the first of them as text."""
    size = math.prod(array.shape)
    if size <= limit and len(_json(data := _listed(array))) <= limit:
        return data
    flat = array.flat if is_a(array, "numpy.ndarray") else array.reshape(-1)
    shown = _most_that_fit(lambda count: _json(_listed(flat[:count])), size, limit)
    return (
        f"{_json(_listed(flat[:shown]))[:limit]}\n[truncated: these are the first {shown:,} of "
        f"{size:,} values, row by row, of an array of shape {tuple(array.shape)}]"
    )


def _listed(array: Any) -> Any:
    if is_a(array, "numpy.ndarray") and array.dtype.kind in "mM":
        return array.astype(str).tolist()  # or they would be nanoseconds
    if is_a(array, "numpy.ndarray") and array.dtype.name in ("float16", "float32"):
        return array.astype(str).astype(float).tolist()  # or 0.1 would be 0.10000000149
    return array.tolist()


def _json(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False, default=str)


def _most_that_fit(write: Callable[[int], str], count: int, limit: int) -> int:
    """At least one, if there is one. A million rows are never written to find that out."""
    tried = 64
    while len(write(min(tried, count))) <= limit:
        if tried >= count:
            return count
        tried *= 2
    counts = range(1, min(tried, count) + 1)
    return min(count, max(1, bisect.bisect_right(counts, limit, key=lambda n: len(write(n)))))
