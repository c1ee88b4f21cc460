"""What the kernel knows of the cell that is running."""

from __future__ import annotations

from collections.abc import Callable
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


def history() -> list[str]:
    """The cells that have run, as they were typed. IPython goes on adding to this list."""
    return getattr(getattr(get_ipython(), "history_manager", None), "input_hist_raw", [])


def on_idle_interrupt(act: Callable[[], None]) -> None:
    """Hear the Interrupt button while no cell runs, when the kernel itself would ignore it.

    Call this while a cell runs. ipykernel installs the handler once the cell has ended.
    """
    if (host := kernel()) and hasattr(host, "saved_sigint_handler"):
        host.saved_sigint_handler = lambda signal, frame: act()
