"""What a step's model is offered, and the plain questions that a small one is asked."""

import json

import pytest

from oxynb import MAS, Board, ScriptedLLM, StepAgent, Team, Tool
from oxynb.llms.parts import with_background
from tests.agents.steps.scripted import agent, plan, stages, team
from tests.support.parts import add


def schemas(run, skill):
    steps = {node.id for node in run.nodes if node.name == skill}
    return [n.input.output_schema for n in run.nodes if n.kind == "llm" and n.parent_id in steps]


def actions(schema):
    return {
        move["properties"]["action"]["enum"][0]: move
        for move in schema["properties"]["move"]["anyOf"]
    }


def test_a_manager_with_no_stages_can_neither_go_on_nor_finish():
    run = team(stages({"ann": "one"}), agent("ann")).run("desk", "work")
    first, last = map(actions, schemas(run, "task_manager"))
    assert "add_stages" in first["next_stage"]["required"]
    assert {"finish_task", "retry_stage"} <= last.keys() - first.keys()


@pytest.mark.parametrize(
    ("options", "offered"),
    [
        ({}, False),
        ({"prompt": "Remember what the user likes."}, True),
        ({"notes": True}, True),
        ({"prompt": "Remember it.", "notes": False}, False),
    ],
)
def test_notes_are_offered_only_where_they_are_wanted(options, offered):
    run = MAS(*agent("a", **options)).run("a", "work")
    assert ("remember" in schemas(run, "planning")[0]["properties"]) is offered


@pytest.mark.parametrize(("steps", "may"), [((), False), (("add",), True)])
def test_an_agent_that_did_nothing_cannot_claim_its_goal(steps, may):
    script = {"planning": plan(*steps), "instruction": {"arguments": {"a": 1, "b": 2}}}
    run = MAS(*agent("a", script, uses=["add"]), Tool(add)).run("a", "work")
    achieved = schemas(run, "summary")[0]["properties"]["achieved"]
    assert (achieved.get("enum") != [False]) is may


def small(*turns):
    model = ScriptedLLM("default", [t if isinstance(t, str) else json.dumps(t) for t in turns])
    model.is_small = True
    return model


def questions(run):
    return [node.input.messages[-1]["content"] for node in run.nodes if node.kind == "llm"]


def test_a_small_model_is_asked_in_prose_and_only_where_there_is_a_choice():
    steps = [{"task": "guess", "tool": "think"}, {"task": "add them", "tool": "add"}]
    model = small({"steps": steps}, {"a": 2, "b": 3}, "It is 5.")
    run = MAS(model, Tool(add), StepAgent("a", uses=["add"])).run("a", "Add 2 and 3")
    planning, writing, ending = questions(run)
    assert run.output == "It is 5." and "- add: Add two numbers." in planning
    assert "Next step: add them" in writing and "add(a=2, b=3) returned" in ending
    assert "was not asked, because the call worked" in run.node("tool_decision").notes[0]


def test_on_a_small_model_a_call_that_fails_twice_fails_the_goal():
    wrong = {"a": "two", "b": 3}
    model = small({"steps": [{"task": "add", "tool": "add"}]}, wrong, wrong, "It would not add.")
    run = MAS(model, Tool(add), StepAgent("a", uses=["add"])).run("a", "Add two and 3")
    assert (run.status, run.error.type) == ("failed", "GaveUp")


@pytest.mark.parametrize(
    ("task", "listed", "expected"),
    [
        ("Count. Then order. Hire.", "", [{"cy": "Count."}, {"ann": "order.", "bob": "Hire."}]),
        ("Count. Order. Hire.", "xyz", [{"cy": "Count."}, {"ann": "Order."}, {"bob": "Hire."}]),
        ("Plan a party", "xyzzz", [{"cy": "x"}, {"ann": "y"}, {"bob": "z"}]),
    ],
)
def test_a_small_manager_chooses_a_member_for_one_step_at_a_time(task, listed, expected):
    members = [Tool(lambda input: "done", name=name) for name in ("ann", "bob", "cy")]
    turns = [{"steps": [{"task": each} for each in listed]}] if listed else []
    turns += [{"member": name} for name in ("cy", "ann", "bob")]
    desk = Team("desk", "boss", [each.name for each in members])
    run = MAS(small(*turns, "All done."), *members, StepAgent("boss"), desk).run("desk", task)
    assert run.output == "All done."
    assert [stage["members"] for stage in Board(run).stages] == expected
    assert f"\n\nTask: {expected[-1]['bob']}\n\n" in questions(run)[-2]


def test_a_step_that_a_small_model_lists_twice_is_taken_once():
    model = small({"steps": [{"task": "add", "tool": "add"}] * 3}, {"a": 2, "b": 3}, "It is 5.")
    run = MAS(model, Tool(add), StepAgent("a", uses=["add"])).run("a", "Add 2 and 3")
    assert run.output == "It is 5." and [node.name for node in run.nodes].count("add") == 1


def test_a_result_too_long_for_the_window_is_cut_and_that_is_said():
    async def window():
        return 2_000

    model = small({"steps": [{"task": "fetch", "tool": "essay"}]}, {}, "It is long.")
    model.context_window = window
    essay = Tool(lambda: "Words and words. " * 1_000, name="essay")
    run = MAS(model, essay, StepAgent("a", uses=["essay"])).run("a", "Fetch the essay")
    assert 2_000 < len(ending := questions(run)[-1]) < 4_000 and "of 17,000 characters" in ending
    assert "window of 2,000 tokens" in run.node("summary").notes[0]
    assert len(run.node("essay").output) == 17_000


@pytest.mark.parametrize(
    ("task", "most"), [("Add 2 and 3. Then add 4 to that.", 2), ("Add 2, 3 and 4.", 6)]
)
def test_a_small_models_plan_is_no_longer_than_the_steps_that_the_user_stated(task, most):
    model = small({"steps": [{"task": "add", "tool": "add"}]}, {"a": 2, "b": 3}, "It is 5.")
    run = MAS(model, Tool(add), StepAgent("a", uses=["add"])).run("a", task)
    assert schemas(run, "planning")[0]["properties"]["steps"]["maxItems"] == most


def test_a_small_member_is_pointed_to_what_others_reported():
    model = small({"steps": [{"task": "add", "tool": "add"}]}, {"a": 2, "b": 3}, "It is 5.")
    task = with_background("Add 3 to that.", ["ann reported: It is 2."])
    run = MAS(model, Tool(add), StepAgent("a", uses=["add"])).run("a", task)
    assert questions(run)[1].startswith(
        'Request: Add 3 to that.\n\nResults so far:\n- "ann reported: It is 2."\n\n'
        "Next step: add, using these results."
    )
