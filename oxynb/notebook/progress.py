"""A progress bar in a cell's output, which leaves nothing behind."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from IPython.display import display

from oxynb.notebook import cell
from oxynb.views.markup import escape

_STYLE = "display:flex;gap:10px;align-items:center;font:13px var(--jp-ui-font-family,sans-serif)"


@contextlib.contextmanager
def notebook_bar(title: str) -> Iterator[Callable[[int, int, str], None]]:
    handles: list[Any] = []

    def show(done: int, total: int, remark: str) -> None:
        bar = f'<progress aria-label="Progress" value="{done}" max="{total}"></progress>'
        text = f"{done:,} of {total:,} · {remark}"
        bundle = {"text/html": f'<div style="{_STYLE}">{escape(title)}{bar}{escape(text)}</div>'}
        if handles:
            handles[0].update(bundle, raw=True)
        elif cell.kernel() is not None:
            handles.append(display(bundle, raw=True, display_id=True))

    try:
        yield show
    finally:
        for handle in handles:
            handle.update({"text/html": "", "text/plain": ""}, raw=True)
