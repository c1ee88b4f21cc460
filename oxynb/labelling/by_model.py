"""Asking a component to fill in a template."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from oxynb.base.errors import OxyError, warn_user
from oxynb.labelling.records import Sample
from oxynb.labelling.templates import Field, Template
from oxynb.records.for_model import text_for_model
from oxynb.records.messages import LLMRequest, Messages, freeze, text_of
from oxynb.records.node import Node
from oxynb.records.snapshots import snapshot
from oxynb.records.trace import Trace
from oxynb.records.values import as_text, json_in, plain, to_json
from oxynb.runtime.mas import MAS
from oxynb.runtime.oxy import Oxy
from oxynb.store.people import me
from oxynb.store.tagging import JUDGING, tagged

if TYPE_CHECKING:
    from oxynb.bank.bank import Bank

PATIENCE = 3  # failures, with no success, after which there is no use in paying for more


def annotate_all(
    bank: Bank,
    samples: list[Sample],
    mas: MAS,
    annotator: str,
    approve: Callable[[Sample], Any] | None,
) -> list[Sample]:
    oxy, done, failures = mas[annotator], list[Sample](), list[str]()
    for sample in samples:
        try:
            sample = _ask(bank, sample, mas, oxy)
        except OxyError as error:
            failures.append(str(error))
            if not done and len(failures) == PATIENCE:
                break
            continue
        if (
            approve is not None
            and sample.status == "annotated"
            and sample.model_labelled
            and approve(sample)
        ):
            rule = f"{me()}'s rule"
            sample = bank.samples.review(sample, "approved", author=rule, seen=sample.version)
        done.append(sample)
    if failures and not done:
        raise OxyError(f"{annotator!r} could annotate no sample. {failures[0]}")
    if failures:
        warn_user(f"{len(failures)} of the samples stay pending. For the first: {failures[0]}")
    return done


def _ask(bank: Bank, sample: Sample, mas: MAS, annotator: Oxy) -> Sample:
    template, trace = bank.templates()[sample.template], Trace(bank.load(sample.run_id))
    rival = bank.load(sample.against).nodes[0] if sample.against else None
    node, other = trace.run.node(sample.node_id), rival and (rival.error or rival.output)
    with tagged(JUDGING):
        run = mas.run(annotator.name, _question(annotator, sample, template, trace, node, other))
    author = annotator.name + " (practice model)" * run.practice
    return bank.samples._annotate(sample, _answers(run.output, template), author, by_model=True)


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
