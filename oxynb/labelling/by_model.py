"""Asking a component to fill in a template."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from oxynb.labelling.records import Sample
from oxynb.labelling.templates import Field, Template, find_template
from oxynb.records.for_model import text_for_model
from oxynb.records.messages import LLMRequest, Messages, freeze, text_of
from oxynb.records.node import Node
from oxynb.records.snapshots import snapshot
from oxynb.records.trace import Trace
from oxynb.records.values import as_text, json_in, plain, to_json
from oxynb.runtime.mas import MAS
from oxynb.runtime.oxy import Oxy
from oxynb.store.catalog import load_run
from oxynb.store.database import Database
from oxynb.store.tagging import JUDGING, tagged


def ask(
    database: Database, sample: Sample, mas: MAS, annotator: Oxy
) -> tuple[Mapping[str, Any], str]:
    """Its answers, and the name to sign them with."""
    with database.reading() as connection:
        template = find_template(connection, sample.template)
    trace = Trace(load_run(database, sample.run_id))
    rival = load_run(database, sample.against).nodes[0] if sample.against else None
    node, other = trace.run.node(sample.node_id), rival and (rival.error or rival.output)
    with tagged(JUDGING):
        run = mas.run(annotator.name, _question(annotator, sample, template, trace, node, other))
    return _answers(run.output, template), annotator.name + " (practice model)" * run.practice


def _schema(field: Field, options: tuple[Any, ...]) -> dict[str, Any]:
    if field.kind == "labels":
        return {"type": "array", "items": {"enum": list(options)}}
    if field.kind == "call":
        parts = {"name": {"type": "string"}, "arguments": {"type": "object"}}
        return {"type": "object", "properties": parts, "required": list(parts)}
    return {"enum": list(options)} if options else {"type": "string"}


def _shown(value: Any) -> str:
    return text_for_model(text_of(value.messages[-1]) if isinstance(value, LLMRequest) else value)


def _question(
    annotator: Oxy, sample: Sample, template: Template, trace: Trace, node: Node, rival: Any
) -> Any:
    """A model or an agent is given text. A tool or a flow is given the sample's parts."""
    parts = {"input": sample.input, "output": sample.output, "error": sample.error}
    parts |= {"other": rival} if sample.against else {}
    if annotator.kind == "tool":
        wanted = annotator.parameters["properties"]
        return {name: plain(value) for name, value in parts.items() if name in wanted}
    if annotator.kind not in ("llm", "agent"):
        return plain(parts)
    options = {field: field.options(trace, node) for field in template.fields}
    steps = [
        f"{each.name}({_shown(each.input)}) gave {_shown(each.error or each.output)[:500]}"
        for each in trace.children[node.number][:20]
        if each.kind != "llm"
    ]
    sections = {
        "Request": _shown(sample.input),
        "Calls made": "\n".join(steps),
        "Answer A" if sample.against else "Answer": sample.error or _shown(sample.output),
        "Answer B": _shown(rival) if sample.against else "",
        "Fill in, as one JSON object": "\n".join(
            f"{field.name}: {field.question}"
            + f" One of {to_json(listed)}." * bool(listed)
            + " The last is the best." * (field.kind == "rating")
            for field, listed in options.items()
        ),
    }
    opening = template.instructions or f"Judge this call to {sample.name}."
    text = "\n\n".join([opening, *(f"{k}:\n{body}" for k, body in sections.items() if body)])
    if annotator.kind == "agent":
        return text
    schema = {
        "type": "object",
        "properties": {field.name: _schema(field, listed) for field, listed in options.items()},
        "required": [f.name for f in template.fields if f.required or f is template.fields[0]],
    }
    return LLMRequest(Messages([{"role": "user", "content": text}]), (), freeze(schema))


def _answers(output: Any, template: Template) -> Mapping[str, Any]:
    """An object gives fields by name, and any other value fills the first."""
    if isinstance(output, str):
        with contextlib.suppress(ValueError):
            output = json_in(output)
    kept = snapshot(output)
    data = as_text(kept) if isinstance(kept, str) else plain(kept)
    if isinstance(data, dict):
        return {field.name: data[field.name] for field in template.fields if field.name in data}
    return {template.fields[0].name: data}
