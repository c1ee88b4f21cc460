"""A run as a tree of text."""

from __future__ import annotations

import re
import time

from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from oxynb.records.node import ACTIVE, Node
from oxynb.records.prices import tokens_text
from oxynb.runtime.run import Run
from oxynb.views.markup import PRACTICE_LABEL, printable
from oxynb.views.reports import TimeSplit
from oxynb.views.rows import preview

MOST_ROWS = 200
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_SIGNS = {
    "done": ("✓", "green"),
    "failed": ("✗", "red"),
    "denied": ("⊘", "red"),
    "paused": ("‖", "yellow"),
}
_STOPPED = "■", "yellow"


def inert(text: str) -> str:
    """Without the characters that a terminal would obey."""
    return re.sub("\r(?!\n)|[\x7f-\x9f\u202a-\u202e\u2066-\u2069]", "\ufffd", printable(text))


def say(text: object) -> None:
    print(inert(str(text)))


class Tree:
    """Drawn anew each time that it is shown. While the run goes on, it fits on one screen."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        run = self._run
        rows = _branches(list(run.walk()))
        room = max(3, console.height - 3) if run.status in ACTIVE else MOST_ROWS
        if (hidden := len(rows) - room) > 0:
            rows = [rows[0], *rows[hidden + 1 :]]
        width = min(40, max((len(lines + node.name) for lines, node in rows), default=0)) + 2
        for lines, node in rows:
            row = self._row(lines, node, width)
            row.truncate(options.max_width, overflow="ellipsis")
            yield row
            if hidden > 0 and not node.number:
                yield Text(f"⋮  {hidden:,} more calls", "dim")
        facts = [
            run.status,
            f"{len(run.nodes):,} call{'s' * (len(run.nodes) != 1)}",
            tokens_text(run.usage.total_tokens, run.uncounted) * bool(run.usage or run.uncounted),
            PRACTICE_LABEL * run.practice,
            f"run {run.id[:8]}",
        ]
        yield Text(" · ".join(filter(None, facts)), "dim")

    def _row(self, lines: str, node: Node, width: int) -> Text:
        turning = _SPINNER[int(time.monotonic() * 10) % len(_SPINNER)], "blue"
        sign, colour = turning if node.status == "running" else _SIGNS.get(node.status, _STOPPED)
        name = " ".join(inert(node.name).split()), "" if node.kind == "llm" else "bold"
        row = Text.assemble((lines, "dim"), (sign, colour), " ", name)
        row.pad_right(max(0, width - row.cell_len))
        took = _duration(TimeSplit(node, self._run).working)
        row.append(f"  {node.kind:<5} {took:>7}  ", "dim")
        if node.status not in ("done", "running"):
            row.append(f"{node.status}  ", colour)
        streamed = " ".join(node.streamed[-60:].split()) if node.status == "running" else ""
        return row.append(inert(streamed or preview(node)))


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "unknown"
    return f"{max(1, seconds * 1000):.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def _branches(walk: list[tuple[Node, int]]) -> list[tuple[str, Node]]:
    """Each node with the lines that join it to its caller."""
    last = {node.parent_number: node for node, _ in walk}
    trunks: list[str] = []
    rows = []
    for node, depth in walk:
        is_last = last[node.parent_number] is node
        del trunks[depth:]
        rows.append(("".join(trunks) + ("└─ " if is_last else "├─ ") * bool(depth), node))
        trunks.append(("   " if is_last else "│  ") * bool(depth))
    return rows
