"""What a hierarchy asks a classifier at each level."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

SEPARATOR = " > "
STAY = "none of these"


class Level(NamedTuple):
    """Which of `choices` does the item belong to, given that it lies `under` this path?

    It travels as a dict, so that its node shows it and a person can edit it.
    """

    item: Any
    under: str
    choices: Mapping[str, str]  # each with words that describe it

    @classmethod
    def read(cls, input: Any) -> Level | None:
        is_one = isinstance(input, Mapping) and input.keys() == {*cls._fields}
        return cls(**input) if is_one and isinstance(input["choices"], Mapping) else None

    def path_to(self, choice: str) -> str:
        return SEPARATOR.join(filter(None, [self.under, "" if choice == STAY else choice]))

    def choice_towards(self, path: str) -> str:
        """The one that leads to this path. Empty if none does."""
        above, steps = _steps(self.under), _steps(path)
        choice = [*steps, STAY][len(above)] if steps[: len(above)] == above else ""
        return choice if choice in self.choices else ""


def _steps(path: str) -> list[str]:
    return [" ".join(part.split()) for part in path.split(SEPARATOR) if part.strip()]
