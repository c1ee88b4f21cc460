import asyncio
import contextlib
import datetime
import itertools

import pytest
from pydantic import BaseModel

from oxynb import (
    MAS,
    Agent,
    Bank,
    CallError,
    Context,
    FunctionLLM,
    OxyError,
    OxyWarning,
    Reply,
    Tool,
    ToolCall,
    Usage,
)
from tests.support.parts import add, asks_for, calculator, mul, with_flow


@pytest.fixture(params=["live", "stored"])
def fork(request, tmp_path):
    """Runs a MAS, and forks from that run as it is in memory or as the bank gives it back."""

    def original(mas, name="main", input=None, **options):
        mas.bank = Bank(tmp_path)
        return mas.run(name, input, **options)

    def fork(mas, run, *args, wait=True, **options):
        source = run if request.param == "live" else Bank(tmp_path).load(run.id)
        branch = mas.fork(source, *args, **options)
        return branch.wait(10) if wait else branch

    fork.original, fork.stored = original, request.param == "stored"
    return fork


def test_each_call_gets_its_own_record(fork):
    async def main(ctx, input):
        return [await ctx.call(name, a=2, b=3) for name in ("add", "mul", "add")]

    mas = with_flow(main, add, mul)
    run = fork.original(mas)
    branch = fork(mas, run, "add#2", output=0)
    assert branch.output == [5, 6, 0]
    assert [(n.reused, n.edited) for n in branch.nodes[1:]] == [(1, 0), (1, 0), (0, 1)]
    assert (branch.forked_from, branch.forked_at) == (run.id, run.nodes[3].id)
    assert fork(mas, branch, "mul", input={"a": 4, "b": 4}).output == [5, 16, 5]


def test_a_fork_does_not_repeat_a_side_effect_and_shows_the_tokens_saved(fork):
    sent = []

    def script(messages, tools):
        calls = [] if len(messages) > 1 else [ToolCall("send")]
        return Reply(messages[-1]["content"], calls, Usage(10, 5))

    mas = MAS(
        FunctionLLM("fake", script),
        Tool(lambda: sent.append(1) or "sent", name="send"),
        Agent("main", llm="fake", uses=["send"]),
    )
    branch = fork(mas, fork.original(mas, input="go"), "fake#2")
    assert (branch.output, sent) == ("sent", [1])
    assert (branch.usage, branch.saved) == (Usage(10, 5), Usage(10, 5))


def test_an_edit_to_an_agents_node_takes_effect_there(fork):
    mas = calculator()
    boss = FunctionLLM("boss", asks_for(ToolCall("calc", {"input": "x"})))
    mas.add(boss, Agent("main", llm="boss", uses=["calc"]))
    run = fork.original(mas, input="?")
    assert fork(mas, run, "calc", output="nine").output == "nine"
    again = fork(mas, run, "calc", input="y")
    assert (again.node("fake#1").input.messages[-1]["content"], again.output) == ("y", "5")
    whole = fork(mas, run, "boss#2")
    assert [n.name for n in whole.nodes if n.reused] == ["boss", "calc", "fake", "add", "fake"]


def test_a_changed_prompt_does_not_stop_the_replay(fork):
    mas = calculator()
    run = fork.original(mas, "calc", "?")
    mas.add(Agent("calc", llm="fake", uses=["add", "mul"], prompt="New."))
    branch = fork(mas, run, "fake#2")
    assert [node.reused for node in branch.nodes] == [False, True, True, False]
    assert branch.nodes[-1].input.messages[0]["content"] == "New."


def test_earlier_edits_failures_and_denials_are_replayed(fork):
    calls = [("add", {"a": 1, "b": 1}), ("mul", {"a": "x"}), ("nope", {})]
    mas = calculator(*(ToolCall(*call) for call in calls))
    fork.original(mas, "calc", "?")
    run = mas.start("calc", "?", breakpoints=["add"])
    run.wait_for_pause(5)
    run.resume(input={"a": 1, "b": 9})
    branch = fork(mas, run.wait(5), "fake#2")
    assert branch.output == run.output
    assert [n.status for n in branch.nodes if n.reused] == ["done", "done", "failed", "denied"]
    assert branch.nodes[-1].input == run.nodes[-1].input


def test_an_edit_to_an_ancestors_input_is_made_again(fork):
    async def main(ctx, input):
        return await ctx.call("add", a=input, b=ctx.request["b"])

    mas = with_flow(main, add, bank=None)
    fork.original(mas)
    run = mas.start("main", 1, breakpoints=["main"])
    run.wait_for_pause(5)
    run.set_scope("request", {"b": 100})
    run.resume(input=20)
    assert fork(mas, run.wait(5), "add").output == 120


def test_a_fork_that_never_reaches_its_node_fails_and_says_where(fork):
    counter = itertools.count()

    async def main(ctx, input):
        return await ctx.call("add", a=next(counter), b=0)

    mas = with_flow(main, add)
    error = fork(mas, fork.original(mas), "add", output=1).error
    assert "never reached node 1 ('add')" in error
    assert """'main' called 'add' with {"a": 1, "b": 0}""" in error


def test_a_fork_starts_from_private_copies_of_the_scopes_and_the_conversation(fork):
    def note(ctx: Context):
        ctx.session.setdefault("notes", []).append(ctx.app["n"])
        ctx.app["n"] += 1
        return ctx.session["notes"]

    mas = calculator(ToolCall("note"), tools=[note])
    mas.app["n"] = 0
    runs = [fork.original(mas, "calc", f"q{n}", session="s") for n in range(3)]
    branch = fork(mas, runs[1], "note")
    assert (branch.output, mas.app["n"]) == ("[0, 1]", 3)
    assert branch.nodes[-1].input == runs[1].nodes[-1].input
    assert mas.run("calc", "q", session="s").output == "[0, 1, 2, 3]"


class Ticket(BaseModel):
    due: datetime.date
    tags: tuple[str, ...]


def test_a_stored_value_is_revived_through_its_declared_type(fork):
    def ticket() -> list[Ticket]:
        return [Ticket(due=datetime.date(2030, 1, 2), tags=("a",))]

    async def main(ctx, input):
        (made,) = await ctx.call("ticket")
        return await ctx.call("add", a=made.due.day, b=len(made.tags))

    mas = with_flow(main, ticket, add)
    branch = fork(mas, fork.original(mas), "add")
    assert (branch.output, branch.node("ticket").reused) == (3, True)


@pytest.mark.parametrize("choice", ["run again", "supply"])
def test_a_stand_in_is_not_reused_and_the_fork_asks(fork, choice):
    async def main(ctx, input):
        frame = await ctx.call("load")
        await ctx.call("add", a=1, b=1)
        return len(frame)

    mas = with_flow(main, Tool(lambda: bytearray(2), name="load"), add)
    branch = fork(mas, fork.original(mas), "add", wait=False)
    node = branch.wait_for_pause(5)
    assert (node.name, node.phase) == ("load", "stand-in")
    branch.resume(**({"output": "abc"} if choice == "supply" else {}))
    assert branch.wait(5).output == (3 if choice == "supply" else 2)


def test_a_race_is_replayed_with_the_same_winner(fork):
    ran = []

    async def wait(seconds: float):
        ran.append(seconds)
        await asyncio.sleep(seconds)
        return seconds

    async def main(ctx, input):
        calls = [ctx.call("wait", seconds=seconds) for seconds in (0.1, 0.01, 0.05)]
        order = [await call for call in asyncio.as_completed(map(asyncio.ensure_future, calls))]
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(ctx.call("wait", seconds=9), 0.05)
        await ctx.call("add", a=1, b=1)
        return order

    mas = with_flow(main, wait, add)
    run = fork.original(mas)
    assert fork(mas, run, "add").output == run.output
    assert len(ran) == 4


def test_carrying_on_runs_only_what_did_not_finish_well(fork):
    ran, broken = [], {"late"}

    def step(name: str):
        ran.append(name)
        if name in broken or name == "optional":
            raise OSError(name)
        return name

    async def main(ctx, input):
        with contextlib.suppress(CallError):
            await ctx.call("step", "optional")
        return [await ctx.call("step", name) for name in ("early", "late")]

    mas = with_flow(main, step)
    run = fork.original(mas)
    broken.clear()
    assert fork(mas, run).output == ["early", "late"]
    assert ran == ["optional", "early", "late", "late"]


def test_a_paused_run_can_be_forked():
    mas = calculator()
    run = mas.start("calc", "?", breakpoints=["add"])
    branch = mas.fork(run, run.wait_for_pause(5).id, output=1)
    run.resume()
    assert (branch.wait(5).output, run.wait(5).output) == ("1", "5")


@pytest.mark.parametrize(
    ("node", "edit", "message"),
    [
        ("add", {"input": {"a": "x"}}, "Invalid arguments"),
        ("add", {"output": "x"}, "Invalid output"),
        ("fake", {}, "'fake#1' to 'fake#2'"),
        ("ad", {}, "Did you mean 'add'"),
        (None, {"output": 1}, "which node"),
    ],
)
def test_a_bad_fork_is_refused_at_once(node, edit, message):
    mas = calculator()
    with pytest.raises(OxyError, match=message):
        mas.fork(mas.run("calc", "?"), node, **edit)


def test_a_scope_that_holds_odd_values_is_copied_and_never_changed_by_a_fork(fork):
    class Memory:
        def __init__(self):
            self.items = []

    def count(ctx: Context):
        ctx.app["memory"].items.append(1)
        ctx.app["state"]["n"] += 1
        return ctx.app["state"], ctx.app["ticket"]

    mas, ticket = MAS(Tool(count)), Ticket(due=datetime.date(2030, 1, 2), tags=())
    mas.app.update(state={"best": float("inf"), "n": 0}, memory=Memory(), ticket=ticket)
    run = fork.original(mas, "count")
    mas.app["ticket"] = Ticket(due=datetime.date(2040, 1, 1), tags=())
    with pytest.warns(OxyWarning, match=r"ctx.app\['memory'\].*copy of today's"):
        branch = fork(mas, run, 0)
    assert branch.output == ({"best": float("inf"), "n": 1}, ticket)
    assert (mas.app["state"]["n"], mas.app["memory"].items) == (1, [1])


def test_a_run_that_is_carried_on_sees_new_scope_keys_and_rejoins_its_conversation(fork):
    def recall(messages, tools):
        return "+".join(message["content"] for message in messages if message["role"] == "user")

    mas = MAS(FunctionLLM("default", recall), Agent("a", prompt="{{ app.tone }}"))
    failed = fork.original(mas, "a", "one", session="s")
    mas.app["tone"] = "Be kind."
    assert fork(mas, failed).output == "one"
    assert mas.run("a", "two", session="s").output == "one+two"


def test_carrying_on_runs_again_a_failure_that_was_cleaned_up_and_raised_anew(fork):
    async def main(ctx, input):
        try:
            return await ctx.call("job")
        except CallError as error:
            await ctx.call("add", a=1, b=1)
            raise RuntimeError("the job failed") from error

    mas = with_flow(main, Tool(lambda: 1 / 0, name="job"), add)
    run = fork.original(mas)
    mas.add(Tool(lambda: "mended", name="job"))
    assert fork(mas, run).output == "mended"


def test_an_aspect_does_not_change_a_forks_edited_input_a_second_time(fork):
    async def tenfold(call, proceed):
        call.input = {**call.input, "a": call.input["a"] * 10}
        return await proceed()

    mas = calculator(tools=[Tool(add, aspects=[tenfold])])
    run = fork.original(mas, "calc", "?")
    branch = fork(mas, run, "add", input={**run.node("add").input, "b": 5})
    assert branch.output == fork(mas, branch, "add").output == "25"


def test_a_call_that_changed_its_input_in_place_is_not_reused(fork):
    async def main(ctx, input):
        await ctx.call("push", items=(items := []))
        await ctx.call("add", a=1, b=1)
        return items

    mas = with_flow(main, Tool(lambda items: items.append(1), name="push"), add)
    branch = fork(mas, fork.original(mas), "add", wait=False)
    assert "in place" in branch.wait_for_pause(5).notes[0]
    branch.resume()
    assert branch.wait(5).output == [1]


def test_a_call_that_lost_a_race_does_not_win_it_before_the_fork_is_reached(fork):
    delays = [60, 0]

    async def hare():
        await asyncio.sleep(delays.pop(0))
        return "hare"

    async def main(ctx, input):
        async def tortoise():
            await asyncio.sleep(0.02)
            return await ctx.call("add", a=1, b=1)

        racers = [asyncio.create_task(each) for each in (ctx.call("hare"), tortoise())]
        await asyncio.wait(racers, return_when=asyncio.FIRST_COMPLETED)
        return racers[1].result()

    mas = with_flow(main, hare, add)
    run = fork.original(mas)
    assert (run.output, run.node("hare").status) == (2, "cancelled")
    assert fork(mas, run, "add", output=5).output == 5
