"""A conversation as a run: an agent, with a node for each of its model's turns and each call."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from oxynb.adapters.forms.anthropic import AnthropicForm
from oxynb.adapters.forms.chat import ChatForm
from oxynb.adapters.forms.form import Form, Json, Message
from oxynb.adapters.forms.responses import ResponsesForm
from oxynb.adapters.traces.fields import TIMES, add_fields, moment
from oxynb.adapters.traces.logs import Log
from oxynb.adapters.traces.messages import (
    answer_in,
    chat_messages,
    offered,
    reply_of,
    request_in,
    tool_input,
)
from oxynb.adapters.traces.report import Imported
from oxynb.adapters.traces.tree import ImportedRun, assemble, new_node, run_id_for
from oxynb.base.clock import timestamp
from oxynb.base.errors import Failure
from oxynb.base.secrets import redact
from oxynb.records.messages import LLMRequest, Messages, ToolCall, Usage, canonical_json, text_of
from oxynb.records.node import UNKNOWN_SERVER, Node
from oxynb.records.snapshots import snapshot
from oxynb.records.values import as_text

_PARTS = {"text", "output_text", "refusal", "tool_use", "thinking", "reasoning"}
_KEYS = {
    *("role", "content", "name", "refusal", "tool_calls", "function_call", "tool_call_id"),
    *("type", "call_id", "arguments", "output", "summary", "reasoning", "reasoning_content"),
    *("model", "usage"),
}


def run_of_log(log: Log, name: str, score: str | None, report: Imported) -> ImportedRun:
    fields, at = dict(log.fields), timestamp()
    for key in TIMES:
        if given_time := moment(fields.get(key)):
            at = given_time
            del fields[key]
    prompts = [fields.pop(key) for key in ("system", "instructions") if fields.get(key)]
    given = [*({"role": "system", "content": each} for each in prompts), *log.messages]
    tools = offered(fields.pop("tools", None) or fields.pop("functions", None) or ())
    history, calls, unanswered = _read(given, tools, fields.get("model"), at)

    turns = [node for node in calls if node.kind == "llm"]
    if len(turns) == 1 and not turns[0].usage and isinstance(fields.get("usage"), dict):
        _count(turns[0], fields.pop("usage"))
    asked = request_in(turns[-1].input.messages if turns else history)
    root = new_node(name, "agent", asked, answer_in(turns[-1].output) if turns else None, at)
    root.status = "done" if turns else "interrupted"
    if unanswered and (told := _error_in(fields)):
        root.status, root.output, root.input = "failed", None, snapshot(request_in(history))
        root.error = Failure("Error", redact(told), component=root.name)
    root.notes = tuple(
        f"No reply follows this {m['role']} message: {text_of(m)}" for m in unanswered
    )
    run = assemble(run_id_for(canonical_json(log)), root, {root: calls})
    add_fields(run, fields, score, report)
    for unread in sorted(_unread(log.messages)):
        report.leave_out(unread)
    return run


def _error_in(fields: Json) -> str:
    """What a record has in the place of its last reply."""
    response = fields.get("response")
    holder = response.get("body") or response if isinstance(response, dict) else {}
    error = fields.get("error") or (isinstance(holder, dict) and holder.get("error"))
    said = error.get("message", error) if isinstance(error, dict) else error
    return as_text(said) if said else ""


def _read(
    given: Sequence[Json], tools: tuple[Message, ...], model: Any, at: float
) -> tuple[Messages, list[Node], list[Message]]:
    """The whole history, its turns and calls, and the messages that are in none of those."""
    groups = _form_of(given).groups(given)
    history = Messages(chat_messages(message for group in groups for message in group.chat))
    sources = [group.native for group in groups for _ in group.chat]
    calls, waiting, unanswered = list[Node](), list[tuple[str, Node]](), list[Message]()
    for index, (message, source) in enumerate(zip(history, sources, strict=True)):
        if message["role"] == "assistant":
            turn = _turn(LLMRequest(history.prefix(index), tools), message, source, model, at)
            waiting = [(call.id, _without_result(call, at)) for call in turn.output.tool_calls]
            calls += [turn, *(node for _, node in waiting)]
            unanswered.clear()
        elif answered := [each for each in waiting if each[0] == message.get("tool_call_id")]:
            waiting.remove(answered[0])
            _finish(answered[0][1], message, source)
        else:
            unanswered.append(message)
    return history, calls, unanswered


def _unread(messages: Sequence[Json]) -> set[str]:
    """Their other fields, and the parts of a model's turn that a reply has no place for."""
    found = {f"messages.{key}" for each in messages for key in each.keys() - _KEYS if each[key]}
    turns = [each for each in messages if each.get("role") == "assistant"]
    items = [each for each in messages if not each.keys() & {"role", "call_id"}]
    kinds = {str(part.get("type")) for part in (*_blocks(turns), *items)}
    return found | {f"a reply's {kind}" for kind in kinds - _PARTS}


def _blocks(messages: Sequence[Json]) -> Iterator[Json]:
    for message in messages:
        for key in ("content", "summary"):
            if isinstance(parts := message.get(key), list):
                yield from (part for part in parts if isinstance(part, dict))


def _form_of(messages: Sequence[Json]) -> Form:
    if any(each.get("tool_calls") for each in messages):
        return ChatForm()
    kinds = {block.get("type") for block in _blocks(messages)}
    if kinds & {"input_text", "output_text"} or any("role" not in each for each in messages):
        return ResponsesForm()
    is_anthropics = kinds & {"tool_use", "tool_result", "thinking", "redacted_thinking", "image"}
    return AnthropicForm() if is_anthropics else ChatForm()


def _turn(request: LLMRequest, said: Json, source: Sequence[Json], model: Any, at: float) -> Node:
    thoughts = [each.get("reasoning_content") or each.get("reasoning") for each in source]
    for block in _blocks(source):
        thoughts.append(block.get("text" if block.get("type") == "summary_text" else "thinking"))
    reasoning = "\n\n".join(each for each in thoughts if isinstance(each, str))
    model = source[-1].get("model") or model
    reply = reply_of(said).changed(reasoning=reasoning)
    node = new_node(str(model or "model"), "llm", request, reply, at)
    node.model, node.server = node.name if model else None, UNKNOWN_SERVER
    if usage := source[-1].get("usage"):
        _count(node, usage)
    return node


def _count(turn: Node, usage: Json) -> None:
    turn.usage = _usage(usage)
    turn.output = turn.output.changed(usage=turn.usage)


def _usage(usage: Json) -> Usage:
    if "prompt_tokens" in usage:
        return ChatForm().read({"usage": usage}).usage
    if "input_tokens_details" in usage:
        return ResponsesForm().read({"output": [], "usage": usage}).usage
    return AnthropicForm().read({"type": "message", "usage": usage}).usage


def _without_result(call: ToolCall, at: float) -> Node:
    node = new_node(call.name, "tool", tool_input(call.arguments), None, at)
    node.status, node.notes = "interrupted", ("The log has no result for this call.",)
    return node


def _finish(call: Node, result: Json, source: Sequence[Json]) -> None:
    failed = [block.get("tool_use_id") for block in _blocks(source) if block.get("is_error")]
    call.notes = ()
    if result["tool_call_id"] in failed:
        call.status, call.error = "failed", Failure("Error", text_of(result), component=call.name)
    else:
        call.status, call.output = "done", result["content"]
