import asyncio
import json
import time

import pandas as pd
import pytest

from oxynb import Agent, Breakpoint, Context, FunctionLLM, OxyError, Tool, ToolCall
from tests.support.parts import add, asks_for, calculator, until, with_flow


def paused_at(*breakpoints, mas=None):
    run = (mas or calculator()).start("calc", "?", breakpoints=breakpoints)
    return run, run.wait_for_pause(5)


def test_an_edited_input_runs_and_shows_in_the_agents_history():
    run, node = paused_at("add")
    assert (run.status, node.status, node.input) == ("paused", "paused", {"a": 2, "b": 3})
    run.resume(input={"a": 2, "b": "40"})
    assert (run.wait(5).output, node.edited, node.input) == ("42", True, {"a": 2, "b": 40})
    asked = run.nodes[-1].input.messages[-2]["tool_calls"][0]["function"]
    assert json.loads(asked["arguments"]) == {"a": 2, "b": 40}


def test_an_output_given_before_a_call_replaces_it():
    ran = []
    mas = calculator(tools=[Tool(lambda a, b: ran.append(1), name="add")])
    run, _ = paused_at("add", mas=mas)
    run.resume(output=None)
    assert (run.wait(5).output, ran) == ("null", [])


def test_after_a_call_its_output_shows_and_can_be_edited():
    run, node = paused_at("add", "add:after")
    run.resume()
    assert (run.wait_for_pause(5).phase, node.output) == ("after", 5)
    run.resume(output=7)
    assert (run.wait(5).output, node.output, node.edited) == ("7", 7, True)


@pytest.mark.parametrize("edit", [{"input": {"a": "x", "b": 1}}, {"input": 3}, {"output": "x"}])
def test_an_edit_of_the_wrong_type_is_refused_and_the_call_stays_paused(edit):
    run, node = paused_at("add")
    with pytest.raises(ValueError, match="'add'"):
        run.resume(**edit)
    assert (node.status, node.edited) == ("paused", False)
    run.resume()
    assert run.wait(5).output == "5"


def test_a_call_can_be_made_to_fail():
    run, node = paused_at("add")
    run.resume(error=TimeoutError("too slow"))
    assert run.wait(5).output == "Error: TimeoutError: too slow"
    assert (node.status, node.edited) == ("failed", True)


def test_a_models_request_and_reply_can_be_edited():
    run, _ = paused_at("fake")
    run.resume(output=ToolCall("mul", {"a": 6, "b": 7}))
    node = run.wait_for_pause(5)
    assert node.input.messages[-1]["content"] == "42"
    run.resume(input=[{"role": "tool", "content": "other"}])
    assert run.wait(5).output == "other"


def test_parallel_pauses_are_handled_one_by_one():
    mas = calculator(ToolCall("add", {"a": 1, "b": 1}), ToolCall("add", {"a": 2, "b": 2}))
    run, _ = paused_at("add", mas=mas)
    first, second = until(lambda: len(run.paused) == 2 and run.paused)
    with pytest.raises(OxyError, match="node="):
        run.resume(output=0)
    run.resume(output=9, node=second.id)
    assert (run.status, run.paused) == ("paused", [first])
    run.resume(node=first)
    assert run.wait(5).output == "2 | 9"


def test_paused_time_counts_against_no_timeout():
    async def main(ctx, input):
        await ctx.call("add", a=1, b=1)
        ctx.note("got past the pause")
        await asyncio.sleep(30)

    mas = with_flow(main, Tool(add, timeout=0.5), flow_options={"timeout": 0.5})
    run = mas.start("main", breakpoints=["add"])
    run.wait_for_pause(5)
    time.sleep(0.8)
    run.resume()
    assert "'main' timed out" in run.wait(5).error
    assert run.nodes[0].notes == ("got past the pause",)
    assert [[delay.reason for delay in node.delays] for node in run.nodes] == [["paused"]] * 2


def nested():
    mas = calculator()
    boss = FunctionLLM("boss", asks_for(ToolCall("calc", {"input": "x"})))
    mas.add(boss, Agent("master", llm="boss", uses=["calc"]))
    return mas


@pytest.mark.parametrize(
    ("start", "how", "stops"),
    [
        ("calc", "into", ["fake before", "add before", "fake before", "boss before"]),
        ("calc", "over", ["boss before"]),
        ("add", "over", ["fake before", "boss before"]),
        ("add", "out", ["calc after", "master after"]),
    ],
)
def test_stepping(start, how, stops):
    run = nested().start("master", "?", breakpoints=[start])
    run.wait_for_pause(5)
    for stop in stops:
        run.step(how)
        node = run.wait_for_pause(5)
        assert f"{node.name} {node.phase}" == stop
    run.step(how)
    assert run.wait(5).output == "5"


@pytest.mark.parametrize(
    ("breakpoint", "stops"),
    [
        ("@tool", [1, 2, 3]),
        ("add if a > 2", [3]),
        ("add:after if output == 4 and request == {}", [2]),
        (Breakpoint("*", "after", lambda node: node.output == 2), [1]),
        ("add if missing", [1, 2, 3]),
    ],
    ids=str,
)
def test_breakpoints_by_kind_and_condition(breakpoint, stops):
    async def main(ctx, input):
        for n in (1, 2, 3):
            await ctx.call("add", a=n, b=n)

    run = with_flow(main, add).start("main", breakpoints=[breakpoint])
    for n in stops:
        assert run.wait_for_pause(5).input["a"] == n
        run.resume()
    assert run.wait(5).status == "done"


@pytest.mark.parametrize(
    ("breakpoint", "message"),
    [("ad", "mean 'add'"), ("add:aftr", "mean 'after'"), ("add if a >", "not a Python expression")],
)
def test_a_bad_breakpoint_is_refused(breakpoint, message):
    with pytest.raises(OxyError, match=message):
        calculator().start("calc", "?", breakpoints=[breakpoint])


def test_a_failed_call_can_be_retried_after_its_code_is_fixed():
    async def main(ctx, input):
        return await ctx.call("half", n=8)

    mas = with_flow(main, Tool(lambda n: n / 0, name="half"))
    run = mas.start("main", breakpoints=["*:error"])
    node = run.wait_for_pause(5)
    assert (node.name, node.phase, node.error.type) == ("half", "error", "ZeroDivisionError")
    mas.add(Tool(lambda n: n / 2, name="half"))
    run.retry()
    assert (run.wait(5).output, node.error) == (4, None)


def test_a_failure_pauses_only_where_it_begins():
    async def main(ctx, input):
        return await ctx.call("add", a="x", b=1)

    mas = with_flow(main, add)
    run = mas.start("main", breakpoints=["*:error"])
    run.wait_for_pause(5)
    run.resume()
    assert run.wait(5).status == "failed"
    run = mas.start("main", breakpoints=["*:error"])
    run.wait_for_pause(5)
    run.resume(input={"a": 1, "b": 1})
    assert run.wait(5).output == 2


@pytest.mark.parametrize(("calls", "stop"), [(2, ("add", "before")), (1, ("main", "after"))])
def test_pause_stops_before_the_next_call_or_else_before_the_end(calls, stop):
    async def main(ctx, input):
        await ctx.call("add", a=1, b=1)
        ctx.run.pause()
        if calls == 2:
            await ctx.call("add", a=1, b=1)

    run = with_flow(main, add).start("main")
    node = run.wait_for_pause(5)
    assert (node.name, node.phase) == stop
    run.cancel()
    assert (run.wait(5).status, node.status, run.paused) == ("cancelled", "cancelled", [])


def test_scopes_can_be_read_and_edited_at_a_pause():
    frame = pd.DataFrame({"a": [1]})

    def read(ctx: Context):
        return dict(ctx.request)

    async def main(ctx, input):
        ctx.request.update(user="kim", old=1, frame=frame)
        return await ctx.call("read")

    run = with_flow(main, read).start("main", breakpoints=["read"])
    run.wait_for_pause(5)
    shown = run.scopes()["request"]
    run.set_scope("request", {"user": "lee", "frame": str(shown["frame"])})
    run.resume()
    output = run.wait(5).output
    assert (output.pop("frame") is frame, output) == (True, {"user": "lee"})


def test_an_edit_keeps_the_real_value_of_what_it_leaves_alone():
    def head(frame, n: int):
        return len(frame.head(n))

    async def main(ctx, input):
        return await ctx.call("head", frame=pd.DataFrame({"a": range(9)}), n=1)

    run = with_flow(main, head).start("main", breakpoints=["head"])
    run.resume(input={**run.wait_for_pause(5).input, "n": 4})
    assert run.wait(5).output == 4


def test_waiting_for_what_cannot_come_raises():
    run, _ = paused_at("add")
    with pytest.raises(TimeoutError, match="still paused"):
        run.wait(0.05)
    run.resume()
    with pytest.raises(OxyError, match="will not pause"):
        run.wait_for_pause(5)
    with pytest.raises(OxyError, match=r"mas\.fork"):
        run.resume()
