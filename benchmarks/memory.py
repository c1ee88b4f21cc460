"""A kernel's memory over many runs, which all go to its bank.

Run: python -m benchmarks.memory. Each way of starting runs gets a new kernel.
"""

import tempfile
from pathlib import Path

import psutil
from jupyter_client.manager import start_new_kernel

RUNS, READINGS = 10_000, 5
SETUP = f"""
%load_ext oxynb
import sys; sys.path.append({str(Path(__file__).parents[1])!r})
import oxynb
from benchmarks.systems import ours, script
mas = oxynb.current()
mas.add(*ours.counting(script.Script()))
asked = 0
def ask_anew(_):
    global asked, question
    asked += 1
    question = str(asked * script.ROUND + 2)
get_ipython().events.register("pre_run_cell", ask_anew)
"""
# The question changes and the cell does not, as IPython keeps the source of every new cell.
WAYS = {
    "`mas.run`": "run = mas.run('counter', question)",
    "`%oxy run`, with its widget": "%oxy run counter --input question -o run",
}


def readings(cell: str, folder: str) -> list[float]:
    """Resident megabytes, at even steps."""
    manager, client = start_new_kernel(cwd=folder)

    def execute(code: str) -> None:
        # IPython's own history of cells would grow.
        reply = client.execute_interactive(code, store_history=False, output_hook=lambda _: None)
        if reply["content"]["status"] != "ok":
            raise SystemExit(reply["content"]["evalue"])

    try:
        execute(SETUP)
        kernel, found = psutil.Process(manager.provisioner.pid), []
        for number in range(1, RUNS + 1):
            execute(cell)
            if number % (RUNS // READINGS) == 0:
                found.append(kernel.memory_info().rss / 1e6)
        execute(f"assert run.output == str({RUNS} * script.ROUND)")
        execute(f"assert mas.bank.count(status='done') == {RUNS}")
        return found
    finally:
        client.stop_channels()
        manager.shutdown_kernel()


if __name__ == "__main__":
    steps = (f"{RUNS * step // READINGS:,}" for step in range(1, READINGS + 1))
    print(f"| Megabytes, after so many runs | {' | '.join(steps)} |")
    print("|---" + "|---:" * READINGS + "|")
    for way, cell in WAYS.items():
        with tempfile.TemporaryDirectory() as folder:
            print(f"| {way} | {' | '.join(f'{size:.1f}' for size in readings(cell, folder))} |")
