"""The spans that oxynb itself exports, which say more than the GenAI conventions do."""

from __future__ import annotations

import dataclasses
import re
from typing import Any

from oxynb.adapters.traces.genai import GenAI
from oxynb.base.errors import InvalidValue
from oxynb.base.secrets import redact
from oxynb.records.messages import freeze
from oxynb.records.node import Node
from oxynb.records.snapshots import snapshot

KIND = "oxynb.node.kind"

_FLAGS = ("practice", "reused", "cached", "input_edited", "output_edited")


class OwnSpan(GenAI):
    def kind(self) -> str:
        super().kind()
        return self._matching(KIND, r"[\w -]+")

    def name(self, kind: str) -> Any:
        super().name(kind)
        return self.take("oxynb.node.name")

    def values(self, kind: str) -> tuple[Any, Any]:
        if kind == "tool":
            keys = "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"
            return self.take_json(keys[0]), self.take_json(keys[1])
        input, output = super().values(kind)
        return self._exact("oxynb.node.input", input), self._exact("oxynb.node.output", output)

    def place(self) -> tuple[str, str, str]:
        """Its run's id, its node's number, and its caller's. These are alike in every export."""
        parent = self.take("oxynb.node.parent")
        run_id = self._matching("oxynb.run.id", "[0-9a-f]{16}")
        number = self._matching("oxynb.node.number", "[0-9]+")
        return run_id, number, "" if parent is None else str(int(parent))

    def restore(self, node: Node) -> None:
        if (status := self.take("oxynb.node.status")) in ("denied", "cancelled", "interrupted"):
            node.status = status
        if node.error and node.error.type == status:  # it was stopped, with no error of its own
            node.error = None
        for flag in _FLAGS:
            setattr(node, flag, bool(self.take(f"oxynb.{flag}")))
        self.take("oxynb.edited")
        model, server = (self.take(f"oxynb.node.{key}") for key in ("model", "server"))
        node.model, node.server = model and redact(str(model)), server and redact(str(server))
        if rest := self.take_json("oxynb.request"):
            settings, schema = dict(rest.get("settings", {})), rest.get("output_schema")
            settings, schema = freeze(snapshot([settings, schema]))
            node.input = dataclasses.replace(node.input, settings=settings, output_schema=schema)

    def _exact(self, key: str, as_text: Any) -> Any:
        return self.take_json(key) if key in self.attributes else as_text

    def _matching(self, key: str, pattern: str) -> str:
        if not re.fullmatch(pattern, text := str(self.take(key))):
            raise InvalidValue(f"Its {key} is not as oxynb writes it.")
        return text
