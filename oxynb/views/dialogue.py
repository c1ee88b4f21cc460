"""A run whose models' requests all go on from one another, read as that one conversation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from oxynb.records.conversations import calls_in, is_instruction
from oxynb.records.messages import LLMRequest, images_of, text_of
from oxynb.records.node import Node
from oxynb.records.trace import calls_of
from oxynb.records.values import as_text
from oxynb.views.markup import markdown
from oxynb.views.pictures import is_embedded, pictures_in
from oxynb.views.requests import Payload
from oxynb.views.rows import arguments

LONGEST_LINE = 20_000

Message = Mapping[str, Any]


class _Said(NamedTuple):
    role: str
    text: str
    name: str = ""
    number: int | None = None  # None where only a request tells of it
    calls: Sequence[str] = ()
    images: Sequence[str] = ()


class Line(Payload):
    """`cut` counts the characters that are left out."""

    def __init__(self, said: _Said) -> None:
        text = said.text[:LONGEST_LINE]
        self.role: str = said.role
        self.name: str = said.name
        self.number: int | None = said.number
        self.text: str = text
        self.html: str | None = markdown(text) if text and said.role == "assistant" else None
        self.cut: int = len(said.text) - len(text)
        self.calls: list[str] = list(said.calls)
        self.images: list[str] = list(said.images)


def dialogue(nodes: Sequence[Node]) -> list[_Said]:
    """Empty unless the run is one conversation."""
    lines: list[_Said] = []
    last: Node | None = None  # the model's turn before
    results = Counter[str]()  # the tools that have had a node since
    for node in nodes:
        if node.kind not in ("agent", "llm", "tool"):
            return []
        if node.kind == "tool":
            results[node.name] += 1
            lines.append(_result(node))
        elif node.kind == "llm" and nodes[node.parent_number or 0].kind != "llm":
            if (new := _new_messages(last, node)) is None:
                return []
            lines += _told(new, node.input.messages, results)
            lines.append(_reply(node))
            last, results = node, Counter()
    # A log's root tells in its notes of the messages that no reply follows.
    return [*lines, *(_Said("note", note) for note in nodes[0].notes)] if last else []


def has_later_user_turns(nodes: Sequence[Node]) -> bool:
    """Whether the run is one conversation, in which the user speaks again after its first call."""
    if sum(node.kind == "llm" for node in nodes) < 2:
        return False
    lines = dialogue(nodes)
    start = next((at for at, line in enumerate(lines) if line.number and line.role != "tool"), 0)
    return any(line.role == "user" for line in lines[start:])


def _new_messages(last: Node | None, turn: Node) -> Sequence[Message] | None:
    """What a request adds to the turn before. None if it does not go on from that."""
    if not isinstance(turn.input, LLMRequest):
        return None
    messages = turn.input.messages
    if last is None:
        return messages
    if last.status != "done":  # as before a retry
        before = len(last.input.messages)
        return messages[before:] if messages[:before] == last.input.messages else None
    at = len(messages) - 1
    while at >= 0 and messages[at]["role"] != "assistant":
        at -= 1
    if at < 0 or text_of(messages[at]).strip() != str(last.output).strip():
        return None
    first = messages[0]
    has_new_prompt = is_instruction(first) and [first] != last.input.messages[:1]
    return [first] * has_new_prompt + messages[at + 1 :]


def _told(new: Sequence[Message], whole: Sequence[Message], seen: Counter[str]) -> Iterator[_Said]:
    """Without the results of the tools that were `seen`, whose own nodes show them."""
    names: dict[Any, str] = {}
    # The first request holds its own calls. In a later one, they come just before what is new.
    for message in whole[max(0, len(whole) - len(new) - 1) :]:
        names |= {c.get("id"): c["function"]["name"] for c in message.get("tool_calls") or ()}
    for message in new:
        name = names.get(message.get("tool_call_id"), "") if message["role"] == "tool" else ""
        if seen[name]:
            seen[name] -= 1
            continue
        urls = [part["image_url"]["url"] for part in images_of(message)]
        role = "system" if is_instruction(message) else message["role"]
        pictures = list(filter(is_embedded, urls))
        yield _Said(role, text_of(message), name, None, calls_in(message), pictures)


def _reply(turn: Node) -> _Said:
    text = str(turn.output) if isinstance(turn.output, str) else turn.streamed
    calls = [f"{call.name}({arguments(call.arguments)})" for call in calls_of(turn)]
    return _Said("assistant", turn.error or text, turn.name, turn.number, calls)


def _result(tool: Node) -> _Said:
    text = tool.error or (as_text(tool.output) if tool.status == "done" else "")
    return _Said("tool", text, tool.name, tool.number, (), list(pictures_in(tool.output)))
