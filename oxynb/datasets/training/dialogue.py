"""A sample's call as chat messages: what came before, and the turns that are judged."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from oxynb.records.answers import ANSWER_AGAIN, answer_text
from oxynb.records.conversations import is_instruction
from oxynb.records.messages import Reply, ToolCall, text_of
from oxynb.records.node import Node
from oxynb.records.retrieval import EXAMPLES
from oxynb.records.trace import Trace, calls_of, uncited
from oxynb.records.values import as_text, plain
from oxynb.store.rows import rests_on_edit

Message = dict[str, Any]


@dataclass(frozen=True)
class Dialogue:
    """`messages[start:]` are the call's own turns. `last` is None where a person wrote it."""

    messages: list[Message]
    start: int
    tools: list[Any]
    before: list[Node]  # the finished calls that its last turn may rest on
    last: Node | None

    @property
    def practice(self) -> bool:
        return any(
            n.practice and not n.output_edited for n in filter(None, [*self.before, self.last])
        )

    @property
    def edited(self) -> bool:
        return any(map(rests_on_edit, self.before))


def said(reply: Any) -> Message:
    calls = [
        {"id": call.id or f"call_{number}", "type": "function"}
        | {"function": {"name": call.name, "arguments": as_text(call.arguments)}}
        for number, call in enumerate(getattr(reply, "tool_calls", ()), 1)
    ]
    message = {"role": "assistant", "content": str(reply)}
    return {**message, "tool_calls": calls} if calls else message


def _asked(trace: Trace, turn: Node) -> list[Message]:
    """A request, without the examples that were put in it and the answers that were refused."""
    messages: list[Message] = plain(turn.input.messages)
    shown = [n for n in trace.children[turn.parent_number] if n.name.endswith(EXAMPLES)]
    examples = [e["input"] for node in shown if isinstance(node.output, list) for e in node.output]
    first = int(is_instruction(messages[0]))
    for example in examples:
        if len(messages) > first + 2 and text_of(messages[first]) == as_text(example):
            del messages[first : first + 2]
    kept: list[Message] = []
    for message in messages:
        if kept and message["role"] == "user" and text_of(message).endswith(ANSWER_AGAIN):
            kept.pop()
        else:
            known = ("role", "content", "tool_calls", "tool_call_id")
            kept.append({key: message[key] for key in known if key in message})
    return kept


def _until(trace: Trace, turn: Node, reply: Any, *, own_turns: bool) -> Dialogue:
    asked = _asked(trace, turn)
    start = len(asked)
    if own_turns:
        start = max((n for n, m in enumerate(asked) if m["role"] == "user"), default=-1) + 1
    # An agent's last turn is offered no tools, though it had them until then.
    siblings = (n for n in trace.children[turn.parent_number] if n.kind == "llm")
    offers = [getattr(each.input, "tools", ()) for each in (turn, *siblings)]
    tools = plain(next(filter(None, offers), ())) if len(asked) > start or offers[0] else []
    before = [n for n in trace.nodes if n.closed is not None and n.closed < turn.opened]
    return Dialogue([*asked, said(reply)], start, tools, before, turn)


def _in_one_exchange(trace: Trace, node: Node, answer: Any) -> Dialogue:
    messages = [{"role": "user", "content": as_text(node.input)}, said(as_text(answer))]
    before = [n for n in trace.nodes if n.closed is not None and n.closed < node.opened]
    return Dialogue(messages, 1, [], before, None)


def as_it_was(trace: Trace, node: Node, *, first_call: bool = False) -> Dialogue | None:
    """None if there is no turn of a model's to show. `first_call` ends at its first turn."""
    turns = trace.turns(node)
    if turns and (first_call or node.kind in ("tool", "llm")):
        turn = turns[0]
        return _until(trace, turn, turn.output, own_turns=False) if turn.status == "done" else None
    if node.status != "done" or node.kind == "tool":
        return None
    if node.kind == "agent" and turns:
        # The answer as its caller got it, after any aspect or edit.
        schema, last = turns[-1].input.output_schema, turns[-1]
        # Another framework's agent may give its whole state, or nothing. A log may end in a call.
        is_text = isinstance(node.output, str) and not calls_of(node)
        is_said = schema or node.output_edited or is_text
        answer = answer_text(uncited(node.output), schema) if is_said else last.output
        return _until(trace, last, answer, own_turns=True)
    whole = _in_one_exchange(trace, node, node.output)
    return replace(whole, before=[*whole.before, *trace.below(node)])


def corrected(trace: Trace, node: Node, correction: Any) -> Dialogue | None:
    turns = trace.turns(node)
    if node.kind == "tool" and isinstance(correction, Mapping):
        correction = Reply("", [ToolCall(node.name, correction)])
    if isinstance(correction, Reply) and correction.tool_calls:
        if not turns:
            return None
        calls = _with_calls(trace, node, turns[0], correction.tool_calls)
        return replace(_until(trace, turns[0], Reply("", calls), own_turns=False), last=None)
    if node.kind == "tool":  # its result is no model's to learn
        return None
    if node.kind not in ("agent", "llm") or not turns:
        return _in_one_exchange(trace, node, correction)
    answer = answer_text(correction, turns[-1].input.output_schema)
    return replace(_until(trace, turns[-1], answer, own_turns=node.kind == "agent"), last=None)


def _with_calls(trace: Trace, node: Node, turn: Node, right: Iterable[ToolCall]) -> list[ToolCall]:
    """A correction to one tool's call leaves the calls that were made beside it."""
    if node.kind != "tool":
        return list(right)
    siblings = trace.children[node.parent_number]
    place = sum(turn.number < each.number < node.number for each in siblings)
    calls = calls_of(turn)
    return [ToolCall(c.name, c.arguments) for c in (*calls[:place], *right, *calls[place + 1 :])]


def _substance(message: Message) -> Any:
    calls = [call["function"] for call in message.get("tool_calls", ())]
    return message["role"], message.get("content") or "", calls


def parting(better: Dialogue, worse: Dialogue) -> tuple[Dialogue, Dialogue] | None:
    """Both, starting where the model first says different things to the same words."""
    left, right = (
        [_substance(m) for m in each.messages if not is_instruction(m)] for each in (better, worse)
    )
    pairs = enumerate(zip(left, right, strict=False))
    same = next((index for index, (a, b) in pairs if a != b), 0)
    if not (same and left[same][0] == right[same][0] == "assistant"):
        return None
    return (
        replace(better, start=len(better.messages) - len(left) + same),
        replace(worse, start=len(worse.messages) - len(right) + same),
    )
