"""What came of a call that a model asked for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from oxynb.base.errors import Failure
from oxynb.records.for_model import content_for_model, uncut_text
from oxynb.records.messages import FrozenDict, freeze


@dataclass(slots=True)
class ToolResult:
    """What came of a call that a model asked for. `arguments` are those that it ran with."""

    id: str
    name: str
    arguments: Any
    output: Any
    error: Failure | None

    @property
    def asked(self) -> FrozenDict:
        """The call, as an assistant's message lists it."""
        # Text stands for broken JSON, which a server would refuse to be sent again.
        text = "{}" if isinstance(self.arguments, str) else uncut_text(self.arguments)
        function = FrozenDict(name=self.name, arguments=text)
        return FrozenDict(id=self.id, type="function", function=function)

    @property
    def message(self) -> FrozenDict:
        """The tool's message, which gives the model the output or the error."""
        content = content_for_model(self.output if self.error is None else f"Error: {self.error}")
        return FrozenDict(role="tool", tool_call_id=self.id, content=freeze(content))
