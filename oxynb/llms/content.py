"""What some models write into a reply's text that does not belong there."""

from __future__ import annotations

import json
import re
from collections.abc import Container, Iterator
from typing import Any

from oxynb.core.context import Context
from oxynb.core.messages import ToolCall
from oxynb.core.services import restart_stream
from oxynb.llms.wire import parse_arguments

_OPEN, _CLOSE = "<think>", "</think>"
_TAGGED = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)
_WRAPPING = re.compile(r"\A(?:```(?:json)?|\[TOOL_CALLS\]|<\|python_tag\|>)|```\Z")


def split_thinking(text: str, *, final: bool) -> tuple[str, str]:
    """(reasoning, answer). Unless `final`, what may be the start of a tag is held back."""
    start = text.lstrip()
    thought, closed, answer = text.partition(_CLOSE)
    # Some chat templates open the tag themselves, so only its end comes from the model.
    if closed and (start.startswith(_OPEN) or (_OPEN not in thought and thought[-1:] != "`")):
        return thought.strip().removeprefix(_OPEN).strip(), answer.lstrip()
    if start.startswith(_OPEN):
        return start.removeprefix(_OPEN).strip(), ""
    if not final and _OPEN.startswith(start):
        return "", ""
    return "", text


class AnswerStream:
    """Streams a reply as it grows, without its reasoning, and up to the tag `until`."""

    def __init__(self, ctx: Context, until: str = "") -> None:
        self._ctx, self._until, self._shown = ctx, until, ""

    def show(self, text: str) -> bool:
        visible = split_thinking(text, final=False)[1]
        if self._until:
            visible = visible.partition(self._until)[0]
            before, bracket, rest = visible.rpartition("<")
            if bracket and self._until.startswith(bracket + rest):
                visible = before
        if not visible.startswith(self._shown):  # it has turned out to be reasoning
            restart_stream(self._ctx)
            self._shown = ""
        self._ctx.stream(visible[len(self._shown) :])
        self._shown = visible
        return False  # it never has enough


def written_calls(text: str, offered: Container[str]) -> list[ToolCall]:
    """The calls to offered tools that a reply spells out instead of making."""
    calls = []
    for value in _json_values(text):
        function = value.get("function", value) if isinstance(value, dict) else None
        if not isinstance(function, dict) or not isinstance(name := function.get("name"), str):
            return []
        if name not in offered or not function.keys() & {"arguments", "parameters"}:
            return []
        arguments = function.get("arguments", function.get("parameters"))
        calls.append(ToolCall(name, parse_arguments(json.dumps(arguments))))
    return calls


def _json_values(text: str) -> Iterator[Any]:
    for piece in _TAGGED.findall(text) or [_WRAPPING.sub("", text.strip())]:
        try:
            value = json.loads(piece)
        except ValueError:
            value = None
        yield from value if isinstance(value, list) else [value]
