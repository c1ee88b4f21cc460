"""How soon a large bank answers the workbench, and in how much memory.

Run: python -m benchmarks.bank. Each query is asked in a new process, through the widget's own
request, which reads a page of runs and counts the matches.
"""

import asyncio
import json
import random
import resource
import subprocess
import sys
import tempfile
import time

from oxynb import MAS, Agent, Bank, FunctionLLM, Tool, ToolCall
from oxynb.views.workbench.browsing import Browsing
from tests.support.postgres import postgres_server

SIZES = (10_000, 100_000)
QUERIES = {
    "first page": {},
    "component and status": {"name": "agent3", "status": "failed"},
    "tag": {"tag": "trial"},
    "score": {"max_score": 0.5},
    "a rare word": {"text": "w4321x"},
    "a word in every run": {"text": "order"},
    "words and a filter": {"text": "order w7x", "status": "failed"},
}


def fill(bank: Bank, first: int, last: int) -> None:
    """Real runs of four calls. Their words are as unevenly spread as those of a language."""

    async def lookup(order: int) -> str:
        return f"Order {order} is on its way."

    async def script(messages: list[dict], tools: list[dict]) -> object:
        if messages[-1]["role"] == "tool":
            return messages[-1]["content"]
        number = int(messages[-1]["content"].split()[1])
        return ToolCall("lookup", {"order": number}) if number % 23 else 1 / 0

    agents = [Agent(f"agent{n}", uses=["lookup"], prompt="You track orders.") for n in range(10)]
    mas, chance = (
        MAS(FunctionLLM("default", script), Tool(lookup), *agents, bank=bank),
        random.Random(first),
    )

    async def batch(start: int) -> None:
        asked = (
            (
                f"agent{n % 10}",
                " ".join(
                    [f"Order {n}", *(f"w{int(20_000 ** chance.random())}x" for _ in range(12))]
                ),
            )
            for n in range(start, start + 500)
        )
        with bank.tagging("trial" if start % 5_000 == 0 else "usual"):
            runs = await asyncio.gather(*(mas.arun(*each) for each in asked))
        bank.annotate(runs[0], score=start % 1_000 / 500)

    for start in range(first, last, 500):
        asyncio.run(batch(start))


def ask(place: str) -> None:
    """The slowest of three answers to each query, once the bank is open."""
    service, slowest = Browsing(None, bank := Bank(place)), {}
    bank.datasets()
    for name, filters in QUERIES.items():
        for _ in range(3):
            began = time.perf_counter()
            page = service.runs(0, filters)
            slowest[name] = max(slowest.get(name, 0), time.perf_counter() - began)
        assert page.runs, name
    print(json.dumps([slowest, peak_megabytes()]))


def peak_megabytes() -> float:
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    with open("/proc/self/status") as status:  # noqa: PTH123  (getrusage counts the parent's too)
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1e3


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, postgres_server() as server:
        places = {"SQLite": folder, "PostgreSQL": server.new_database()}
        local, shared = map(Bank, places.values())
        for first, last in zip((0, *SIZES), SIZES, strict=False):
            fill(local, first, last)
            shared.merge(local)
            assert local.count() == shared.count() == last
            for name, place in places.items():
                command = [sys.executable, "-m", "benchmarks.bank", place]
                slowest, memory = json.loads(subprocess.check_output(command))
                times = ", ".join(
                    f"{query} {seconds * 1000:.0f} ms" for query, seconds in slowest.items()
                )
                print(f"{name}, {last:,} runs: {times}; {memory:.0f} MB at most", flush=True)
        shared.close()


if __name__ == "__main__":
    ask(sys.argv[1]) if len(sys.argv) > 1 else main()
