"""Making a template, from a pydantic model or from one line for each field."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from oxynb.base.checks import checked_name
from oxynb.base.errors import InvalidValue, did_you_mean
from oxynb.labelling.templates import SIDES, Field, Kind, Template
from oxynb.records.typed import Declared
from oxynb.store import tables
from oxynb.store.database import Database
from oxynb.store.sql import upsert

MOST_STEPS = 10
_LINE = re.compile(
    r"(?P<name>\w+)(?P<optional>\?)?\s*:\s*(?P<kind>[\w-]+)(?P<rest>[^|]*)(?:\|(.*))?"
)
_WORDS = ("rating", "yes-no", "label", "labels", "text", "answer", "call", "route", "a-or-b")


def define_template(
    database: Database, name: str, declared: type[BaseModel] | str, review: bool
) -> Template:
    told = declared.__doc__ if isinstance(declared, type) else ""
    made = Template(checked_name(name, "template"), _fields_of(declared), review, told or "")
    return save_template(database, made)


def save_template(database: Database, template: Template) -> Template:
    body = json.dumps(dataclasses.asdict(template))
    with database.writing() as connection:
        upsert(connection, tables.templates, [(template.name, body)])
    return template


def _fields_of(declared: type[BaseModel] | str) -> tuple[Field, ...]:
    if isinstance(declared, str):
        lines = [line.strip() for line in declared.splitlines()]
        fields = [_from_line(line) for line in lines if line and not line.startswith("#")]
    elif isinstance(declared, type) and issubclass(declared, BaseModel):
        schema = Declared(declared).schema()
        fields = [
            dataclasses.replace(
                _from_schema(name, part, schema.get("$defs", {})),
                question=part.get("description", ""),
                required=name in schema.get("required", ()),
            )
            for name, part in schema["properties"].items()
        ]
    else:
        raise InvalidValue(f"A template is a pydantic model, or lines of text, not {declared!r}.")
    if not fields or len({field.name for field in fields}) < len(fields):
        raise InvalidValue("A template needs at least one field, and each its own name.")
    return tuple(
        dataclasses.replace(f, question=f.question or f.name.replace("_", " ").capitalize())
        for f in fields
    )


def _steps(name: str, low: Any, high: Any) -> tuple[int, ...]:
    if not (type(low) is type(high) is int and 0 <= low < high <= 10 and high - low < MOST_STEPS):
        raise InvalidValue(
            f"The rating {name!r} needs bounds such as 1 and 5, with up to 10 steps."
        )
    return tuple(range(low, high + 1))


def _from_schema(name: str, part: Mapping[str, Any], shared: Mapping[str, Any]) -> Field:
    def resolved(part: Mapping[str, Any]) -> Mapping[str, Any]:
        options = [each for each in part.get("anyOf", ()) if each.get("type") != "null"]
        part = options[0] if len(options) == 1 else part
        return shared[part["$ref"].rpartition("/")[2]] if "$ref" in part else part

    part = resolved(part)
    kind, choices = part.get("type"), tuple(part.get("enum", ()))
    if part.get("title") == "ToolCall":
        return Field(name, "call")
    if choices[:2] == SIDES[:2] and len(choices) <= len(SIDES):
        return Field(name, "ab", choices=choices)
    if kind == "integer":
        low, high = (
            (min(choices), max(choices)) if choices else map(part.get, ("minimum", "maximum"))
        )
        return Field(name, "rating", choices=_steps(name, low, high))
    if kind == "boolean":
        return Field(name, "rating", choices=(False, True))
    if choices:
        return Field(name, "label", choices=tuple(map(str, choices)))
    if kind == "array" and (labels := resolved(part.get("items", {})).get("enum")):
        return Field(name, "labels", choices=tuple(map(str, labels)))
    if kind == "string":
        return Field(name, "answer" if name.startswith("correct") else "text")
    raise InvalidValue(
        f"The field {name!r} must be a bounded int, a bool, a Literal, a list of one, "
        "a str or a ToolCall."
    )


def _from_line(line: str) -> Field:
    match = _LINE.fullmatch(line)
    if match is None:
        raise InvalidValue(f"A field is written as `team: label cards, loans`, not {line!r}.")
    name, word, rest = match["name"], match["kind"], match["rest"].strip()
    if word not in _WORDS:
        hint = did_you_mean(word, _WORDS) or f" The kinds are {', '.join(_WORDS)}."
        raise InvalidValue(f"There is no kind of field called {word!r}.{hint}")
    choices: tuple[Any, ...] = {"yes-no": (False, True), "a-or-b": SIDES}.get(word, ())
    if word == "rating":
        bounds = [*map(int, re.findall(r"\d+", rest or "1-5")), None, None]
        choices = _steps(name, *bounds[:2])
    elif word in ("label", "labels"):
        parts = (part.strip() for part in rest.split("," if "," in rest else None))
        if not (choices := tuple(dict.fromkeys(filter(None, parts)))):
            raise InvalidValue(f"List the choices of {name!r}, as in `{name}: {word} yes, no`.")
    elif rest:
        raise InvalidValue(f"{word} takes nothing after it. A question follows a |.")
    kind: Kind = {"yes-no": "rating", "a-or-b": "ab"}.get(word, word)  # type: ignore[assignment]
    return Field(name, kind, (match[5] or "").strip(), not match["optional"], choices)
