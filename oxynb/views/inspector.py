"""One call in full, as the inspector shows it."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from oxynb.agents.steps.scheduler import FINAL_STATE
from oxynb.base.errors import OxyError
from oxynb.records.messages import LLMRequest
from oxynb.records.node import ACTIVE, Node, Phase
from oxynb.records.prices import is_uncounted
from oxynb.records.values import excerpt
from oxynb.runtime.mas import MAS
from oxynb.runtime.oxy import Oxy
from oxynb.runtime.run import Run
from oxynb.tools.function import NamedArguments
from oxynb.views import editors
from oxynb.views.reports import TimeSplit
from oxynb.views.requests import Payload
from oxynb.views.rows import ErrorDetail, pretty

LOOK_BACK = 100  # calls, from a tool to the model that asked for it


def definition_of(node: Node, run: Run, mas: MAS) -> Oxy | None:
    """None for a call of another framework or from a log, even if a component has its name."""
    definitions, above = mas.definitions(), node
    while above.parent_number is not None:
        above = run.nodes[above.parent_number]
        if (caller := definitions.get(above.name)) and caller.calls_any_name:
            return None
    oxy = definitions.get(node.name)
    return oxy if oxy and oxy.kind == node.kind and run.name in definitions else None


def _offered_schema(tool: Node, run: Run) -> Mapping[str, Any]:
    """Its parameters, as the model that was asked last before it saw them."""
    nearest = reversed(run.nodes[max(0, tool.number - LOOK_BACK) : tool.number])
    earlier = (node.input for node in nearest if node.kind == "llm")
    request = next((each for each in earlier if isinstance(each, LLMRequest)), None)
    functions = (each["function"] for each in (request.tools if request else ()))
    return next((f.get("parameters") or {} for f in functions if f["name"] == tool.name), {})


class NodeDetail(Payload):
    """`tokens` are the input, the output, and those cached, written to the cache and reasoned."""

    def __init__(self, run: Run, node: Node, oxy: Oxy | None) -> None:
        usage = node.usage
        is_foreign_tool = node.kind == "tool" and not isinstance(oxy, NamedArguments)
        offered = _offered_schema(node, run) if is_foreign_tool else {}
        self.number: int = node.number
        self.phase: Phase | None = node.phase
        self.input: editors.Editor = editors.for_input(node, oxy, offered)
        self.output: editors.Editor = editors.for_output(node, oxy)
        self.has_output: bool = editors.has_output(node)
        self.error: ErrorDetail | None = ErrorDetail(node.error) if node.error else None
        self.model: str | None = node.model
        self.tokens: tuple[int, int, int, int, int]
        self.tokens = usage.input_tokens, usage.output_tokens, *usage.breakdown
        self.uncounted: bool = is_uncounted(node)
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
