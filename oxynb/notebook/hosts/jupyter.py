"""A front end that talks to ipykernel: JupyterLab, Notebook, VS Code, nbclient."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import display

from oxynb.base import threads
from oxynb.notebook import pump
from oxynb.notebook.hosts.base import Host, Place
from oxynb.views.saved import Bundle


class Jupyter(Host):
    name = "Jupyter"
    has_widgets = saves_pictures = True

    def _request(self) -> dict[str, Any]:
        return getattr(pump.kernel(), "get_parent", dict)() or {}

    def _cell_id(self, metadata: dict[str, Any]) -> str | None:
        return metadata.get("cellId")

    def place(self) -> Place:
        request = self._request()
        cell_id = self._cell_id(request.get("metadata", {}))
        text = request.get("content", {}).get("code", "")
        return Place(cell_id or text, request.get("header", {}).get("msg_id", ""), bool(cell_id))

    def is_headless(self) -> bool:
        return not self._request().get("content", {}).get("allow_stdin", False)

    def show(self, bundle: Bundle) -> None:
        display(bundle, raw=True)

    def show_widget(self, widget: Any) -> None:
        # On Colab, anywidget's metadata names the manager that can draw it.
        data, metadata = widget._repr_mimebundle_()
        display({**data, "text/plain": ""}, metadata=metadata, raw=True)

    def show_picture(self, bundle: Bundle, key: str, *, replace: bool = False) -> None:
        display(bundle, raw=True, display_id=key, update=replace)

    @contextlib.contextmanager
    def passing_output(self) -> Iterator[Callable[[str], None]]:
        key, shown = os.urandom(6).hex(), ""

        def show(html: str) -> None:
            nonlocal shown
            if html != shown:
                self.show_picture({"text/html": html}, key, replace=bool(shown))
            shown = html

        try:
            yield show
        finally:
            if shown:
                self.show_picture({"text/html": "", "text/plain": ""}, key, replace=True)

    def serves_while_waiting(self) -> bool:
        return pump.available()

    def prepare_for_widgets(self, stop: Callable[[], None]) -> None:
        threads.while_waiting = pump.serving
        # An idle kernel ignores an interrupt. ipykernel installs this once the cell has ended.
        if hasattr(kernel := pump.kernel(), "saved_sigint_handler"):
            kernel.saved_sigint_handler = lambda signal, frame: stop()

    def after_each_cell(self, act: Callable[[], None]) -> None:
        if (shell := get_ipython()) and act not in shell.events.callbacks["post_run_cell"]:
            shell.events.register("post_run_cell", act)
