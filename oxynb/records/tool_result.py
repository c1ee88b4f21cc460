"""What came of a call that a model asked for."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from oxynb.base.errors import Failure
from oxynb.records.for_model import content_for_model, uncut_text
from oxynb.records.messages import FrozenDict, freeze

_strict_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


@dataclass(slots=True)
class ToolResult:
    """The result of a call that a model asked for. `arguments` are those that the call ran with."""

    id: str
    name: str
    arguments: Any
    output: Any
    error: Failure | None

    @property
    def asked(self) -> FrozenDict:
        """The call, as an assistant's message lists it."""
        function = FrozenDict(name=self.name, arguments=_as_json(self.arguments))
        return FrozenDict(id=self.id, type="function", function=function)

    @property
    def message(self) -> FrozenDict:
        """The tool's message, which gives the model the output or the error."""
        content = content_for_model(self.output if self.error is None else f"Error: {self.error}")
        return FrozenDict(role="tool", tool_call_id=self.id, content=freeze(content))


def _as_json(arguments: Any) -> str:
    if isinstance(arguments, str):  # broken JSON, which a server would refuse to be sent again
        return "{}"
    try:
        return _strict_json(arguments)
    except (TypeError, ValueError, RecursionError):  # an edit or a script may give any object
        return uncut_text(arguments)
