"""A bar that shows how far a long job is: in a notebook, or in a terminal."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator

from oxynb.base import registry
from oxynb.evolve.training import Training

Show = Callable[[int, int, str], None]  # done, of how many, and a remark
WIDTH = 24


@contextlib.contextmanager
def progress_bar(title: str, *, shown: bool = True) -> Iterator[Show]:
    def draw(done: int, total: int, remark: str) -> None:
        filled = WIDTH * done // max(total, 1)
        bar = f"{'━' * filled}{'┄' * (WIDTH - filled)}"
        print(f"\r\x1b[K{title} {bar} {done:,} of {total:,} · {remark}", end="", file=sys.stderr)

    if shown and "ipykernel" in sys.modules:
        with registry.find("progress bar")(title) as show:
            yield show
    elif shown and sys.stderr.isatty():
        try:
            yield draw
        finally:
            print("\r\x1b[K", end="", file=sys.stderr)
    else:
        yield lambda done, total, remark: None


@contextlib.contextmanager
def loss_curve(title: str, *, shown: bool = True) -> Iterator[Callable[[Training], None]]:
    """A terminal gets only the bar."""
    if shown and "ipykernel" in sys.modules:
        with registry.find("loss curve")(title) as draw:
            yield draw
    else:
        with progress_bar(title, shown=shown) as show:
            yield lambda training: show(len(training.losses), training.steps, str(training))
