"""Lets a user's own code call asyncio.run() in a cell. oxynb itself never needs this."""

from __future__ import annotations

import importlib
import importlib.metadata
import sys

from oxynb.base.errors import OxyError


def allow_nested_loops() -> str:
    """Apply the patch that is safe here, and return its name."""
    try:
        modern_kernel = int(importlib.metadata.version("ipykernel").split(".")[0]) >= 7
    except importlib.metadata.PackageNotFoundError:
        modern_kernel = False
    # The original hangs Run All on ipykernel 7, and breaks asyncio on Python 3.14.
    name = "nest_asyncio2" if modern_kernel or sys.version_info >= (3, 14) else "nest_asyncio"
    try:
        importlib.import_module(name).apply()
    except ImportError:
        package = name.replace("_", "-")
        raise OxyError(f"This kernel needs {package}. Run: pip install {package}") from None
    return name
