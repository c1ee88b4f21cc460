from typing import Literal

import pytest
from pydantic import BaseModel

from oxynb import (
    MAS,
    Agent,
    Bank,
    Fallback,
    FunctionLLM,
    HumanLLM,
    ScriptedLLM,
    Sequence,
    Tool,
    ToolCall,
)
from tests.support.parts import add


class Verdict(BaseModel):
    stars: int


def answer(output, *turns, **options):
    with ScriptedLLM("default", turns) as model:
        return MAS(model, Agent("a", output=output, **options)).run("a", "?"), model


@pytest.mark.parametrize(
    ("output", "reply", "value"),
    [
        (Literal["cards", "loans"], '{"value": "loans"}', "loans"),
        (Literal["cards", "loans"], " loans\n", "loans"),
        (Literal["1", "2"], "2", "2"),
        (list[str], '{"value": ["```py\\nx\\n```"]}', ["```py\nx\n```"]),
        (Verdict, 'Sure:\n```json\n{"stars": "4"}\n```', Verdict(stars=4)),
        (list[Verdict], '{"value": [{"stars": 1}]}', [Verdict(stars=1)]),
    ],
)
def test_the_output_is_the_typed_value(output, reply, value):
    run, model = answer(output, reply)
    assert (run.output, model.requests[0].output_schema["type"]) == (value, "object")


def test_an_invalid_answer_is_asked_for_again_but_not_for_ever():
    run, model = answer(Verdict, "{}", '{"stars": 2}')
    assert run.output == Verdict(stars=2)
    assert "'stars' is missing" in model.requests[1].messages[-1]["content"]
    assert answer(str | None, '{"value": "ab', '{"value": "abc"}')[0].output == "abc"
    assert "no valid answer in 3 attempts" in answer(Verdict, "a", "b", "c")[0].error


def test_a_typed_answer_is_revived_from_the_bank(tmp_path):
    stars = Tool(lambda verdict: verdict.stars, name="stars")
    model = ScriptedLLM("default", ['{"stars": 4}'])
    mas = MAS(
        model, Agent("a", output=Verdict), stars, Sequence("s", ["a", "stars"]), bank=Bank(tmp_path)
    )
    assert mas.fork(mas.bank.load(mas.run("s", "?").id), "stars").wait(5).output == 4


def test_the_practice_model_picks_a_choice_that_is_named_or_admits_that_it_cannot():
    mas = MAS(Agent("a", output=Literal["cards", "loans"]))
    assert mas.run("a", "I lost my card").output == "cards"
    assert "practice model" in mas.run("a", "Hello").error


def test_history_is_trimmed_by_whole_groups_and_the_request_stays():
    turn = [ToolCall("page", {"n": n}) for n in (1, 2)]
    model = ScriptedLLM("default", ["earlier", *[turn] * 8, "done"])
    page = Tool(lambda n: "x" * 400, name="page")
    mas = MAS(model, page, Agent("a", uses=["page"], prompt="Read.", max_history=700))
    mas.run("a", "old question", session="s")
    assert mas.run("a", "the request", session="s").output == "done"
    system, request, *rounds = model.requests[-1].messages
    assert (system["content"], request["content"]) == ("Read.", "the request")
    assert [m["role"] for m in rounds] in [["assistant", "tool", "tool"] * n for n in (1, 2, 3)]


def test_top_tools_offers_the_few_that_the_request_is_about():
    tools = [Tool(add, name=f"get_report_{n}", description="Get a report.") for n in range(300)]
    tools += [
        Tool(add, name="refund_order", description="Give money back."),
        Tool(add, name="t", description="查询天气"),
        Tool(add, name="trackParcel", description="Where it is."),
    ]
    offered = FunctionLLM(
        "default", lambda messages, tools: " ".join(t["function"]["name"] for t in tools)
    )
    mas = MAS(offered, *tools, Agent("a", uses=[tool.name for tool in tools], top_tools=2))
    assert mas.run("a", "Get me a refund, says my report").output == "get_report_0 refund_order"
    assert mas.run("a", "北京天气怎么样").output.split()[-1] == "t"
    chatter = " ".join(f"word{n}" for n in range(200))
    assert "trackParcel" in mas.run("a", f"{chatter}. Now, tracking my parcels?").output


def test_a_fallback_chain_goes_on_to_the_next_model():
    down, up = ScriptedLLM("down", [OSError("no route")] * 2), ScriptedLLM("up", ["hello"])
    mas = MAS(down, up, Fallback("default", ["down", "up"]), Agent("a"))
    run = mas.run("a", "?")
    assert (run.output, run.node("down").status) == ("hello", "failed")
    assert "down: OSError: no route\nup: ModelError" in mas.run("a", "?").error


def test_a_script_with_a_turn_left_over_fails_its_test():
    with pytest.raises(AssertionError, match="unused turns"):
        answer(None, "used", "unused")


def test_a_person_plays_the_model():
    mas = MAS(HumanLLM(), Tool(add), Agent("a", uses=["add"]))
    assert "nobody can be asked" in mas.run("a", "?").error
    run = mas.start("a", "2 + 3?")
    assert run.wait_for_pause(5).input.tools[0]["function"]["name"] == "add"
    with pytest.raises(ValueError, match="waits for your answer"):
        run.resume()
    run.resume(output=ToolCall("add", {"a": 2, "b": 3}))
    node = run.wait_for_pause(5)
    run.resume(output=f"It is {node.input.messages[-1]['content']}.")
    assert (run.wait(5).output, node.edited) == ("It is 5.", False)
