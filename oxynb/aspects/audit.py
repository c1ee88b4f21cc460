"""A file with one line for each call."""

from __future__ import annotations

import datetime
import json
import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from oxynb.base.clock import timestamp
from oxynb.base.errors import Failure, InvalidValue
from oxynb.records.messages import LLMRequest
from oxynb.records.snapshots import snapshot
from oxynb.records.values import plain
from oxynb.runtime.context import Call
from oxynb.runtime.events import report


class AuditLog:
    """Logs each finished call as a line of JSON: its caller, callee, input and result."""

    only_watches = True

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        try:
            self.path.touch()
        except OSError as error:
            raise InvalidValue(f"Cannot write {self.path}: {error.strerror}.") from None

    async def __call__(self, call: Call, proceed: Callable[[], Awaitable[Any]]) -> Any:
        try:
            output = await proceed()
        except BaseException as error:
            self._write(call, error=str(Failure.of(error, call.name)))
            raise
        self._write(call, output=plain(snapshot(output)))
        return output

    def _write(self, call: Call, **outcome: Any) -> None:
        node, run = call.ctx.record, call.ctx.run
        # A model's whole history, again in every line, would grow with the square of the turns.
        input = node.input.messages[-1] if isinstance(node.input, LLMRequest) else node.input
        line = {
            "time": datetime.datetime.fromtimestamp(node.started, datetime.UTC).isoformat(),
            "run": run.id,
            "node": node.id,
            "caller": None if node.parent_number is None else run.nodes[node.parent_number].name,
            "name": node.name,
            "input": plain(input),
            **outcome,
            "edited": node.edited,
            "seconds": round(timestamp() - node.started, 6),
        }
        try:
            with self.path.open("a", encoding="utf-8") as file:
                file.write(json.dumps(line, default=str) + "\n")
        except OSError as error:
            report(run, "The audit log", error)

    def __repr__(self) -> str:
        return f"AuditLog({str(self.path)!r})"
