"""The model, the tool and the tree of agents that every system is given."""

import asyncio
import json
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import NamedTuple

Ask = Callable[[str], Awaitable[str]]

PROMPT = "You count down with your tool."
ROUND = 10_000  # the model counts down to a multiple of this
NO_LIMIT = 1_000_000
ROOT, CHILDREN, LEVELS = "desk", 13, 3

calls = Counter[str]()


class Move(NamedTuple):
    """A model's wish to call a tool."""

    id: str
    name: str
    arguments: dict[str, object]

    @property
    def as_json(self) -> str:
        return json.dumps(self.arguments)


async def subtract(a: int, b: int) -> int:
    """Subtract b from a."""
    calls["tool"] += 1
    return a - b


class Script:
    """Decides from the last message alone, so that it costs the same at any length of history."""

    def __init__(self, delay: float = 0.0) -> None:
        self._delay = delay

    async def reply(self, last: str, tools: Iterable[str]) -> Move | str:
        calls["model"] += 1
        call_id = f"call_{calls['model']}"
        if self._delay:
            await asyncio.sleep(self._delay)
        if last.isdecimal():
            number = int(last)
            return Move(call_id, "subtract", {"a": number, "b": 1}) if number % ROUND else last
        if not last.startswith(ROOT):
            return last
        for name in tools:
            if f"{last}_".startswith(f"{name}_"):
                return Move(call_id, name, {"input": last})
        return f"Handled by {last}"


def branches(name: str = ROOT, levels: int = LEVELS) -> Iterator[tuple[str, list[str]]]:
    """Each agent's name with its children's, children first."""
    children = [f"{name}_{number}" for number in range(CHILDREN if levels else 0)]
    for child in children:
        yield from branches(child, levels - 1)
    yield name, children


def duty(name: str) -> str:
    return f"Handles the requests for {name}."
