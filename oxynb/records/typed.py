"""Validation and JSON schemas from Python annotations."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from oxynb.base.errors import InvalidValue
from oxynb.records.annotations import checkable
from oxynb.records.snapshots import snapshot
from oxynb.records.values import NotKept, excerpt, plain, revive


class _Schemas(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> JsonSchemaValue:
        return {}  # Python callers can still pass such a value

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


_building = threading.RLock()


@contextlib.contextmanager
def _typing_typeddicts() -> Iterator[None]:
    """On Python 3.11 pydantic refuses them, only because they may not inherit its settings."""
    if sys.version_info >= (3, 12):
        yield
        return
    from pydantic._internal import _generate_schema

    with _building:
        before, _generate_schema._SUPPORTS_TYPEDDICT = _generate_schema._SUPPORTS_TYPEDDICT, True
        try:
            yield
        finally:
            _generate_schema._SUPPORTS_TYPEDDICT = before


class Declared:
    """A type that a user declared, such as a function's return annotation."""

    def __init__(self, annotation: Any) -> None:
        self._annotation = checkable(annotation)

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        with _typing_typeddicts():
            return self._make_adapter()

    def _make_adapter(self) -> TypeAdapter[Any]:
        try:
            return TypeAdapter(self._annotation, config=ConfigDict(arbitrary_types_allowed=True))
        except PydanticUserError as error:
            if error.code == "type-adapter-config-unused":  # the type brings its own config
                return TypeAdapter(self._annotation)
            raise InvalidValue(f"A type annotation cannot be used: {error.message}") from None

    def schema(self) -> dict[str, Any]:
        return self._adapter.json_schema(schema_generator=_Schemas)

    def validate(self, value: Any, what: str, *, strict: bool | None = None) -> Any:
        if self._annotation is Any:
            return value
        try:
            return self._adapter.validator.validate_python(value, strict=strict)
        except ValidationError as error:
            problems = "; ".join(_explain(problem) for problem in error.errors()[:10])
            raise InvalidValue(f"Invalid {what}: {problems}.") from None

    def revive(self, kept: Any) -> Any:
        try:
            return revive(kept)
        except NotKept:
            if self._annotation is Any:
                raise
        try:
            value = self._adapter.validate_python(revive(kept, as_data=True), by_name=True)
        except (ValidationError, TypeError):
            raise NotKept("it no longer fits its declared type") from None
        if plain(snapshot(value)) != plain(kept):
            raise NotKept("its declared type would change it")
        return value


def _explain(problem: Any) -> str:
    place = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "missing":
        return f"{place!r} is missing"
    if problem["type"] == "extra_forbidden":
        return f"there is no {place!r}"
    given = excerpt(repr(snapshot(problem["input"])), 60)
    return f"{place + ': ' if place else ''}{problem['msg']}, not {given}"
