"""A JSON schema in the few words that every server reads. Arguments are checked by the original.

Ollama drops `$ref` and `const`. OpenAI and Gemini refuse an array with no `items`, as a tuple has.
OpenAI and Anthropic refuse a choice of schemas at the root.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping
from typing import Any

MOST_EXPANSIONS = 500  # types that each use the next twice would double at every level

_SHARED = ("$defs", "definitions")
_BY_NAME = ("properties", "patternProperties")
_CHOICES = ("anyOf", "oneOf", "allOf")
_NESTED = ("items", "prefixItems", "additionalProperties", *_CHOICES)


def portable(schema: Mapping[str, Any]) -> Mapping[str, Any]:
    return _portable(json.dumps(schema))


@functools.lru_cache(maxsize=1024)  # an agent offers the same tools in every turn
def _portable(text: str) -> Mapping[str, Any]:
    root = json.loads(text)
    rewriter = _Rewriter(root)
    made = rewriter.part({key: value for key, value in root.items() if key not in _SHARED}, ())
    if rewriter.left_a_reference:
        for key in filter(root.get, _SHARED):
            made[key] = {name: rewriter.part(part, None) for name, part in root[key].items()}
    return _as_one_object(made)


class _Rewriter:
    def __init__(self, root: dict[str, Any]) -> None:
        self._root, self._expansions = root, 0
        self.left_a_reference = False

    def part(self, schema: Any, inside: tuple[str, ...] | None) -> Any:
        """`inside` are the references that led here. With None, references stay as they are."""
        if isinstance(schema, list):
            return [self.part(each, inside) for each in schema]
        if not isinstance(schema, dict):
            return schema
        own = dict(schema)
        if len(own.get("allOf", ())) == 1 and isinstance(own["allOf"][0], dict):
            return self.part({**own.pop("allOf")[0], **own}, inside)
        if inside is not None and isinstance(reference := own.get("$ref"), str):
            target = self._target(reference)
            if target is None or reference in inside or self._expansions == MOST_EXPANSIONS:
                self.left_a_reference = True
            else:
                self._expansions += 1
                del own["$ref"]
                return self.part({**target, **own}, (*inside, reference))
        for key in own.keys() & _BY_NAME:
            own[key] = {name: self.part(part, inside) for name, part in own[key].items()}
        for key in own.keys() & _NESTED:
            own[key] = self.part(own[key], inside)
        if "const" in own:
            own["enum"] = [own.pop("const")]
        if "oneOf" in own and "anyOf" not in own:
            own["anyOf"] = own.pop("oneOf")
            own.pop("discriminator", None)  # it points at definitions that are gone
        kind = own.get("type")
        is_array = kind == "array" or (isinstance(kind, list) and "array" in kind)
        return _as_list(own) if is_array else own

    def _target(self, reference: str) -> dict[str, Any] | None:
        found: Any = self._root if reference.startswith("#/") else None
        for name in reference.split("/")[1:]:
            found = found.get(name) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else None


def _as_list(array: dict[str, Any]) -> dict[str, Any]:
    places = array.pop("prefixItems", None) or array.get("items")  # older drafts list them there
    if not isinstance(places, list):
        return {**array, "items": places if isinstance(places, dict) else {}}
    rest = [array["items"]] if isinstance(array.get("items"), dict) else []
    kinds = list({json.dumps(each): each for each in (*places, *rest)}.values())
    if len(kinds) < 2:
        return {**array, "items": kinds[0] if kinds else {}}
    order = ", ".join(
        str((isinstance(each, dict) and each.get("type")) or "any") for each in places
    )
    description = f"{array.get('description', '')} In this order: {order}.".lstrip()
    return {**array, "items": {"anyOf": kinds}, "description": description}


def _as_one_object(schema: dict[str, Any]) -> dict[str, Any]:
    choices = [each for key in _CHOICES for each in schema.get(key, ()) if isinstance(each, dict)]
    if not choices or schema.get("type", "object") != "object":
        return schema
    properties = {name: part for c in choices for name, part in c.get("properties", {}).items()}
    rest = {key: value for key, value in schema.items() if key not in _CHOICES}
    return {**rest, "type": "object", "properties": properties | schema.get("properties", {})}
