import runpy
import subprocess
import sys

import pytest

from oxynb import (
    MAS,
    Agent,
    Board,
    FunctionLLM,
    Map,
    OxyError,
    OxyWarning,
    StepAgent,
    Tool,
    ToolCall,
)
from oxynb.cli.app import load_app
from oxynb.cli.main import main
from oxynb.share import write_test
from oxynb.testing import Turn, replay
from tests.support.parts import add, calculator

APP = '''
from datetime import date
from oxynb import *

def add(ctx: Context, a: int, b: int) -> int:
    """Add two numbers."""
    return a + b + ctx.session.get("bias", 0)

def weekday(day: date) -> str:
    """Name the weekday that a date falls on."""
    return day.strftime("%A")

def bias(ctx: Context) -> None:
    ctx.session["bias"] = 100

mas = MAS(
    Tool(add), Tool(weekday), Tool(bias), PracticeLLM("one"), Fallback("default", ["one"]),
    Agent("calc", uses=["add", "weekday"]), Map("each", uses=["calc"]), bank=Bank("bank"),
)
'''
QUESTIONS = ['What is 1 + 2? """\\', "What is 30 + 40?", "Which weekday is 2027-03-01?"]


@pytest.fixture
def app(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # it is edited within the same second
    (file := tmp_path / "shop.py").write_text(APP)
    mas = load_app("shop.py")
    mas.run("bias", session="s")
    assert "103" in mas.run("each", QUESTIONS, session="s").output[0]
    (tmp_path / "checks").mkdir()
    assert main(["test", "shop.py", "last", "checks/test_shop.py"]) == 0
    yield file
    sys.modules.pop("shop", None)


def test_a_stored_run_becomes_a_test_that_asks_no_model(app):
    app.write_text(APP.replace('PracticeLLM("one")', 'ScriptedLLM("one", [])'))
    command = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", "checks"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout
    assert len(load_app("shop.py").bank.runs()) == 2


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [("a + b +", "a - b +", "giving 103"), ('["add", "weekday"]', '["add"]', "may not call")],
)
def test_that_test_fails_when_the_app_changes(app, old, new, told):
    app.write_text(APP.replace(old, new))
    with pytest.raises(AssertionError, match=told):
        runpy.run_path(str(app.parent / "checks/test_shop.py"))["test_each"]()


def test_a_turn_too_many_or_too_few_fails():
    mas, call = calculator(), Turn("calc", ToolCall("add", {"a": 1, "b": 1}))
    assert replay(mas, "calc", "?", [call, Turn("calc", "two")]).output == "two"
    with pytest.raises(AssertionError, match="'calc' asked for one turn more"):
        replay(mas, "calc", "?", [call])
    with pytest.raises(AssertionError, match="unused: 'spare'"):
        replay(mas, "calc", "?", [Turn("calc", "two"), Turn("calc", "spare")])


def test_parallel_calls_get_their_own_turns_in_any_order():
    mas = MAS(FunctionLLM("default", lambda m, t: "live"), Agent("a"), Map("each", uses=["a"]))
    turns = [Turn("a", "Y", asked="y"), Turn("a", "X", asked="x")]
    assert replay(mas, "each", ["x", "y"], turns).output == ["X", "Y"]


def test_a_run_that_a_test_could_not_repeat_is_refused(tmp_path):
    mas = calculator()
    edited = mas.fork(mas.run("calc", "?"), "add", output=7).wait()
    for run, told in ((edited, "A person edited 'add'"), (mas.run("add", {}), "is failed")):
        with pytest.raises(OxyError, match=told):
            write_test(run, tmp_path / "test_x.py")


def test_a_run_whose_plan_was_edited_is_refused(tmp_path):
    mas = MAS(Tool(add), StepAgent("clerk", uses=["add"]))
    run = mas.start("clerk", "Add 1 and 2.", breakpoints=["instruction"])
    run.wait_for_pause(30)
    Board(run).insert("clerk", "add", "Add 5 and 5")
    run.breakpoints = []
    run.resume()
    with pytest.raises(OxyError, match="A person edited 'clerk'"):
        write_test(run.wait(30), tmp_path / "test_x.py")


def test_a_test_that_needs_an_approval_says_so(tmp_path):
    (tmp_path / "app.py").touch()
    run = MAS(Tool(add, confirm=True)).run("add", {"a": 1, "b": 2}, approver=lambda node: True)
    with pytest.warns(OxyWarning, match="until you approve add"):
        write_test(run, tmp_path / "test_x.py", app=tmp_path / "app.py")
