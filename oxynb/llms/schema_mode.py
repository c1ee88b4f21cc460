"""The JSON schemas that hold a model to a typed answer, or to valid calls."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from oxynb.llms.signatures import Function
from oxynb.records.messages import text_of
from oxynb.records.values import to_json

Messages = Sequence[Mapping[str, Any]]

# Under a grammar some models go on with whitespace after the JSON, up to the token limit. A few
# pieces are let through, since the token counts come only at the stream's own end.
IDLE_PIECES = 4
DEEPEST_SKETCH = 8


def sketch(schema: Any, shared: Mapping[str, Any] | None = None, depth: int = 0) -> str:
    """The shape of a value. A small model reads it better than a schema, and it is shorter."""
    if not isinstance(schema, Mapping) or depth > DEEPEST_SKETCH:
        return "..."
    shared = schema.get("$defs", {}) if shared is None else shared

    def inner(part: Any) -> str:
        return sketch(part, shared, depth + 1)

    if "$ref" in schema:
        shape = inner(shared.get(schema["$ref"].rpartition("/")[2]))
    elif "enum" in schema or "const" in schema:
        shape = " | ".join(map(to_json, schema.get("enum") or [schema.get("const")]))
    elif choices := schema.get("anyOf") or schema.get("oneOf"):
        shape = " | ".join(map(inner, choices))
    elif "properties" in schema:
        fields = (f"{to_json(name)}: {inner(part)}" for name, part in schema["properties"].items())
        shape = f"{{{', '.join(fields)}}}"
    elif "items" in schema:
        shape = f"[{inner(schema['items'])}, ...]"
    else:
        shape = str(schema.get("format") or schema.get("type") or "any")
    return f"{shape} ({schema['description']})" if "description" in schema else shape


def with_instruction(messages: Messages, instruction: str) -> list[Mapping[str, Any]]:
    has_prompt = bool(messages) and messages[0]["role"] == "system"
    content = f"{text_of(messages[0])}\n\n{instruction}" if has_prompt else instruction
    return [{"role": "system", "content": content}, *messages[has_prompt:]]


def parameters_of(function: Function) -> dict[str, Any]:
    """A grammar would otherwise let the model invent arguments."""
    given = function.get("parameters") or {"properties": {}}
    return {"type": "object", "additionalProperties": "properties" not in given, **given}


def calls_schema(functions: Sequence[Function], most: int) -> dict[str, Any]:
    """For a list of at least one call."""
    shared: dict[str, Any] = {}
    choices = []
    for number, function in enumerate(functions):
        # References start from the root, so each part's definitions move there, under a prefix.
        text = json.dumps(parameters_of(function)).replace('"#/$defs/', f'"#/$defs/t{number}_')
        arguments = json.loads(text)
        shared |= {f"t{number}_{key}": part for key, part in arguments.pop("$defs", {}).items()}
        choices.append(
            {
                "type": "object",
                "properties": {"name": {"enum": [function["name"]]}, "arguments": arguments},
                "required": ["name", "arguments"],
                "additionalProperties": False,
            }
        )
    calls = {"type": "array", "items": {"anyOf": choices}, "minItems": 1, "maxItems": most}
    return {**calls, "$defs": shared} if shared else calls


def is_whole(text: str) -> bool:
    """Whether a text starts with a complete JSON object or list."""
    text = text.lstrip().removeprefix("```").removeprefix("json").lstrip()
    try:
        return isinstance(json.JSONDecoder(strict=False).raw_decode(text)[0], (dict, list))
    except ValueError:
        return False
