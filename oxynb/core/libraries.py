"""Telling other libraries' objects, without importing those libraries."""

from __future__ import annotations

import sys

TABLES = ("pandas.DataFrame", "pandas.Series", "polars.DataFrame", "polars.Series", "pyarrow.Table")
ARRAYS = ("numpy.ndarray", "torch.Tensor")


def is_a(value: object, *classes: str) -> bool:
    """`isinstance`, by names such as "pandas.DataFrame"."""
    for each in classes:
        module, _, name = each.rpartition(".")
        if (kind := getattr(sys.modules.get(module), name, None)) and isinstance(value, kind):
            return True
    return False
