"""The time that watching adds to a call, beside OpenInference's instrumentor on the same agent.

Run: python -m benchmarks.watching. The model answers at once, in the same process.
"""

import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import httpx2
import openai

from benchmarks.systems.worker import expect

TURNS, RUNS, ROUNDS = 10, 15, 5
WAYS = ("bare", "watched", "watched, with a bank", "OpenInference")
PARAMETERS = {"type": "object", "properties": {"number": {"type": "integer"}}}
Ask = Callable[[str], str]


def model(request: httpx2.Request) -> httpx2.Response:
    """Counts down by calling the tool, and then answers."""
    number = int(json.loads(request.content)["messages"][-1]["content"])
    function = {"name": "subtract", "arguments": json.dumps({"number": number})}
    calls = [{"id": f"call_{number}", "type": "function", "function": function}]
    said = {"content": None, "tool_calls": calls} if number % 100 else {"content": str(number)}
    ending = "tool_calls" if number % 100 else "stop"
    choice = {"index": 0, "message": {"role": "assistant", **said}, "finish_reason": ending}
    usage = {"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 25}
    head = {"id": f"reply_{number}", "object": "chat.completion", "created": 1, "model": "counter"}
    return httpx2.Response(200, json=head | {"choices": [choice], "usage": usage})


TRANSPORT = httpx2.MockTransport(model)
ADDRESS = {"base_url": "http://model.invalid/v1", "api_key": "none"}


def subtract(number: int) -> str:
    """Take one away."""
    return str(number - 1)


def plain_client() -> Ask:
    client = openai.OpenAI(**ADDRESS, http_client=httpx2.Client(transport=TRANSPORT))
    tools = [{"type": "function", "function": {"name": "subtract", "parameters": PARAMETERS}}]

    def ask(text: str) -> str:
        messages: list = [{"role": "user", "content": text}]
        while True:
            reply = client.chat.completions.create(model="counter", messages=messages, tools=tools)
            if not (said := reply.choices[0].message).tool_calls:
                return said.content
            result = subtract(**json.loads(said.tool_calls[0].function.arguments))
            answer = {"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": result}
            messages += [said.to_dict(), answer]

    return ask


def langgraph() -> Ask:
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    llm = ChatOpenAI(model="counter", **ADDRESS, http_client=httpx2.Client(transport=TRANSPORT))
    agent = create_agent(llm, [subtract])
    return lambda text: agent.invoke({"messages": [text]})["messages"][-1].text


def agents_sdk() -> Callable:
    import agents

    agents.set_trace_processors([])  # or it would upload its traces
    client = openai.AsyncOpenAI(**ADDRESS, http_client=httpx2.AsyncClient(transport=TRANSPORT))
    llm = agents.OpenAIChatCompletionsModel("counter", client)
    agent = agents.Agent("counter", model=llm, tools=[agents.function_tool(subtract)])

    async def ask(text: str) -> str:
        return (await agents.Runner.run(agent, text, max_turns=TURNS + 1)).final_output

    return ask


# With its instrumentor, and the calls of one run that both it and oxynb record.
AGENTS = {
    "openai": (plain_client, "openai.OpenAIInstrumentor", TURNS + 1),
    "LangGraph": (langgraph, "langchain.LangChainInstrumentor", 2 * TURNS + 1),
    "Agents SDK": (agents_sdk, "openai_agents.OpenAIAgentsInstrumentor", 2 * TURNS + 1),
}


def instrumented(instrumentor: str) -> Callable[[], int]:
    """Gives what counts the model and tool spans since it was last called."""
    import importlib

    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, kept = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(kept))
    module, name = instrumentor.split(".")
    package = importlib.import_module(f"openinference.instrumentation.{module}")
    getattr(package, name)().instrument(tracer_provider=provider)

    def count() -> int:
        kinds = [span.attributes["openinference.span.kind"] for span in kept.get_finished_spans()]
        kept.clear()
        return sum(kind in ("LLM", "TOOL") for kind in kinds)

    return count


def seconds_a_run(agent: str, way: str, folder: str) -> float:
    make, instrumentor, calls = AGENTS[agent]
    function, runner = make(), asyncio.Runner()
    count = instrumented(instrumentor) if way == "OpenInference" else lambda: calls

    def ask(text: str) -> str:
        return runner.run(result) if asyncio.iscoroutine(result := function(text)) else result

    if way.startswith("watched"):
        from oxynb import MAS, Bank, External

        mas, runs = MAS(External("x", function), bank=Bank(folder) if "bank" in way else None), []

        def ask(text: str) -> str:
            runs.append(mas.run("x", text))
            return runs[-1].output

        def count() -> int:
            return sum(node.kind in ("llm", "tool") for node in runs.pop().nodes)

    times = []
    for goal in range(100, 100 * (RUNS + 3), 100):
        began = time.perf_counter()
        answer = ask(str(goal + TURNS))
        times.append(time.perf_counter() - began)
        expect((answer, count()), (str(goal), calls))
    return statistics.median(times[2:])


def main() -> None:
    print("| Milliseconds | A bare call | Watching adds | With a bank | OpenInference adds |")
    print("|---|---:|---:|---:|---:|")
    for agent, (_, _, calls) in AGENTS.items():
        commands = [[sys.executable, "-m", "benchmarks.watching", agent, way] for way in WAYS]
        rounds = [[float(subprocess.check_output(c)) for c in commands] for _ in range(ROUNDS)]
        bare, *others = (min(each) / calls * 1e3 for each in zip(*rounds, strict=True))
        print(f"| {agent} | {bare:.2f} | " + " | ".join(f"{t - bare:.2f}" for t in others) + " |")


if __name__ == "__main__":
    if sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            print(seconds_a_run(*sys.argv[1:], scratch))
    else:
        main()
