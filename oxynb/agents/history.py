"""The messages of one agent's call, kept within a budget."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from oxynb.records.messages import FrozenDict, Messages
from oxynb.records.tokens import estimate, without_oldest

Message = Mapping[str, Any]

# Trimming well below the budget lets the next turns share one history, in the bank and in the
# server's own prompt cache.
TRIM_TO = 0.75


def _first_to_keep(earlier: Messages, room: int) -> int:
    """Where the end of a conversation that fits in so many tokens begins.

    It is rounded up, so that it stays put for many turns and then moves by about a quarter. It
    follows from the conversation alone, so a fork or another kernel finds the same place.
    """
    length = first = len(earlier)
    while first and (room := room - estimate([earlier[first - 1]])) >= 0:
        first -= 1
    if not first:
        return 0
    step = 1
    while 2 * step <= (length - first) // 3:
        step *= 2
    rounded = math.ceil(first / step) * step
    return next((at for at in range(rounded, length) if earlier[at]["role"] == "user"), length)


class History:
    """The prompt, the user's request and the latest round always stay. The rest go oldest first."""

    def __init__(
        self,
        prompt: str,
        earlier: Messages,
        request: FrozenDict,
        budget: int,
        *,
        summarised: bool = False,
    ) -> None:
        self.own = [request]  # this call's turns, untrimmed
        system = [FrozenDict(role="system", content=prompt)] if prompt else []
        turns, self._size = earlier.as_list(), estimate([*system, request])
        # A summary remembers where it has got to, so it needs no rule to find that place again.
        first = _first_to_keep(earlier, budget - self._size) if turns and not summarised else 0
        self._left_out, turns = turns[:first], turns[first:]
        self.messages = Messages([*system, *turns, request])
        self.budget, self._size = budget, self._size + estimate(turns)
        self._ids = {m["tool_call_id"] for m in turns if m.get("tool_call_id") is not None}
        self._rounds: dict[tuple[str, str, str], int | None] = {}  # in which each call was first

    def unique_id(self, call_id: str) -> str:
        number = len(self._ids)
        while not call_id or call_id in self._ids:
            # Counted, not random, so that the same run sends the same requests again.
            call_id, number = f"call_{len(self.messages)}_{number}", number + 1
        self._ids.add(call_id)
        return call_id

    def is_first_repeat(self, name: str, arguments: str, result: Any) -> bool:
        """Whether an earlier round had this call with this result. It is True once for each."""
        key, now = (name, arguments, result if type(result) is str else ""), len(self.own)
        if self._rounds.setdefault(key, now) in (now, None):
            return False
        self._rounds[key] = None
        return True

    def take_over(self, messages: list[FrozenDict]) -> None:
        """Add calls and results that the caller made, under ids of its own."""
        self._ids.update(m["tool_call_id"] for m in messages if m["role"] == "tool")
        self.add(messages)

    def add(self, messages: list[FrozenDict]) -> None:
        self.messages = self.messages.extended(messages)
        self.own += messages
        self._size += estimate(messages)

    def trim(self) -> Sequence[Message]:
        """Bring it within the budget, if it can be. Returns the messages that were dropped."""
        left_out, self._left_out = self._left_out, []
        if self._size <= self.budget:
            return left_out
        excess = math.ceil(self._size - self.budget * TRIM_TO)
        kept, dropped = without_oldest(self.messages[:], excess, self.own[0])
        if dropped:
            self.messages = Messages(kept)
            self._size -= estimate(dropped)
        return [*left_out, *dropped]

    def set_prompt(self, prompt: str) -> None:
        turns = self.messages[self.messages[0]["role"] == "system" :]
        self.messages = Messages([{"role": "system", "content": prompt}, *turns])
        self._size = estimate(self.messages)
