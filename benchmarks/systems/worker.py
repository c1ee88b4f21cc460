"""Times one system, in a process of its own, and prints the seconds last.

Run: python -m benchmarks.systems.worker SYSTEM WORKLOAD
"""

import time

BEGAN = time.perf_counter()  # before the imports, which `start` counts

import asyncio  # noqa: E402
import gc  # noqa: E402
import importlib  # noqa: E402
import itertools  # noqa: E402
import statistics  # noqa: E402
import sys  # noqa: E402
from types import ModuleType  # noqa: E402

from benchmarks.systems.script import LEVELS, ROOT, ROUND, Ask, Script, calls  # noqa: E402

LOOP_TURNS, LOOP_RUNS, LONG_TURNS = 10, 40, 200
FANOUT_RUNS, FANOUT_DELAY = 500, 0.05
GOALS = itertools.count(ROUND, ROUND)  # no two runs are alike, or a store could share their rows


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise SystemExit(f"Expected {wanted!r:.200}, but got {found!r:.200}.")


async def count_down(ask: Ask, turns: int, runs: int = 1) -> float:
    """The seconds that some runs take together, with their answers and their calls checked."""
    goals = list(itertools.islice(GOALS, runs))
    calls.clear()
    began = time.perf_counter()
    answers = await asyncio.gather(*(ask(str(goal + turns)) for goal in goals))
    seconds = time.perf_counter() - began
    expect(answers, list(map(str, goals)))
    expect(dict(calls), {"model": runs * (turns + 1), "tool": runs * turns})
    return seconds


async def warmed_up(system: ModuleType, script: Script) -> Ask:
    ask = await system.agent(script)
    await count_down(ask, 2)
    gc.collect()
    return ask


async def loop(system: ModuleType) -> float:
    ask = await warmed_up(system, Script())
    return statistics.mean([await count_down(ask, LOOP_TURNS) for _ in range(LOOP_RUNS)])


async def long(system: ModuleType) -> float:
    return await count_down(await warmed_up(system, Script()), LONG_TURNS)


async def fanout(system: ModuleType) -> float:
    return await count_down(await warmed_up(system, Script(FANOUT_DELAY)), 1, FANOUT_RUNS)


async def tree(system: ModuleType) -> float:
    await warmed_up(system, Script())
    calls.clear()
    leaf, began = ROOT + "_7" * LEVELS, time.perf_counter()
    ask = await system.tree(Script())  # named, so that it is not freed while the clock runs
    answer = await ask(leaf)
    seconds = time.perf_counter() - began
    expect(answer, f"Handled by {leaf}")
    expect(dict(calls), {"model": 2 * LEVELS + 1})
    return seconds


async def start(system: ModuleType) -> float:
    await count_down(await system.agent(Script()), 1)
    return time.perf_counter() - BEGAN


WORKLOADS = {each.__name__: each for each in (start, loop, long, fanout, tree)}


async def main(name: str, workload: str) -> None:
    system = importlib.import_module(f"benchmarks.systems.{name}")
    seconds = await WORKLOADS[workload](system)
    if close := getattr(system, "close", None):
        await close()
    print(seconds)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
