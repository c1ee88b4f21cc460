"""The agent of docs/components.md, beside the one that ships."""

import asyncio
import re
import threading

import pytest

from oxynb import (
    LLM,
    MAS,
    Agent,
    Bank,
    Denied,
    InvalidValue,
    ModelError,
    Oxy,
    Redact,
    Tool,
    ToolCall,
)
from tests.support.needs import ROOT
from tests.support.parts import add, asks_for, mul, until, with_flow

SOURCE = next(
    block
    for block in re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/components.md").read_text(), re.DOTALL
    )
    if "class SmallAgent" in block
)
exec(SOURCE, documented := {})
CALLS = ToolCall("add", {"a": 2, "b": 3}, "x"), ToolCall("mul", {"a": 4, "b": 5}, "y")


class Streaming(LLM):
    def __init__(self, *calls):
        super().__init__("default")
        self.script, self.go_on = asks_for(*calls), threading.Event()
        self.go_on.set()

    async def complete(self, ctx, request):
        reply = self.script(request.messages, request.tools)
        if isinstance(reply, str):
            ctx.stream("So far ")
            await asyncio.to_thread(self.go_on.wait, 20)
        return reply


def system(kind, *calls, **options):
    agent = kind("calc", prompt="Do sums.", uses=["add", "mul"])
    return MAS(Streaming(*calls or CALLS), Tool(add), Tool(mul), agent, **options)


both_kinds = pytest.mark.parametrize("kind", [documented["SmallAgent"], Agent])


def test_it_is_short_and_uses_only_public_names():
    assert len(SOURCE.splitlines()) < 60
    assert not re.search(r"from oxynb\.|\._[a-z]", SOURCE)


def test_its_model_gets_the_very_requests_that_ours_gets():
    def requests(kind):
        mas = system(kind, *CALLS, ToolCall("rm", {}, "z"), ToolCall("add", "{broken", "w"))
        run = mas.run("calc", "First?", session="s")
        return [node.input for node in run.nodes if node.kind == "llm"]

    assert requests(documented["SmallAgent"]) == requests(Agent)
    assert "Error: Denied" in requests(Agent)[-1].messages[-2]["content"]


@both_kinds
def test_it_pauses_and_its_model_sees_the_edit(kind):
    run = system(kind).start("calc", "?", breakpoints=["add"])
    run.wait_for_pause(20)
    run.resume(input={"a": 2, "b": 40})
    assert run.wait(20).output == "42 | 20"
    asked = run.node("default#2").input.messages[2]["tool_calls"][0]
    assert asked["function"]["arguments"] == '{"a": 2, "b": 40}'


@both_kinds
def test_it_forks_from_the_bank_and_repeats_nothing(kind, tmp_path):
    mas = system(kind, bank=Bank(tmp_path))
    stored = mas.bank.load(mas.run("calc", "?").id)
    branch = mas.fork(stored, "add", output=7).wait(20)
    assert branch.output == "7 | 20"
    assert [node.name for node in branch.nodes if node.reused] == ["default", "mul"]


@both_kinds
def test_it_streams(kind):
    mas = system(kind)
    mas["default"].go_on.clear()
    run = mas.start("calc", "?")
    assert until(lambda: run.nodes and run.nodes[-1].streamed) == "So far "
    mas["default"].go_on.set()
    assert run.wait(20).output == "5 | 20"


@both_kinds
def test_it_keeps_a_conversation_in_a_session_alone(kind):
    mas = system(kind)
    mas.run("calc", "First?", session="s")
    for session, length in (("s", 7), ("other", 2), (None, 2)):
        assert len(mas.run("calc", "Next?", session=session).nodes[1].input.messages) == length


@pytest.mark.parametrize(
    ("error", "status", "attempts"),
    [(Denied, "denied", 1), (ModelError, "failed", 3), (InvalidValue, "failed", 3)],
)
def test_the_errors_that_a_component_raises(error, status, attempts):
    tried = []

    class Failing(Oxy):
        async def execute(self, ctx, input):
            tried.append(input)
            raise error("no")

    node = MAS(Failing("it", retries=2)).run("it").nodes[0]
    assert (node.status, node.error, len(tried)) == (status, f"{error.__name__}: no", attempts)


def on_a_loop_of_its_own(work):
    """In a bare thread, which inherits no context, as another framework's may be."""
    results = []
    thread = threading.Thread(target=lambda: results.append(asyncio.run(work())))
    thread.start()
    thread.join(20)
    return results[0]


def test_calls_from_another_threads_loop_are_traced_masked_paused_and_forked():
    sent = []

    def send(to: str) -> str:
        sent.append(to)
        return f"sent {len(sent)}"

    def flow(ctx, input):
        async def work():
            first = await ctx.call("send", to="ada@example.org")
            sums = await ctx.gather(ctx.call("add", a=n, b=n) for n in (1, 2))
            return first, sums, (await ctx.call_tool(ToolCall("mul", {"a": 2, "b": 3}))).output

        return on_a_loop_of_its_own(work)

    # This aspect wraps only one tool, but masks the record of the whole run.
    mas = with_flow(flow, send, add, Tool(mul, aspects=[Redact("email")]))
    run = mas.start("main", breakpoints=["mul"])
    run.wait_for_pause(20)
    run.resume(input={"a": 2, "b": 30})
    assert run.wait(20).output == ("sent 1", [2, 4], 60)
    assert run.node("send").given == {"to": "[redacted]"}
    branch = mas.fork(run, "add#2", output=0).wait(20)
    assert (branch.output, sent) == (("sent 1", [2, 0], 6), ["ada@example.org"])
