"""A step agent takes `output`, `knowledge`, `examples` and `top_tools` as an Agent does."""

import json
from typing import Literal

import pytest
from pydantic import BaseModel

from oxynb import MAS, Bank, Examples, FunctionLLM, StepAgent, Tool
from tests.agents.steps.scripted import agent, briefs, plan, stages, team
from tests.support.kernels import execute, text_of
from tests.support.parts import add, mul


class Total(BaseModel):
    amount: int


def with_second_thoughts(report, *answers, **options):
    """An agent that reports this, and gives these answers when it is asked again."""
    (scripted, made), left = agent("a", {"summary": {"result": report}}, **options), list(answers)

    async def model(messages, tools):
        is_a_step = "You work in steps" in messages[0]["content"]
        return await scripted.script(messages, tools) if is_a_step else left.pop(0)

    return [FunctionLLM(scripted.name, model), made]


def prompts(run):
    """The system prompt of each step, by its name."""
    asked = (node for node in run.nodes if node.kind == "llm")
    return {run.nodes[n.parent_number].name: n.input.messages[0]["content"] for n in asked}


def test_a_report_that_fits_the_type_is_the_answer_with_no_further_request():
    run = MAS(*with_second_thoughts('{"amount": 5}', output=Total)).run("a", "How much?")
    assert run.output == Total(amount=5)
    assert '"amount"' in prompts(run)["summary"] and '"amount"' not in prompts(run)["planning"]
    assert "a" not in prompts(run)


def test_one_that_does_not_fit_is_asked_for_again_under_the_schema_but_not_for_ever(tmp_path):
    parts = with_second_thoughts("It is five.", "five", '{"amount": 5}', output=Total)
    mas = MAS(*parts, bank=Bank(tmp_path))
    run = mas.run("a", "How much?")
    last = run.nodes[-1].input
    assert run.output == Total(amount=5) and last.output_schema["required"] == ["amount"]
    assert [turn["content"] for turn in last.messages[:2]] == ["How much?", "It is five."]
    assert mas.fork(mas.bank.load(run.id)).wait(20).output == Total(amount=5)
    run = MAS(*with_second_thoughts("a", "b", "c", output=Total)).run("a", "How much?")
    assert "Agent 'a' got no valid answer in 3 attempts. The last was 'c'" in run.error


def test_a_typed_member_reports_its_value_to_its_team_and_a_fork_reuses_it():
    member = with_second_thoughts("Yes, I think.", "yes", output=Literal["yes", "no"])
    mas = team(stages({"a": "Decide."}), member)
    run = mas.run("desk", "Well?")
    assert json.loads(run.output) == {"a": "yes"}
    assert mas.fork(run, run.nodes[-1]).wait(20).output == run.output


@pytest.mark.parametrize("in_a_team", [False, True])
def test_passages_reach_every_step_and_the_answer_lists_those_that_it_cites(tmp_path, in_a_team):
    bank = Bank(tmp_path)
    (file := tmp_path / "policy.txt").write_text("Refunds take five days.")
    bank.knowledge("help").add(file)
    script = {"planning": plan("think"), "summary": {"result": "Five days [1]."}}
    parts, question = agent("a", script, knowledge="help"), "How long do refunds take?"
    mas = team(stages({"a": question}), parts, bank=bank) if in_a_team else MAS(*parts, bank=bank)
    run = mas.run("desk" if in_a_team else "a", question)
    assert run.node("a").output == f"Five days [1].\n\nSources: [1] {file}"
    shown = prompts(run)
    assert all(
        "Refunds take five days." in shown[step] for step in ("planning", "think", "summary")
    )
    assert "Cite those" in shown["summary"] and "Cite those" not in shown["think"]
    branch = mas.fork(run, "a.help", output=[{"source": "new", "text": "Two days."}]).wait(20)
    assert "Two days." in prompts(branch)["think"]
    assert mas.fork(run, "think").wait(20).node("a.help").reused


def test_examples_reach_the_step_that_writes_the_answer(tmp_path):
    bank = Bank(tmp_path)
    rows = [
        {"input": "My card is lost", "expected": "Frozen."},
        {"input": "A loan", "expected": "No."},
    ]
    examples = Examples(bank.import_dataset("past", rows), k=1)
    run = MAS(*agent("a", examples=examples), bank=bank).run("a", "I lost a card")
    assert (
        'assistant: "Frozen."' in prompts(run)["summary"] and "No." not in prompts(run)["summary"]
    )
    assert "Frozen." not in prompts(run)["planning"]


def test_only_the_most_relevant_tools_are_offered_to_the_plan():
    mas = MAS(*agent("a", uses=["add", "mul"], top_tools=1), Tool(add), Tool(mul))
    assert list(briefs(mas.run("a", "Multiply 2 by 3"), "planning")[0]["tools"]) == ["mul"]


def test_a_wrong_setting_is_refused_as_an_agents_is():
    with pytest.raises(ValueError, match="top_tools of 'a' must be a whole number"):
        StepAgent("a", top_tools=0)


def test_the_magic_takes_them_all(tmp_path):
    (tmp_path / "policy.txt").write_text("Sums are free.")
    cells = [
        "%load_ext oxynb\nimport oxynb\nbank = oxynb.current().bank\n"
        "bank.knowledge('help').add('policy.txt')\n"
        "past = bank.import_dataset('past', [{'input': 'Add 1 and 1', 'expected': '2'}])",
        '%%oxy tool\ndef add(a: int, b: int) -> int:\n    """Add two numbers."""\n    return a + b',
        "%oxy agent a --steps --uses add --top-tools 1 --knowledge help --examples past -k 1",
        "%%oxy run a -o run\nAdd 2 and 3",
        "%oxy agent b --steps --choices yes no",
        "run.output, [n.name for n in run.nodes[1:3]], oxynb.current()['b'].details()['output']",
    ]
    shown = text_of(execute(cells, tmp_path)[-1])
    assert "**5**" in shown and "['a.help', 'a.examples']" in shown and "'yes', 'no'" in shown
