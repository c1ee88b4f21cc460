"""An aspect with a name, for some components only."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from oxynb.runtime.context import Call
from oxynb.runtime.oxy import Aspect


@dataclass(eq=False)
class NamedAspect:
    """An aspect with a name, which wraps the calls chosen by `on`.

    `on` holds component names, and kinds such as "@tool". If it is empty, every call is wrapped.
    """

    name: str
    aspect: Aspect
    on: tuple[str, ...] = ()
    origin: str = ""  # the cell that defined it

    def __post_init__(self) -> None:
        self.after_cache = getattr(self.aspect, "after_cache", False)
        self.only_watches = getattr(self.aspect, "only_watches", False)
        self.masks = getattr(self.aspect, "masks", ())

    async def __call__(self, call: Call, proceed: Callable[[], Awaitable[Any]]) -> Any:
        named = call.ctx.expand(self.on)
        applies = not self.on or "*" in named or call.name in named or f"@{call.kind}" in named
        # A budget that a caller began already covers this call.
        if applies and not (self.after_cache and call.is_under(self.aspect)):
            return await self.aspect(call, proceed)
        return await proceed()

    def __str__(self) -> str:
        return f"aspect {self.name}  on {', '.join(self.on) or 'every call'}"
