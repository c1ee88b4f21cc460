"""The schema and the validation of a function's arguments.

Most tools take only texts, numbers and flags, and most calls give just those. They are served
here, since importing pydantic takes longer than all the rest of a start. It does everything else.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from inspect import Parameter
from typing import TYPE_CHECKING, Annotated, Any, NotRequired, Optional

if TYPE_CHECKING:
    from oxynb.records.typed import Declared

_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}


class Arguments:
    def __init__(self, parameters: Sequence[Parameter], tool: str, *, takes_any: bool) -> None:
        self._parameters, self._tool, self._takes_any = parameters, tool, takes_any
        self._is_simple = not takes_any and all(map(_is_simple, parameters))
        self._types = {p.name: p.annotation for p in parameters}
        self._required = {p.name for p in parameters if p.default is p.empty}

    def schema(self) -> dict[str, Any]:
        if not self._is_simple:
            schema = self._declared.schema()
            schema.pop("title", None)
            return schema
        properties = {name: {"type": _JSON_TYPES[kind]} for name, kind in self._types.items()}
        required = [name for name in properties if name in self._required]
        return {
            "additionalProperties": False,
            "properties": properties,
            **({"required": required} if required else {}),
            "type": "object",
        }

    def validate(self, given: Any) -> Any:
        if self._is_simple and type(given) is dict and given.keys() >= self._required:
            for name, value in given.items():
                if type(value) is not self._types.get(name):
                    break
            else:
                return given
        return self._declared.validate(given, f"arguments for {self._tool!r}")

    @cached_property
    def _declared(self) -> Declared:
        from pydantic import ConfigDict
        from typing_extensions import TypedDict

        from oxynb.records.typed import Declared

        # A TypedDict, unlike a model, has no names of its own for an argument to clash with.
        arguments = TypedDict("Arguments", {p.name: _field(p) for p in self._parameters})  # type: ignore[misc]
        arguments.__pydantic_config__ = ConfigDict(  # type: ignore[attr-defined]
            extra="allow" if self._takes_any else "forbid", arbitrary_types_allowed=True
        )
        return Declared(arguments)


def _is_simple(parameter: Parameter) -> bool:
    has_simple_type = any(parameter.annotation is kind for kind in _JSON_TYPES)
    return has_simple_type and (
        parameter.default is parameter.empty or type(parameter.default) in _JSON_TYPES
    )


def _field(parameter: Parameter) -> Any:
    from pydantic.fields import FieldInfo

    from oxynb.records.annotations import checkable

    annotation = checkable(parameter.annotation)
    if isinstance(parameter.default, FieldInfo):
        return Annotated[annotation, parameter.default]
    if parameter.default is None:  # as in `limit: int = None`
        annotation = Optional[annotation]  # noqa: UP045
    return annotation if parameter.default is parameter.empty else NotRequired[annotation]
