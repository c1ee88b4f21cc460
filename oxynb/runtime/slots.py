"""A component's limit on calls at one time."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from oxynb.base.errors import LimitError
from oxynb.runtime.timeouts import waiting

if TYPE_CHECKING:
    from oxynb.runtime.frame import Frame

# Each call that holds slots, with the other slots that calls below it are waiting for.
_awaited: dict[Frame, list[Slots]] = {}


class Slots:
    def __init__(self, count: int) -> None:
        self._count = count
        self._free = asyncio.Semaphore(count)
        self._holders: set[Frame] = set()

    @contextlib.asynccontextmanager
    async def held_by(self, frame: Frame) -> AsyncIterator[None]:
        if not self._holders.isdisjoint(frame.lineage()):  # recursion shares its caller's slot
            yield
            return
        if self._free.locked():
            await self._wait(frame)
        else:
            await self._free.acquire()
        self._holders.add(frame)
        _awaited[frame] = []
        try:
            yield
        finally:
            del _awaited[frame]
            self._holders.discard(frame)
            self._free.release()

    async def _wait(self, frame: Frame) -> None:
        holding = {caller: _awaited[caller] for caller in frame.lineage() if caller in _awaited}
        for awaited in holding.values():
            awaited.append(self)
        try:
            if holding and self.never_frees(frozenset()):
                holder = next(iter(holding))
                raise LimitError(
                    f"{holder.node.name!r} and {frame.node.name!r} wait for each other's "
                    "slots. Raise the max_concurrency of one, or remove it."
                )
            with waiting(frame):
                await self._free.acquire()
        finally:
            for awaited in holding.values():
                awaited.remove(self)

    def never_frees(self, assumed: frozenset[Slots]) -> bool:
        return self in assumed or (
            len(self._holders) == self._count
            and all(
                any(slots.never_frees(assumed | {self}) for slots in set(_awaited[holder]))
                for holder in self._holders
            )
        )
