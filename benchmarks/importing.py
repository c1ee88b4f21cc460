"""Importing tau-bench's 100 conversations, and then ten times as many.

Run: python -m benchmarks.importing [--data ../shared/data/tau-bench]
"""

import argparse
import contextlib
import json
import os
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from oxynb import Bank

TIMES = 10
TRIES = 3


def import_into_new_bank(source: Path, *, describe: bool = False) -> float:
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Bank(folder)) as bank:
        bank.check()  # so that making its tables does not flatter the ratio
        began = time.perf_counter()
        report = bank.import_traces(source)
        seconds = time.perf_counter() - began
        if describe:
            runs = bank.runs()
            kinds = Counter(node.kind for run in runs for node in run.nodes)
            print(report)
            print(f"{len(runs):,} runs, {kinds['llm']:,} model nodes, {kinds['tool']:,} tool nodes")
            print(f"Runs by score: {dict(Counter(run.score for run in runs))}")
            print(f"A second import: {bank.import_traces(source)}".partition("\n")[0])
    return seconds


def measure(source: Path) -> float:
    """The first try of all also pays for loading the readers."""
    tries = [import_into_new_bank(source, describe=not number) for number in range(TRIES)]
    print(f"{', '.join(f'{each:.2f}' for each in tries)} s (load {os.getloadavg()[0]:.1f})\n")
    return min(tries)


def varied(record: dict[str, Any], copy: int) -> dict[str, Any]:
    """With another first message, since the bank stores equal conversations only once."""
    first, *rest = record["traj"]
    return {**record, "traj": [{**first, "content": f"{copy}. {first['content']}"}, *rest]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data/tau-bench"))
    data = parser.parse_args().data
    once = measure(data)
    records = [each for file in data.glob("*.json") for each in json.loads(file.read_text())]
    with tempfile.TemporaryDirectory() as folder:
        larger = Path(folder) / "larger.json"
        larger.write_text(json.dumps([varied(r, copy) for copy in range(TIMES) for r in records]))
        print(f"{TIMES} times as much takes {measure(larger) / once:.1f} times as long.")


if __name__ == "__main__":
    main()
