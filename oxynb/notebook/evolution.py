"""Puts the evolution widgets in a cell."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from oxynb.evolve.proposal import Proposal
from oxynb.evolve.report import Difference, Report
from oxynb.evolve.versions import Versions
from oxynb.notebook.display import show
from oxynb.notebook.hosts import current_host
from oxynb.notebook.widget import Widget
from oxynb.views.evolution import prompts, services
from oxynb.views.service import Service


def show_report(report: Report) -> None:
    show(services.ReportService(report), mode="report")


def show_difference(difference: Difference) -> None:
    show(services.DifferenceService(difference), mode="difference")


def _show_current(service: Service, mode: str) -> Widget | None:
    current_host().after_each_cell(prompts.redraw_all)
    return show(service, mode=mode)


def show_versions(versions: Versions) -> None:
    _show_current(prompts.VersionsService(versions, current_host().history()), "versions")


def show_proposal(proposal: Proposal) -> None:
    _show_current(prompts.ProposalService(proposal, current_host().history()), "proposal")


@contextlib.contextmanager
def showing_live(proposal: Proposal) -> Iterator[None]:
    """For as long as the optimiser works on it."""
    service = prompts.ProposalService(proposal, current_host().history(), running=True)
    shown = current_host().has_widgets and _show_current(service, "proposal")
    try:
        yield
    finally:
        service.running = False
        if shown:
            service.redraw()
        else:
            print(repr(proposal))
