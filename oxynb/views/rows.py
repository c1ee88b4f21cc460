"""A run as the data that its widget and its picture draw."""

from __future__ import annotations

import json
import re
import time
from typing import Any

from oxynb.base.errors import Failure
from oxynb.records.conversations import is_chat, last_request
from oxynb.records.guesses import GUESS, guess_as_text
from oxynb.records.messages import NO_USAGE, LLMRequest, Reply, text_of
from oxynb.records.node import ACTIVE, Delay, Node, Phase, Status
from oxynb.records.prices import is_untimed
from oxynb.records.values import PICTURE, as_text, excerpt, plain, to_json
from oxynb.runtime.run import Run
from oxynb.views.markup import escape, markdown
from oxynb.views.pictures import answer_pictures
from oxynb.views.requests import Payload

STREAM_TAIL = 8_000
LONG_VALUE = 600  # characters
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
        if node.name.endswith(GUESS) and (guess := guess_as_text(node.output)):
            return excerpt(guess, 80)
        if isinstance(node.output, Reply) and node.output.tool_calls:
            return excerpt(f"→ {', '.join(call.name for call in node.output.tool_calls)}", 80)
        said = readable(node.output)[:400]
        if node.kind == "llm" and (choice := _CHOICE.fullmatch(said)):
            said = choice[1]
        return excerpt(said.replace("**", "").replace("`", ""), 80)
    given = arguments(node.input) if isinstance(node.input, dict) else readable(node.input)
    if is_chat(node.input):
        given = as_text(last_request(node.input).get("content"))
    return "" if node.input is None else excerpt(given, 80)


def _gist_of_step(input: dict[str, Any], output: Any) -> str:
    said = output.get("result") if isinstance(output, dict) else output
    return as_text(said or input.get("intention"))


def model_of(node: Node) -> str:
    """Which model is behind a name such as "default". Empty if the card says that already."""
    model = (node.model or "").rpartition("/")[2]
    return "" if node.kind != "llm" or node.practice or model in node.name else model


class NodeRow(Payload):
    def __init__(self, node: Node) -> None:
        self.number: int = node.number
        self.parent: int | None = node.parent_number
        self.name: str = node.name
        self.kind: str = node.kind
        self.model: str = model_of(node)
        self.status: Status = node.status
        self.phase: Phase | None = node.phase
        self.started: float = node.started
        self.ended: float | None = node.ended
        self.untimed: bool = is_untimed(node)
        self.opened: int = node.opened
        self.closed: int | None = node.closed
        self.tokens: int = node.usage.total_tokens
        self.marks: list[str] = node.labels
        self.preview: str = preview(node)
        self.streamed: str = node.streamed[-STREAM_TAIL:] if node.status in ACTIVE else ""
        self.delays: list[Delay] = list(node.delays)


def answer_html(run: Run) -> str:
    output, (urls, more) = run.nodes[0].output, answer_pictures(run)
    pictures = "".join(f'<p><img class="oxy-chart" alt="{_ALT}" src="{url}"></p>' for url in urls)
    is_all = bool(urls) and as_text(output) == PICTURE
    html = "" if is_all else _output_html(run)
    if speaker := _last_speaker(run):
        summary = escape(f"{speaker.name} said this. Show what {run.name} returned")
        html = f"{markdown(speaker.output)}<details><summary>{summary}</summary>{html}</details>"
    return html + pictures + (more and f"<p>{more}</p>")


def _last_speaker(run: Run) -> Node | None:
    """Who gave the answer, where watched code returns nothing, or its framework's whole state."""
    root = run.nodes[0]
    if root.kind != "agent" or isinstance(root.output, str):
        return None
    last = next((node for node in reversed(run.nodes) if node.parent_number == 0), None)
    if last is None or last.kind not in ("agent", "llm") or not isinstance(last.output, str):
        return None
    is_state = last.kind == "agent" and len(as_text(root.output)) > LONG_VALUE
    return last if last.output and (root.output is None or is_state) else None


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


class ErrorDetail(Payload):
    def __init__(self, error: Failure) -> None:
        self.type: str = error.type
        self.message: str = error.message
        self.traceback: str = error.traceback
        self.where: str = error.where
        self.component: str = error.component


def tokens(run: Run) -> tuple[int, int]:
    """Those spent and those saved. `run.usage` is too slow to ask twenty times a second."""
    counted = [node for node in run.nodes if node.usage is not NO_USAGE]
    saved = sum(node.usage.total_tokens for node in counted if node.reused or node.cached)
    return sum(node.usage.total_tokens for node in counted) - saved, saved


def held_since(run: Run) -> dict[int, float]:
    """When each call that is paused, or waits for one that is, came to a halt."""
    pauses = list(execution.debugger.pauses.values()) if (execution := run.execution) else []
    return {frame.node.number: p.since for p in reversed(pauses) for frame in p.frame.lineage()}


class RunHead(Payload):
    def __init__(self, run: Run, breakpoints: list[str]) -> None:
        status, execution = run.status, run.execution
        error = run.nodes[0].error if status == "failed" else None
        spent, saved = tokens(run)
        self.id: str = run.id
        self.name: str = run.name
        self.status: Status = status
        self.live: bool = execution is not None and status in ACTIVE
        self.pausing: bool = status == "running" and bool(execution and execution.debugger.stepping)
        self.started: float = run.started
        self.ended: float | None = run.ended
        self.now: float = time.time()
        self.tokens: int = spent
        self.uncounted: int = run.uncounted
        self.saved: int = saved
        self.practice: bool = run.practice
        self.forked_from: str | None = run.forked_from
        self.paused: list[int] = [node.number for node in run.paused]
        self.held_since: dict[int, float] = held_since(run)
        self.warnings: list[str] = list(run.warnings)
        self.breakpoints: list[str] = breakpoints
        self.answer: str | None = answer_html(run) if status == "done" else None
        self.error: ErrorDetail | None = ErrorDetail(error) if error else None
        self.forkable: bool = True  # its component is defined
        # In a page's first update only: whether to open on the conversation, a turn or a verdict.
        self.is_chat: bool = False
        self.tried: int | None = None
        self.has_verdict: bool = False


class RunRow(Payload):
    """A run in a list of runs."""

    def __init__(self, run: Run) -> None:
        summary = plain(run.summary())
        self.id: str = run.id
        self.name: str = run.name
        self.status: Status = run.status
        self.started: float = run.started
        self.input: str = summary["input"]
        self.output: str = summary["output"]
        self.calls: int = summary["calls"]
        self.tokens: int = summary["tokens"]
        self.practice: bool = summary["practice"]
        self.fork: str = summary["fork"]
