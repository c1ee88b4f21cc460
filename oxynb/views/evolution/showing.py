"""Puts the evolution widgets in a cell."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from oxynb.evolve.proposal import Proposal
from oxynb.evolve.report import Difference, Report
from oxynb.evolve.versions import Versions
from oxynb.kernel import cell
from oxynb.views.display import replace_picture, show, text_bundle
from oxynb.views.evolution import services


def show_report(report: Report) -> None:
    show(services.ReportService(report), text_bundle(str(report)), mode="report")


def show_difference(difference: Difference) -> None:
    show(services.DifferenceService(difference), text_bundle(str(difference)), mode="difference")


def show_versions(versions: Versions) -> None:
    show(services.VersionsService(versions), text_bundle(repr(versions)), mode="versions")


def show_proposal(proposal: Proposal) -> None:
    show(services.ProposalService(proposal), text_bundle(repr(proposal)), mode="proposal")


@contextlib.contextmanager
def showing_live(proposal: Proposal) -> Iterator[None]:
    """For as long as the optimiser works on it."""
    service = services.ProposalService(proposal, running=True)
    shown = cell.kernel() and show(service, text_bundle("Optimising…"), mode="proposal")
    try:
        yield
    finally:
        service.running = False
        if shown:
            replace_picture(shown, text_bundle(repr(proposal)))
        else:
            print(repr(proposal))
