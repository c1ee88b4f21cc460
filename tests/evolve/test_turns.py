"""Trying a recorded turn with a live agent, and datasets of such turns."""

import json

import pytest

from oxynb import (
    Agent,
    Bank,
    External,
    FunctionLLM,
    InvalidValue,
    OxyWarning,
    ToolCall,
    Workflow,
    evaluate,
    scorers,
    try_turn,
)
from oxynb.views.evolution.services import ReportService
from tests.support.chat_log import OLD_PROMPT, Clerk, chat, exchange, imported, write_lines
from tests.support.frameworks import Shop
from tests.support.shop_server import ShopServer

ORDER = {"type": "function", "function": {"name": "order", "parameters": {"type": "object"}}}


@pytest.fixture
def bank(tmp_path):
    return Bank(tmp_path / "bank")


@pytest.fixture
def clerk(bank):
    return Clerk(bank=bank)


@pytest.fixture
def run(bank, tmp_path):
    return imported(bank, tmp_path, chat("lamp", "desk"))


def test_an_agent_stops_at_its_first_reply_and_has_only_its_own_prompt(clerk, run):
    tried = try_turn(clerk.mas, run, 4, "clerk")
    assert tried.reply.tool_calls == (ToolCall("order", {"item": "desk", "count": 2}),)
    assert (tried.same, tried.verdict) == (False, "Both call order, with different arguments.")
    assert [node.status for node in tried.run.nodes] == ["done", "done", "cancelled"]
    ((messages, _),) = clerk.asked
    assert clerk.ordered == []
    assert messages[0]["content"] == "You are the new clerk."
    assert messages[1:] == chat("lamp", "desk")[1:6]
    assert "system prompt was left out" in repr(tried)

    kept = try_turn(clerk.mas, run, 1, "clerk", keep_prompt=True)
    assert kept.same and "besides its own" in repr(kept)
    assert clerk.asked[1][0][0]["content"] == f"You are the new clerk.\n\n{OLD_PROMPT}".strip()


def test_a_turn_may_follow_a_result_and_a_stopped_tool_may_be_forked(clerk, run):
    assert try_turn(clerk.mas, run, 6, "clerk").verdict == "Both answer, in the same words."
    assert clerk.ordered == []
    stopped = try_turn(clerk.mas, run, 4, "clerk").run
    assert clerk.mas.fork(stopped, "order").wait(10).output == "Your desk is on its way."
    assert clerk.ordered == ["desk"]


def test_a_model_gets_the_recorded_prompt_and_tools(clerk, bank, run, tmp_path):
    assert "No tools were recorded" in repr(try_turn(clerk.mas, run, 1, "small"))
    offered = imported(bank, tmp_path, chat("rug"), tools=[ORDER])
    assert try_turn(clerk.mas, offered, 1, "small").notes == []
    messages, tools = clerk.asked[-1]
    assert (messages[0]["content"], tools[0]["function"]["name"]) == (OLD_PROMPT, "order")


def test_another_framework_s_tools_are_held_back_too(clerk, run):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    shop = Shop()
    with ShopServer() as server:
        model = ChatOpenAI(model="m", base_url=server.url, api_key="none", max_retries=0)
        graph = create_agent(model, shop.tools)
        clerk.mas.add(External("graph", lambda messages: graph.invoke({"messages": messages})))
        tried = try_turn(clerk.mas, run, 1, "graph")
        assert tried.verdict == "The recorded model calls order, and the live one calls lookup."
        assert (shop.calls, len(server.requests), tried.run.usage.total_tokens) == ([], 1, 105)


def test_what_cannot_be_tried_says_why(clerk, bank, run, tmp_path):
    clerk.mas.add(
        Workflow("flow", lambda ctx, input: input), FunctionLLM("down", lambda m, t: 1 / 0)
    )
    with pytest.raises(InvalidValue, match=r"tool 'order'.*not a model's turn"):
        try_turn(clerk.mas, run, 2, "clerk")
    with pytest.raises(InvalidValue, match="cannot be stopped at its first reply"):
        try_turn(clerk.mas, run, 1, "flow")
    with pytest.raises(InvalidValue, match="cannot be stopped at its first reply"):
        evaluate(clerk.mas, "flow", bank.add_turns("turns", run))
    assert "ZeroDivisionError" in try_turn(clerk.mas, run, 1, "down").verdict

    system, *turns = chat("rug")
    greets = imported(bank, tmp_path, [system, {"role": "assistant", "content": "Hi"}, *turns])
    with pytest.raises(InvalidValue, match=r"An agent cannot take this turn.*Try a model"):
        try_turn(clerk.mas, greets, 1, "clerk")
    with pytest.warns(OxyWarning, match="1 of the turns are left out. Node 1"):
        assert len(bank.add_turns("greeted", greets)) == 2


def test_a_run_s_turns_are_a_regression_set_that_runs_no_tool(clerk, bank, run):
    data = bank.add_turns("turns", run)
    assert "(5 messages) user: I want desk" in data._repr_html_()
    report = evaluate(clerk.mas, "clerk", "turns", scorer=["exact", "tool_path"])
    assert (report.scores, clerk.ordered) == ({"exact": 0.75, "tool_path": 1.0}, [])
    assert "4 of the runs are of one turn" in str(report) and "system prompt" not in str(report)
    (row,) = ReportService(report).rows("wrong", 0).rows
    assert (row.input, row.output) == (
        "(5 messages) user: I want desk",
        '→ order({"item": "desk", "count": 2})',
    )

    assert bank.add_turns("turns", run.node(4)).version == 1
    two = ToolCall("order", {"count": 2, "item": "desk"})
    mended = bank.add_turns("turns", run.node(4), expected=two)
    assert (mended.version, len(mended), evaluate(clerk.mas, "clerk", mended).score) == (2, 4, 1)
    with pytest.raises(InvalidValue, match="cannot fit 4 turns"):
        bank.add_turns("turns", run, expected="Yes")


def test_a_model_is_evaluated_with_the_prompt_and_tools_that_were_kept(clerk, bank, tmp_path):
    run = imported(bank, tmp_path, chat("rug"), tools=[ORDER])
    report = evaluate(clerk.mas, "small", bank.add_turns("turns", run.node(1), keep_prompt=True))
    ((messages, tools),) = clerk.asked
    assert (report.score, messages[0]["content"], len(tools)) == (1, OLD_PROMPT, 1)


def test_the_turns_of_one_conversation_stay_on_one_side_of_a_split(bank, tmp_path):
    hello = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    runs = [imported(bank, tmp_path, hello + exchange(f"a{n}") + exchange("b")) for n in range(10)]
    with pytest.warns(OxyWarning, match="9 of the turns have the same input"):
        parts = bank.add_turns("turns", *runs).split(0.5)
    first, second = ({item.extra["run"] for item in part if item.input[1:]} for part in parts)
    assert (len(first), len(second), first & second) == (5, 5, set())


@pytest.mark.parametrize("line", [lambda messages: {"messages": messages}, list])
def test_a_file_of_chats_expects_each_one_s_last_reply(clerk, bank, tmp_path, line):
    answered = [*chat("rug")[:2], chat("rug")[-1]]
    chats = answered, exchange("lamp")[:2], exchange("mat")[:1]
    data = bank.import_dataset("d", write_lines(tmp_path / "d.jsonl", *map(line, chats)))
    assert [item.input for item in data] == [answered[:2], exchange("lamp")[:1], chats[2]]
    assert data[2].expected is None
    report = evaluate(clerk.mas, "clerk", data[:2])
    assert (report.score, clerk.ordered) == (1, ["rug"])  # an answer is worked out to its end
    assert "In 1 of the runs, the item has a system prompt" in str(report)


def test_a_file_may_hold_one_chat_and_a_broken_one_is_named(bank, tmp_path):
    file, good = tmp_path / "d.jsonl", {"messages": exchange("rug")}
    (item,) = bank.import_dataset("d", write_lines(file, good))
    assert item.expected == "Your rug is on its way."
    no_result = [message for message in exchange("rug") if message["role"] != "tool"]
    uses = {"role": "assistant", "content": [{"type": "tool_use", "name": "order"}]}
    for messages, why in [
        ("hello", "must be a list"),
        ([*no_result, *exchange("mat")], "has no result"),
        ([exchange("rug")[0], uses], "not in OpenAI's form"),
    ]:
        with pytest.raises(InvalidValue, match=f"row 2.*{why}"):
            bank.import_dataset("d", write_lines(file, good, {"messages": messages}))


def test_approved_turns_and_chats_become_items(clerk, bank, run, tmp_path):
    bank.annotate(run, 1, score=1)
    bank.annotate(run, 3, score=0)
    bank.annotate(run, 4, correction=ToolCall("order", {"item": "desk", "count": 2}))
    turns = bank.make_dataset("turns", component="model")
    assert (len(turns), evaluate(clerk.mas, "clerk", turns).score, clerk.ordered) == (2, 1, [])

    bank.annotate(run, score=1)
    bank.annotate(imported(bank, tmp_path, chat("rug", "mat")[:-2]), score=1)
    with pytest.warns(OxyWarning, match="ends in a tool call"):
        chats = bank.make_dataset("chats", component=run.name)
    assert (evaluate(clerk.mas, "clerk", chats).score, clerk.ordered) == (1, ["desk"])


def test_a_judge_reads_the_end_of_a_long_conversation(clerk, bank, tmp_path):
    cases = []

    def grade(messages, tools):
        cases.append(json.loads(messages[-1]["content"]))
        return '{"reason": "", "grade": "meets"}'

    clerk.mas.add(FunctionLLM("strict", grade), Agent("plain", llm="small"))
    run = imported(bank, tmp_path, chat(*(f"item{n}" for n in range(40))))
    data = bank.add_turns("last", run.nodes[-3])
    evaluate(clerk.mas, "plain", data, scorer=scorers.judge("It orders.", llm="strict"))
    assert cases[0]["request"].startswith("[the start of the conversation is left out]")
    assert cases[0]["request"].endswith('"I want item39"}')
