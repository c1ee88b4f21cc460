"""An agent's answer as a value of a declared type."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from oxynb.base.errors import InvalidValue
from oxynb.records.answers import wrapped
from oxynb.records.messages import freeze
from oxynb.records.typed import Declared
from oxynb.records.values import json_in


class OutputType(Declared):
    def __init__(self, annotation: Any) -> None:
        super().__init__(annotation)
        self.name = getattr(annotation, "__name__", "") if isinstance(annotation, type) else ""
        self.name = self.name or str(annotation).replace("typing.", "")
        schema = self.schema()
        if not schema:
            raise InvalidValue(f"output= takes a pydantic model or a Literal, not {self.name}.")
        self._wrapped = "properties" not in schema
        schema = wrapped(schema) if self._wrapped else schema
        self.request_schema: Mapping[str, Any] = freeze(schema)

    def read(self, reply: str) -> Any:
        text = reply.strip()
        try:
            value = json_in(text)
        except ValueError:
            if text.startswith("{"):
                raise InvalidValue("Invalid answer: its JSON is broken, or was cut off.") from None
            return self.validate(text, "answer")  # a bare choice needs no JSON
        if self._wrapped and isinstance(value, dict) and value.keys() == {"value"}:
            value = value["value"]
        try:
            return self.validate(value, "answer", strict=False)  # JSON has no dates
        except InvalidValue:
            if isinstance(value, (dict, list, str)):
                raise
            return self.validate(text, "answer")  # a choice such as "1" or "true"
