"""Blame on real failures of a small local model, in a shop that reads orders and answers them.

Run: python -m benchmarks.blame_local [better] [again]
"""

import argparse
import itertools
import random
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from oxynb import MAS, Agent, Context, LocalLLM, Run, Tool, Workflow, blame
from tests.support.real_model import MODEL, gguf

BETTER = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
PRICES = {"lamp": 17, "chair": 43, "desk": 121, "shelf": 29}
NUMBERS = {2: "two", 3: "three", 4: "four", 5: "five", 6: "six", 7: "seven"}
FORMS = (
    "Please send me {count} {item}s.",
    "I would like to order {word} {item}s for my office.",
    "We have {other_count} {other}s already. Now we need {count} {item}s.",
    "Can I get {count} {item}s by the {day}th?",
    "Not the {other}, sorry. I want the {item}, {word} of them.",
)


class Order(NamedTuple):
    text: str
    item: str
    count: int


def orders() -> Iterator[Order]:
    dice = random.Random(0)
    for form in itertools.cycle(FORMS):
        (item, other), (count, extra) = dice.sample([*PRICES], 2), dice.sample([*NUMBERS], 2)
        words = {"word": NUMBERS[count], "day": dice.randint(11, 19), "other_count": extra}
        yield Order(form.format(item=item, count=count, other=other, **words), item, count)


def shop(model: str, temperature: float, threads: int | None) -> MAS:
    def total(item: str, count: int) -> int:
        return PRICES[item] * count

    async def answer(ctx: Context, order: str) -> Any:
        item, count = await ctx.gather(ctx.call("item", order), ctx.call("count", order))
        dollars = await ctx.call("total", item=item, count=count)
        return await ctx.call("writer", f"The order costs {dollars} dollars.")

    settings: dict[str, Any] = {"max_tokens": 40, "threads": threads, "context": 512}
    return MAS(
        LocalLLM("default", model=gguf(model), temperature=temperature, **settings),
        LocalLLM("better", model=gguf(BETTER), **settings),
        Agent("item", prompt="Which item does the customer want now?", output=Literal[*PRICES]),
        Agent("count", prompt="How many does the customer want now?", output=int),
        Agent("writer", prompt="Tell the customer what the order costs, in one short sentence."),
        Tool(total, repeatable=True),
        Workflow("shop", answer, uses=["item", "count", "total", "writer"]),
    )


def misread(run: Run, order: Order) -> list[str]:
    """The agents that got the order wrong. If neither did, it was the writer."""
    said = {node.name: node.output for node in run.nodes if node.kind == "agent"}
    return [n for n in ("item", "count") if said.get(n) != getattr(order, n)] or ["writer"]


def measure(mas: MAS, failures: int, llm: str | None) -> None:
    outcomes, forks, seconds, agreed, runs = Counter[str](), [], [], 0, 0
    for order in orders():
        run, expected, runs = (
            mas.run("shop", order.text),
            PRICES[order.item] * order.count,
            runs + 1,
        )
        began = time.perf_counter()
        verdict = blame(mas, run, expected=expected, scorer="contains", llm=llm, progress=False)
        if verdict.outcome == "passes":
            continue
        seconds.append(time.perf_counter() - began)
        forks.append(len(verdict.trials))
        outcomes[verdict.outcome] += 1
        agreed += bool(verdict.nodes) and set(misread(run, order)) <= set(verdict.components)
        found = f"{verdict.outcome} {verdict.components}, where {misread(run, order)} erred"
        print(f"{order.text} {found}: {forks[-1]} forks, {seconds[-1]:.0f} s", flush=True)
        if len(forks) == failures:
            break
    print(f"{failures} failures in {runs} runs: {dict(outcomes)}.")
    print(f"{agreed} verdicts name every agent that misread the order, or else the writer.")
    for what, figures in (("Forks", forks), ("Seconds", seconds)):
        print(f"{what}: median {statistics.median(figures):.0f}, most {max(figures):.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["better", "again"])
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--failures", type=int, default=20)
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    for part in args.parts:
        temperature, llm = {"better": (0.0, "better"), "again": (0.7, None)}[part]
        print(f"\n{args.model} at temperature {temperature}, with llm={llm!r}")
        measure(shop(args.model, temperature, args.threads), args.failures, llm)


if __name__ == "__main__":
    main()
