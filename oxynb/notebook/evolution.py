"""Puts the evolution widgets in a cell."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from IPython.core.getipython import get_ipython

from oxynb.evolve.proposal import Proposal
from oxynb.evolve.report import Difference, Report
from oxynb.evolve.versions import Versions
from oxynb.notebook import cell
from oxynb.notebook.display import show
from oxynb.notebook.widget import Widget
from oxynb.views.evolution import prompts, services
from oxynb.views.service import Service


def show_report(report: Report) -> None:
    show(services.ReportService(report), mode="report")


def show_difference(difference: Difference) -> None:
    show(services.DifferenceService(difference), mode="difference")


def _show_current(service: Service, mode: str) -> Widget | None:
    if shell := get_ipython():
        shell.events.register("post_run_cell", prompts.redraw_all)
    return show(service, mode=mode)


def show_versions(versions: Versions) -> None:
    _show_current(prompts.VersionsService(versions, cell.history()), "versions")


def show_proposal(proposal: Proposal) -> None:
    _show_current(prompts.ProposalService(proposal, cell.history()), "proposal")


@contextlib.contextmanager
def showing_live(proposal: Proposal) -> Iterator[None]:
    """For as long as the optimiser works on it."""
    service = prompts.ProposalService(proposal, cell.history(), running=True)
    shown = cell.kernel() and _show_current(service, "proposal")
    try:
        yield
    finally:
        service.running = False
        if shown:
            service.redraw()
        else:
            print(repr(proposal))
