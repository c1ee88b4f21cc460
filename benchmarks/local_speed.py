"""A five-turn run on the default local model beside llama.cpp's own server, a fork, and Stop.

Run: python -m benchmarks.local_speed [--threads N]
The server is the build that LocalLLM uses. Each try has new ones, so no prompt is cached before.
"""

import argparse
import contextlib
import json
import statistics
import time
import urllib.request
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import psutil

from benchmarks import student_questions
from benchmarks.tool_calling import MODEL, llama_server
from oxynb import MAS, Agent, LocalLLM, Node, Run, Tool
from tests.support.real_model import gguf

REQUEST = (
    "Count the days from 2027-03-01 to 2027-03-15. Then multiply that by 6. Then add 15 to that. "
    "Then convert that many km to miles."
)
TURNS = 5

Complete = Callable[[str, int], None]


@contextlib.contextmanager
def on_oxynb(threads: int) -> Iterator[MAS]:
    tools = [Tool(function) for function in student_questions.TOOLS]
    model = LocalLLM(model=gguf(MODEL), threads=threads)
    yield MAS(model, Agent("helper", uses=[tool.name for tool in tools]), *tools)
    model.close()


@contextlib.contextmanager
def on_server(threads: int) -> Iterator[Complete]:
    url = (server := llama_server(threads)).listening_address

    def complete(prompt: str, tokens: int) -> None:
        body = {"prompt": prompt, "n_predict": tokens, "ignore_eos": True, "temperature": 0}
        urllib.request.urlopen(f"{url}/completion", json.dumps(body).encode()).read()

    yield complete
    del server


def turns_of(run: Run) -> list[Node]:
    turns = [node for node in run.nodes if node.kind == "llm"]
    if (prompts := [len(turn.prompts) for turn in turns]) != [1] * TURNS or run.status != "done":
        raise SystemExit(f"The run is {run.status}, with these prompts a turn: {prompts}")
    return turns


def same_prompts(run: Run) -> list[tuple[str, int]]:
    return [(turn.prompts[-1], turn.usage.output_tokens) for turn in turns_of(run)]


def usual_loop(run: Run) -> list[tuple[str, int]]:
    """One conversation that grows by each call and result, so that its start is always cached."""
    turns, results = turns_of(run), [node.output for node in run.nodes if node.kind == "tool"]
    prompt, asked = turns[0].prompts[0].removesuffix("<tool_call>["), []
    for turn, result in zip(turns, results, strict=False):
        (call,) = turn.output.tool_calls
        text = json.dumps([{"name": call.name, "arguments": call.arguments}])
        asked.append((prompt, tokens_of(written := f"<tool_call>{text}</tool_call>") + 1))
        prompt += (
            f"{written}<|im_end|>\n<|im_start|>tool\n{result}<|im_end|>\n<|im_start|>assistant\n"
        )
    return [*asked, (prompt, turns[-1].usage.output_tokens)]


def tokens_of(text: str) -> int:
    from tokenizers import Tokenizer

    return len(Tokenizer.from_pretrained(MODEL).encode(text).ids)


def seconds_to_stop(mas: MAS, request: str, *, writing: bool) -> float:
    """From Stop until no process of ours uses the CPU."""
    run = mas.start("default", request)
    while not (run.nodes and (run.nodes[0].streamed if writing else run.nodes[0].prompts)):
        time.sleep(0.01)
    time.sleep(1)
    if run.status != "running":
        raise SystemExit("The reply was over before Stop.")
    began = last_busy = time.perf_counter()
    run.cancel()
    used = cpu_seconds()
    while time.perf_counter() < last_busy + 1:
        time.sleep(0.02)
        if (now := cpu_seconds()) != used:
            used, last_busy = now, time.perf_counter()
    return last_busy - began


def cpu_seconds() -> float:
    total = 0.0
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:2])
    return total


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    began, result = time.perf_counter(), function(*arguments, **options)
    return time.perf_counter() - began, result


def one_try(threads: int) -> dict[str, float]:
    took: dict[str, float] = {}
    with on_oxynb(threads) as mas:
        took["oxynb"], run = timed(mas.run, "helper", REQUEST)
        same, plain = same_prompts(run), usual_loop(run)
        took["fork at the last turn"], fork = timed(
            lambda: mas.fork(run, "km_to_miles", output=99.9).wait()
        )
        if "99.9" not in fork.output:
            raise SystemExit(f"The fork answered {fork.output!r}.")
        story = "Write a very long story about a fox."
        took["Stop, as it writes"] = seconds_to_stop(mas, story, writing=True)
        took["Stop, as it reads"] = seconds_to_stop(mas, story * 300, writing=False)
    for name, asked in (("the same prompts", same), ("a plain loop", plain)):
        with on_server(threads) as complete:
            took[f"llama-server, {name}"] = sum(timed(complete, *each)[0] for each in asked)
    return took


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--tries", type=int, default=3)
    args = parser.parse_args()
    figures = defaultdict[str, list[float]](list)
    for _ in range(args.tries):
        print(took := one_try(args.threads), flush=True)
        for name, seconds in took.items():
            figures[name].append(seconds)
    for name, each in figures.items():
        print(f"{name}: {statistics.median(each):.2f} s ({min(each):.2f} to {max(each):.2f})")


if __name__ == "__main__":
    main()
