"""A call in the terms of OpenTelemetry's GenAI semantic conventions, version 1.41.

The attributes named oxynb.… let `adapters/traces/own_spans.py` read the same node back.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from oxynb.base.secrets import MASK
from oxynb.llms.providers import PROVIDERS, provider_at
from oxynb.records.messages import LLMRequest, Reply, text_of
from oxynb.records.node import Node
from oxynb.records.values import as_text, plain, to_json
from oxynb.runtime.run import Run
from oxynb.views.markup import printable

Attributes = dict[str, str | int | bool]

# By kind: the operation, and the attribute that names the component.
_OPERATIONS = {
    "agent": ("invoke_agent", "gen_ai.agent.name"),
    "flow": ("invoke_workflow", "gen_ai.workflow.name"),
    "tool": ("execute_tool", "gen_ai.tool.name"),
    "llm": ("chat", "gen_ai.request.model"),
}
_EDITS = ("input_edited", "output_edited")
_PROVIDER_NAMES = {"azure": "azure.ai.openai", "gemini": "gcp.gemini", "mistral": "mistral_ai"}


def _subject(node: Node) -> str:
    return printable((node.kind == "llm" and node.model) or node.name)


def span_name(node: Node) -> str:
    return f"{_OPERATIONS.get(node.kind, [node.kind])[0]} {_subject(node)}"


def attributes(node: Node, run: Run) -> Attributes:
    found: Attributes = {
        "oxynb.run.id": run.id,
        "oxynb.node.number": node.number,
        "oxynb.node.name": printable(node.name),
        "oxynb.node.kind": node.kind,
        "oxynb.node.status": node.status,
        **{f"oxynb.{label}": True for label in node.labels},
        **{f"oxynb.{flag}": True for flag in _EDITS if getattr(node, flag)},
    }
    if node.parent_number is not None:
        found["oxynb.node.parent"] = node.parent_number
    for key in ("model", "server"):
        if text := getattr(node, key):
            found[f"oxynb.node.{key}"] = printable(text)
    if node.kind in _OPERATIONS:
        operation, naming = _OPERATIONS[node.kind]
        found |= {"gen_ai.operation.name": operation, naming: _subject(node)}
    if node.kind in ("llm", "agent"):
        found["gen_ai.provider.name"] = _provider(node)
    if node.server and (server := urlsplit(node.server.replace(MASK, ""))).hostname:
        found["server.address"] = server.hostname
        found["server.port"] = server.port or (443 if server.scheme == "https" else 80)
    if node.usage and not (node.reused or node.cached):
        found["gen_ai.usage.input_tokens"] = node.usage.input_tokens
        found["gen_ai.usage.output_tokens"] = node.usage.output_tokens
        parts = ("cache_read.input", "cache_creation.input", "reasoning.output")
        counts = zip(parts, node.usage.breakdown, strict=True)
        found |= {f"gen_ai.usage.{part}_tokens": count for part, count in counts if count}
    if run.session is not None:
        found["gen_ai.conversation.id"] = printable(run.session)
    if node.status != "done":
        found["error.type"] = node.error.type if node.error else node.status
    return found


def _provider(node: Node) -> str:
    if not node.server:
        return "oxynb"
    hosted = provider_at(node.server.replace(MASK, ""))
    name = next((name for name, each in PROVIDERS.items() if each is hosted), "openai_compatible")
    return _PROVIDER_NAMES.get(name, name)


def content(node: Node) -> Attributes:
    """What went in and came out, as JSON."""
    if node.kind == "tool":
        keys = "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"
        values = plain(node.input), plain(node.output)
    else:
        keys = "gen_ai.input.messages", "gen_ai.output.messages"
        values = _input_messages(node.input), [_output_message(node.output)]
    known = dict(zip(keys[: 1 + (node.status == "done")], values, strict=False))
    if node.kind != "tool":
        known |= _beyond_messages(node)
    return {key: printable(to_json(value)) for key, value in known.items()}


def _beyond_messages(node: Node) -> dict[str, Any]:
    """What an import needs besides, to make the same node."""
    if not isinstance(request := node.input, LLMRequest):
        values = {"oxynb.node.input": node.input, "oxynb.node.output": node.output}
        return {key: plain(each) for key, each in values.items() if not isinstance(each, str)}
    rest = {"settings": request.settings, "output_schema": request.output_schema}
    found = {
        "gen_ai.tool.definitions": [{"type": "function", **t["function"]} for t in request.tools],
        "oxynb.request": {key: each for key, each in rest.items() if each},
    }
    return {key: plain(each) for key, each in found.items() if each}


def _input_messages(kept: Any) -> list[dict[str, Any]]:
    asked = [{"role": "user", "content": as_text(kept)}]
    messages = kept.messages if isinstance(kept, LLMRequest) else asked
    return [{"role": message["role"], "parts": list(_parts(message))} for message in messages]


def _output_message(kept: Any) -> dict[str, Any]:
    calls = kept.tool_calls if isinstance(kept, Reply) else ()
    parts = list(_parts({"content": str(kept) if calls else as_text(kept)}))
    if isinstance(kept, Reply) and kept.reasoning:
        parts.insert(0, {"type": "reasoning", "content": kept.reasoning})
    parts += [_tool_call(call.id, call.name, plain(call.arguments)) for call in calls]
    return {"role": "assistant", "parts": parts, "finish_reason": "tool_call" if calls else "stop"}


def _parts(message: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    text = text_of(message)
    if message.get("role") == "tool":
        yield {"type": "tool_call_response", "id": message.get("tool_call_id"), "response": text}
    elif text:
        yield {"type": "text", "content": text}
    for call in message.get("tool_calls") or ():
        arguments = call["function"]["arguments"]
        with contextlib.suppress(ValueError, TypeError):
            arguments = json.loads(arguments)
        yield _tool_call(call.get("id"), call["function"]["name"], arguments)


def _tool_call(id: str | None, name: str, arguments: Any) -> dict[str, Any]:
    return {"type": "tool_call", "id": id or None, "name": name, "arguments": arguments}
