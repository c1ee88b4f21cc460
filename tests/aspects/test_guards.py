"""Approval, and the aspects that ship."""

import asyncio
import json
import time

import pandas as pd
import pytest
from pydantic import BaseModel

from oxynb import (
    MAS,
    Agent,
    AuditLog,
    Bank,
    Budget,
    FunctionLLM,
    Guardrail,
    OxyError,
    Redact,
    Reply,
    ScriptedLLM,
    Sequence,
    Tool,
    ToolCall,
    Usage,
)
from tests.support.parts import add, calculator, until, with_flow


@pytest.fixture
def paid():
    return []


@pytest.fixture
def mas(paid):
    pay = Tool(lambda sum: paid.append(sum) or "paid", name="pay", confirm=True)
    return calculator(ToolCall("pay", {"sum": 5}), tools=[pay])


@pytest.mark.parametrize(
    ("decide", "result", "sums"),
    [
        (lambda run: run.approve(), "paid", [5]),
        (lambda run: run.approve(input={"sum": 1}), "paid", [1]),
        (
            lambda run: run.reject("too much"),
            "Error: Denied: A person rejected this call: too much",
            [],
        ),
    ],
)
def test_approve_edit_or_reject(mas, paid, decide, result, sums):
    run = mas.start("calc", "?")
    node = run.wait_for_pause(5)
    assert (node.phase, paid) == ("approval", [])
    decide(run)
    assert (run.wait(5).output, paid, node.status) == (result, sums, "done" if sums else "denied")


def test_where_nobody_can_answer_the_call_is_denied_with_the_reason(mas, paid):
    for run in (mas.run("calc", "?"), asyncio.run(mas.arun("calc", "?"))):
        assert (run.node("pay").status, "nobody can be asked" in run.output) == ("denied", True)
    assert paid == []


@pytest.mark.parametrize(
    ("verdict", "sums"), [(True, [5]), ({"sum": 2}, [2]), (False, []), ("no", []), (None, [])]
)
def test_an_approver_answers_in_a_persons_place(mas, paid, verdict, sums):
    mas.run("calc", "?", approver=lambda node: verdict)
    assert paid == sums


def test_a_fork_asks_again_at_the_call_but_not_after_it(mas, paid):
    run = mas.run("calc", "?", approver=lambda node: True)
    assert mas.fork(run, "fake#2").wait(5).output == "paid"
    branch = mas.fork(run, "pay", input={"sum": 9})
    assert (branch.wait_for_pause(5).input, paid) == ({"sum": 9}, [5])
    branch.cancel()


def test_several_approvals_are_never_given_wholesale(mas, paid):
    mas.add(FunctionLLM("fake", lambda messages, tools: [ToolCall("pay", {"sum": 1})] * 2))
    run = mas.start("calc", "?")
    until(lambda: len(run.paused) == 2)
    with pytest.raises(OxyError, match="Choose one"):
        run.resume()
    run.cancel()
    assert (run.wait(5).status, paid) == ("cancelled", [])


def spender(*aspects, on_agent=(), **options):
    def script(messages, tools):
        return Reply(
            "end", [ToolCall("add", {"a": 1, "b": 1})] * (len(messages) < 9), Usage(60, 40)
        )

    agent = Agent("a", uses=["add"], aspects=on_agent)
    return MAS(FunctionLLM("default", script), Tool(add), agent, aspects=aspects, **options)


@pytest.mark.parametrize("on_agent", [False, True])
@pytest.mark.parametrize(
    ("budget", "message", "done"),
    [
        (Budget(tokens=200), "200 tokens was used up", 3),
        (Budget(calls=3), "3 calls was used up", 2),
        (Budget(cost=1), "price of 'default' is unknown", 1),
    ],
)
def test_a_budget_fails_each_run_by_name(budget, message, done, on_agent):
    mas = spender(on_agent=[budget]) if on_agent else spender(budget)
    for run in (mas.run("a", "?"), mas.run("a", "?")):
        assert (message in run.error, sum(n.status == "done" for n in run.nodes)) == (True, done)


def test_a_budget_in_dollars():
    mas = spender(Budget(cost=0.00005))
    mas["default"].model, mas["default"].server = "gpt-4o-mini", "https://api.openai.com/v1"
    run = mas.run("a", "?")
    assert ("dollars was used up" in run.error, run.usage) == (True, Usage(120, 80))


def test_reused_and_cached_calls_cost_no_budget(tmp_path):
    mas = spender(bank=Bank(tmp_path), cache=True)
    run = mas.run("a", "?")
    mas.aspects.append(Budget(tokens=1))
    assert mas.run("a", "?").output == mas.fork(run, "default#5").wait(5).output == "end"


def test_a_time_budget_stops_a_slow_call_but_does_not_count_a_pause():
    async def main(ctx, input):
        await ctx.call("add", a=1, b=1)
        await asyncio.sleep(30)

    run = with_flow(main, add, aspects=[Budget(seconds=0.5)]).start("main", breakpoints=["add"])
    run.wait_for_pause(5)
    time.sleep(0.8)
    run.resume()
    assert ("0.5 seconds was used up" in run.wait(5).error, run.node("add").status) == (
        True,
        "done",
    )


def test_the_audit_log_has_a_line_for_each_call(tmp_path):
    calls = ToolCall("add", {"a": 1, "b": 2}), ToolCall("add", {"api_key": "canary-canary"})
    calculator(*calls, aspects=[AuditLog(tmp_path / "log")]).run("calc", "?")
    text = (tmp_path / "log").read_text()
    lines = [line for line in map(json.loads, text.splitlines()) if line["name"] == "add"]
    assert sorted((line["caller"], line.get("output", 0), "error" in line) for line in lines) == [
        ("calc", 0, True),
        ("calc", 3, False),
    ]
    assert (len(text.splitlines()), "canary" in text) == (5, False)


def test_redaction_keeps_text_from_the_model_and_from_the_bank(tmp_path):
    seen = []
    lookup = Tool(lambda: {"phone": "+44 20 7946 0000", "id": "AB-123"}, name="lookup")
    mas = calculator(ToolCall("lookup"), tools=[lookup], bank=Bank(tmp_path))
    mas.aspects.append(Redact("email", "phone", r"AB-\d+"))
    mas.subscribe(lambda event: seen.append(repr(event.node.given)))
    run = mas.run("calc", "I am kim@example.org")
    assert run.output == '{"phone": "[hidden]", "id": "[hidden]"}'
    assert run.nodes[1].input.messages[-1]["content"] == "I am [hidden]"
    everything = b"".join(file.read_bytes() for file in tmp_path.iterdir()) + str(seen).encode()
    assert [secret for secret in (b"kim@", b"7946 0", b"AB-123") if secret in everything] == []
    assert (
        MAS(Tool(lambda: "kim@example.org", name="t")).run("t").nodes[0].output == "kim@example.org"
    )


def test_a_guardrail_denies_an_input_before_it_runs_and_withholds_an_output():
    ran = []
    guard = Guardrail(
        input=lambda given: given["n"] > 0, output=lambda n: "too big" if n > 9 else None
    )
    mas = MAS(Tool(lambda n: ran.append(n) or n, name="echo", aspects=[guard]))
    negative, big = mas.run("echo", -1), mas.run("echo", 10)
    assert (negative.nodes[0].status, mas.run("echo", 1).output, ran) == ("denied", 1, [10, 1])
    assert (big.error.message, big.nodes[0].output) == (
        "A guardrail stopped the output of 'echo': too big",
        None,
    )


def test_redaction_on_an_agent_reaches_objects_that_its_tools_return():
    class Person(BaseModel):
        email: str

    found = [Person(email="kim@example.org"), {"lee@example.org": 1}, pd.Series(["a@example.org"])]
    mas = calculator(ToolCall("look"), tools=[Tool(lambda: found, name="look")])
    mas.add(Agent("calc", llm="fake", uses=["look"], aspects=[Redact("email")]))
    seen = []
    mas.aspects.append(Guardrail(input=lambda given: seen.append(repr(given))))
    assert mas.run("calc", "?").output.count("[hidden]") == 3
    assert "@" not in "".join(seen)


def test_an_answer_that_was_withheld_does_not_stay_in_the_conversation():
    model = ScriptedLLM("default", ["SECRET", "fine"])
    mas = MAS(model, Agent("a", aspects=[Guardrail(output=lambda text: "SECRET" not in text)]))
    assert [mas.run("a", "?", session="s").status for _ in range(2)] == ["failed", "done"]
    assert len(model.requests[1].messages) == 1


def test_a_call_outside_the_permissions_is_in_the_audit_log(tmp_path):
    calculator(ToolCall("nope"), aspects=[AuditLog(tmp_path / "log")]).run("calc", "?")
    assert json.loads((tmp_path / "log").read_text().splitlines()[1])["error"].startswith("Denied")


def test_a_rejection_is_not_retried(mas):
    asked = []
    mas.add(Sequence("s", ["pay"], retries=2))
    assert (mas.run("s", 5, approver=asked.append).status, len(asked)) == ("failed", 1)


def test_a_budget_is_not_silently_void_on_a_server_that_counts_nothing():
    mas = calculator(aspects=[Budget(tokens=100)])
    mas["fake"].server = "http://localhost/v1"
    assert "reports no token counts" in mas.run("calc", "?").error
