"""marimo, which has no magics. It serves a widget only between cells, and saves no outputs."""

from __future__ import annotations

import contextlib
import contextvars
import sys
from collections.abc import Callable, Iterator
from typing import Any

from oxynb.notebook.hosts.base import Host
from oxynb.views.saved import Bundle

_collected = contextvars.ContextVar[list[Any] | None]("oxynb_collected", default=None)


def _marimo() -> Any:
    return sys.modules["marimo"]


class Marimo(Host):
    name = "marimo"
    has_widgets = draws_widgets_itself = True

    def show(self, bundle: Bundle) -> None:
        _add(_marimo().Html(bundle["text/html"]))

    def show_widget(self, widget: Any) -> None:
        _add(_marimo().ui.anywidget(widget))

    @contextlib.contextmanager
    def passing_output(self) -> Iterator[Callable[[str], None]]:
        with _marimo().status.spinner() as spinner:
            yield lambda html: spinner.update(subtitle=html)


def _add(output: Any) -> None:
    if (collected := _collected.get()) is None:
        _marimo().output.append(output)
    else:
        collected.append(output)


def output_of(show: Callable[[], None]) -> Any:
    """What `show` shows, as one object. marimo asks for that, where Jupyter has it displayed."""
    collected: list[Any] = []
    token = _collected.set(collected)
    try:
        show()
    finally:
        _collected.reset(token)
    return collected[0] if len(collected) == 1 else _marimo().vstack(collected)
