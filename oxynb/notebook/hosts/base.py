"""The interface to a front end. As it stands, it is a terminal: text, and no widgets."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from IPython.core.getipython import get_ipython

from oxynb.views.saved import Bundle


class Place(NamedTuple):
    """The cell that is running."""

    cell: str = ""  # its id, or else its text
    execution: str = ""
    has_id: bool = False


class Host:
    name = "a terminal"
    has_widgets = False
    draws_widgets_itself = False  # so that no extension of a Jupyter server is needed
    saves_pictures = False  # below each widget, for whoever opens the notebook with no kernel

    def place(self) -> Place:
        return Place()

    def is_headless(self) -> bool:
        """Whether nobody is there to answer a question that a cell asks."""
        return True

    def history(self) -> list[str]:
        """The cells that have run, as they were typed. IPython goes on adding to this list."""
        return getattr(getattr(get_ipython(), "history_manager", None), "input_hist_raw", [])

    def secret(self, name: str) -> str | None:
        """From the front end's own store of keys, if it has one."""
        return None

    def show(self, bundle: Bundle) -> None:
        print(bundle["text/plain"])

    def show_widget(self, widget: Any) -> None:
        raise NotImplementedError

    def show_picture(self, bundle: Bundle, key: str, *, replace: bool = False) -> None:
        """Add an output, or replace the one with that key. Only a host that `saves_pictures`."""
        raise NotImplementedError

    @contextlib.contextmanager
    def passing_output(self) -> Iterator[Callable[[str], None]]:
        """Gives a function that shows some HTML in place of the last. It leaves nothing behind."""
        yield lambda html: None

    def serves_while_waiting(self) -> bool:
        """Whether buttons work while a cell waits. Where they do not, a pause returns the cell."""
        return False

    def prepare_for_widgets(self, stop: Callable[[], None]) -> None:
        """Call this in each cell that shows one. `stop` is what the Interrupt button is to do."""

    def after_each_cell(self, act: Callable[[], None]) -> None:
        """Giving the same function again changes nothing."""
