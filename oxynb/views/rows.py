"""A run as the data that its widget and its picture draw. js/src/types.ts mirrors these."""

from __future__ import annotations

import json
import re
import time
from typing import Any

from oxynb.records.conversations import is_conversation, last_request
from oxynb.records.messages import NO_USAGE, LLMRequest, Reply, text_of
from oxynb.records.node import ACTIVE, Node
from oxynb.records.values import PICTURE, as_text, excerpt, plain, to_json
from oxynb.runtime.run import Run
from oxynb.views.markup import markdown
from oxynb.views.pictures import answer_pictures

STREAM_TAIL = 8_000
_ALT = "A picture that the run made"
_CHOICE = re.compile(r'\{\s*"value":\s*"([^"\\]+)"\s*\}')  # its wrapping would fill a card


def readable(kept: Any) -> str:
    """A recorded value in a few words: calls as `name(arguments)`, a request as its last turn."""
    if isinstance(kept, Reply) and kept.tool_calls:
        calls = ", ".join(f"{call.name}({arguments(call.arguments)})" for call in kept.tool_calls)
        return f"{kept} → {calls}".strip()
    if isinstance(kept, LLMRequest):
        return text_of(kept.messages[-1]) if kept.messages else ""
    return as_text(kept)


def arguments(kept: Any) -> str:
    if not isinstance(kept, dict):
        return "" if kept is None else as_text(kept)
    return ", ".join(f"{key}={to_json(plain(value))}" for key, value in kept.items())


def preview(node: Node) -> str:
    if node.effect:
        return node.effect
    if node.error is not None:
        return excerpt(node.error, 80)
    if node.kind == "step" and isinstance(node.input, dict):
        return excerpt(_gist_of_step(node.input, node.output), 80)
    if node.status == "done" or node.phase == "after":
        if isinstance(node.output, Reply) and node.output.tool_calls:
            return excerpt(f"→ {', '.join(call.name for call in node.output.tool_calls)}", 80)
        said = readable(node.output)[:400]
        if node.kind == "llm" and (choice := _CHOICE.fullmatch(said)):
            said = choice[1]
        return excerpt(said.replace("**", "").replace("`", ""), 80)
    given = arguments(node.input) if isinstance(node.input, dict) else readable(node.input)
    if is_conversation(node.input):
        given = as_text(last_request(node.input).get("content"))
    return "" if node.input is None else excerpt(given, 80)


def _gist_of_step(input: dict[str, Any], output: Any) -> str:
    said = output.get("result") if isinstance(output, dict) else output
    return as_text(said or input.get("intention"))


def node_row(node: Node) -> dict[str, Any]:
    return {
        "number": node.number,
        "parent": node.parent_number,
        "name": node.name,
        "kind": node.kind,
        "status": node.status,
        "phase": node.phase,
        "started": node.started,
        "ended": node.ended,
        "opened": node.opened,
        "closed": node.closed,
        "tokens": node.usage.total_tokens,
        "marks": node.labels,
        "preview": preview(node),
        "streamed": node.streamed[-STREAM_TAIL:] if node.status in ACTIVE else "",
        "delays": [list(delay) for delay in node.delays],
    }


def answer_html(run: Run) -> str:
    output, (urls, more) = run.nodes[0].output, answer_pictures(run)
    pictures = "".join(f'<p><img class="oxy-chart" alt="{_ALT}" src="{url}"></p>' for url in urls)
    is_all = bool(urls) and as_text(output) == PICTURE
    return ("" if is_all else _output_html(run)) + pictures + (more and f"<p>{more}</p>")


def _output_html(run: Run) -> str:
    output = run.nodes[0].output
    is_text = isinstance(output, str) or PICTURE in as_text(output)
    if is_text and run.nodes[0].kind != "tool":
        return markdown(readable(output))
    # An indented block, which nothing in the value can close.
    return markdown(
        "    " + (readable if is_text else pretty)(output).replace("\r", "").replace("\n", "\n    ")
    )


def pretty(kept: Any) -> str:
    data = plain(kept)
    line = to_json(data)
    return line if len(line) <= 60 else json.dumps(data, ensure_ascii=False, indent=2)


def failure(node: Node | None) -> dict[str, str] | None:
    if node is None or (error := node.error) is None:
        return None
    parts = ("type", "message", "traceback", "where", "component")
    return {name: getattr(error, name) for name in parts}


def tokens(run: Run) -> tuple[int, int]:
    """Those spent and those saved. `run.usage` is too slow to ask twenty times a second."""
    counted = [node for node in run.nodes if node.usage is not NO_USAGE]
    saved = sum(node.usage.total_tokens for node in counted if node.reused or node.cached)
    return sum(node.usage.total_tokens for node in counted) - saved, saved


def held_since(run: Run) -> dict[int, float]:
    """When each call that is paused, or waits for one that is, came to a halt."""
    pauses = list(execution.debugger.pauses.values()) if (execution := run.execution) else []
    return {frame.node.number: p.since for p in reversed(pauses) for frame in p.frame.lineage()}


def run_head(run: Run) -> dict[str, Any]:
    nodes, status = run.nodes, run.status
    spent, saved = tokens(run)
    return {
        "id": run.id,
        "name": run.name,
        "status": status,
        "live": run.execution is not None and status in ACTIVE,
        "pausing": status == "running" and bool((e := run.execution) and e.debugger.stepping),
        "started": run.started,
        "ended": run.ended,
        "now": time.time(),
        "tokens": spent,
        "saved": saved,
        "practice": run.practice,
        "forkedFrom": run.forked_from,
        "paused": [node.number for node in run.paused],
        "heldSince": held_since(run),
        "warnings": list(run.warnings),
        "answer": answer_html(run) if status == "done" else None,
        "error": failure(nodes[0]) if status == "failed" else None,
    }
