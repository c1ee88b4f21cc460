"""A 135M model is too small to be right, so these test the protocol and not its wit."""

from typing import Literal

from oxynb import MAS, Agent, Bank, OpenAILLM, Tool, doctor
from tests.support.kernels import execute, quickstart
from tests.support.parts import add


def test_an_answer_streams_in_and_its_tokens_are_counted(real_model):
    mas, pieces = MAS(OpenAILLM("default", **real_model), Agent("chat")), []
    mas.subscribe(lambda event: event.type == "streamed" and pieces.append(event.text))
    run = mas.run("chat", "Describe the sea in one sentence.")
    assert len(pieces) > 3
    assert "".join(pieces) == run.output
    assert run.usage.input_tokens > 5
    assert len(pieces) <= run.usage.output_tokens <= 80


def test_an_agents_tool_call_is_valid_runs_and_leads_to_an_answer(real_model):
    model = OpenAILLM("default", tool_choice="required", **real_model)
    mas = MAS(model, Tool(add), Agent("calc", uses=["add"], max_turns=2))
    run = mas.run("calc", "What is 17 + 25?")
    _, asking, *_, tool, answering = run.nodes
    assert "go into the prompt" in asking.notes[0]
    assert (tool.status, tool.output) == ("done", tool.input["a"] + tool.input["b"])
    assert answering.input.messages[-1]["content"] == str(tool.output)
    assert run.output.strip()


def test_the_cache_makes_a_second_run_free(real_model, tmp_path):
    def run_afresh():
        model = OpenAILLM("default", **{**real_model, "temperature": 1})
        return MAS(model, Agent("chat"), bank=Bank(tmp_path), cache=True).run("chat", "A story?")

    first, second = run_afresh(), run_afresh()
    assert (second.output, second.usage.total_tokens, second.saved) == (
        first.output,
        0,
        first.usage,
    )


def test_one_changed_line_moves_the_quickstart_to_a_real_model(real_model, tmp_path):
    notebook = quickstart()
    line = f"%oxy llm default --model smol --base-url {real_model['base_url']} --temperature 0"
    setting = next(cell for cell in notebook.cells if cell.source.startswith("# %oxy llm"))
    setting.source = setting.source.replace("# %oxy llm default --local", line)
    first_run = next(n for n, c in enumerate(notebook.cells) if c.source.startswith("%%oxy run"))
    del notebook.cells[first_run + 1 :]
    for cell in notebook.cells:  # left to itself, this model would use all of its 20 turns
        cell.source = cell.source.replace(" --uses", " --max-turns 2 --uses")
    execute(notebook, tmp_path)
    (run,) = Bank(tmp_path / ".oxybank").runs()
    assert (run.status, run.practice, run.nodes[1].model) == ("done", False, "smol")
    assert run.usage.output_tokens > 0


def test_a_literal_output_is_valid_in_20_runs_of_20(real_model):
    teams = ("cards", "loans", "savings")
    model = OpenAILLM("default", provider="ollama", **{**real_model, "temperature": 1})
    mas = MAS(model, Agent("router", prompt="Choose the team.", output=Literal[teams]))
    runs = [mas.run("router", f"Question {n}: I lost my card and need money.") for n in range(20)]
    assert [run.output in teams for run in runs] == [True] * 20


def test_the_doctor_tells_a_working_model_from_a_broken_one(real_model, tmp_path):
    models = OpenAILLM("good", **real_model), OpenAILLM("bad", **{**real_model, "model": "nope"})
    found = {each.subject: each for each in doctor(MAS(*models, bank=Bank(tmp_path))).findings}
    assert [found[name].state for name in ("bank", "model good", "model bad")] == [
        "ok",
        "ok",
        "problem",
    ]
    assert "Check the model's name" in found["model bad"].text
    assert [doctor(MAS(model)).ok for model in models] == [True, False]
