"""A typed answer as a model writes it."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Mapping
from typing import Any

from oxynb.records.snapshots import snapshot
from oxynb.records.values import as_text, plain, to_json

Schema = Mapping[str, Any]

ANSWER_AGAIN = "Answer again, in that form."


def wrapped(schema: Schema, key: str = "value") -> dict[str, Any]:
    """Servers want an object at the root, so any other value travels as {"value": ...}."""
    own = {key: value for key, value in schema.items() if key != "$defs"}
    shared = {"$defs": schema["$defs"]} if "$defs" in schema else {}
    root = {"type": "object", "properties": {key: own}, "required": [key]}
    return {**root, "additionalProperties": False, **shared}


def _inner(schema: Schema | None) -> Schema | None:
    properties = (schema or {}).get("properties", {})
    if schema is None or list(properties) != ["value"] or "title" in schema:
        return None
    name = properties["value"].get("$ref", "").rpartition("/")[2]
    return schema.get("$defs", {}).get(name) or properties["value"]  # type: ignore[no-any-return]


def choices_of(schema: Schema | None) -> list[str]:
    return [as_text(choice) for choice in (_inner(schema) or {}).get("enum", ())]


def answer_text(value: Any, schema: Schema | None) -> str:
    """What a model that is held to this schema would say, to give this value."""
    kept = snapshot(value, mask=False)
    if schema is None:
        return as_text(kept)
    inner, data = _inner(schema), plain(kept)
    is_text = inner is not None and inner.get("type") == "string"
    if isinstance(data, str) and (not is_text or data.startswith('{"value"')):
        with contextlib.suppress(ValueError):  # a person's correction, or a table's cell
            data = json.loads(data)
    if inner is None or (isinstance(data, dict) and list(data) == ["value"]):
        return to_json(data)
    return to_json({"value": data})
