"""Routing CLINC150 requests to their 150 intents with a small real model: flat, and by domain.

Run: python -m benchmarks.intents --data DIR [--rows N]
The folder holds train.csv and val.csv, with the columns text, domain and intent.
"""

import argparse
import csv
import os
import random
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Literal

from oxynb import MAS, Agent, Bank, Examples, OpenAILLM, evaluate
from oxynb.datasets.dataset import Dataset
from oxynb.evolve.report import Report
from oxynb.flows.hierarchy import hierarchy
from tests.support.real_model import ollama_server

EXAMPLES_EACH = 10
PROMPT = "Say which category the user's request belongs to."

Row = dict[str, str]


def some_of_each(file: Path, count: int) -> list[Row]:
    by_intent = defaultdict[str, list[Row]](list)
    with file.open(encoding="utf-8", newline="") as lines:
        for row in csv.DictReader(lines):
            row["path"] = f"{row['domain']} > {row['intent']}"
            by_intent[row["path"]].append(row)
    chance = random.Random(0)
    return [row for path in sorted(by_intent) for row in chance.sample(by_intent[path], count)]


def measure(mas: MAS, title: str, scored: Dataset, domains: dict[str, str]) -> Report:
    started = time.monotonic()
    # All at once, so that calls with one prompt come together and the server can reuse it.
    report = evaluate(mas, "router", scored, concurrency=len(scored), progress=False)
    usages = [report.run(row).usage for row in report.rows]
    near = sum(domains.get(row.output) == domains[row.expected] for row in report.rows)
    low, high = report.interval
    print(
        f"{title}: intent {report.score:.1%} ({low:.1%} to {high:.1%}), "
        f"domain {near / len(scored):.1%}, {len(report.failures)} failed, "
        f"{len({row.output for row in report.rows})} different answers; a request takes "
        f"{sum(usage.input_tokens for usage in usages) / len(scored):.0f} tokens in and "
        f"{sum(usage.output_tokens for usage in usages) / len(scored):.0f} out; "
        f"{time.monotonic() - started:.0f} s at load {os.getloadavg()[0]:.1f}",
        flush=True,
    )
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--rows", type=int, default=150, metavar="N")
    parser.add_argument("--examples", type=int, nargs="+", default=(0, 4), metavar="K")
    parser.add_argument("--repeat-penalty", type=float, metavar="N", help="(default: Ollama's)")
    args = parser.parse_args()
    train = some_of_each(args.data / "train.csv", EXAMPLES_EACH)
    validation = some_of_each(args.data / "val.csv", 1)[: args.rows]
    domains = {row[column]: row["domain"] for row in train for column in ("intent", "path")}
    paths, intents = (sorted({row[column] for row in train}) for column in ("path", "intent"))

    decoding = {"repeat_penalty": args.repeat_penalty} if args.repeat_penalty else {}
    with (
        tempfile.TemporaryDirectory() as scratch,
        ollama_server(Path(scratch), **decoding) as settings,
    ):
        bank = Bank(Path(scratch) / "bank", embedder=True)
        model = OpenAILLM("default", **settings, max_concurrency=2)
        for k in sorted(args.examples):
            for shape, column in (("Flat", "intent"), ("Hierarchy", "path")):
                known, scored = (
                    bank.import_dataset(f"{name}_{column}", rows, input="text", expected=column)
                    for name, rows in (("train", train), ("val", validation))
                )
                shared = {"prompt": PROMPT, "examples": Examples(known, k=k) if k else None}
                mas = MAS(model, bank=bank)
                if shape == "Flat":
                    mas.add(Agent("router", output=Literal[tuple(intents)], **shared))
                else:
                    mas.add(*hierarchy(paths, "router", **shared))
                report = measure(mas, f"{shape}, {k} examples", scored, domains)
        if not k:
            return
        nearest = (report.run(row).node("router.examples#1").output[-1] for row in report.rows)
        pairs = zip(nearest, report.rows, strict=True)
        copied = sum(found["output"] == row.expected for found, row in pairs) / len(scored)
        print(f"Copying the nearest example's intent, with no model: {copied:.1%}")


if __name__ == "__main__":
    main()
