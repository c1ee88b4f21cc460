"""A bar that shows how far a long job is: in a notebook, or in a terminal."""

from __future__ import annotations

import contextlib
import shutil
import sys
from collections.abc import Callable, Iterator

from oxynb.base import registry
from oxynb.evolve.training import Training

Show = Callable[[int, int, str], None]  # done, of how many, and a remark
WIDTH = 24


def _in_a_notebook() -> bool:
    """Only then is it worth the time that it takes to import IPython."""
    may_be = "ipykernel" in sys.modules or "marimo" in sys.modules
    return may_be and registry.find("host")().has_widgets


def _overwrite(line: str) -> None:
    """With spaces, since Windows's older console would print the code that clears a line."""
    blank = " " * (shutil.get_terminal_size().columns - 1)
    print(f"\r{blank}\r{line}", end="", file=sys.stderr)


@contextlib.contextmanager
def progress_bar(title: str, *, shown: bool = True) -> Iterator[Show]:
    def draw(done: int, total: int, remark: str) -> None:
        filled = WIDTH * done // max(total, 1)
        bar = f"{'━' * filled}{'┄' * (WIDTH - filled)}"
        _overwrite(f"{title} {bar} {done:,} of {total:,} · {remark}")

    if shown and _in_a_notebook():
        with registry.find("progress bar")(title) as show:
            yield show
    elif shown and sys.stderr.isatty():
        try:
            yield draw
        finally:
            _overwrite("")
    else:
        yield lambda done, total, remark: None


@contextlib.contextmanager
def loss_curve(title: str, *, shown: bool = True) -> Iterator[Callable[[Training], None]]:
    """A terminal gets only the bar."""
    if shown and _in_a_notebook():
        with registry.find("loss curve")(title) as draw:
            yield draw
    else:
        with progress_bar(title, shown=shown) as show:
            yield lambda training: show(len(training.losses), training.steps, str(training))
