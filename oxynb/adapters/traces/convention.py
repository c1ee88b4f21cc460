"""What is asked of each convention for spans' attributes."""

from __future__ import annotations

import contextlib
import json
from typing import Any, NamedTuple

from oxynb.adapters.forms.form import Json
from oxynb.base.errors import InvalidValue
from oxynb.llms.protocols.reading import MOST_TOKENS
from oxynb.records.messages import Usage


class Turn(NamedTuple):
    """A model's call, in chat messages as loose as `chat_messages` takes."""

    asked: list[Json]
    said: list[Json]
    tools: list[Json]
    settings: Json
    reasoning: str


class Convention:
    """Reads one span. It takes out each attribute that it reads, so what is left was not read."""

    def __init__(self, attributes: Json) -> None:
        self.attributes = attributes

    def kind(self) -> str:
        """A node's kind; or "chain", for a framework's own wrapping; or "" if it does not say."""
        raise NotImplementedError

    def name(self, kind: str) -> Any:
        """For a model's call, that is the model."""
        raise NotImplementedError

    def usage(self) -> Usage:
        raise NotImplementedError

    def turn(self) -> Turn:
        raise NotImplementedError

    def values(self, kind: str) -> tuple[Any, Any]:
        """The input and the output of any call but a model's."""
        raise NotImplementedError

    def take(self, *keys: str) -> Any:
        """The first of these that it has."""
        found = [self.attributes.pop(key, None) for key in keys]
        return next((each for each in found if each is not None), None)

    def take_json(self, key: str) -> Any:
        if not isinstance(value := self.take(key), str):
            return value
        try:
            return json.loads(value)
        except ValueError:
            raise InvalidValue(
                f"{key} is not JSON. Its sender may cut long values: see "
                "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT."
            ) from None

    def take_count(self, *keys: str) -> int:
        """0 stands for unknown."""
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            if 0 < (count := int(self.take(*keys))) < MOST_TOKENS:
                return count
        return 0


def data_in(value: Any) -> Any:
    """The object or the list that a text spells, if it does."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with contextlib.suppress(ValueError):
            return json.loads(value)
    return value
