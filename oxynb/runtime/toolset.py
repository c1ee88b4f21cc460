"""Components that come as a group, such as an MCP server's tools."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from oxynb.base.errors import InvalidValue
from oxynb.runtime.oxy import Oxy

if TYPE_CHECKING:
    from oxynb.runtime.context import Context


class Toolset(Oxy):
    """A group of tools under one name.

    Adding it to a MAS defines all its members. Listing its name in `uses` permits them all.
    """

    kind = "toolset"

    def __init__(self, name: str, members: Iterable[Oxy], *, description: str = "") -> None:
        super().__init__(name, description=description)
        self.members = tuple(members)

    async def execute(self, ctx: Context, input: Any) -> Any:
        names = ", ".join(member.name for member in self.members[:20])
        raise InvalidValue(f"{self.name!r} is a set of tools. Call one of them: {names}.")

    def details(self) -> dict[str, str]:
        return {"tools": ", ".join(m.name + " (asks first)" * m.confirm for m in self.members)}
