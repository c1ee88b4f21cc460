"""The same tests on each real package: sync, async and streamed."""

import json

import pytest

from oxynb import MAS, Bank, Budget, External, InvalidValue, Redact, ToolCall, Usage
from oxynb.records.prices import cost
from oxynb.records.values import plain
from tests.support.frameworks import MAKERS, PROMPT, agent_of
from tests.support.shop_server import tokens

LAMP = "I want lamp"


@pytest.fixture(params=MAKERS)
def mas(request, server, shop):
    made, runs = MAS(External("shop", agent_of(request.param, server.url, shop.tools))), set()
    made.subscribe(lambda event: runs.add(event.run))
    yield made
    assert [warning for run in runs for warning in run.warnings] == []


def of_kind(run, kind):
    return [node for node in run.nodes if node.kind == kind]


def spent(*turns):
    return Usage(*map(sum, zip(*map(tokens, turns), strict=True)))


def test_pause_edit_fork_and_count(mas, server, shop):
    run = mas.start("shop", LAMP, breakpoints=["order"])
    paused = run.wait_for_pause(60)
    assert (paused.name, paused.input) == ("order", {"sku": "sku_lamp", "count": 1})
    with pytest.raises(InvalidValue, match="count"):
        run.resume(input={"sku": "sku_lamp", "count": "many"})
    run.resume(input={"sku": "sku_lamp", "count": 3})

    assert run.wait(60).output == "Done: ordered sku_lamp x3."
    assert shop.calls == [("lookup", "lamp"), ("order", "sku_lamp", 3)]
    calls = [node for node in run.nodes if node.kind != "agent"]
    assert [node.kind for node in calls] == ["llm", "tool", "llm", "tool", "llm"]
    assert [node.usage for node in calls[::2]] == [spent(0), spent(1), spent(2)]
    assert calls[0].output.tool_calls == (ToolCall("lookup", {"item": "lamp"}),)
    asked = calls[-1].input
    assert PROMPT in asked.messages[0]["content"] and "x3" in asked.messages[-1]["content"]
    assert [tool["function"]["name"] for tool in asked.tools][:2] == ["lookup", "order"]
    assert {run.nodes[node.parent_number].name for node in calls} in ({"clerk"}, {"shop"})

    branch = mas.fork(run, calls[-1]).wait(60)
    assert branch.output == run.output
    assert len(server.requests) == 4 and len(shop.calls) == 2
    assert (branch.usage, branch.saved) == (spent(2), spent(0, 1))
    assert cost(calls[0]) is None  # of a server whose prices nobody knows


def test_a_stored_run_forks_with_an_edited_reply_result_or_request(mas, server, shop, tmp_path):
    mas.bank = Bank(tmp_path / "bank.db")
    run = mas.bank.load(mas.run("shop", LAMP).id)
    first, second, last = of_kind(run, "llm")

    desk = ToolCall("order", {"sku": "sku_desk", "count": 2})
    assert mas.fork(run, second, output=desk).wait(60).output == "Done: ordered sku_desk x2."
    assert shop.calls[2:] == [("order", "sku_desk", 2)] and len(server.requests) == 4

    branch = mas.fork(run, "lookup", output="sku_sofa").wait(60)
    assert branch.output == "Done: ordered sku_sofa x1."
    assert shop.calls[3:] == [("order", "sku_sofa", 1)]

    edited = json.dumps(plain(last.input)).replace("x1", "x7").replace(PROMPT, "Be brief.")
    assert mas.fork(run, last, input=json.loads(edited)).wait(60).output.endswith("x7.")
    sent = json.dumps(server.requests[-1])
    assert "Be brief." in sent and PROMPT not in sent and first.output.tool_calls[0].id in sent


def test_a_reply_edited_at_a_pause_is_the_one_that_goes_on(mas, shop):
    run = mas.start("shop", LAMP, breakpoints=["@llm:after"])
    run.wait_for_pause(60)
    run.breakpoints = []
    run.resume(output=ToolCall("lookup", {"item": "rug"}))
    assert run.wait(60).output == "Done: ordered sku_rug x1."
    assert run.usage == spent(0, 1, 2)


def test_nothing_is_streamed_of_an_answer_that_is_then_edited(mas):
    run = mas.start("shop", LAMP, breakpoints=["@llm:after if 'x1' in repr(output)"])
    said = run.wait_for_pause(60).output
    run.resume(output=ToolCall("final_answer", {"answer": "No."}) if said.tool_calls else "No.")
    assert run.wait(60).output == "No."


def test_a_tool_of_the_same_turn_is_not_repeated(mas, shop):
    run = mas.run("shop", "I want rug and mat")
    assert "rug" in run.output and "mat" in run.output
    for tool in of_kind(run, "tool"):
        shop.calls.clear()
        assert mas.fork(run, tool).wait(60).status == "done"
        assert shop.calls == [("order", tool.input["sku"], 1)]


def test_the_cache_and_a_budget(mas, server, shop, tmp_path):
    mas.bank = Bank(tmp_path / "bank.db")
    first, again = (mas.run("shop", LAMP, cache=True) for _ in range(2))
    assert again.output == first.output and len(server.requests) == 3
    assert again.saved == first.usage and not again.usage

    stopped = mas.run("shop", LAMP, aspects=[Budget(tokens=200)])
    assert stopped.error.type == "LimitError" and len(server.requests) == 5


def test_what_is_redacted_never_reaches_the_model(mas, server):
    run = mas.run("shop", f"{LAMP} for ada@example.com", aspects=[Redact("email", "run a shop")])
    assert run.output == "Done: ordered sku_lamp x1."
    sent = json.dumps(server.requests)
    assert "You [hidden]" in sent and "run a shop" not in sent and "ada@" not in sent


def test_stop_at_a_pause_ends_its_code(mas, server, shop):
    run = mas.start("shop", LAMP, breakpoints=["order"])
    run.wait_for_pause(60)
    run.cancel()
    assert run.wait(60).status == "cancelled"
    assert mas.fork(run).wait(60).output == "Done: ordered sku_lamp x1."
    assert len(server.requests) == 3
    assert shop.calls == [("lookup", "lamp"), ("order", "sku_lamp", 1)]


def test_a_refusal_fails_the_model_s_node_and_carrying_on_asks_again(mas, server):
    server.refusals.append((400, "No such model."))
    run = mas.run("shop", LAMP)
    (model,) = of_kind(run, "llm")
    assert "No such model." in model.error and "No such model." in run.error
    assert mas.fork(run).wait(60).output == "Done: ordered sku_lamp x1."
