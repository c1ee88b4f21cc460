"""A progress bar or a loss curve in a cell's output, which leaves nothing behind."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from oxynb.evolve.training import Training
from oxynb.notebook.hosts import current_host
from oxynb.views.evolution.loss import loss_svg
from oxynb.views.markup import escape

_FONT = "font:13px var(--jp-ui-font-family,sans-serif)"
_STYLE = f"display:flex;gap:10px;align-items:center;{_FONT}"


def _bar(title: str, done: int, total: int, remark: str) -> str:
    value = f' value="{done}" max="{total}"' * bool(total)
    text = f"{done:,} of {total:,} · " * bool(total) + remark
    bar = f'<progress aria-label="Progress"{value}></progress>'
    return f'<div style="{_STYLE}">{escape(title)}{bar}{escape(text)}</div>'


@contextlib.contextmanager
def notebook_bar(title: str) -> Iterator[Callable[[int, int, str], None]]:
    with current_host().passing_output() as show:
        yield lambda done, total, remark: show(_bar(title, done, total, remark))


@contextlib.contextmanager
def notebook_curve(title: str) -> Iterator[Callable[[Training], None]]:
    def draw(training: Training) -> None:
        bar = _bar(title, len(training.losses), training.steps, str(training))
        show(f'{bar}<div style="margin-top:8px;{_FONT}">{loss_svg(training)}</div>')

    with current_host().passing_output() as show:
        yield draw
