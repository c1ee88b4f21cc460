"""Step agents on the practice model, and on a real one."""

import pytest

from oxynb import MAS, Agent, LocalLLM, Skill, StepAgent, Team, Tool, toolsets
from oxynb.agents.steps.skills import BUILT_IN
from tests.support.parts import add, mul
from tests.support.real_model import gguf


def practice():
    return MAS(
        *(
            Tool(add),
            Tool(mul, name="multiply"),
            toolsets.maths(),
            Skill("haiku", "Write a haiku."),
        ),
        *(StepAgent("lead"), StepAgent("clerk", uses=["add"]), Agent("plain", uses=["multiply"])),
        StepAgent("solo", uses=["maths", "haiku"]),
        Team("desk", "lead", ["clerk", "plain"]),
    )


@pytest.mark.parametrize(
    ("name", "task", "answer"),
    [
        ("clerk", "Add 2 and 3, then add 10 to that", 15),
        ("solo", "Calculate 6 * 7", 42),
        ("desk", "What is 8 + 9? Then multiply the result by 2.", 34),
        ("desk", "Multiply 4 by 5, then add 1 to it", 21),
        ("desk", "Tell clerk to ask plain to multiply 7 by 9", 63),
    ],
)
def test_the_practice_model_runs_simple_work_with_no_key(name, task, answer):
    run = practice().run(name, task)
    assert (run.output.endswith(f"**{answer}**."), run.practice) == (True, True)


@pytest.mark.parametrize(
    ("name", "task", "reason"),
    [
        ("desk", "Write a poem", "no member for"),
        ("desk", "", "asked nothing"),
        ("desk", "Tell clerk to sing", "cannot do “sing”"),
        ("clerk", "Add 2", "cannot find `b`"),
        ("clerk", "Add 1, 2 and 3", "more numbers"),
        ("clerk", "Do not add 2 and 3", "cannot do"),
        ("clerk", "Add 1 and 2. " * 200, "cannot read more"),
        ("solo", "Write a haiku", "cannot do"),
    ],
)
def test_the_practice_model_fails_with_the_reason_where_its_rules_end(name, task, reason):
    assert reason in practice().run(name, task).error


def test_on_the_practice_model_it_gives_an_answer_of_its_type():
    mas = MAS(Tool(add), StepAgent("clerk", uses=["add"], output=int))
    assert mas.run("clerk", "Add 6 and 7").output == 13


def check_steps(run):
    for node in run.nodes:
        asked = [n for n in run.nodes if n.parent_id == node.id and n.kind == "llm"]
        if node.name in BUILT_IN and node.status == "done":
            BUILT_IN[node.name].result.model_validate(node.output)
        assert len(asked) <= 3


@pytest.fixture(scope="module")
def real():
    model = LocalLLM("default", model=gguf(), threads=1)
    yield MAS(model, Tool(add), StepAgent("clerk", uses=["add"]), StepAgent("guide"))
    model.close()


@pytest.mark.parametrize(("a", "b"), [(2, 3), (17, 25)])
def test_on_a_real_model_it_plans_calls_its_tool_rightly_and_finishes(real, a, b):
    check_steps(run := real.run("clerk", f"Add {a} and {b}."))
    assert (run.status, run.node("add").output) == ("done", a + b)


def test_on_a_real_model_it_reports_what_its_steps_found(real):
    check_steps(run := real.run("guide", "What is the capital of France?"))
    assert "Paris" in run.output and run.usage.output_tokens > 0
