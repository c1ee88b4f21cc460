"""What an annotator is asked, and what the answers come to."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from oxynb.base.errors import InvalidValue, NotFound, did_you_mean
from oxynb.labelling.unanswered import is_unanswered
from oxynb.records.messages import Reply, ToolCall
from oxynb.records.node import Node
from oxynb.records.trace import Trace
from oxynb.store import tables

Kind = Literal["rating", "label", "labels", "text", "answer", "call", "route", "ab"]
DEFAULT_TEMPLATE, PAIR_TEMPLATE = "quality", "preference"
SIDES = ("A", "B", "equal")


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind
    question: str = ""
    required: bool = False
    choices: tuple[Any, ...] = ()  # a rating's steps, from worst to best, or labels

    def options(self, trace: Trace, node: Node) -> tuple[Any, ...]:
        return tuple(trace.routes(node)[0]) if self.kind == "route" else self.choices

    def checked(self, value: Any, options: tuple[Any, ...]) -> Any:
        if self.kind == "call":
            return as_call(value)
        if self.kind == "labels":
            values = [value] if isinstance(value, str) else value
            if not isinstance(values, (list, tuple, set)):
                raise InvalidValue(f"{self.name} takes a list of labels, not {value!r}.")
            chosen = [self._among(each, options) for each in values]
            return [option for option in options if option in chosen]
        if options:
            return self._among(value, options)
        return value if self.kind == "answer" else str(value)

    def _among(self, value: Any, options: tuple[Any, ...]) -> Any:
        for option in options:
            if value == option or str(value).strip().casefold() == str(option).casefold():
                return option
        listed = ", ".join(map(str, options[:30]))
        raise InvalidValue(f"{self.name} is one of {listed}, not {value!r}.")


@dataclass(frozen=True)
class Template:
    """With `review`, a person's annotation waits for another's approval."""

    name: str
    fields: tuple[Field, ...]
    review: bool = False
    instructions: str = ""

    @property
    def compares(self) -> bool:
        return any(field.kind == "ab" for field in self.fields)

    def read(self, answers: Mapping[str, Any], trace: Trace, node: Node) -> dict[str, Any]:
        """The checked answers, and the score, label, correction and comment that they give."""
        known = {field.name: field for field in self.fields}
        for name in answers.keys() - known.keys():
            hint = did_you_mean(name, known) or f" It has {', '.join(known)}."
            raise InvalidValue(f"The template {self.name!r} has no field {name!r}.{hint}")
        fields, said = {}, dict[str, Any]()
        for field in self.fields:
            value = answers.get(field.name)
            if value is None or (isinstance(value, str) and not value.strip()):
                if field.required:
                    raise InvalidValue(f"The template {self.name!r} needs {field.name!r}.")
                continue
            value = fields[field.name] = field.checked(value, field.options(trace, node))
            said = _meaning(field, value, trace, node) | said
        return {**said, "fields": fields}


def _meaning(field: Field, value: Any, trace: Trace, node: Node) -> dict[str, Any]:
    if field.kind == "rating":
        return {"score": field.choices.index(value) / (len(field.choices) - 1)}
    if field.kind == "route":
        options, taken = trace.routes(node)
        if not options or value == taken:
            return {"label": value, "score": 1.0 if options else None}
        call = trace.first_call(node)
        rerouted = Reply("", [ToolCall(value, call.arguments if call else {"input": node.input})])
        right = value if trace.answers(node) else rerouted
        return {"label": value, "score": 0.0, "correction": right}
    if field.kind == "label" and is_unanswered(node):  # the label is the answer that it lacks
        return {"label": value, "correction": value}
    key = {"label": "label", "ab": "label", "text": "comment", "labels": None}
    return {name: value} if (name := key.get(field.kind, "correction")) else {}


def as_call(value: Any) -> Reply:
    """A corrected tool call is kept as the model's turn that would have made it."""
    if isinstance(value, Reply) and value.tool_calls:
        return value
    calls = []
    for each in value if isinstance(value, (list, tuple)) and value else [value]:
        if isinstance(each, Mapping) and isinstance(each.get("name"), str):
            each = ToolCall(each["name"], each.get("arguments") or {})
        if not isinstance(each, ToolCall) or not each.name.strip():
            raise InvalidValue('A corrected call is ToolCall("name", {"argument": value}).')
        try:
            given = each.arguments
            arguments = json.loads(given) if isinstance(given, str) else given
            calls.append(ToolCall(each.name, {**arguments}))
        except (ValueError, TypeError):
            raise InvalidValue(f"The arguments for {each.name!r} are not a JSON object.") from None
    return Reply("", calls)


_COMMENT = Field("comment", "text", "Comment")
SHIPPED = {
    template.name: template
    for template in (
        Template(
            DEFAULT_TEMPLATE,
            (
                Field("rating", "rating", "How good is the answer?", choices=(1, 2, 3, 4, 5)),
                Field("correction", "answer", "What should the answer have been?"),
                _COMMENT,
            ),
        ),
        Template(
            "routing", (Field("route", "route", "Where should this request go?", True), _COMMENT)
        ),
        Template(
            "tool-calls",
            (
                Field("right", "rating", "Is the call right?", choices=(False, True)),
                Field("call", "call", "What should the call have been?"),
                _COMMENT,
            ),
        ),
        Template(PAIR_TEMPLATE, (Field("better", "ab", "Which is better?", True, SIDES), _COMMENT)),
    )
}


def all_templates(connection: sa.Connection) -> dict[str, Template]:
    found = dict(SHIPPED)
    for row in connection.execute(tables.templates.select()):
        data = json.loads(row.body)
        fields = (Field(**each | {"choices": tuple(each["choices"])}) for each in data["fields"])
        found[row.name] = Template(**data | {"fields": tuple(fields)})
    return found


def find_template(connection: sa.Connection, name: str) -> Template:
    known = all_templates(connection)
    if name not in known:
        hint = did_you_mean(name, known) or f" There are {', '.join(known)}."
        raise NotFound(f"There is no template {name!r}.{hint}")
    return known[name]
