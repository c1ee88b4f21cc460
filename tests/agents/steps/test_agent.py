import asyncio
import json

import pytest
from pydantic import BaseModel

from oxynb import MAS, Agent, OxyError, Redact, Skill, StepAgent, Tool, Toolset, Workflow
from oxynb.agents.steps.board import Board
from tests.agents.steps.scripted import agent, briefs, plan, results, steps_of
from tests.support.parts import add, mul

ADDS = {"planning": plan("add"), "instruction": {"arguments": {"a": 2, "b": 3}}}


def test_a_tool_step_is_prepared_called_and_judged_and_each_step_is_a_node():
    run = MAS(Tool(add), *agent("a", ADDS, uses=["add"])).run("a", "2 + 3")
    assert run.output == "5"
    assert steps_of(run, "a") == [
        *("planning", "instruction", "tool_call", "tool_decision", "reflection", "summary")
    ]
    assert run.node("add").parent_id == run.node("tool_call").id


def test_a_decision_goes_to_the_front_and_a_reflection_to_the_back():
    script = {
        "planning": plan("decision", "think: planned"),
        "decision": plan("think: decided"),
        "reflection": lambda brief: {} if "more" in results(brief) else plan("quick_think: more"),
    }
    run = MAS(*agent("a", script)).run("a", "go")
    assert run.output == "decided | planned | more"
    assert steps_of(run, "a")[-4:] == ["reflection", "quick_think", "reflection", "summary"]
    assert "history" not in briefs(run, "quick_think")[0]
    assert results(briefs(run, "think")[1]) == ["decided"]


def test_a_set_is_disclosed_by_levels_and_another_round_can_choose_another_tool():
    def instruction(brief):
        if "tools" in brief["tool"]:
            return {"tool": brief["intention"]}
        return {"arguments": {"a": 2, "b": 3}}

    script = {
        "planning": plan("sums: add"),
        "instruction": instruction,
        "tool_decision": lambda brief: {"again": len(results(brief)) < 2, "intention": "mul"},
    }
    sums = Toolset("sums", [Tool(add), Tool(mul)], description="Arithmetic.")
    run = MAS(sums, *agent("a", script, uses=["sums"])).run("a", "go")
    assert run.output == "5 | 6"
    assert briefs(run, "planning")[0]["tools"] == {"sums": "Arithmetic."}
    listed, schema = (brief["tool"] for brief in briefs(run, "instruction")[:2])
    assert listed["tools"] == {"add": "Add two numbers.", "mul": "Multiply two numbers."}
    assert list(schema["parameters"]["properties"]) == ["a", "b"]


@pytest.mark.parametrize("executor", ["mul", "nothing", "scripted-a", "think", "task_manager"])
def test_a_plan_that_names_what_is_not_permitted_is_denied_and_the_agent_is_told(executor):
    parts = agent("a", {"planning": plan(executor)}, uses=["add"], skills=["reflection"])
    run = MAS(Tool(add), Tool(mul), *parts).run("a", "go")
    assert [node.name for node in run.nodes if node.status == "denied"] == [executor]
    assert "Denied" in run.output


def test_a_tools_failure_goes_into_the_history():
    script = {**ADDS, "instruction": {"arguments": {"a": "two"}}}
    run = MAS(Tool(add), *agent("a", script, uses=["add"])).run("a", "go")
    assert "'b' is missing" in briefs(run, "tool_decision")[0]["history"][-1]["error"]


@pytest.mark.parametrize("reply", ["Sure!", '{"steps": [', '{"steps": 3}', '{"plan": []}', "[]"])
def test_output_that_never_parses_is_a_bounded_named_failure(reply):
    run = MAS(*agent("a", {"planning": reply})).run("a", "go")
    assert "The planning step of 'a' got no valid result in 3 attempts" in run.error
    assert sum(node.kind == "llm" for node in run.nodes) == 3


def test_endless_reflection_is_stopped_by_max_steps():
    run = MAS(*agent("a", {"reflection": plan("think")}, max_steps=9)).run("a", "go")
    assert (run.error.type, len(steps_of(run, "a"))) == ("LimitError", 9)
    assert "max_steps" in run.error


def test_an_agent_that_cannot_reach_its_goal_fails_with_the_reason():
    run = MAS(*agent("a", {"summary": {"result": "No data.", "achieved": False}})).run("a", "go")
    assert run.error == "GaveUp: 'a' could not reach its goal: No data."


def test_notes_reach_later_steps_and_runs_but_no_other_agent_or_session():
    def think(brief):
        return {"result": "", "remember": [brief["goal"]], "forget": ["one"]}

    script = {"planning": plan("think"), "think": think}
    mas = MAS(*agent("a", script), *agent("b"))
    assert briefs(mas.run("a", "one"), "summary")[0]["notes"] == ["one"]
    second = mas.run("a", "two")
    assert briefs(second, "planning")[0]["notes"] == ["one"]
    assert mas.app == {"notes:a": ["two"]}
    assert Board(second)["a"].notes == ["two"]
    assert "notes" not in briefs(mas.run("b", "go"), "planning")[0]
    assert briefs(mas.run("a", "kim's", session="kim"), "summary")[0]["notes"] == ["kim's"]
    assert mas.app == {"notes:a": ["two"]}


def test_a_session_carries_the_conversation():
    mas = MAS(*agent("a", {"summary": {"result": "Hello."}}))
    mas.run("a", "I am Kim.", session="s")
    (brief,) = briefs(mas.run("a", "Who am I?", session="s"), "planning")
    assert brief["conversation"] == [{"user": "I am Kim."}, {"assistant": "Hello."}]


def test_a_users_skill_has_its_prompt_and_its_typed_result():
    class Verdict(BaseModel):
        score: int

    script = {"planning": plan("grade"), "grade": {"result": {"score": "7"}}}
    grade = Skill("grade", "Grade it.", output=Verdict)
    mas = MAS(grade, *agent("a", script, uses=["grade"]), *agent("b", script))
    run = mas.run("a", "go")
    assert run.node("grade").output == {"result": {"score": 7}}
    assert "Grade it." in run.node("scripted-a#2").input.messages[0]["content"]
    assert briefs(run, "planning")[0]["skills"]["grade"] == "Grade it."
    assert mas.run("b", "go").node("grade").status == "denied"
    assert "only a step agent can use" in mas.run("grade", "go").error


def test_a_step_is_paused_by_its_name_and_its_input_and_output_are_edited():
    mas = MAS(Tool(add), *agent("a", ADDS, uses=["add"]))
    run = mas.start("a", "go", breakpoints=["planning:after", "think", "tool_call"])
    run.wait_for_pause(5)
    with pytest.raises(OxyError, match="'steps' is missing"):
        run.resume(output={})
    run.resume(output=json.dumps(plan("think", "add")))
    run.wait_for_pause(5)
    run.resume(input="edited")
    node = run.wait_for_pause(5)
    run.resume(input={"intention": node.input["intention"], "arguments": {"a": 1, "b": 1}})
    assert run.wait(5).output == "edited | 2"


def test_an_edit_that_a_step_cannot_honour_is_not_dropped_silently():
    mas = MAS(Tool(add), *agent("a", ADDS, uses=["add"]))
    run = mas.run("a", "go")
    branch = mas.fork(run, "instruction", input={"intention": "x", "tool": "mul"}).wait(5)
    assert "not its 'tool'" in branch.error


def test_a_failed_step_is_retried_with_todays_model():
    mas = MAS(*agent("a", {"planning": "nonsense"}))
    run = mas.start("a", "go", breakpoints=["planning:error"])
    run.wait_for_pause(5)
    mas.add(agent("a", {"planning": plan("think: mended")})[0])
    run.retry()
    assert run.wait(5).output == "mended"


def test_a_fork_at_a_step_is_not_confused_by_a_component_of_the_same_name():
    mas = MAS(Tool(add, name="summary"), *agent("a"))
    assert mas.fork(mas.run("a", "go"), "summary", output="typed").wait(5).output == "typed"


def test_retries_start_the_goal_afresh():
    replies = iter(["no"] * 3 + [plan("think: second")])
    run = MAS(*agent("a", {"planning": lambda brief: next(replies)}, retries=1)).run("a", "go")
    assert run.output == "second"


def test_calls_at_once_have_their_own_queues_and_max_concurrency_counts_steps():
    busy = []

    async def planning(brief):
        busy.append(brief["goal"])
        await asyncio.sleep(0.005)
        return plan(f"think: {busy.pop()} with {len(busy)} others")

    async def both(ctx, input):
        return await ctx.gather(ctx.call("a", "x"), ctx.call("a", "y"))

    parts = agent("a", {"planning": planning}, max_concurrency=1)
    run = MAS(Workflow("both", both, uses=["a"]), *parts).run("both")
    assert run.output == ["x with 0 others", "y with 0 others"]
    assert [Board(run, n)["a"].steps[0].intention for n in ("a#1", "a#2")] == ["x", "y"]


def test_no_secret_reaches_the_board():
    key = "sk-" + "a" * 30
    script = {"planning": {**plan("think", f"think: {key} kim@example.com"), "remember": [key]}}
    mas = MAS(*agent("a", script), aspects=[Redact("email")])
    run = mas.start("a", "go", breakpoints=["think"])
    run.wait_for_pause(5)
    Board(run).insert("a", "think", f"{key} lee@example.com")
    live = repr(Board(run).lanes)
    run.cancel()
    shown = live + repr(Board(run.wait(5)).lanes) + json.dumps(run.nodes[0].changes)
    assert ("[redacted]" in live, key in shown, "@example" in shown) == (True, False, False)


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: StepAgent("a", uses=["think"]), "built-in skill"),
        (lambda: StepAgent("a", skills=[add]), "no built-in skill"),
        (lambda: StepAgent("a", max_steps=0), "from 1 up"),
        (lambda: StepAgent("a", tools=["add"]), "Did you mean 'uses'"),
        (lambda: Skill("think", "Think."), "built-in step"),
        (lambda: Skill("mine", " "), "needs a prompt"),
        (lambda: Skill("mine", "Do.", output=Agent), "pydantic model"),
        (lambda: StepAgent("a", skills=["thnk"]), "Did you mean 'think'"),
        (lambda: Board(MAS(Tool(add)).run("add", {"a": 1, "b": 1})), "no call of a team"),
    ],
)
def test_bad_input_is_explained(make, said):
    with pytest.raises(OxyError, match=said):
        make()
