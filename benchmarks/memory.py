"""A kernel's memory over many runs, which all go to its bank.

Run: python -m benchmarks.memory. Each way of starting runs gets a new kernel.
"""

import tempfile
from pathlib import Path
from typing import NamedTuple

import psutil
from jupyter_client.manager import start_new_kernel

READINGS, STEP = 5, 2_000
SETUP = f"""
%load_ext oxynb
import sys; sys.path.append({str(Path(__file__).parents[1])!r})
import oxynb
from benchmarks.systems import ours, script, worker
mas = oxynb.current()
mas.add(*ours.counting(script.Script()))

def ask_anew(_=None):
    global question
    question = str(next(worker.GOALS) + 2)
    return question

get_ipython().events.register("pre_run_cell", ask_anew)
"""


class Way(NamedTuple):
    label: str
    cell: str  # always the same, as IPython keeps the source of every new one
    cells: int  # between two readings
    runs: int = STEP


WAYS = (
    Way("`mas.run` in a loop", f"for _ in range({STEP}): run = mas.run('counter', ask_anew())", 1),
    Way("A `%oxy run` cell each, with its widget", "%oxy run counter --input question", STEP),
    Way("As many cells that only print", "print(question)", STEP, runs=0),
)


def megabytes(way: Way, folder: str) -> list[float]:
    manager, client = start_new_kernel(cwd=folder)

    def execute(code: str) -> None:
        reply = client.execute_interactive(code, store_history=False, output_hook=lambda _: None)
        if reply["content"]["status"] != "ok":
            raise SystemExit(f"{code} failed: {reply['content']['evalue']}")

    try:
        execute(SETUP)
        kernel, found = psutil.Process(manager.provisioner.pid), []
        for _ in range(READINGS):
            for _ in range(way.cells):
                execute(way.cell)
            found.append(kernel.memory_info().rss / 1e6)
        execute(f"assert mas.bank.count(status='done') == {READINGS * way.runs}")
        return found
    finally:
        client.stop_channels()
        manager.shutdown_kernel()


if __name__ == "__main__":
    steps = (f"{STEP * reading:,}" for reading in range(1, READINGS + 1))
    print(f"| Resident MB, after so many | {' | '.join(steps)} |")
    print("|---" + "|---:" * READINGS + "|")
    for way in WAYS:
        with tempfile.TemporaryDirectory() as folder:
            sizes = (f"{size:.1f}" for size in megabytes(way, folder))
            print(f"| {way.label} | {' | '.join(sizes)} |")
