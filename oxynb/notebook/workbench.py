"""Puts the workbench in a cell."""

from __future__ import annotations

from typing import Any

from oxynb.bank.bank import Bank
from oxynb.notebook import display
from oxynb.store.catalog import Filters
from oxynb.views.workbench.samples import Workbench


def show_workbench(
    bank: Bank, tab: str = "Runs", filters: Filters | None = None, **queue: Any
) -> None:
    """`queue` narrows what is annotated and reviewed, and says by whom."""
    filters = filters or {}
    service = Workbench(display.system_for(bank), bank, **queue)
    if tab == "Runs":
        service.runs(0, filters)
    else:
        service.samples(None, 0)
    display.show(service, mode="bank", tab=tab, filters=filters)
