"""A component that is a user's function of one input."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from oxynb.records.typed import Declared
from oxynb.runtime.oxy import Oxy, input_parameters


class TypedFunction(Oxy):
    """Its subclass sets these two from the function's annotations."""

    _takes: Declared
    _returns: Declared

    @property
    def parameters(self) -> Mapping[str, Any]:
        return input_parameters(self._takes.schema() or {"type": "string"})

    def validate_input(self, input: Any) -> Any:
        return self._takes.validate(input, f"input for {self.name!r}")

    def validate_output(self, output: Any) -> Any:
        return self._returns.validate(output, f"output for {self.name!r}")

    def revive_output(self, kept: Any) -> Any:
        return self._returns.revive(kept)
