"""What a turn costs, in time and in the bank, as a run gets longer.

Run: python -m benchmarks.growth.
"""

import asyncio
import tempfile

from benchmarks.systems.ours import asking, counting
from benchmarks.systems.script import Script
from benchmarks.systems.worker import count_down
from oxynb import Bank

TURNS, ROUNDS = (200, 2_000), 3


async def in_memory(turns: int) -> float:
    ask = asking(counting(Script()), "counter")
    await count_down(ask, 2)
    return await count_down(ask, turns)


async def in_a_bank(turns: int) -> tuple[float, int]:
    """The seconds, and the bytes by which the database grew, with its indexes."""
    with tempfile.TemporaryDirectory() as folder:
        bank = Bank(folder)
        ask = asking(counting(Script(), bank=bank), "counter")
        await count_down(ask, 2)
        before = bank._database.size()
        seconds = await count_down(ask, turns)
        return seconds, bank._database.size() - before


async def main() -> None:
    print(
        "| Turns | A turn, in memory | A turn, with a bank | Bytes a turn | The run in the bank |"
    )
    print("|---:" * 5 + "|")
    for turns in TURNS:
        traced = min([await in_memory(turns) for _ in range(ROUNDS)])
        stored, size = min([await in_a_bank(turns) for _ in range(ROUNDS)])
        times = f"{traced / turns * 1e6:.0f} µs | {stored / turns * 1e6:.0f} µs"
        print(f"| {turns:,} | {times} | {size / turns:,.0f} | {size / 1e6:.2f} MB |")


if __name__ == "__main__":
    asyncio.run(main())
