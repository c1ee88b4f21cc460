"""What forks and carry-ons do about tools that change the world."""

import asyncio
import threading
import uuid

import pytest

from oxynb import (
    LLM,
    MAS,
    Agent,
    Bank,
    CallError,
    Context,
    FunctionLLM,
    Guardrail,
    HttpTool,
    OxyWarning,
    Tool,
    ToolCall,
    Workflow,
)
from oxynb.tools import sets
from tests.support.parts import until


class Till:
    """`pay` is a plain function, which waits in its thread until `go` is set."""

    def __init__(self, *, held=False):
        self.paid, self.begun, self.go = [], threading.Event(), threading.Event()
        if not held:
            self.go.set()

    def pay(self, sum: int, key: str = "") -> str:
        self.begun.set()
        assert self.go.wait(20)
        self.paid.append(sum)
        return f"paid {sum}"


async def look(n: int) -> int:
    return n


def test_a_call_of_the_same_turn_is_reused_whichever_finished_first():
    def script(messages, tools):
        asked = [ToolCall("look", {"n": "one"}), ToolCall("pay", {"sum": 5})]
        return "ok" if messages[-1]["role"] == "tool" else asked

    till = Till()
    mas = MAS(
        FunctionLLM("default", script), Tool(look), Tool(till.pay), Agent("a", uses=["look", "pay"])
    )
    run = mas.run("a", "go")
    assert run.node("look").closed < run.node("pay").opened
    branch = mas.fork(run, "look", input={"n": 1}).wait(10)
    assert (till.paid, branch.node("pay").reused, branch.node("look").output) == ([5], True, 1)


@pytest.mark.parametrize("how", ["ctx.gather", "asyncio.gather"])
def test_a_gather_is_reused_and_what_follows_it_runs(how):
    async def flow(ctx, input):
        async def second():
            await ctx.call("look", n=2)
            await ctx.call("pay", sum=1)

        gather = ctx.gather if how == "ctx.gather" else asyncio.gather
        await gather(ctx.call("look", n=1), second())
        await gather(ctx.call("pay", sum=2), ctx.call("look", n=3))

    till = Till()
    mas = MAS(Tool(look), Tool(till.pay), Workflow("flow", flow, uses=["look", "pay"]))
    branch = mas.fork(mas.run("flow"), "look#1").wait(10)
    assert till.paid == [1, 2, 2]
    mas.fork(branch, "look#1").wait(10)  # a fork's record has the same structure
    assert till.paid == [1, 2, 2, 2]


def test_gathers_in_asyncios_own_tasks_are_reused_though_they_begin_in_another_order():
    till, late = Till(), [20]

    async def flow(ctx, input):
        async def order(sum):
            await ctx.call("look", sum)
            await asyncio.sleep(0.05 * (sum in late))
            await ctx.gather(ctx.call("pay", sum=sum), ctx.call("pay", sum=sum + 1))

        await asyncio.gather(order(10), order(20))

    mas = MAS(Tool(look), Tool(till.pay), Workflow("flow", flow, uses=["look", "pay"]))
    run = mas.run("flow")
    late[:], till.paid = [10], []
    assert mas.fork(run, run.nodes[1]).wait(10).status == "done"
    assert sorted(till.paid) == [10, 11]


def test_a_tool_that_makes_calls_is_reused_whole_beside_the_chosen_node():
    sent = []

    async def order(ctx: Context):
        await asyncio.sleep(0.01)
        sent.append(await ctx.call("look", n=2))

    async def flow(ctx, input):
        await ctx.gather(ctx.call("order"), ctx.call("look", n=1))

    mas = MAS(Tool(look), Tool(order, uses=["look"]), Workflow("f", flow, uses=["order", "look"]))
    branch = mas.fork(mas.run("f"), "look#1").wait(10)
    assert (sent, branch.node("look#2").reused) == ([2], True)


def stopped_payment(tmp_path=None, **options):
    till, bank = Till(held=True), tmp_path and Bank(tmp_path)

    async def flow(ctx, input):
        return await ctx.call("pay", sum=5)

    mas = MAS(Tool(till.pay, **options), Workflow("flow", flow, uses=["pay"]), bank=bank)
    run = mas.start("flow")
    assert till.begun.wait(10)
    if "timeout" not in options:
        run.cancel()
    return till, mas, run.wait(10)


@pytest.mark.parametrize("options", [{}, {"timeout": 0.05}], ids=["stopped", "timed out"])
def test_a_late_result_is_recorded_stored_and_reused(tmp_path, options):
    till, mas, run = stopped_payment(tmp_path, **options)
    assert "may have taken effect" in repr(run.node("pay"))
    till.go.set()
    until(lambda: mas.bank.load(run.id).node("pay").output == "paid 5")
    assert "took effect" in repr(run.node("pay"))
    assert mas.fork(mas.bank.load(run.id)).wait(10).output == "paid 5"
    assert till.paid == [5]


def test_carrying_on_asks_while_the_thread_goes_on_and_takes_its_result_when_it_comes():
    till, mas, run = stopped_payment()
    branch = mas.fork(run)
    assert branch.wait_for_pause(10).phase == "repeat"
    branch.cancel()
    again = mas.fork(branch.wait(10))
    assert again.wait_for_pause(10).phase == "repeat"
    assert mas.running() == [again]
    again.cancel()
    till.go.set()

    till, mas, run = stopped_payment()
    branch = mas.fork(run)
    branch.wait_for_pause(10)
    till.go.set()
    assert (branch.wait(10).output, till.paid) == ("paid 5", [5])


def test_a_repeatable_tool_runs_again_without_a_question():
    till, mas, run = stopped_payment(repeatable=True)
    branch = mas.fork(run)
    till.go.set()
    assert branch.wait(10).output == "paid 5"
    until(lambda: till.paid == [5, 5])


def test_an_aspect_sees_a_late_result_before_its_caller_does():
    till, mas, run = stopped_payment(aspects=[Guardrail(output=lambda text: "paid" not in text)])
    till.go.set()
    until(lambda: run.node("pay").finished_late)
    assert mas.fork(run).wait(10).node("pay").status == "denied"


def test_a_tool_that_is_stopped_at_a_pause_on_its_result_does_not_run_again():
    till = Till()
    mas = MAS(Tool(till.pay))
    run = mas.start("pay", {"sum": 5}, breakpoints=["pay:after"])
    run.wait_for_pause(10)
    run.cancel()
    assert (mas.fork(run.wait(10)).wait(10).output, till.paid) == ("paid 5", [5])


def test_a_second_carry_on_does_not_repeat_what_the_first_reused():
    till, down = Till(), [True]

    async def check():
        await asyncio.sleep(0.05 if len(down) == 1 else 0)
        if down:
            down.append(True)
            raise ConnectionError("down")

    async def flow(ctx, input):
        await ctx.gather(ctx.call("check"), ctx.call("pay", sum=5))

    mas = MAS(Tool(check), Tool(till.pay), Workflow("flow", flow, uses=["check", "pay"]))
    again = mas.fork(mas.run("flow")).wait(10)
    down.clear()
    assert (again.status, mas.fork(again).wait(10).status, till.paid) == ("failed", "done", [5])


@pytest.mark.filterwarnings("ignore::oxynb.OxyWarning")
@pytest.mark.parametrize("new_key", [str, lambda: uuid.uuid4().hex], ids=["same", "fresh"])
def test_a_carry_on_that_stops_too_soon_forgets_no_payment_and_no_handled_failure(new_key):
    till, attempts = Till(), []

    async def discount():
        return 2 // (len(attempts) - 1)  # it fails only in the first run

    async def flow(ctx, input):
        attempts.append(True)
        try:
            price = 5 - await ctx.call("discount")
        except CallError:
            price = 5
        if len(attempts) != 2:
            await ctx.call("pay", sum=price, key=new_key())
        if len(attempts) < 3:
            raise ConnectionError("down")
        return await ctx.call("pay", sum=1)

    mas = MAS(Tool(discount), Tool(till.pay), Workflow("flow", flow, uses=["discount", "pay"]))
    last = mas.fork(mas.fork(mas.run("flow")).wait(10))
    node = last.wait_for_pause(10)
    assert (node.phase, node.input["sum"]) == ("repeat", 5)
    last.resume(output="paid before")
    assert (last.wait(10).output, till.paid) == ("paid 1", [5, 1])


@pytest.mark.parametrize("is_stored", [False, True])
def test_carrying_on_the_same_run_again_goes_on_from_the_last_attempt(tmp_path, is_stored):
    till, gates = Till(), []

    async def flow(ctx, input):
        for number in range(2):
            await ctx.call("gate", number)
            await ctx.call("pay", sum=number)

    gate = Tool(lambda number: gates[number], name="gate")
    flows = Workflow("flow", flow, uses=["gate", "pay"])
    mas = MAS(gate, Tool(till.pay), flows, bank=Bank(tmp_path) if is_stored else None)
    run = mas.run("flow")

    def carry_on():
        return mas.fork(mas.bank.load(run.id) if is_stored else run).wait(10).status

    gates.append("open")
    assert carry_on() == "failed"
    gates.append("open")
    assert carry_on() == "done"
    with pytest.warns(OxyWarning, match="carried on to its end before"):
        assert carry_on() == "done"
    assert till.paid == [0, 1]


def test_an_async_tool_whose_thread_goes_on_may_have_taken_effect():
    till = Till(held=True)

    async def pay():
        return await asyncio.to_thread(till.pay, 5)

    mas = MAS(Tool(pay))
    run = mas.start("pay")
    assert till.begun.wait(10)
    run.cancel()
    run.wait(10)
    till.go.set()
    branch = mas.fork(run)
    assert branch.wait_for_pause(10).phase == "repeat"
    branch.cancel()


def keyed_payment(till, **options):
    async def flow(ctx, input):
        receipt = await ctx.call("pay", sum=5, key=uuid.uuid4().hex)
        return receipt, await ctx.call("look", n=1)

    return MAS(Tool(till.pay, **options), Tool(look), Workflow("f", flow, uses=["pay", "look"]))


@pytest.mark.parametrize(("is_supplied", "paid"), [(True, [5]), (False, [5, 5])])
def test_a_call_that_no_longer_matches_says_so_and_waits_for_a_person(is_supplied, paid):
    till = Till()
    mas = keyed_payment(till)
    with pytest.warns(OxyWarning, match="'pay' does not match the first run"):
        branch = mas.fork(mas.run("f"), "look", output=2)
        node = branch.wait_for_pause(10)
    assert (node.name, node.phase, node.output, till.paid) == ("pay", "repeat", "paid 5", [5])
    branch.resume(**({"output": node.output} if is_supplied else {}))
    assert (branch.wait(10).output, till.paid) == (("paid 5", 2), paid)


def test_a_repeatable_call_that_no_longer_matches_says_so_and_runs():
    till = Till()
    mas = keyed_payment(till, repeatable=True)
    with pytest.warns(OxyWarning, match="does not match"):
        mas.fork(mas.run("f"), "look", output=2).wait(10)
    assert till.paid == [5, 5]


def test_a_fork_that_cannot_reach_its_node_runs_no_tool():
    till = Till()
    mas = keyed_payment(till)
    with pytest.warns(OxyWarning, match="does not match"):
        branch = mas.fork(mas.run("f"), "pay", output="paid 0").wait(10)
    assert (branch.error.type, till.paid) == ("Diverged", [5])
    assert branch.node("pay").status == "failed"


def test_a_fork_says_that_a_result_was_also_in_a_scope():
    async def basket(ctx: Context):
        return ctx.request.setdefault("basket", [])

    async def flow(ctx, input):
        (await ctx.call("basket")).append("tea")
        await ctx.call("look", n=1)
        return ctx.request["basket"]

    mas = MAS(Tool(basket), Tool(look), Workflow("f", flow, uses=["basket", "look"]))
    with pytest.warns(OxyWarning, match="'basket' returned an object that is also in a scope"):
        mas.fork(mas.run("f"), "look", output=2).wait(10)


def test_an_unedited_fork_with_another_result_says_why_that_may_be():
    shelf = []

    async def flow(ctx, input):
        held = await ctx.call("shelf")
        await ctx.call("stock")
        await ctx.call("look", n=1)
        return len(held)

    tools = [Tool(lambda: shelf, name="shelf"), Tool(lambda: shelf.append(1), name="stock")]
    mas = MAS(*tools, Tool(look), Workflow("f", flow, uses=["shelf", "stock", "look"]))
    with pytest.warns(OxyWarning, match="an object that a reused tool changed"):
        mas.fork(mas.run("f"), "look").wait(10)


@pytest.mark.parametrize("is_async", [False, True])
def test_generator_exit_fails_the_call(is_async):
    def leave():
        raise GeneratorExit

    async def leave_async():
        leave()

    async def flow(ctx, input):
        with pytest.raises(CallError, match="GeneratorExit"):
            await ctx.call("t")
        return "went on"

    mas = MAS(Tool(leave_async if is_async else leave, name="t"), Workflow("f", flow, uses=["t"]))
    assert mas.start("f").wait(10).output == "went on"
    assert mas.start("t").wait(10).error.type == "GeneratorExit"


def test_tools_that_only_read_say_so_themselves(tmp_path):
    url = "http://127.0.0.1:1/x"
    tools = [*sets.files(tmp_path).members, HttpTool("get", url), HttpTool("p", url, method="POST")]
    assert [tool.name for tool in tools if tool.repeatable] == ["list_files", "read_file", "get"]


class Weighted(LLM):
    def __init__(self, weights):
        super().__init__("default")
        self.weights = weights

    async def complete(self, ctx, request):
        return self.weights


class Network:
    def __init__(self, weights):
        self.weights = weights

    def __call__(self, messages, tools):
        return self.weights


class Stated(Weighted):
    def identity(self):
        return self.weights


@pytest.mark.filterwarnings("ignore::oxynb.OxyWarning")
@pytest.mark.parametrize(
    ("make", "is_cached"),
    [
        (Weighted, False),
        (Stated, True),
        (lambda weights: FunctionLLM("default", Network(weights)), False),
        (lambda weights: FunctionLLM("default", lambda messages, tools: weights), True),
    ],
)
def test_a_model_with_other_weights_never_gets_the_old_replies(tmp_path, make, is_cached):
    bank = Bank(tmp_path)
    runs = [MAS(make(each), bank=bank, cache=True).run("default", "hi") for each in "abb"]
    assert [run.output for run in runs] == ["a", "b", "b"]
    assert runs[2].nodes[0].cached == is_cached
    assert ("identity()" in str(runs[2].warnings)) != is_cached
