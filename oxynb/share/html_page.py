"""A run as one HTML file: the debugger, and its answers to every question that it may ask."""

from __future__ import annotations

import base64
import hashlib
import json
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from oxynb.agents.steps.board import hosts
from oxynb.base.errors import InvalidValue
from oxynb.records.node import ACTIVE
from oxynb.runtime.run import Run
from oxynb.share.files import write_generated
from oxynb.views.bundles import static_file
from oxynb.views.markup import escape
from oxynb.views.requests import Payload
from oxynb.views.service import Service

MOST_CALLS = 20_000

_NO_NETWORK = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class _Page(str):
    def __repr__(self) -> str:  # a cell that ends with to_html() would show all of it
        return f"<HTML page of {len(self) // 1000:,} kB>"


def write_page(run: Run, path: str | os.PathLike[str] | None) -> str:
    if run.status in ACTIVE:
        raise InvalidValue(f"The run is still {run.status}. run.wait() waits for its end.")
    if len(run.nodes) > MOST_CALLS:
        raise InvalidValue(
            f"A page holds {MOST_CALLS:,} calls, and this run has {len(run.nodes):,}."
        )
    script, *styles = map(static_file, ("offline.js", "widgets.css", "offline.css"))
    allowed = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"{_NO_NETWORK}; script-src 'sha256-{allowed}'"
    record = json.dumps(_packed(_answers(run)), separators=(",", ":")).replace("<", "\\u003c")
    when = datetime.fromtimestamp(run.started, UTC)
    page = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(run.name)} · oxynb run {run.id[:8]}</title>
<style>{"".join(styles)}</style>
<header>
<h1>{escape(run.summary()["input"] or run.name)}</h1>
<p>A read-only copy of an oxynb run · {when:%Y-%m-%d %H:%M} UTC</p>
</header>
<main class="oxy" data-run="{run.id}"><noscript>This page needs JavaScript.</noscript></main>
<script type="application/json">{record}</script>
<script type="module">{script}</script>
</html>
"""
    if path is not None:
        write_generated(path, page, ".html", force=False)
    return _Page(page)


def _answers(run: Run) -> Iterator[tuple[str, Any]]:
    """All that the page can answer: each of the widget's requests, under the page's key for it."""
    service = Service(None)  # with no bank, so that the page tells of no other run
    service.watch(run)
    yield "changes", service.changes(run.id, since=0)
    for request in ("totals", "conversation", "branches", "rating"):
        yield request, getattr(service, request)(run.id)
    for node in run.nodes:
        yield f"node {node.number}", service.node(run.id, node.number)
    if boards := hosts(run):
        yield "board", service.board(run.id, None)
    for host in boards:
        yield f"board {host.number}", service.board(run.id, host.number)


def _packed(answers: Iterator[tuple[str, Any]]) -> list[Any]:
    """Each distinct value once, after its parts, which it names by index. The last is the whole.

    Every request to a model repeats the history, which would make the page grow quadratically.
    """
    table: list[Any] = []
    indexes: dict[Any, int] = {}

    def enter(key: Any, entry: Any) -> int:
        if key not in indexes:
            indexes[key] = len(table)
            table.append(entry)
        return indexes[key]

    def index(value: Any) -> int:
        value = vars(value) if isinstance(value, Payload) else value
        if isinstance(value, dict):
            fields = {key: index(item) for key, item in value.items()}
            return enter((dict, *fields.items()), fields)
        if isinstance(value, (list, tuple)):
            items = [index(item) for item in value]
            return enter((list, *items), items)
        return enter((type(value), value), value)

    whole = {request: index(answer) for request, answer in answers}
    return [*table, whole]
