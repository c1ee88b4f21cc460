"""What the kernel knows of the cell that is running."""

from __future__ import annotations

from typing import Any

from IPython.core.getipython import get_ipython


def kernel() -> Any | None:
    return getattr(get_ipython(), "kernel", None)


def _request() -> dict[str, Any]:
    get_parent = getattr(kernel(), "get_parent", dict)
    return get_parent() or {}


def identity() -> tuple[str, str]:
    """Names for this cell, and for this execution of it."""
    request = _request()
    cell = request.get("metadata", {}).get("cellId") or request.get("content", {}).get("code", "")
    return cell, request.get("header", {}).get("msg_id", "")


def has_id() -> bool:
    return bool(_request().get("metadata", {}).get("cellId"))


def is_headless() -> bool:
    """Whether the client says that nobody is there to answer, as nbclient and papermill do."""
    return not _request().get("content", {}).get("allow_stdin", False)
