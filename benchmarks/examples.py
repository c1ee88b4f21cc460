"""Routing CLINC150 requests to their 10 domains, with a small real model.

Run: python -m benchmarks.examples --data DIR [examples] [optimiser]
The folder holds train.csv and val.csv, with the columns text and domain.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any, Literal

from matplotlib.figure import Figure

from oxynb import MAS, Agent, Bank, Examples, OpenAILLM, OxyError, evaluate, optimize
from oxynb.datasets.dataset import Dataset
from tests.support.needs import ROOT
from tests.support.real_model import ollama_server

SIZES = (0, 50, 150, 500, 1500)
SCORED = 200
PROMPT = "Say which domain the user's request belongs to."


def learning_curve(mas: MAS, router: dict[str, Any], train: Dataset, scored: Dataset) -> None:
    model, copied = [], []
    for size in reversed(SIZES):
        examples = Examples(train[:size], k=4) if size else None
        mas.add(Agent("router", examples=examples, **router))
        model.insert(0, report := evaluate(mas, "router", scored, concurrency=2))
        print(f"{size} examples. {report}")
        if size:  # what the retrieval alone gives, with no model
            nearest = (report.run(row).node("router.examples").output[-1] for row in report.rows)
            pairs = zip(nearest, report.rows, strict=True)
            copied.insert(0, sum(found["output"] == row.expected for found, row in pairs) / SCORED)
            print(f"Copying the nearest example's label: {copied[0]:.1%}", flush=True)
    print(model[0].compare(model[-1]))

    axes = (figure := Figure(figsize=(6.4, 3.4), layout="constrained")).subplots()
    places = range(len(SIZES))
    lows, highs = ([100 * report.interval[end] for report in model] for end in (0, 1))
    axes.fill_between(places, lows, highs, color="#2f7fd1", alpha=0.15, linewidth=0)
    scores = [100 * report.score for report in model]
    axes.plot(places, scores, "o-", color="#2f7fd1", label="SmolLM2-135M, with its 95% interval")
    copied = [100 * share for share in copied]
    axes.plot(places[1:], copied, "s--", color="#8a8f98", label="Copying the nearest label")
    axes.set(xticks=places, xticklabels=[f"{size:,}" for size in SIZES], ylim=(0, 100))
    axes.set(xlabel="Examples to choose from", ylabel="Accuracy, %")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(ROOT / "docs/images/learning.png", dpi=110)


def optimised(mas: MAS, router: dict[str, Any], train: Dataset, scored: Dataset) -> None:
    mas.add(Agent("router", **router))
    parts = {"validation": train[60:85], "test": scored[:50]}
    try:
        print(optimize(mas, "router", train[:60], **parts, llm="writer", budget=220, concurrency=2))
    except OxyError as error:
        print(f"The optimiser stopped. {error}")


def main() -> None:
    parts = {"examples": learning_curve, "optimiser": optimised}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("parts", nargs="*", default=list(parts))
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as scratch,
        # A penalty on repeated words would count against the very labels that examples show.
        ollama_server(Path(scratch), repeat_penalty=1) as settings,
    ):
        bank = Bank(Path(scratch) / "bank", embedder=True)
        train, validation = (
            bank.import_dataset(name, args.data / f"{name}.csv", input="text", expected="domain")
            for name in ("train", "val")
        )
        domains = tuple(sorted({item.expected for item in train}))
        writer = OpenAILLM("writer", **settings | {"max_tokens": 200})
        mas = MAS(OpenAILLM("default", **settings), writer, bank=bank)
        router = {"prompt": PROMPT, "output": Literal[domains]}
        for name in args.parts:
            parts[name](mas, router, train.sample(SIZES[-1]), validation.sample(SCORED))


if __name__ == "__main__":
    main()
