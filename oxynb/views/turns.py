"""A model's turn beside a live one, as the debugger and a saved notebook show them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from oxynb.datasets.turns import request_of
from oxynb.evolve.first_reply import TAKE_TURNS
from oxynb.evolve.trying import TriedTurn
from oxynb.records.conversations import as_line, is_instruction
from oxynb.records.messages import ToolCall, calls_by, text_of
from oxynb.records.node import Node, Status
from oxynb.records.prices import is_uncounted
from oxynb.records.values import as_text, excerpt, plain, to_json
from oxynb.runtime.mas import MAS
from oxynb.runtime.oxy import Oxy
from oxynb.runtime.run import Run
from oxynb.views import saved
from oxynb.views.editors import Message
from oxynb.views.markup import PRACTICE_LABEL, markdown
from oxynb.views.reports import TimeSplit
from oxynb.views.requests import Payload

if TYPE_CHECKING:
    from oxynb.bank.bank import Bank

NO_SYSTEM = (
    "There is nothing to try it with. Run %load_ext oxynb, define an agent, and show this run "
    "again. In Python, oxynb.try_turn takes any MAS."
)


@dataclass
class Argument(Payload):
    name: str
    text: str
    differs: bool


class AskedCall(Payload):
    """Its arguments are held against those of the likeliest of the other side's calls."""

    def __init__(self, call: ToolCall, others: tuple[ToolCall, ...]) -> None:
        namesakes = [other for other in others if other.name == call.name]
        own = _arguments(call)
        theirs = own if call in namesakes or not namesakes else _arguments(namesakes[0])
        self.name: str = call.name
        self.arguments: list[Argument] = [
            Argument(name, to_json(plain(value)), name not in theirs or theirs[name] != value)
            for name, value in own.items()
        ]


def _arguments(call: ToolCall) -> Mapping[str, Any]:
    return call.arguments if isinstance(call.arguments, Mapping) else {"not JSON": call.arguments}


class Side(Payload):
    """One of the two replies. `calls_made` are the nodes that it took."""

    def __init__(self, run: Run, node: Node, calls_made: list[Node], other: Node | None) -> None:
        reply = node.output if node.status == "done" else ""
        against = calls_by(other.output) if other else ()
        self.run: str = run.id
        self.name: str = node.name
        self.status: Status = node.status
        self.marks: list[str] = sorted({mark for each in calls_made for mark in each.labels})
        self.seconds: float | None = TimeSplit(node, run).working
        self.tokens: int = sum(each.usage.total_tokens for each in calls_made)
        self.uncounted: int = sum(map(is_uncounted, calls_made))
        self.html: str = markdown(str(reply) if isinstance(reply, str) else as_text(reply))
        self.calls: list[AskedCall] = [AskedCall(call, against) for call in calls_by(reply)]
        self.error: str = node.error or ""


class Attempt(Payload):
    """`side` is None until its run has made its first call."""

    def __init__(self, tried: TriedTurn) -> None:
        run, nodes = tried.run, list(tried.run.nodes)
        self.run: str = run.id
        self.name: str = run.name
        self.status: Status = run.status
        self.keep_prompt: bool = tried.keep_prompt
        self.verdict: str = tried.verdict
        self.notes: list[str] = [*tried.notes, *run.warnings]
        self.side: Side | None = Side(run, nodes[0], nodes, tried.recorded) if nodes else None


class Taker(Payload):
    """An agent or a model that could take the turn."""

    def __init__(self, oxy: Oxy) -> None:
        self.name: str = oxy.name
        self.kind: str = oxy.kind
        self.practice: bool = oxy.practice
        self.external: bool = oxy.calls_any_name


class TurnDetail(Payload):
    """`datasets` is None where there is no bank to keep one in."""

    def __init__(
        self, run: Run, node: Node, tried: TriedTurn | None, mas: MAS | None, bank: Bank | None
    ) -> None:
        messages = request_of(node).messages
        able = [oxy for oxy in mas or () if isinstance(oxy, TAKE_TURNS)]
        able.sort(key=lambda oxy: (oxy.kind != "agent", oxy.name != run.name, oxy.practice))
        live = next(iter(tried.run.nodes), None) if tried else None
        self.messages: int = len(messages)
        self.last: Message | None = Message(len(messages) - 1, messages[-1]) if messages else None
        self.has_prompt: bool = any(map(is_instruction, messages))
        self.takers: list[Taker] = [*map(Taker, able)]
        self.why_none: str = NO_SYSTEM if mas is None else ""
        self.recorded: Side = Side(run, node, [node], live)
        self.attempt: Attempt | None = Attempt(tried) if tried else None
        self.datasets: list[str] | None = None if bank is None else list(bank.datasets())


def saved_turn(tried: TriedTurn) -> saved.Bundle:
    recorded, run = tried.recorded, tried.run
    title = f"Node {recorded.number} of run {tried.original.id[:8]}, tried with {run.name}"
    after = [f"After {m['role']}: {excerpt(text_of(m), 300)}" for m in recorded.input.messages[-1:]]
    heads = [f"Recorded: {recorded.name}", f"Live: {run.name}"]
    heads[1] += f" ({PRACTICE_LABEL})" * run.practice
    replies = [
        as_line(node.output) if node and node.status == "done" else "(no reply)"
        for node in (recorded, next(iter(run.nodes), None))
    ]
    head = saved.heading(title, *after, tried.verdict, *tried.notes)
    return saved.joined(head, saved.table(heads, [replies]), plain=f"{title}\n{tried!r}")
