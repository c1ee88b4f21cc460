"""Annotations that pydantic cannot use as they are."""

from __future__ import annotations

import functools
import inspect
import json
import operator
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BeforeValidator, WithJsonSchema

from oxynb.base.libraries import loaded

_ROWS = {"type": "array", "items": {"type": "object"}}
# A model, or a person in the debugger, can give these only as JSON.
_FROM_JSON: dict[str, dict[str, Any]] = {
    "numpy.floating": {"type": "number"},
    "numpy.integer": {"type": "integer"},
    "numpy.ndarray": {"type": "array"},
    "pandas.Timestamp": {"type": "string", "format": "date-time"},
    "pandas.DataFrame": _ROWS,
    "polars.DataFrame": _ROWS,
    "pandas.Series": {"type": "array"},
    "polars.Series": {"type": "array"},
}


def checkable(annotation: Any) -> Any:
    if annotation is inspect.Parameter.empty or _has_protocol(annotation):
        return Any
    origin = typing.get_origin(annotation)
    if origin in (typing.Union, types.UnionType):
        choices = typing.get_args(annotation)
        made = tuple(map(checkable, choices))
        return annotation if made == choices else functools.reduce(operator.or_, made)
    kind = getattr(origin, "__value__", origin) or annotation  # NDArray may be an alias
    kind = typing.get_origin(kind) or kind
    for name, schema in _FROM_JSON.items():
        if isinstance(kind, type) and (base := loaded(name)) and issubclass(kind, base):
            make = loaded("numpy.array") if name == "numpy.ndarray" else kind
            convert = functools.partial(_converted, make, schema["type"] == "array")
            return Annotated[kind, BeforeValidator(convert), WithJsonSchema(schema)]
    return annotation


def _has_protocol(annotation: Any) -> bool:
    """`isinstance` refuses one."""
    if getattr(annotation, "_is_protocol", False) is True and not annotation._is_runtime_protocol:
        return True
    return any(map(_has_protocol, typing.get_args(annotation)))


def _converted(make: Callable[[Any], Any], is_list: bool, value: Any) -> Any:
    if type(value) not in (str, int, float, list, dict):
        return value
    try:
        made = make(json.loads(value) if is_list and isinstance(value, str) else value)
    except Exception:  # each library has errors of its own
        made = None
    if made is None or (isinstance(value, float) and made != value and hasattr(made, "__index__")):
        raise ValueError('give JSON, such as [1, 2] or [{"a": 1}]' if is_list else "it is not one")
    return made
