"""Keeping a brief within its model's window. It is one message, which a model cannot trim."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from oxynb.llms.base import LLM
from oxynb.llms.window import SHORTEST_RESULT, SMALLEST_WINDOW, truncated
from oxynb.records.tokens import CHARACTERS_A_TOKEN, tokens_in
from oxynb.records.values import to_json
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Oxy

_MAY_BE_CUT = ("history", "conversation", "stages")


async def within_window(ctx: Context, model: Oxy, brief: dict[str, Any]) -> dict[str, Any]:
    """Its longest texts lose their ends, until it leaves half the window for the rest."""
    if not isinstance(model, LLM) or _tokens(brief) < SMALLEST_WINDOW // 2:
        return brief
    if (window := await model.context_window()) is None:
        return brief
    fitted, length = brief, window * CHARACTERS_A_TOKEN // 2
    while _tokens(fitted) > window // 2 and length > SHORTEST_RESULT:
        length = max(length * 3 // 4, SHORTEST_RESULT)
        fitted = brief | {key: _cut(brief[key], length) for key in _MAY_BE_CUT if key in brief}
    if to_json(fitted) != to_json(brief):
        ctx.note(
            f"Earlier results were cut to {length:,} characters each, to fit the model's window of "
            f"{window:,} tokens."
        )
    return fitted


def _tokens(brief: Mapping[str, Any]) -> int:
    return tokens_in(to_json(brief))


def _cut(value: Any, length: int) -> Any:
    if isinstance(value, Mapping):
        return {key: _cut(part, length) for key, part in value.items()}
    if isinstance(value, (list, tuple)):
        return [_cut(part, length) for part in value]
    return truncated(value, length) if isinstance(value, str) and len(value) > length else value
