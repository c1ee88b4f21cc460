"""Puts the workbench in a cell."""

from __future__ import annotations

from typing import Any

from oxynb.bank.bank import Bank
from oxynb.bank.catalog import Filters, run_line
from oxynb.views import display
from oxynb.views.workbench.shelves import Workbench


def show_workbench(
    bank: Bank, tab: str = "Runs", filters: Filters | None = None, **queue: Any
) -> None:
    """`queue` narrows what is annotated and reviewed, and says by whom."""
    filters = filters or {}
    if tab == "Runs":
        text = "\n".join(map(run_line, bank.runs(10, **filters))) or "The bank holds no such runs."
        text = text if filters else text.replace("no such runs", "no runs yet")
    else:
        counts = bank.samples.counts(name=queue.get("name"), template=queue.get("template"))
        text = "Samples: " + ", ".join(f"{count:,} {status}" for status, count in counts.items())
    service = Workbench(display.notebook_mas(), bank, **queue)
    display.show(service, display.text_bundle(text), mode="bank", tab=tab, filters=filters)
