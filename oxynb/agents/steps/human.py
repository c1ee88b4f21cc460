"""A person as an agent."""

from __future__ import annotations

from typing import Any, Unpack

from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Options, Oxy


class HumanAgent(Oxy):
    """You, as a member of a team or as an agent's tool. Each call pauses until you answer it."""

    kind = "agent"

    def __init__(self, name: str, **options: Unpack[Options]) -> None:
        options.setdefault("description", "A person, who can answer questions and review work.")
        super().__init__(name, **options)

    async def execute(self, ctx: Context, input: Any) -> Any:
        return await ctx.ask_person(input)

    def details(self) -> dict[str, str]:
        return {"pattern": "a person"}
