"""A sample as an annotator sees it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from oxynb.bank.bank import Bank
from oxynb.labelling.records import Annotation, Sample, SampleStatus
from oxynb.labelling.templates import Field, Kind, Template
from oxynb.labelling.unanswered import is_unanswered
from oxynb.records.answers import ANSWER_AGAIN
from oxynb.records.conversations import calls_in, is_conversation
from oxynb.records.messages import Reply, ToolCall, images_of, text_of
from oxynb.records.node import Node, Status
from oxynb.records.trace import Trace
from oxynb.records.values import as_text, excerpt
from oxynb.views import rows
from oxynb.views.markup import markdown
from oxynb.views.requests import Payload

LONGEST = 20_000
MOST_STEPS = 30


@dataclass
class ChosenCall(Payload):
    name: str
    arguments: str


Option = str | int | float | bool
Answer = Option | list[Option] | ChosenCall | None  # to one question of a form


@dataclass
class EarlierMessage(Payload):
    role: str
    text: str


class SampleStep(Payload):
    def __init__(self, node: Node) -> None:
        self.name: str = node.name
        self.status: Status = node.status
        self.given: str = excerpt(rows.arguments(node.input), 200)
        self.result: str = excerpt(node.error or rows.readable(node.output), 300)


class SampleOutput(Payload):
    def __init__(self, node: Node) -> None:
        is_done = node.status == "done"
        self.html: str = markdown(rows.readable(node.output)) if is_done else ""
        self.error: str = "" if is_done else node.error or f"It was {node.status}."


class Question(Payload):
    def __init__(self, field: Field, choices: list[Option], value: Answer) -> None:
        self.name: str = field.name
        self.kind: Kind = field.kind
        self.question: str = field.question
        self.required: bool = field.required
        self.choices: list[Option] = choices
        self.value: Answer = value


class Opinion(Payload):
    def __init__(self, said: Annotation, template: Template) -> None:
        self.author: str = said.author
        self.by_model: bool = said.model_labelled
        self.text: str = summary(said)
        self.answers: dict[str, Answer] = {f.name: _filled(f, said) for f in template.fields}


def _first_turn(node: Node, turns: list[Node]) -> Node | None:
    """The one that answers its input. A log's node holds the turns of its whole chat."""
    if is_conversation(node.input):
        asked = text_of(node.input[-1])
        for turn in reversed(turns):
            if asked in map(text_of, turn.input.messages[-1:]):
                return turn
    return turns[0] if turns else None


def _earlier(messages: Sequence[Mapping[str, Any]]) -> Iterator[EarlierMessage]:
    """The prompt and the conversation, up to what the call answers."""
    for message in messages[:-1][-MOST_STEPS:]:
        text = text_of(message) + "".join(f"{call} " for call in calls_in(message))
        if not text.endswith(ANSWER_AGAIN):
            yield EarlierMessage(message["role"], text[:LONGEST])


def _as_draft(call: ToolCall | None) -> ChosenCall | None:
    return None if call is None else ChosenCall(call.name, rows.pretty(call.arguments))


def _filled(field: Field, sample: Annotation | Sample) -> Any:
    """What the form starts with. An annotation that used no form is fitted to it."""
    value = sample.fields.get(field.name)
    if not sample.fields:
        by_kind = {"text": sample.comment, "label": sample.label, "route": sample.label}
        value = (by_kind | dict.fromkeys(("answer", "call"), sample.correction)).get(field.kind)
        if field.kind == "rating" and sample.score is not None:
            value = field.choices[round(min(max(sample.score, 0), 1) * (len(field.choices) - 1))]
    calls = value.tool_calls if isinstance(value, Reply) else ()
    if field.kind == "call":
        return _as_draft(calls[0]) if calls else None
    if field.kind == "answer":
        return None if value is None or calls else as_text(value)
    return value


def summary(said: Annotation | Sample) -> str:
    own = {name: getattr(said, name) for name in ("score", "label", "correction", "comment")}
    parts = ((name, value) for name, value in (said.fields or own).items() if value is not None)
    return " · ".join(f"{name}: {excerpt(rows.readable(value), 120)}" for name, value in parts)


class SampleCard(Payload):
    """With `blind`, what others said is left out, so that a second opinion is one's own."""

    def __init__(self, bank: Bank, sample: Sample, *, blind: bool) -> None:
        trace, template = Trace(bank.load(sample.run_id)), bank.templates()[sample.template]
        node = trace.run.node(sample.node_id)
        turns = trace.turns(node)
        first = _first_turn(node, turns)
        messages = first.input.messages if first else []
        if is_asked := is_unanswered(node) and is_conversation(node.input):
            messages = node.input
        asked = messages[-1] if messages else {}
        is_asked = is_asked or bool(turns and node.kind != "flow")
        request = text_of(asked) if is_asked else rows.readable(node.input)
        urls = (part["image_url"]["url"] for part in images_of(asked))
        calls = [] if sample.against else trace.children[node.number]
        if first and first is not turns[0]:
            calls = [each for each in calls if each.number > first.number]
        steps = [node] if node.kind == "tool" else [each for each in calls if each.kind != "llm"]
        rival = bank.load(sample.against).nodes[0] if sample.against else None
        answer = as_text(node.output) if node.status == "done" else ""
        answered = [each for each in (node, rival) if each and not is_unanswered(each)]
        annotations = [] if blind else bank.samples.annotations(sample)
        self.id: str = sample.id
        self.run: str = sample.run_id
        self.name: str = sample.name
        self.status: SampleStatus = sample.status
        self.version: str = sample.version
        self.conflict: bool = sample.conflict and not blind
        self.count: int = sample.count
        self.template: str = template.name
        self.instructions: str = template.instructions
        self.practice: bool = any(each.practice for each in (node, *turns, *trace.below(node)))
        self.is_tool: bool = node.kind == "tool"
        self.earlier: list[EarlierMessage] = list(_earlier(messages))
        self.request: str = request[:LONGEST]
        self.images: list[str] = [url for url in urls if url.startswith("data:image/")]
        self.steps: list[SampleStep] = [*map(SampleStep, steps[:MOST_STEPS])]
        self.answers: list[SampleOutput] = [SampleOutput(each) for each in answered]
        self.answer_text: str = answer if len(answer) <= LONGEST else ""
        self.call: ChosenCall | None = _as_draft(trace.first_call(node))
        self.route: str | None = trace.routes(node)[1]
        self.tools: list[str] = [function["name"] for function in trace.offered(node)]
        self.fields: list[Question] = [
            Question(f, list(f.options(trace, node)), None if blind else _filled(f, sample))
            for f in template.fields
        ]
        self.said: list[Opinion] = [Opinion(each, template) for each in annotations]
