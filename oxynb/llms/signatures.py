"""What a tool takes, by the description of it that a model is offered."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

Function = Mapping[str, Any]


def properties_of(function: Function) -> Mapping[str, Any]:
    return (function.get("parameters") or {}).get("properties", {})  # type: ignore[no-any-return]


def required_by(function: Function) -> Sequence[str]:
    return (function.get("parameters") or {}).get("required", ())  # type: ignore[no-any-return]


def delegates(function: Function) -> bool:
    """Whether a tool is an agent or a flow, which takes a request in words."""
    return list(properties_of(function)) == ["input"]
