"""An agent's private notes. They are plain data in a scope, so forks and the bank keep them."""

from __future__ import annotations

import re
from collections.abc import MutableMapping, Sequence
from typing import Any

from oxynb.runtime.context import Context

MOST_NOTES = 100
LONGEST_NOTE = 1_000

_WISH = re.compile(r"\b(?:remember|forget|memor[iy]|notes?\b)", re.IGNORECASE)


def are_asked_for(*texts: str) -> bool:
    return any(map(_WISH.search, texts))


def _where(ctx: Context, agent: str) -> tuple[MutableMapping[Any, Any], str]:
    # What one user's session taught an agent must not reach another's.
    return ctx.app if ctx.run.session is None else ctx.session, f"notes:{agent}"


def read(ctx: Context, agent: str) -> list[str]:
    scope, key = _where(ctx, agent)
    kept = scope.get(key, [])
    return [*map(str, kept if isinstance(kept, (list, tuple)) else [kept])]


def change(ctx: Context, agent: str, remember: Sequence[str], forget: Sequence[str]) -> None:
    if remember or forget:
        scope, key = _where(ctx, agent)
        kept = [note for note in read(ctx, agent) if note not in forget]
        added = [note[:LONGEST_NOTE] for note in remember if note.strip()]
        scope[key] = [*dict.fromkeys(kept + added)][-MOST_NOTES:]
