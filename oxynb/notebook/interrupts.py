"""Hears the Interrupt button while no cell runs, when the kernel itself would ignore it."""

from __future__ import annotations

from collections.abc import Callable

from oxynb.notebook.cell import kernel


def when_idle(act: Callable[[], None]) -> None:
    """To be called while a cell runs. ipykernel installs this handler once the cell has ended."""
    if hasattr(host := kernel(), "saved_sigint_handler"):
        host.saved_sigint_handler = lambda signal, frame: act()  # type: ignore[union-attr]
