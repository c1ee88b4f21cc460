"""A run that starts from a conversation, or from scope values."""

import json

import pytest

from oxynb import MAS, Agent, Bank, FunctionLLM, OxyError, Sequence, StepAgent, Workflow
from tests.support.kernels import execute, text_of


def turns(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


@pytest.fixture
def mas(tmp_path):
    recite = FunctionLLM(
        "default", lambda messages, _: json.dumps([m["content"] for m in messages])
    )
    return MAS(recite, Agent("a", prompt="Own."), Sequence("flow", ["a"]), bank=Bank(tmp_path))


@pytest.mark.parametrize("name", ["a", "flow"])
def test_an_agent_goes_on_from_a_list_of_messages_and_so_does_its_fork(mas, name):
    run = mas.run(name, [{"role": "system", "content": "Brief."}, *turns("x", "y", "z")])
    assert json.loads(run.output) == ["Own.\n\nBrief.", "x", "y", "z"]
    assert mas.fork(mas.bank.load(run.id), "default").wait().output == run.output


def test_a_conversation_begins_a_session_and_is_not_added_twice(mas):
    first = mas.run("a", turns("x", "y", "z"), session="s").output
    second = mas.run("a", turns("x", "y", "z", first, "v"), session="s").output
    last = json.loads(mas.run("a", "w", session="s").output)
    assert last == ["Own.", "x", "y", "z", first, "v", second, "w"]


def test_it_may_end_in_results_but_each_needs_its_call(mas):
    call = {"id": "1", "function": {"name": "add", "arguments": {"a": 1}}}
    asked = {"role": "assistant", "content": None, "tool_calls": [call]}
    result = {"role": "tool", "tool_call_id": "1", "content": 2}
    assert json.loads(mas.run("a", [*turns("x"), asked, result]).output) == ["Own.", "x", None, "2"]
    assert "follows no call" in mas.run("a", [*turns("x"), result]).error
    assert "has no result" in mas.run("a", [*turns("x"), asked, *turns("y")]).error


@pytest.mark.parametrize("data", [turns("x", "y"), [{"role": "user", "name": "Kim"}]])
def test_other_lists_are_still_data(mas, data):
    assert json.loads(json.loads(mas.run("a", data).output)[1]) == data


def test_a_step_agent_takes_the_last_request_as_its_goal():
    run = MAS(StepAgent("s")).run("s", turns("I am Kim.", "Hello.", "Who am I?"))
    brief = next(node for node in run.nodes if node.kind == "llm").input.messages[-1]["content"]
    assert '"goal":"Who am I?","conversation":[{"user":"I am Kim."}' in brief


def test_a_caller_gives_scope_values_and_a_fork_starts_from_them(mas):
    def greet(ctx, input):
        ctx.request["seen"].append(ctx.session["tier"])
        return ctx.request["seen"]

    mas.add(Workflow("f", greet))
    run = mas.run("f", session="s", scopes={"request": {"seen": [1]}, "session": {"tier": "gold"}})
    assert run.output == mas.fork(mas.bank.load(run.id), 0).wait().output == [1, "gold"]
    assert mas.run("f", session="s", scopes={"request": {"seen": []}}).output == ["gold"]
    with pytest.raises(OxyError, match="scopes= takes a dict for any of"):
        mas.run("f", scopes={"user": "ada"})


def test_both_work_through_the_magic(tmp_path):
    cells = [
        f"%load_ext oxynb\nchat = {turns('x', 'y', 'z')}",
        "%%oxy llm default\ndef recite(messages, tools):\n"
        "    return '|'.join(m['content'] for m in messages)",
        "%%oxy agent a\nFor {{ request.user }}, {{ session.n }}",
        "%oxy run a --input chat --scope request.user=ada --scope session.n=3",
    ]
    assert "For ada, 3|x|y|z" in text_of(execute(cells, tmp_path)[-1])
