"""Puts a view in a cell's output: a widget, then a static picture for when there is no kernel."""

from __future__ import annotations

import base64
import contextvars
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from IPython.display import display

from oxynb.core.errors import InvalidValue
from oxynb.core.events import Event, Feed
from oxynb.core.mas import MAS
from oxynb.core.run import Run
from oxynb.core.secrets import redact
from oxynb.kernel import cell
from oxynb.views import rows
from oxynb.views.cards import facts
from oxynb.views.graph import Graph, outline
from oxynb.views.markup import escape, printable
from oxynb.views.requests import request
from oxynb.views.service import Service
from oxynb.views.widget import Widget

MOST_WIDGETS = 100
REDRAW_SECONDS = 1.0  # the live widget hides the picture, and a pause should show there first
Bundle = dict[str, str]

# Set by the magics: the MAS that forks a stored run.
notebook_mas: Callable[[], MAS | None] = lambda: None  # noqa: E731

# With no kernel, the widget above a picture could only show an error.
_HIDE_DEAD_WIDGET = (
    "<style>.jp-OutputArea-child:has(+.jp-OutputArea-child .oxy-static):not(:has(.oxy))"
    "{display:none!important}</style>"
)


@dataclass
class Shown:
    cell: str
    execution: str
    widget: Widget
    on_replaced: Callable[[], None] | None = None
    redraw: Callable[[], None] = lambda: None


_shown: list[Shown] = []


def show(service: Service, bundle: Bundle, **view: Any) -> Shown | None:
    if cell.kernel() is None:
        print(bundle["text/plain"])
        return None
    here, execution = cell.identity()
    replaced = [each for each in _shown if each.cell == here and each.execution != execution]
    for old in replaced or _shown[: 1 - MOST_WIDGETS]:
        _shown.remove(old)
        old.widget.close()
        if replaced and old.on_replaced is not None:
            old.on_replaced()
    widget = Widget(service, **view)
    _shown.append(Shown(here, execution, widget))
    model = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
    display({"application/vnd.jupyter.widget-view+json": model, "text/plain": ""}, raw=True)
    display(_keyed(bundle, widget.key), raw=True, display_id=widget.key)
    return _shown[-1]


def shown_run(run_id: str) -> Run | None:
    """One that a widget here has, as this process made it."""
    watches = (each.widget.service._watches.get(run_id) for each in _shown)
    return next((watch.run for watch in watches if watch and watch.run._mas), None)


def replace_picture(shown: Shown, bundle: Bundle) -> None:
    key = shown.widget.key
    display(_keyed(bundle, key), raw=True, display_id=key, update=True)


def _keyed(bundle: Bundle, key: str) -> Bundle:
    """The live widget hides the output that carries its key."""
    classes = f"oxy-static oxy-static-{key} tex2jax_ignore mathjax_ignore"
    html = f'<div class="{classes}">{_HIDE_DEAD_WIDGET}{bundle["text/html"]}</div>'
    return {**bundle, "text/html": html}


def text_bundle(text: str) -> Bundle:
    return {"text/plain": printable(text), "text/html": f"<pre>{escape(text)}</pre>"}


def _picture_bundle(drawn: Graph, caption: str = "", caption_html: str = "") -> Bundle:
    # As an image, the picture also shows in a notebook that is not trusted.
    source = base64.b64encode(drawn.svg().encode()).decode()
    image = f'<img alt="{escape(drawn.title)}" src="data:image/svg+xml;base64,{source}">'
    return {
        "text/plain": printable(f"{drawn}\n\n{caption[:5_000]}".rstrip()),
        "image/svg+xml": drawn.svg(caption),
        "text/html": f"<p>{image}</p>{caption_html}",
    }


def _run_bundle(run: Run) -> Bundle:
    if run.status == "done":
        answer = rows.readable(run.nodes[0].output)
        return _picture_bundle(outline(run), answer, rows.answer_html(run))
    error = run.error or ""
    return _picture_bundle(outline(run), error, f"<pre>{escape(error)}</pre>" if error else "")


def show_run(run: Run) -> Shown | None:
    service = Service(run._mas or notebook_mas(), run._bank)
    service.watch(run)
    status = run.status
    shown = show(service, _run_bundle(run), mode="run", run=run.id)
    if shown is None:
        service.close()
        return None
    this_cell = contextvars.copy_context()

    def redraw() -> None:
        this_cell.copy().run(replace_picture, shown, _run_bundle(run))

    def hear(events: list[Event]) -> None:
        if any(event.type in ("paused", "ended") for event in events):
            redraw()

    shown.redraw = redraw
    run._subscribe(Feed(hear, "The run's picture", interval=REDRAW_SECONDS))
    if run.status != status:  # it was quicker than the subscription
        redraw()
    return shown


class _Topology(Service):
    def __init__(self, drawn: Graph, mas: MAS) -> None:
        super().__init__(None)
        self._rows, self._definitions = drawn.tree_rows(), mas._definitions()

    @request
    def topology(self) -> list[dict[str, Any]]:
        return self._rows

    @request
    def definition(self, name: str) -> dict[str, str]:
        if (oxy := self._definitions.get(name)) is None:
            return {}
        known = {"description": redact(oxy.description), **facts(oxy)}
        if "uses" in known:  # one a line, since a name may hold a comma
            known["uses"] = redact("\n".join(u.removeprefix(f"{name} > ") for u in oxy.uses))
        return known


def show_graph(drawn: Graph) -> None:
    if drawn.system is None:
        display(_picture_bundle(drawn), raw=True)
    else:
        show(_Topology(drawn, drawn.system), _picture_bundle(outline(drawn)), mode="topology")


@dataclass
class Comparison:
    left: Run
    right: Run

    def _ipython_display_(self) -> None:
        runs = self.left, self.right
        service = Service(notebook_mas(), self.left._bank if self.right._bank else None)
        for run in runs:
            service.watch(run)
        bundles = [_run_bundle(run) for run in runs]
        both = {kind: "\n\n".join(b[kind] for b in bundles) for kind in ("text/plain", "text/html")}
        show(service, both, mode="compare", left=self.left.id, right=self.right.id)


def compare(left: Any, right: Any) -> Any:
    """Two runs side by side, or two reports item by item. Display it to see where they part."""
    if type(left) is type(right) and hasattr(left, "compare"):
        return left.compare(right)
    if not (isinstance(left, Run) and isinstance(right, Run)):
        raise InvalidValue("compare() takes two runs, or two reports. bank.load(id) gives a run.")
    return Comparison(left, right)
