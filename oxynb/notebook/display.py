"""Puts a view in a cell's output: a widget, then a static picture for when there is no kernel."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from oxynb.base.errors import InvalidValue
from oxynb.base.registry import HasView
from oxynb.evolve.trying import TriedTurn
from oxynb.notebook.hosts import current_host
from oxynb.notebook.widget import Widget
from oxynb.runtime.live import newest_system_with
from oxynb.runtime.mas import MAS
from oxynb.runtime.run import Run
from oxynb.views import saved
from oxynb.views.graph import Graph
from oxynb.views.pages import PairService, RunService, TopologyService, TurnService
from oxynb.views.service import Service

MOST_WIDGETS = 100

# Set by the magics: the MAS that forks a stored run.
notebook_mas: Callable[[], MAS | None] = lambda: None  # noqa: E731
_shown: list[Widget] = []


def show(service: Service, **view: Any) -> Widget | None:
    host = current_host()
    if not host.has_widgets:
        host.show(service.picture())
        service.close()
        return None
    here = host.place()
    of_this_cell = (each for each in _shown if each.place.cell == here.cell)
    replaced = [each for each in of_this_cell if each.place.execution != here.execution]
    for old in replaced or _shown[: 1 - MOST_WIDGETS]:
        _shown.remove(old)
        if replaced:
            _stop_left_over(old)
        old.close()
    service.notebook_mas = notebook_mas
    widget = Widget(host, service, **view)
    _shown.append(widget)
    widget.display()
    host.prepare_for_widgets(stop=_stop_all)
    return widget


def _stop_left_over(widget: Widget) -> None:
    """Nobody could see or resume the runs that a cell began, once its widget is gone."""
    for run in widget.service.own_runs:
        # With no id, this may be another cell that has the same text.
        if run.paused or (run.status == "running" and widget.place.has_id):
            print(f"Stopped run {run.id[:8]}, which this cell began before. It was {run.status}.")
            run.cancel()


def _stop_all() -> None:
    for widget in _shown:
        widget.service.stop_searches()
        for run in widget.service.own_runs:
            run.cancel()


def shown_run(run_id: str) -> Run | None:
    """One that a widget here has, as this process made it."""
    runs = (run for widget in _shown for run in widget.service.watched())
    return next((run for run in runs if run.id == run_id and run.mas), None)


def system_for(bank: object) -> MAS | None:
    """The one that is to fork this bank's stored runs. In marimo, that is never the magics' own."""
    usual = notebook_mas()
    if bank is None or (usual is not None and usual.bank is bank):
        return usual
    return newest_system_with(bank) or usual


def show_run(run: Run) -> Widget | None:
    return show(RunService(run, run.mas or system_for(run.bank)), mode="run", run=run.id)


def show_turn(tried: TriedTurn) -> None:
    show(TurnService(tried), mode="run", run=tried.original.id)


def show_graph(drawn: Graph) -> None:
    if drawn.system is None:
        current_host().show(saved.graph(drawn))
    else:
        show(TopologyService(drawn, drawn.system), mode="topology")


@dataclass
class Comparison(HasView):
    left: Run
    right: Run

    def _ipython_display_(self) -> None:
        service = PairService(self.left, self.right, system_for(self.left.bank))
        show(service, mode="compare", left=self.left.id, right=self.right.id)


def compare(left: Any, right: Any) -> Any:
    """Two runs, or two reports, side by side. Display it to see how they differ."""
    if type(left) is type(right) and hasattr(left, "compare"):
        return left.compare(right)
    if not (isinstance(left, Run) and isinstance(right, Run)):
        raise InvalidValue("compare() takes two runs, or two reports. bank.load(id) gives a run.")
    return Comparison(left, right)
