"""How often the default local model makes the right calls, on BFCL.

Run: python -m benchmarks.tool_calling --data DIR SYSTEM
The system `pydantic-ai` needs: pip install "pydantic-ai-slim[openai]"
"""

import argparse
import contextlib
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks import bfcl
from tests.support.real_model import gguf, ollama_server

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
MAX_TOKENS = 400

Ask = Callable[[bfcl.Row], list[bfcl.Call]]

# The model's own chat template knows nothing of tools, so the peer is given the trained format.
TOOL_TEMPLATE = r"""{% if tools %}<|im_start|>system
PROMPT<|im_end|>
{% endif %}{% for message in messages %}<|im_start|>{{ message.role }}
{% if message.tool_calls %}<tool_call>[{% for call in message.tool_calls %}{"name": "{{
call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}{{
", " if not loop.last else "" }}{% endfor %}]</tool_call>{% else %}{{
message.content }}{% endif %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


def llama_server(threads: int, template: str = "") -> Any:
    """llama.cpp's own server with its own defaults, from the build that LocalLLM uses."""
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path, params.chat_template = str(gguf(MODEL)), template
    params.n_ctx, params.n_parallel, params.verbosity = 4096, 1, 1
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    return xllamacpp.Server(params)


def through_oxynb(model: Any) -> Ask:
    from oxynb import MAS

    mas = MAS(model)
    # Text is shown only once the model has chosen to answer, and the answer is not scored.
    mas.subscribe(lambda event: event.type == "streamed" and event.run.cancel())

    def ask(row: bfcl.Row) -> list[bfcl.Call]:
        messages = [{"role": "user", "content": row.question}]
        tools = [{"type": "function", "function": function} for function in row.functions]
        run = mas.start(model.name, {"messages": messages, "tools": tools}).wait()
        if run.status == "cancelled":
            return []
        return [(call.name, call.arguments) for call in run.output.tool_calls]

    return ask


@contextlib.contextmanager
def local(threads: int) -> Iterator[Ask]:
    from oxynb import LocalLLM

    yield through_oxynb(LocalLLM(model=gguf(MODEL), threads=threads, max_tokens=MAX_TOKENS))


@contextlib.contextmanager
def on_ollama(threads: int) -> Iterator[Ask]:
    from oxynb import OpenAILLM

    options = {"name": "smollm2:1.7b", "num_thread": threads, "repeat_penalty": 1}
    with (
        tempfile.TemporaryDirectory() as home,
        ollama_server(Path(home), gguf(MODEL), **options) as settings,
    ):
        settings["max_tokens"] = MAX_TOKENS
        yield through_oxynb(OpenAILLM("default", provider="ollama", **settings))


@contextlib.contextmanager
def pydantic_ai(threads: int) -> Iterator[Ask]:
    from pydantic_ai import Agent, DeferredToolRequests, ExternalToolset, ToolDefinition
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    from oxynb.llms.tool_formats import SMOLLM2_PROMPT

    prompt = SMOLLM2_PROMPT.replace("TOOLS", "{{ tools | tojson }}")
    server = llama_server(threads, TOOL_TEMPLATE.replace("PROMPT", prompt))
    provider = OpenAIProvider(base_url=f"{server.listening_address}/v1", api_key="none")
    agent = Agent(
        OpenAIChatModel("smollm2", provider=provider),
        output_type=[str, DeferredToolRequests],
        model_settings={"temperature": 0, "max_tokens": MAX_TOKENS},
    )

    def ask(row: bfcl.Row) -> list[bfcl.Call]:
        tools = [
            ToolDefinition(
                name=f["name"], description=f["description"], parameters_json_schema=f["parameters"]
            )
            for f in row.functions
        ]
        output = agent.run_sync(row.question, toolsets=[ExternalToolset(tools)]).output
        calls = () if isinstance(output, str) else output.calls
        return [(call.tool_name, call.args_as_dict()) for call in calls]

    yield ask


SYSTEMS = {"local": local, "ollama": on_ollama, "pydantic-ai": pydantic_ai}


def score(ask: Ask, row: bfcl.Row) -> bool:
    began, problem = time.perf_counter(), ""
    try:
        calls = ask(row)
    except Exception as error:  # no call was made, which is right where none is wanted
        calls, problem = [], f" ({error!r:.200})"
    right, seconds = bfcl.is_right(calls, row), time.perf_counter() - began
    shown = json.dumps(calls)
    print(f"{'✓' if right else '✗'} {row.id}, {seconds:.0f} s: {shown}{problem}", flush=True)
    return right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system", choices=SYSTEMS)
    parser.add_argument("--data", type=Path, required=True, help="the folder of BFCL's files")
    parser.add_argument("--rows", type=int, default=25, help="of each category")
    parser.add_argument("--skip", type=int, default=0, help="rows that an earlier run has done")
    parser.add_argument("--categories", nargs="+", default=bfcl.CATEGORIES)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--tuning", action="store_true", help="use the rows that are never scored")
    args = parser.parse_args()
    rows = {name: bfcl.rows(args.data, name, tuning=args.tuning) for name in args.categories}
    right = dict.fromkeys(rows, 0)
    with SYSTEMS[args.system](args.threads) as ask:
        for done in range(1, args.rows - args.skip + 1):  # in turns, so a short run is fair
            for category in rows:
                right[category] += score(ask, rows[category][args.skip + done - 1])
            shares = ", ".join(f"{name} {count}/{done}" for name, count in right.items())
            print(f"{shares}; mean {statistics.mean(right.values()) / done:.0%}", flush=True)


if __name__ == "__main__":
    main()
