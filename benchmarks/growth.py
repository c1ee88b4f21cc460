"""Whether ten times the work costs about ten times as much, in CPU time and in the bank.

Run: python -m benchmarks.growth. It fails if anything costs over 15 times as much.
"""

import asyncio
import contextlib
import gc
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import NamedTuple

from benchmarks.systems.ours import asking, counting
from benchmarks.systems.script import Script
from benchmarks.systems.worker import count_down, expect
from oxynb import MAS, Agent, Bank, Context, FunctionLLM, Run, Tool, Workflow

TURNS, ROUNDS = (200, 2_000), 3
TIMES, MOST = 10, 15


class Cost(NamedTuple):
    seconds: float  # of CPU, in all threads
    bytes: int  # by which the database grew, with its indexes


class Meter:
    """A new bank, and the cost of what is done in `measuring`."""

    def __init__(self, folder: str) -> None:
        self.bank, self.cost = Bank(folder, embedder=False), Cost(0, 0)

    @contextlib.contextmanager
    def measuring(self) -> Iterator[None]:
        gc.collect()
        size, began = self.size(), time.process_time()
        yield
        self.cost = Cost(time.process_time() - began, self.size() - size)

    def size(self) -> int:
        return self.bank.database.size()


Workload = Callable[[Meter, int], Awaitable[None]]


async def turns_of_a_run(meter: Meter, turns: int) -> None:
    ask = asking(counting(Script(), bank=meter.bank), "counter")
    await count_down(ask, 2)
    with meter.measuring():
        await count_down(ask, turns)


async def turns_of_a_session(meter: Meter, turns: int) -> None:
    """Its history is full after 25 turns."""

    async def answer(messages: list[dict], tools: list[dict]) -> str:
        return "answer " * 100

    mas = MAS(FunctionLLM("default", answer), Agent("a", max_history=5_000), bank=meter.bank)
    await repeat(meter, turns, lambda turn: mas.arun("a", f"question {turn}", session="s"))


async def appends_to_a_list(meter: Meter, appends: int) -> None:
    async def note(ctx: Context, input: str) -> None:
        ctx.session.setdefault("log", []).append({"said": input})

    mas = MAS(Workflow("note", note), bank=meter.bank)
    await repeat(meter, appends, lambda n: mas.arun("note", f"{n} {'word ' * 40}", session="s"))


async def additions_to_a_dict(meter: Meter, additions: int) -> None:
    async def note(ctx: Context, input: int) -> None:
        ctx.session.setdefault("seen", {})[f"key {input}"] = f"{input} {'word ' * 40}"

    mas = MAS(Workflow("note", note), bank=meter.bank)
    await repeat(meter, additions, lambda n: mas.arun("note", n, session="s"))


async def repeat(meter: Meter, times: int, run: Callable[[int], Awaitable[Run]]) -> None:
    await run(times)
    with meter.measuring():
        for number in range(times):
            ended = await run(number)
            expect((ended.status, ended.warnings), ("done", []))


def wide(bank: Bank) -> MAS:
    async def slow(number: int) -> int:
        await asyncio.sleep(0.01)
        return number

    async def spread(ctx: Context, width: int) -> int:
        return len(await ctx.gather(ctx.call("slow", number=n) for n in range(width)))

    return MAS(Tool(slow), Workflow("spread", spread, uses=["slow"]), bank=bank)


async def parallel_calls(meter: Meter, width: int) -> None:
    await (mas := wide(meter.bank)).arun("spread", 1)
    with meter.measuring():
        expect((await mas.arun("spread", width)).output, width)


async def fork_of_parallel_calls(meter: Meter, width: int) -> None:
    run = await (mas := wide(meter.bank)).arun("spread", width)
    with meter.measuring():
        expect(mas.fork(run, width).wait().output, width)


async def runs(meter: Meter, count: int) -> None:
    ask = asking(counting(Script(), bank=meter.bank), "counter")
    await count_down(ask, 2)
    with meter.measuring():
        for _ in range(count):
            await count_down(ask, 2)


async def deletions(meter: Meter, count: int) -> None:
    """A tenth of the bank, one run at a time. So each must cost the same in a larger bank."""
    await count_down(asking(counting(Script(), bank=meter.bank), "counter"), 2, count * 10)
    doomed = meter.bank.runs()[::10]
    with meter.measuring():
        for run in doomed:
            meter.bank.delete(run)
    expect(meter.bank.count(), count * 9)
    meter.cost = meter.cost._replace(bytes=0)  # only pruning gives them back


WORKLOADS: dict[str, tuple[Workload, int]] = {
    "Turns of one run": (turns_of_a_run, TURNS[0]),
    "Turns of a session past `max_history`": (turns_of_a_session, 100),
    "Runs that each append to a list in a scope": (appends_to_a_list, 100),
    "Runs that each add to a dict in a scope": (additions_to_a_dict, 100),
    "Parallel calls": (parallel_calls, 200),
    "Parallel calls, forked": (fork_of_parallel_calls, 100),
    "Runs": (runs, 200),
    "Runs deleted one by one, from ten times as many": (deletions, 20),
}


async def cost_of(workload: Workload, size: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        meter = Meter(folder)
        with contextlib.closing(meter.bank):
            await workload(meter, size)
        return meter.cost


async def print_ratios() -> list[str]:
    """Returns the names of the workloads that grow too fast."""
    print("| Ten times the | From | CPU, ms | Times | The bank, kB | Times |")
    print("|---" + "|---:" * 5 + "|")
    misses = []
    for name, (workload, size) in WORKLOADS.items():
        # In turns, so that a busy spell of the machine does not fall on one size alone.
        rounds = [[await cost_of(workload, n) for n in (size, size * TIMES)] for _ in range(ROUNDS)]
        small, large = map(min, zip(*rounds, strict=True))
        cells = [name, f"{size:,}"]
        for before, after, unit in zip(small, large, (1e-3, 1e3), strict=True):
            shown = [f"{before / unit:,.0f} → {after / unit:,.0f}", f"{after / (before or 1):.1f}"]
            cells += shown if after else ["", ""]
            if after > MOST * before and name not in misses:
                misses.append(name)
        print(f"| {' | '.join(cells)} |", flush=True)
    return misses


async def print_long_runs() -> None:
    print(
        "| Turns | A turn, in memory | A turn, with a bank | Bytes a turn | The run in the bank |"
    )
    print("|---:" * 5 + "|")
    for turns in TURNS:
        traced = min([await in_memory(turns) for _ in range(ROUNDS)])
        stored, size = min([await in_a_bank(turns) for _ in range(ROUNDS)])
        times = f"{traced / turns * 1e6:.0f} µs | {stored / turns * 1e6:.0f} µs"
        print(f"| {turns:,} | {times} | {size / turns:,.0f} | {size / 1e6:.2f} MB |")


async def in_memory(turns: int) -> float:
    ask = asking(counting(Script()), "counter")
    await count_down(ask, 2)
    return await count_down(ask, turns)


async def in_a_bank(turns: int) -> tuple[float, int]:
    """The seconds by the clock, and the bytes."""
    with tempfile.TemporaryDirectory() as folder:
        meter = Meter(folder)
        ask = asking(counting(Script(), bank=meter.bank), "counter")
        await count_down(ask, 2)
        with meter.measuring():
            seconds = await count_down(ask, turns)
        return seconds, meter.cost.bytes


async def main() -> None:
    await print_long_runs()
    print()
    if misses := await print_ratios():
        sys.exit(f"Over {MOST} times the cost: {'; '.join(misses)}.")


if __name__ == "__main__":
    asyncio.run(main())
