"""A sample as an annotator sees it. js/src/bank/types.ts mirrors this."""

from __future__ import annotations

from typing import Any

from oxynb.bank.bank import Bank
from oxynb.labelling.records import Annotation, Sample
from oxynb.labelling.templates import Field
from oxynb.records.answers import ANSWER_AGAIN
from oxynb.records.messages import Reply, ToolCall, images_of, text_of
from oxynb.records.node import Node
from oxynb.records.trace import Trace
from oxynb.records.values import as_text, excerpt
from oxynb.views import rows
from oxynb.views.markup import markdown
from oxynb.views.requests import Json

LONGEST = 20_000
MOST_STEPS = 30


def _answer(node: Node) -> Json:
    if node.status != "done":
        return {"html": "", "error": node.error or f"It was {node.status}."}
    return {"html": markdown(rows.readable(node.output)), "error": ""}


def _earlier(trace: Trace, node: Node) -> list[Json]:
    """The prompt and the conversation, up to what the call answers."""
    turns = trace.turns(node)
    messages = turns[0].input.messages[:-1] if turns else []
    return [
        {"role": message["role"], "text": text[:LONGEST]}
        for message in messages[-MOST_STEPS:]
        for calls in [[call["function"] for call in message.get("tool_calls") or ()]]
        for text in [text_of(message) + "".join(f"{c['name']}({c['arguments']}) " for c in calls)]
        if not text.endswith(ANSWER_AGAIN)
    ]


def _as_draft(call: ToolCall | None) -> Json | None:
    return None if call is None else {"name": call.name, "arguments": rows.pretty(call.arguments)}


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


def sample_card(bank: Bank, sample: Sample, *, blind: bool) -> Json:
    """With `blind`, what others said is left out, so that a second opinion is one's own."""
    trace, template = Trace(bank.load(sample.run_id)), bank.templates()[sample.template]
    node = trace.run.node(sample.node_id)
    turns, call = trace.turns(node), trace.first_call(node)
    asked = turns[0].input.messages[-1] if turns else {}
    request = text_of(asked) if turns and node.kind != "flow" else rows.readable(node.input)
    steps = [
        each for each in trace.children[node.number] if each.kind != "llm" and not sample.against
    ]
    rival = bank.load(sample.against).nodes[0] if sample.against else None
    answer = as_text(node.output) if node.status == "done" else ""
    return {
        "id": sample.id,
        "run": sample.run_id,
        "name": sample.name,
        "status": sample.status,
        "version": sample.version,
        "conflict": sample.conflict and not blind,
        "count": sample.count,
        "template": template.name,
        "instructions": template.instructions,
        "practice": any(each.practice for each in (node, *turns, *trace.below(node))),
        "isTool": node.kind == "tool",
        "earlier": _earlier(trace, node),
        "request": request[:LONGEST],
        "images": [
            url
            for part in images_of(asked)
            if (url := part["image_url"]["url"]).startswith("data:image/")
        ],
        "steps": [
            {"name": each.name, "status": each.status}
            | {"given": excerpt(rows.arguments(each.input), 200)}
            | {"result": excerpt(each.error or rows.readable(each.output), 300)}
            for each in ([node] if node.kind == "tool" else steps[:MOST_STEPS])
        ],
        "answers": [_answer(each) for each in (node, rival) if each],
        "answerText": answer if len(answer) <= LONGEST else "",
        "call": _as_draft(call),
        "route": trace.routes(node)[1],
        "tools": [function["name"] for function in trace.offered(node)],
        "fields": [
            {**vars(field), "choices": list(field.options(trace, node))}
            | {"value": None if blind else _filled(field, sample)}
            for field in template.fields
        ],
        "said": [
            {"author": each.author, "byModel": each.model_labelled, "text": summary(each)}
            | {"answers": {field.name: _filled(field, each) for field in template.fields}}
            for each in ([] if blind else bank.samples.annotations(sample))
        ],
    }
