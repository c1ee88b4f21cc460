"""A long-lived process keeps nothing of the runs that nobody holds."""

import gc
import sys

import pytest

from oxynb import MAS, Agent, Bank, Budget, Context, FunctionLLM, Tool, ToolCall

WARMING, MEASURED = 50, 400


async def note(ctx: Context, number: int) -> int:
    ctx.request["seen"] = [number]
    ctx.app["last"] = number
    if number % 10 == 0:
        raise ValueError("a round number")
    return number


async def script(messages, tools):
    last = messages[-1]
    if last["role"] == "tool":
        return last["content"]
    return ToolCall("note", {"number": int(last["content"])})


@pytest.mark.parametrize("stored", [False, True], ids=["in memory", "with a bank"])
def test_memory_stays_flat_over_many_runs(tmp_path, stored):
    mas = MAS(
        FunctionLLM("default", script),
        Tool(note, timeout=60, max_concurrency=2),
        Agent("clerk", uses=["note"], prompt="You take notes.", aspects=[Budget(calls=9)]),
        bank=Bank(tmp_path) if stored else None,
    )
    mas.subscribe(lambda event: None)

    def blocks_after(runs):
        for number in range(runs):
            assert mas.run("clerk", str(number)).status == "done"
        gc.collect()
        return sys.getallocatedblocks()

    before = blocks_after(WARMING)
    # A run that was kept would hold about a hundred blocks.
    assert blocks_after(MEASURED) - before < 3 * MEASURED
