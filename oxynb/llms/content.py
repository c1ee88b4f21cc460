"""Parting a reply's answer from the reasoning in its text, and reading a call's arguments."""

from __future__ import annotations

import json
from typing import Any

from oxynb.runtime.context import Context

_OPEN, _CLOSE = "<think>", "</think>"


def split_thinking(text: str, *, came_apart: bool = False) -> tuple[str, str]:
    """(reasoning, answer). `came_apart` says that the server gave reasoning in its own field."""
    thought, closed, answer = text.partition(_CLOSE)
    if thought.lstrip().startswith(_OPEN):
        return thought.strip().removeprefix(_OPEN).strip(), answer.lstrip()
    # Some chat templates open the tag themselves, so only its end comes from the model.
    if closed and not came_apart and not _goes_on_to_quote(thought):
        return thought.strip(), answer.lstrip()
    return "", text


def _goes_on_to_quote(text: str) -> bool:
    """Whether a tag that follows this text is one that the answer speaks of."""
    line = text.rpartition("\n")[2]
    is_in_code = text.count("```") % 2 or line.count("`") % 2 or line.count('"') % 2
    return bool(is_in_code) or _OPEN in text or line.endswith(tuple(" '([<>=:“‘"))


class AnswerStream:
    """Streams a reply piece by piece, without its reasoning, and up to the tag `until`."""

    def __init__(self, ctx: Context, until: str = "") -> None:
        self._ctx, self._until = ctx, until
        self._pieces: list[str] | None = []  # until the first closing tag has come
        self._start = self._tail = self._held = ""
        self._is_thinking: bool | None = None
        self._has_begun = self._has_ended = False

    def show(self, piece: str) -> bool:
        if self._pieces is None:
            self._pass_on(piece if self._has_begun else piece.lstrip())
            return False
        self._pieces.append(piece)
        self._tail = self._tail[-len(_CLOSE) :] + piece
        if _CLOSE in self._tail:
            text, self._pieces = "".join(self._pieces), None
            if (answer := split_thinking(text)[1]) != text or self._is_thinking is None:
                self._ctx.restart_stream()  # what was shown has turned out to be reasoning
                self._held, self._has_begun, self._has_ended, piece = "", False, False, answer
            self._pass_on(piece)
        elif self._is_thinking is None:
            self._start = (self._start + piece).lstrip()
            if not _OPEN.startswith(self._start):
                self._is_thinking = self._start.startswith(_OPEN)
                self._pass_on("" if self._is_thinking else "".join(self._pieces))
        elif not self._is_thinking:
            self._pass_on(piece)
        return False  # it never has enough

    def _pass_on(self, text: str) -> None:
        if self._has_ended or not text:
            return
        self._has_begun = True
        if self._until:
            text, tag, _ = (self._held + text).partition(self._until)
            self._has_ended, self._held = bool(tag), ""
            before, bracket, rest = text.rpartition("<")
            if bracket and self._until.startswith(bracket + rest):
                text, self._held = before, bracket + rest
        self._ctx.stream(text)


def parse_arguments(text: str) -> dict[str, Any] | str:
    """A call's arguments, or their text if it is not a JSON object. Nothing is repaired."""
    value: Any = text.strip() or "{}"
    try:
        for _ in range(2):  # some servers encode them twice
            value = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return text
    if value is None:
        return {}
    return value if isinstance(value, dict) else text
