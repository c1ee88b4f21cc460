"""How a widget's Python side says what may be asked of it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

Json = dict[str, Any]
F = TypeVar("F", bound=Callable[..., Any])


def request(method: F) -> F:
    """Mark a method as one that the widget may call."""
    method.is_request = True  # type: ignore[attr-defined]
    return method
