import asyncio
import itertools

import pytest

from oxynb import MAS, Agent, Bank, FunctionLLM, InvalidValue, Redact, RunOptions, Tool
from tests.support.parts import add, calculator, mul, until, with_flow


def counting_model():
    counter = itertools.count(1)
    return FunctionLLM("default", lambda messages, tools: str(next(counter)))


def test_a_keyword_outranks_the_options_and_a_wrong_one_is_named():
    mas, options = calculator(), RunOptions(session="a")
    assert mas.run("calc", "?", options=options).session == "a"
    assert mas.run("calc", "?", options=options, session="b").session == "b"
    with pytest.raises(InvalidValue, match=r"takes no sesion=. Did you mean 'session'"):
        mas.run("calc", "?", sesion="a")
    with pytest.raises(InvalidValue, match="takes a RunOptions"):
        mas.start("calc", "?", options={"session": "a"})
    with pytest.raises(InvalidValue, match="Nobody could resume"):
        mas.run("calc", "?", breakpoints=["add"])
    with pytest.raises(InvalidValue, match="A fork takes no session="):
        mas.fork(mas.run("calc", "?"), options=options)
    assert mas.running() == []


def test_a_keyword_outranks_the_options_even_at_its_default(tmp_path):
    mas = MAS(Tool(add), bank=Bank(tmp_path))
    options = RunOptions(store=False, breakpoints="add")
    run = mas.start("add", {"a": 1, "b": 2}, options=options, store=True, breakpoints=())
    assert (run.wait(20).output, mas.bank.count()) == (3, 1)


def test_options_are_checked_and_serve_any_number_of_runs():
    async def double(call, proceed):
        return 2 * await proceed()

    mas = MAS(Tool(add))
    for options in (RunOptions(aspects=iter([double])), RunOptions(aspects=double)):
        assert [mas.run("add", {"a": 1, "b": 2}, options=options).output for _ in "ab"] == [6, 6]
    for approver in (False, True):
        with pytest.raises(InvalidValue, match="takes a function"):
            mas.run("add", {"a": 1, "b": 2}, approver=approver)


def test_a_run_or_a_fork_can_go_without_the_cache_or_the_bank(tmp_path):
    async def flow(ctx, input):
        return await ctx.call("add", a=1, b=1), await ctx.call("asker", "?")

    parts = add, Agent("asker"), counting_model()
    mas = with_flow(flow, *parts, bank=Bank(tmp_path), cache=True)
    run = mas.run("main")
    assert run.output == mas.run("main").output == mas.fork(run, "add").wait(20).output == (2, "1")
    assert mas.fork(run, "add", cache=False, store=False).wait(20).output == (2, "2")
    assert mas.run("main", cache=False, store=False).output == (2, "3")
    assert (mas.bank.count(), mas.run("main").output) == (3, (2, "1"))


def test_an_isolated_run_sees_the_scopes_and_changes_none():
    async def flow(ctx, input):
        ctx.app["seen"].append(input)
        ctx.session["count"] = ctx.session.get("count", 0) + 1
        return list(ctx.app["seen"]), ctx.session["count"], ctx.app.get("given")

    mas = with_flow(flow)
    mas.app["seen"] = []
    mas.run("main", 1, session="s")
    apart = mas.run("main", 2, session="s", isolated=True, scopes={"app": {"given": True}})
    assert apart.output == ([1, 2], 2, True)
    assert mas.run("main", 3, session="s").output == ([1, 3], 2, None)
    assert mas.fork(apart, 0).wait(20).output == apart.output


def test_values_that_are_given_to_a_scope_are_masked_in_the_record():
    mas = with_flow(lambda ctx, input: ctx.request["who"][0], aspects=[Redact("email")])
    run = mas.run("main", scopes={"request": {"who": ["ada@example.org"]}})
    assert "ada@" not in repr(run.starting_scopes)


def test_aspects_and_subscribers_take_the_place_of_the_systems_own():
    heard = []

    def aspect(label):
        async def wrap(call, proceed):
            return f"{label}({await proceed()})"

        return wrap

    mas = MAS(Tool(add), aspects=[aspect("own")])
    mas.subscribe(lambda event: heard.append("own"))
    mine = RunOptions(aspects=[aspect("mine")], subscribers=[lambda event: heard.append("mine")])
    assert mas.run("add", {"a": 1, "b": 2}, options=mine).output == "mine(3)"
    assert set(heard) == {"mine"}
    assert mas.run("add", {"a": 1, "b": 2}).output == "own(3)"


def test_a_history_takes_the_place_of_the_conversation():
    mas = MAS(FunctionLLM("default", lambda messages, tools: messages[0]["content"]), Agent("a"))
    earlier = [{"role": "user", "content": "Before"}, {"role": "assistant", "content": "Yes"}]
    run = mas.run("a", "Now", history=earlier)
    assert run.output == mas.fork(run, "default").wait(20).output == "Before"
    assert mas.run("a", "Now").output == "Now"


async def sum_then_product(ctx, input):
    return await ctx.call("mul", a=await ctx.call("add", a=1, b=2), b=10)


def test_a_fork_takes_an_approver_and_afork_denies_what_needs_a_person():
    mas = with_flow(sum_then_product, add, Tool(mul, confirm=True))
    run = mas.run("main", approver=lambda node: True)
    assert mas.fork(run, "add", output=4, approver=lambda node: True).wait(20).output == 40
    assert asyncio.run(mas.afork(run, "add", output=5, approver=lambda node: True)).output == 50
    assert asyncio.run(mas.afork(run, "add", output=5)).node("mul").status == "denied"


def test_afork_never_repeats_an_effect_unasked_and_a_later_fork_still_asks():
    sent, numbers = [], itertools.count()

    def send(n: int) -> None:
        sent.append(n)

    async def flow(ctx, input):
        await ctx.call("send", n=next(numbers))  # so a fork cannot match this call
        return 1 / 0

    mas = with_flow(flow, send)
    branch = asyncio.run(mas.afork(mas.run("main")))
    assert "nobody can be asked whether to run it again" in branch.node("send").error
    again = mas.fork(branch)
    assert again.wait_for_pause(20).phase == "repeat"
    again.cancel()
    assert sent == [0]


def test_cancelling_afork_cancels_its_branch():
    async def flow(ctx, input):
        await asyncio.sleep(await ctx.call("add", a=0, b=0))

    mas = with_flow(flow, add)
    run = mas.run("main")
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(mas.afork(run, "add", output=600), 0.2))
    until(lambda: not mas.running())


def test_a_started_run_can_be_awaited_by_several_and_after_its_end():
    async def main():
        run = calculator().start("calc", "?")
        return [*await asyncio.gather(run.finished(), run.finished()), await run.finished()]

    assert [run.output for run in asyncio.run(main())] == ["5"] * 3
