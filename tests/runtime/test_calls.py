import asyncio
import contextlib
import dataclasses
import json
import sqlite3
import subprocess
import sys
import threading
import time

import pandas as pd
import pytest

from oxynb import (
    MAS,
    CallError,
    Context,
    Oxy,
    OxyError,
    OxyWarning,
    RunError,
    Tool,
    ToolCall,
    Workflow,
)
from tests.support.parts import add, calculator, until, with_flow


def test_a_run_records_each_call_in_order():
    run = calculator().run("calc", "2 + 3?")
    assert (run.status, run.output, run.error) == ("done", "5", None)
    assert [(n.name, n.kind) for n in run.nodes] == [
        ("calc", "agent"),
        ("fake", "llm"),
        ("add", "tool"),
        ("fake", "llm"),
    ]
    root, _, tool, _ = run.nodes
    assert (tool.input, tool.output, tool.parent_id) == ({"a": 2, "b": 3}, 5, root.id)
    assert root.started <= tool.started <= tool.ended <= root.ended


def test_a_failing_tool_runs_once_and_the_model_sees_its_type():
    calls = []

    def lookup():
        calls.append(1)
        raise KeyError("k")

    run = calculator(ToolCall("lookup"), tools=[lookup]).run("calc", "?")
    error = run.node("lookup").error
    assert (run.output, calls) == ("Error: KeyError: 'k'", [1])
    assert (error.type, error.message) == ("KeyError", "'k'")
    assert 'raise KeyError("k")' in error.traceback
    assert "oxynb/runtime" not in error.traceback


def test_the_output_of_a_failed_run_raises_and_points_at_the_users_line():
    def broken():
        return 1 / 0

    async def main(ctx, input):
        return await ctx.call("broken")

    run = with_flow(main, broken).run("main")
    assert run.status == "failed"
    with pytest.raises(RunError, match=r"(?s)in 'broken': ZeroDivisionError.*return 1 / 0") as info:
        _ = run.output
    assert isinstance(info.value.__cause__.__cause__, ZeroDivisionError)


@pytest.mark.parametrize(
    "error", [SystemExit(1), KeyboardInterrupt(), asyncio.CancelledError(), StopIteration()]
)
def test_no_exception_from_a_tool_harms_the_loop(error):
    def odd():
        raise error

    mas = MAS(Tool(odd), Tool(add))
    assert mas.run("odd").status == "failed"
    assert mas.run("add", {"a": 1, "b": 1}).output == 2


def circular():
    items = [1]
    items.append(items)
    return items


class NoRepr:
    def __repr__(self):
        raise RuntimeError


AWKWARD = {
    "circular": circular,
    "tuple keys": lambda: {(1, 2): "x"},
    "bytes": lambda: b"\x00\xff",
    "nan": lambda: float("nan"),
    "frame": lambda: pd.DataFrame({"a": range(1000)}),
    "50 MB": lambda: "x" * 50_000_000,
    "long list": lambda: list(range(1_000_000)),
    "huge int": lambda: 10**5000,
    "no repr": NoRepr,
    "generator": lambda: iter([1]),
}


@pytest.mark.parametrize("make", AWKWARD.values(), ids=AWKWARD)
def test_an_awkward_result_reaches_python_whole_and_the_record_as_a_stand_in(make):
    made = []

    def source():
        made.append(make())
        return made[-1]

    mas = calculator(ToolCall("source"), tools=[source])
    assert mas.run("source").output is made[0]
    run = mas.run("calc", "?")
    assert len(made) == 2
    assert 0 < len(json.dumps(run.node("source").output, allow_nan=False)) < 10_000
    assert len(run.output) < 21_000


def test_a_long_result_is_capped_for_the_model_and_says_so():
    def source():
        return "x" * 30_000

    run = calculator(ToolCall("source"), tools=[source]).run("calc", "?")
    assert run.output.endswith("[truncated: these are the first 20,000 of 30,000 characters]")


def test_later_mutation_does_not_change_the_record():
    def echo(items):
        return items

    async def main(ctx, input):
        items = await ctx.call("echo", items=[[1]])
        items[0].append(2)

    node = with_flow(main, echo).run("main").node("echo")
    assert (node.input, node.output) == ({"items": [[1]]}, [[1]])


def test_a_call_outside_uses_is_denied():
    async def main(ctx, input):
        with pytest.raises(CallError, match="may not call 'add'"):
            await ctx.call("add", a=1, b=2)

    run = MAS(Workflow("main", main), Tool(add)).run("main")
    assert [node.status for node in run.nodes] == ["done", "denied"]


def test_an_undefined_name_is_refused_before_the_run_starts():
    mas = MAS(Workflow("calc", lambda ctx, input: 1, uses=["ad"]), Tool(add))
    with pytest.raises(OxyError, match=r"uses 'ad', which is not defined\. Did you mean 'add'"):
        mas.run("calc")
    with pytest.raises(OxyError, match="Did you mean 'calc'"):
        mas.run("clac")


def test_a_run_keeps_the_definitions_it_began_with():
    mas = calculator()
    run = mas.start("calc", "?", breakpoints=["fake"])
    run.wait_for_pause(5)
    mas.add(Tool(lambda a, b: "new", name="add"))
    run.breakpoints = []
    run.resume()
    assert (run.wait(5).output, mas.run("calc", "?").output) == ("5", "new")


def test_a_tool_may_have_an_argument_called_name():
    def greet(name: str, value: str, self: str, ctx: str):
        return name + value + self + ctx

    async def main(ctx, input):
        return await ctx.call("greet", name="a", value="b", self="c", ctx="d")

    assert with_flow(main, greet).run("main").output == "abcd"


def test_aspects_wrap_calls_outermost_first_and_may_change_or_answer_them():
    seen = []

    async def audit(call, proceed):
        seen.append(call.name)
        return await proceed()

    async def double(call, proceed):
        seen.append("double")
        call.input = {key: value * 2 for key, value in call.input.items()}
        return await proceed()

    async def answer(call, proceed):
        return "never ran"

    mas = MAS(Tool(add, aspects=[double]), Tool(add, name="x", aspects=[answer]), aspects=[audit])
    run = mas.run("add", {"a": 1, "b": 2})
    assert (run.output, run.input, seen) == (6, {"a": 2, "b": 4}, ["add", "double"])
    assert mas.run("x").output == "never ran"


def test_retries_are_counted_and_noted():
    attempts = []

    def flaky():
        attempts.append(1)
        if len(attempts) < 3:
            raise ConnectionError("down")
        return "up"

    run = MAS(Tool(flaky, retries=2)).run("flaky")
    assert run.output == "up"
    assert run.nodes[0].notes[1] == "Retry 2 of 2, after ConnectionError: down"


def test_a_hung_sync_tool_times_out_while_other_calls_go_on():
    release = threading.Event()

    def hang():
        release.wait()

    mas = calculator(
        ToolCall("hang"), ToolCall("add", {"a": 1, "b": 1}), tools=[Tool(hang, timeout=0.1), add]
    )
    output = mas.run("calc", "?").output
    release.set()
    assert output.startswith("Error: TimeoutError: 'hang' timed out after 0.1 s")
    assert output.endswith("| 2")


def test_a_process_with_a_hung_tool_can_be_interrupted_and_exits():
    program = """
import os, signal, time
from oxynb import MAS, Tool
def hang():
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(1000)
mas = MAS(Tool(hang))
mas.subscribe(lambda event: event.type == "ended" and print(event.run.status))
try:
    mas.run("hang")
except KeyboardInterrupt:
    print("interrupted")
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert done.stdout.split() == [b"cancelled", b"interrupted"]


def test_max_concurrency_holds_and_the_wait_is_recorded():
    inside, most = 0, 0

    async def slow():
        nonlocal inside, most
        inside += 1
        most = max(most, inside)
        await asyncio.sleep(0.01)
        inside -= 1

    async def main(ctx, input):
        await ctx.gather(ctx.call("slow") for _ in range(6))

    run = with_flow(main, Tool(slow, max_concurrency=2)).run("main")
    assert most == 2
    assert [len(node.delays) for node in run.nodes[1:]] == [0, 0, 1, 1, 1, 1]


def test_recursion_reuses_its_slot():
    async def count(ctx, n):
        return n and 1 + await ctx.call("count", n - 1)

    mas = MAS(Workflow("count", count, uses=["count"], max_concurrency=1))
    assert mas.start("count", 5).wait(5).output == 5


def test_endless_fan_out_stops_at_the_call_limit():
    async def split(ctx, input):
        await ctx.gather(ctx.call("split", 1), ctx.call("split", 2))

    run = MAS(Workflow("split", split, uses=["split"], retries=2), max_calls=200).run("split")
    assert "limit of 200 calls" in run.error
    assert all(node.ended for node in run.nodes)


@pytest.mark.parametrize("stubborn", [False, True])
def test_cancel_ends_every_node(stubborn):
    async def forever():
        await asyncio.Event().wait()

    async def main(ctx, input):
        try:
            await ctx.gather(ctx.call("forever"), ctx.call("forever"))
        except asyncio.CancelledError:
            if not stubborn:
                raise
        await ctx.call("forever")

    run = with_flow(main, forever).start("main")
    until(lambda: len(run.nodes) == 3)
    run.cancel()
    assert [node.status for node in run.wait(5).nodes] == ["cancelled"] * 3
    with pytest.raises(RunError, match="cancelled"):
        _ = run.output


def test_cancel_straight_after_start():
    async def forever():
        await asyncio.Event().wait()

    for _ in range(50):
        run = MAS(Tool(forever)).start("forever")
        run.cancel()
        assert run.wait(5).status == "cancelled"


def test_a_call_that_nobody_awaits_ends_with_its_caller():
    async def forever():
        await asyncio.Event().wait()

    async def main(ctx, input):
        ctx.node["task"] = asyncio.create_task(ctx.call("forever"))
        await asyncio.sleep(0)

    assert [n.status for n in with_flow(main, forever).run("main").nodes] == ["done", "cancelled"]


def test_sync_code_calls_through_call_sync():
    def main(ctx, input):
        return ctx.call_sync("add", a=input, b=input)

    assert with_flow(main, add).run("main", 4).output == 8


def test_a_blocking_run_on_the_loop_points_to_ctx_call():
    async def main(ctx, input):
        return mas.run("add", {"a": 1, "b": 1})

    mas = with_flow(main, add)
    assert "ctx.call" in mas.run("main").error


def test_run_and_arun_work_inside_a_foreign_event_loop():
    mas = calculator()

    async def script():
        runs = await asyncio.gather(*(mas.arun("calc", "?") for _ in range(20)))
        return {run.output for run in [*runs, mas.run("calc", "?")]}

    assert asyncio.run(script()) == {"5"}


def test_a_main_thread_tool_can_use_a_sqlite_connection():
    connection = sqlite3.connect(":memory:")

    def query():
        return connection.execute("select 7").fetchone()[0]

    mas = MAS(Tool(query, main_thread=True), Tool(query, name="elsewhere"))
    assert mas.run("query").output == 7
    assert asyncio.run(mas.arun("query")).output == 7
    assert mas.run("elsewhere").error.type == "ProgrammingError"
    connection.close()


def test_a_component_of_ones_own_needs_only_execute():
    class Both(Oxy):
        async def execute(self, ctx: Context, input):
            return await ctx.gather(ctx.call(name, input) for name in self.uses)

    mas = MAS(Both("both", uses=["add", "plus"]), Tool(add), Tool(add, name="plus"))
    assert mas.run("both", {"a": 1, "b": 2}).output == [3, 3]


def test_subscribers_hear_events_in_order_until_they_leave():
    mas, heard = MAS(Tool(add)), []
    leave = mas.subscribe(lambda event: heard.append(event.type))
    mas.run("add", {"a": 1, "b": 1})
    leave()
    mas.run("add", {"a": 1, "b": 1})
    assert heard == ["opened", "closed", "ended"]


def test_a_failing_or_slow_subscriber_does_not_change_the_result():
    async def main(ctx, input):
        return await ctx.call("add", a=1, b=1)

    mas = with_flow(main, add, flow_options={"timeout": 2})
    mas.subscribe(lambda event: 1 / 0)
    mas.subscribe(lambda event: time.sleep(3))
    with pytest.warns(OxyWarning, match="ZeroDivisionError"):
        run = mas.run("main")
    assert (run.output, len(run.warnings)) == (2, 1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: MAS(add), r"Tool\(function\)"),
        (lambda: MAS(Tool(add), Tool(add)), "Two components"),
        (lambda: MAS(bank="folder"), r"Bank\('folder'\)"),
        (lambda: MAS(cache=True), "lives in a bank"),
        (lambda: Tool(lambda: 1), "no name"),
        (lambda: Tool(add, timeout=-1), "timeout"),
        (lambda: Tool(add, tools=["x"]), "Did you mean .uses."),
        (lambda: Tool(lambda: (yield), name="g"), "yields"),
        (lambda: Tool(add, max_concurrency=0), "max_concurrency"),
        (lambda: Workflow("w", lambda input: 1), r"\(ctx, input\)"),
        (lambda: Workflow("w", lambda ctx, input: 1, uses=[add]), "must be names"),
    ],
)
def test_a_bad_definition_names_its_fix(make, message):
    with pytest.raises(OxyError, match=message):
        make()


def test_components_that_wait_for_each_others_slots_fail_and_do_not_hang():
    def asks(other):
        async def flow(ctx, first):
            await asyncio.sleep(0.01)
            return first and await ctx.call(other, False)

        return flow

    async def main(ctx, input):
        await ctx.gather(ctx.call("a", True), ctx.call("b", True))

    parts = [
        Workflow(me, asks(other), uses=[other], max_concurrency=1) for me, other in ("ab", "ba")
    ]
    assert "wait for each other's slots" in with_flow(main, *parts).start("main").wait(5).error


def test_a_timeout_holds_against_a_tool_that_swallows_it():
    async def stubborn():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(30)

    assert "timed out" in MAS(Tool(stubborn, timeout=0.01)).run("stubborn").error


def test_a_forgotten_await_on_the_last_call_is_harmless():
    async def main(ctx, input):
        return ctx.call("add", a=1, b=1)

    assert with_flow(main, add).run("main").output == 2


def test_per_minute_spaces_calls_out_as_waiting_time():
    async def main(ctx, input):
        await ctx.gather(ctx.call("add", a=1, b=1) for _ in range(3))

    run = with_flow(main, Tool(add, per_minute=120, timeout=0.4)).run("main")
    assert [(n.status, len(n.delays)) for n in run.nodes[1:]] == [("done", 0), *[("done", 1)] * 2]


def test_an_aspect_need_not_be_hashable():
    @dataclasses.dataclass
    class Plus:
        amount: int

        async def __call__(self, call, proceed):
            return await proceed() + self.amount

    mas = MAS(Tool(add, aspects=[Plus(10), Plus(10)]))
    assert mas.run("add", {"a": 1, "b": 1}).output == 22


def test_a_failure_that_cannot_be_described_still_ends_its_run(monkeypatch):
    monkeypatch.setattr("oxynb.base.errors.name_source", None)
    run = MAS(Tool(lambda: 1 / 0, name="divide")).start("divide", {}).wait(30)
    assert run.status == "failed"
    assert run.error.type == "ZeroDivisionError" and "could not be recorded" in run.error


@pytest.mark.parametrize("step", ["open", "close", "_conclude"])
def test_a_fault_in_the_recording_itself_fails_the_run_and_never_hangs_it(monkeypatch, step):
    monkeypatch.setattr(f"oxynb.runtime.execution.Execution.{step}", lambda *_: 1 / 0)
    run = calculator().start("calc", "2 + 3?").wait(30)
    assert (run.status, run.error.type) == ("failed", "ZeroDivisionError")
    assert [node for node in run.nodes if node.status == "running"] == []
