"""Telling other libraries' objects, without importing those libraries."""

from __future__ import annotations

import sys
from typing import Any

TABLES = ("pandas.DataFrame", "pandas.Series", "polars.DataFrame", "polars.Series", "pyarrow.Table")
ARRAYS = ("numpy.ndarray", "torch.Tensor")
SEQUENCES = ("pandas.Index", "pandas.api.extensions.ExtensionArray")
CELLS = ("pandas.api.typing.NAType", "pandas.Period", "pandas.Interval")
CELLS_TYPES = ("numpy.dtype", "pandas.api.extensions.ExtensionDtype")


def loaded(name: str) -> Any:
    """Such as "pandas.DataFrame". It is None while that library has not been imported."""
    module, _, attribute = name.rpartition(".")
    return getattr(sys.modules.get(module), attribute, None)


def is_a(value: object, *classes: str) -> bool:
    return any((kind := loaded(name)) and isinstance(value, kind) for name in classes)


def http_library_of(value: object) -> Any:
    """The module that a client or a response is from. Older model SDKs use httpx, not httpx2."""
    return sys.modules[
        "httpx" if is_a(value, "httpx.Response", "httpx._client.BaseClient") else "httpx2"
    ]
