"""One call in full, as the inspector shows it."""

from __future__ import annotations

import contextlib

from oxynb.agents.steps.scheduler import FINAL_STATE
from oxynb.base.errors import OxyError
from oxynb.records.node import ACTIVE, Node, Phase
from oxynb.records.values import excerpt
from oxynb.runtime.oxy import Oxy
from oxynb.runtime.run import Run
from oxynb.views import editors
from oxynb.views.reports import TimeSplit
from oxynb.views.requests import Payload
from oxynb.views.rows import ErrorDetail, pretty


class NodeDetail(Payload):
    """`tokens` are the input, the output, and those cached, written to the cache and reasoned."""

    def __init__(self, run: Run, node: Node, oxy: Oxy | None) -> None:
        usage = node.usage
        self.number: int = node.number
        self.phase: Phase | None = node.phase
        self.input: editors.Editor = editors.for_input(node, oxy)
        self.output: editors.Editor = editors.for_output(node, oxy)
        self.has_output: bool = editors.has_output(node)
        self.error: ErrorDetail | None = ErrorDetail(node.error) if node.error else None
        self.model: str | None = node.model
        self.tokens: tuple[int, int, int, int, int]
        self.tokens = usage.input_tokens, usage.output_tokens, *usage.breakdown
        self.time: TimeSplit = TimeSplit(node, run)
        self.notes: list[str] = list(node.notes)
        self.prompts: list[str] = list(node.prompts)
        self.streamed: str = node.streamed if node.status not in ACTIVE else ""
        self.scopes: dict[str, str] | None = None
        if node.status == "paused":
            with contextlib.suppress(OxyError):  # it has just been resumed
                self.scopes = {name: pretty(kept) for name, kept in run.scopes(node).items()}
        self.changes: list[str] = [
            f"{c.scope}{''.join(f'[{key!r}]' for key in c.path)} "
            + {"set": "= ", "extend": "+= ", "delete": "deleted"}[c.action]
            + ("" if c.action == "delete" else excerpt(pretty(c.value), 200))
            for c in node.changes[:100]
            if c.scope != "conversation" and (c.scope, c.path) != ("node", (FINAL_STATE,))
        ]
