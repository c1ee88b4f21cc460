"""Puts the evolution widgets in a cell."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from oxynb.evolve.proposal import Proposal
from oxynb.evolve.report import Difference, Report
from oxynb.evolve.versions import Versions
from oxynb.notebook import cell
from oxynb.notebook.display import show
from oxynb.views.evolution import prompts, services


def show_report(report: Report) -> None:
    show(services.ReportService(report), mode="report")


def show_difference(difference: Difference) -> None:
    show(services.DifferenceService(difference), mode="difference")


def show_versions(versions: Versions) -> None:
    show(prompts.VersionsService(versions), mode="versions")


def show_proposal(proposal: Proposal) -> None:
    show(prompts.ProposalService(proposal), mode="proposal")


@contextlib.contextmanager
def showing_live(proposal: Proposal) -> Iterator[None]:
    """For as long as the optimiser works on it."""
    service = prompts.ProposalService(proposal, running=True)
    shown = cell.kernel() and show(service, mode="proposal")
    try:
        yield
    finally:
        service.running = False
        if shown:
            service.redraw()
        else:
            print(repr(proposal))
