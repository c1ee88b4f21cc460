"""Fine-tuning SmolLM2-135M-Instruct from a bank, by one call.

Run: python -m benchmarks.finetuning --data DIR [routing] [tools]
The folder holds CLINC150's train.csv and val.csv, with the columns text, domain and intent.
"""

import argparse
import csv
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Literal

from oxynb import MAS, Agent, Bank, FunctionLLM, LocalLLM, Reply, Tool, ToolCall, finetune, prompts
from oxynb.evolve.finetuning.settings import BASE
from oxynb.records.conversations import as_line

TRAINED, SCORED = 3_000, 500
APPROVED_RUNS = 150


def router_in(bank: Bank) -> MAS:
    domains = tuple(sorted({item.expected for item in bank.dataset("val")}))
    prompt = "Say which domain the user's request belongs to."
    router = Agent("router", prompt=prompt, output=Literal[domains])
    # The untrained model is little better than this, and would take as long again to measure.
    guesser = FunctionLLM("default", lambda messages, tools: domains[0])
    return MAS(guesser, router, bank=bank)


def routing(data: Path, scratch: Path) -> None:
    """Requests to their 10 domains."""
    bank = Bank(scratch / "routing")
    train, val = (
        bank.import_dataset(name, data / f"{name}.csv", input="text", expected="domain")
        for name in ("train", "val")
    )
    mas, scored = router_in(bank), val.sample(SCORED)
    proposal = finetune(mas, "router", train.sample(TRAINED), test=scored, batch_size=16)
    print(proposal.verdict, *proposal.remarks(), proposal.after, sep="\n", flush=True)
    proposal.accept()
    mas.close()
    again = f"from benchmarks.finetuning import *; after_restart({str(bank.path)!r})"
    subprocess.run([sys.executable, "-c", again], check=True)


def after_restart(path: str) -> None:
    mas = router_in(bank := Bank(path))
    for moment in ("In a new process", "After rolling back"):
        runs = [(mas.run("router", i.input), i.expected) for i in bank.dataset("val").sample(20)]
        right = sum(run.output == expected for run, expected in runs)
        print(f"{moment}, {runs[0][0].nodes[1].name!r} answers: {right} of {len(runs)} right.")
        if prompts(mas, "router:model").active.number > 1:
            prompts(mas, "router:model").roll_back()


def spell(word: str) -> str:
    """Spell a word."""
    return f"{word} is spelt {'-'.join(word)}."


def define(word: str) -> str:
    """Give a word's meaning."""
    return f"{word} is on page {len(word) * 37} of the dictionary."


def translate(language: str) -> str:
    """Open the translator."""
    return f"The translator is set to {language}."


def flip_coin() -> str:
    """Flip a coin."""
    return "It came up heads."


_WORD = r"""['"]?(?:the word )?['"]?(?!(?:the|that|this|it|word|a|an)\b)([a-z]+)['"]?"""
_LANGUAGES = "spanish|french|german|italian|russian|chinese|japanese|korean|dutch|portuguese"
_ARGUMENTS = {
    "spelling": ("spell", "word", rf"(?:spell|spelling (?:of|for)) {_WORD}$"),
    "definition": (
        "define",
        "word",
        rf"(?:define|(?:meaning|definition) of|does) {_WORD}( mean)?$",
    ),
    "translate": ("translate", "language", rf"(?:in|to|into) ({_LANGUAGES})\b"),
}


def right_calls(file: Path) -> dict[str, ToolCall]:
    """The tool follows from people's label, and its argument from a pattern, where one matches."""
    calls = {}
    with file.open(encoding="utf-8") as stream:
        for row in csv.DictReader(stream):
            if row["intent"] == "flip_coin":
                calls[row["text"]] = ToolCall("flip_coin")
            elif row["intent"] in _ARGUMENTS:
                tool, argument, pattern = _ARGUMENTS[row["intent"]]
                if found := re.search(pattern, row["text"]):
                    calls[row["text"]] = ToolCall(tool, {argument: found[1]})
    return calls


def tools(data: Path, scratch: Path) -> None:
    """A script stands in for the large model whose runs were approved."""
    calls = right_calls(data / "train.csv")

    def teacher(messages: list[dict[str, Any]], tools: list[Any]) -> Any:
        last = messages[-1]
        return last["content"] if last["role"] == "tool" else calls[last["content"]]

    bank, offered = Bank(scratch / "tools"), [*map(Tool, (spell, define, translate, flip_coin))]
    helper = Agent("helper", uses=[tool.name for tool in offered], prompt="Help with words.")
    mas = MAS(FunctionLLM("default", teacher), *offered, helper, bank=bank)
    for request in random.Random(0).sample(sorted(calls), APPROVED_RUNS):
        bank.annotate(mas.run("helper", request), score=1)
    mas.add(LocalLLM(model=BASE, max_tokens=64))  # so that "before" is the same model, untrained
    first_turns = [
        ([{"role": "user", "content": request}], Reply("", [call]))
        for request, call in right_calls(data / "val.csv").items()
    ]
    proposal = finetune(mas, "helper", test=first_turns, epochs=1)
    print(proposal.verdict, *proposal.remarks(), sep="\n")
    before, after = proposal.before.wrong_rows(), proposal.after.wrong_rows()
    print(f"Wrong calls, of {len(first_turns)}: {len(before)} before, and {len(after)} after.")
    for title, rows in (("Before", before[::5]), ("After", after)):
        for row in rows:
            print(f"  {title}: {as_line(row.input)!r} gave {row.error or as_line(row.output)!r}")
    proposal.accept()
    for row in proposal.after.rows[::12]:
        print(f"A whole run on {as_line(row.input)!r}: {mas.run('helper', row.input).output}")


def main() -> None:
    parts = {"routing": routing, "tools": tools}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="for banks, to carry on from")
    parser.add_argument("parts", nargs="*", default=list(parts))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in args.parts:
            began = time.monotonic()
            parts[part](args.data, args.keep or Path(scratch))
            print(f"{part} took {(time.monotonic() - began) / 60:.1f} minutes.", flush=True)


if __name__ == "__main__":
    main()
