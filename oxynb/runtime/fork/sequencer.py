"""Makes concurrent tasks take their turns in a recorded order."""

from __future__ import annotations

import asyncio
import heapq
import math
from collections.abc import Callable, Iterable

from oxynb.base import threads


class Sequencer:
    """Each tick waits for the earlier ones. One that nobody comes for is given up in time."""

    def __init__(self, ticks: Iterable[float], patience: Callable[[float], float]) -> None:
        self._order = sorted(ticks)  # and so a heap
        self._pending = set(self._order)
        self._patience = patience
        self._waiting: dict[float, asyncio.Future[None]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._missed = 0  # in a row. Each makes it likelier that the next will not come either.

    async def take(self, tick: float | None) -> None:
        if tick is None:
            return
        if tick not in self._pending:
            if not (self._order and self._order[0] < tick):
                return
            # Nothing waited for this one, but it must not overtake what came before it.
            self._pending.add(tick)
            heapq.heappush(self._order, tick)
        self._missed = 0
        try:
            if tick != self._order[0]:
                self._waiting[tick] = turn = threads.loop().create_future()
                if self._timer is None:
                    self._advance()
                await turn
        finally:
            self._waiting.pop(tick, None)
            self.give_up([tick])

    async def pass_after(self, tick: float) -> None:
        """Wait until this tick, and all before it, have had their turn."""
        tick += 0.5
        while tick in self._pending:  # another task waits there
            tick = math.nextafter(tick, math.inf)
        await self.take(tick)

    def give_up(self, ticks: Iterable[float | None]) -> None:
        for tick in ticks:
            if tick not in self._waiting:
                self._pending.discard(tick)
        if self._order and self._order[0] not in self._pending:
            self._advance()

    def _advance(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        while self._order and self._order[0] not in self._pending:
            heapq.heappop(self._order)
        if not self._waiting:
            return
        due = self._order[0]
        if due in self._waiting:
            threads.resolve(self._waiting[due])
        else:
            seconds = self._patience(due) * 0.25**self._missed
            self._timer = threads.loop().call_later(seconds, self._miss, due)

    def _miss(self, tick: float) -> None:
        self._missed += 1
        self.give_up([tick])
