"""%oxy blame, and %oxy optimize --blame."""

from tests.support.blame_tour import ASK, DESK, EVALUATE

INTERRUPTING = """import asyncio, os, signal
async def interrupting(messages, tools):
    os.kill(os.getpid(), signal.SIGINT)
    await asyncio.sleep(600)
mas.add(FunctionLLM("interrupting", interrupting))"""
TUTOR = """small, strong = mas["default"].script, mas["strong"].script
def learner(messages, tools):
    return (strong if "Homes" in messages[0]["content"] else small)(messages, tools)
def tutor(messages, tools):
    is_rewrite = messages[0]["content"].startswith("Improve")
    return "```\\nHomes are loans.\\n```" if is_rewrite else strong(messages, tools)
mas.add(FunctionLLM("default", learner), FunctionLLM("tutor", tutor))
many = [(f"{question} ({n})", sum) for question, sum in questions for n in range(3)]"""


def test_a_run_and_a_report_are_blamed(kernel):
    kernel(DESK, ASK)
    assert "Give expected=" in kernel("%oxy blame", fails=True)
    kernel("%oxy blame --expected $184,000 --scorer contains --llm strong -o verdict")
    assert kernel("print(verdict.node is run.nodes[1], verdict.components)") == "True ['router']\n"

    kernel(EVALUATE, "%oxy blame report --llm strong -o ranking")
    assert kernel("print(ranking)") == "router caused 4 of 4 failures.\n"
    assert "takes no expected=" in kernel("%oxy blame report --expected 1", fails=True)


def test_an_interrupt_stops_the_trials(kernel):
    kernel(DESK, ASK, INTERRUPTING)
    kernel("%oxy blame run --expected 1 --llm interrupting -o verdict", fails=True)
    said = kernel("print(verdict.outcome, verdict.trials[-1].wait(30).status)")
    assert said == "stopped cancelled\n"


def test_the_optimiser_goes_by_blame(kernel):
    flags = "--data many --scorer contains --llm tutor --blame -o found"
    kernel(DESK, TUTOR, f"%oxy optimize router cards loans {flags}")
    said = kernel("print(found.after.score, found.notes[-1], found.best.texts.values())")
    assert said.startswith("1.0") and "router caused 1" in said and said.count("Homes") == 1


def test_the_forks_of_a_watched_cell_take_turns_with_its_variables(kernel):
    kernel("""import time
from oxynb import watched
prices = [9, 5]
@watched
def price(): return prices.pop(0)
@watched(repeatable=True)
def wait(total): time.sleep(0.02)""")
    cell = "%%oxy watch -o {}\ncart = [price()]\nwait(cart[0])\ncart.append(1)\nsum(cart)"
    kernel(cell.format("bad"), cell.format("good"))
    kernel("%oxy blame bad --expected 6 --against good -o verdict")
    said = kernel("print(verdict.components, {run.output for run in verdict.trials} == {6, 10})")
    assert said == "['price'] True\n"
