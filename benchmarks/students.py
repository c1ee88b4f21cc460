"""How many questions, as students type them, end in the right answer on the default local model.

Run: python -m benchmarks.students [--tuning]
"""

import argparse
import re
import time
from collections import Counter

from benchmarks import student_questions as questions
from benchmarks.tool_calling import MODEL
from oxynb import MAS, Agent, LocalLLM, Tool
from tests.support.real_model import gguf

PROMPT = "You help students. Use your tools when they fit the question."


def has(answer: str, pattern: str) -> bool:
    """As a whole word or number, with or without commas for thousands."""
    plain = re.sub(r"(?<=\d),(?=\d{3})", "", answer)
    return bool(re.search(rf"(?<![\w.])(?:{pattern})(?!\d|\.\d*[1-9])", plain, re.IGNORECASE))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="the questions that are never scored")
    parser.add_argument("--kinds", nargs="+", default=["one", "two", "chain", "none"])
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    tools = [Tool(function) for function in questions.TOOLS]
    agent = Agent("helper", prompt=PROMPT, uses=[tool.name for tool in tools])
    mas = MAS(LocalLLM(model=gguf(MODEL), threads=args.threads), agent, *tools)
    right, asked = Counter[str](), Counter[str]()
    for kind, question, patterns in questions.FOR_TUNING if args.tuning else questions.SCORED:
        if kind not in args.kinds:
            continue
        began, run = time.perf_counter(), mas.start("helper", question).wait()
        answer = str(run.error or run.output)
        calls = [(node.name, node.input) for node in run.nodes if node.kind == "tool"]
        is_right = run.status == "done" and all(has(answer, each) for each in patterns)
        right[kind] += is_right
        asked[kind] += 1
        seconds, mark = time.perf_counter() - began, "✓" if is_right else "✗"
        print(f"{mark} {question} ({seconds:.0f} s)\n    {calls}\n    {answer!r}", flush=True)
    print(", ".join(f"{kind} {right[kind]}/{asked[kind]}" for kind in asked))
    print(f"{right.total()} of {asked.total()}")


if __name__ == "__main__":
    main()
