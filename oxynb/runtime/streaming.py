"""The text that a call shows before it ends."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from oxynb.base.secrets import redact, split_unfinished
from oxynb.records.node import Node
from oxynb.runtime.frame import Frame

if TYPE_CHECKING:
    from oxynb.runtime.execution import Execution

SHORT_STREAM = 20_000  # characters
BATCH_SECONDS = 0.05


class Stream:
    def __init__(self, execution: Execution, node: Node) -> None:
        self._execution, self._node = execution, node
        self._held = ""  # its end, while that may yet turn out to be the start of a secret
        self._batch: list[str] = []
        self._batch_due = 0.0

    def write(self, text: str) -> None:
        text, self._held = split_unfinished(self._held + text)
        self._send(text)

    def flush(self) -> None:
        text, self._held = self._held, ""
        self._send(text)
        self._record()

    def _send(self, text: str) -> None:
        if text and self._node.closed is None:
            self._batch.append(text := redact(text))
            # Adding to a text copies it, so a long one takes its new pieces a batch at a time.
            if len(self._node.streamed) < SHORT_STREAM or time.monotonic() > self._batch_due:
                self._record()
            self._execution.emit("streamed", self._node, text)

    def _record(self) -> None:
        batch, self._batch = self._batch, []
        self._node.streamed += "".join(batch)
        self._batch_due = time.monotonic() + BATCH_SECONDS


def stream(frame: Frame, text: str) -> None:
    if frame.stream is None:
        frame.stream = Stream(frame.execution, frame.node)
    frame.stream.write(text)


def restart_stream(frame: Frame) -> None:
    if frame.node.streamed:  # an event with no text means that it begins again
        frame.execution.emit("streamed", frame.node)
    frame.stream, frame.node.streamed = None, ""
