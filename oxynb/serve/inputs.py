"""A component's input, from the text of a cell, a command line or a request."""

from __future__ import annotations

import contextlib
import json
from typing import Any

from oxynb.base.errors import InvalidValue
from oxynb.runtime.oxy import Oxy
from oxynb.views.editors import parse_json


def input_from_text(oxy: Oxy, text: str) -> Any:
    """Text is text, unless the component declares that it takes something else."""
    if oxy.kind == "tool" or "input" not in oxy.parameters["properties"]:
        is_object = text.lstrip().startswith("{")
        if not is_object and len(oxy.parameters.get("required", ())) > 1:
            blank = json.dumps(dict.fromkeys(oxy.parameters["required"], "…"), ensure_ascii=False)
            raise InvalidValue(f"Give the arguments of {oxy.name!r} as JSON: {blank}")
        return parse_json(text, "The tool's input") if is_object else text or None
    if oxy.parameters["properties"].get("input", {}).get("type") != "string":
        with contextlib.suppress(ValueError):
            return json.loads(text)
    return text
