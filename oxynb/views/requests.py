"""How a widget's Python side says what may be asked of it, and what it answers."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import is_dataclass
from typing import Any, TypeVar

from oxynb.views.markup import printable

Json = dict[str, Any]
F = TypeVar("F", bound=Callable[..., Any])


def request(method: F) -> F:
    """Mark a method as one that the widget may call."""
    method.is_request = True  # type: ignore[attr-defined]
    return method


class Payload:
    """Data for a widget. Its attributes are sent as one JSON object.

    scripts/typescript.py makes the widgets' TypeScript types from the annotations of the requests
    and of these attributes, so each attribute needs one.
    """


def as_json(data: Any) -> Any:
    """As the page gets it. Jupyter cannot send a lone surrogate, so those are replaced."""

    def fields(value: Any) -> Any:
        return vars(value) if isinstance(value, Payload) or is_dataclass(value) else str(value)

    return json.loads(printable(json.dumps(data, ensure_ascii=False, default=fields)))
