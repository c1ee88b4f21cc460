import os
import pty
import select
import subprocess
import sys

import pytest

from oxynb import Bank
from oxynb.base import extras
from oxynb.cli.main import main
from tests.support.clients import OXYNB
from tests.support.needs import QUICKSTART

APP = '''
from oxynb import *

def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b

mas = MAS(
    Tool(add), Agent("calc", uses=["add"]), Agent("master", uses=["calc"]),
    Tool(lambda sum: f"paid {sum}\\x1b]0;title\\x07", name="pay", confirm=True),
    Sequence("shop", uses=["pay"]), bank=Bank(),
)
'''


@pytest.fixture(autouse=True)
def app(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "app.py").write_text(APP)


def test_run_prints_the_tree_apart_from_the_answer_and_stores_the_run(capsys):
    assert main(["run", "app.py", "master", "What is 17 + 25?"]) == 0
    answer, tree = capsys.readouterr()
    (run,) = Bank().runs()
    assert answer == f"{run.output}\n" and "**42**" in answer
    assert "│  ├─ ✓ add" in tree and "practice model" in tree


@pytest.mark.parametrize(
    ("words", "status", "told"),
    [
        (["app.py", "shop", "5"], 1, "no terminal to ask on"),
        (["app.py", "calk", "x"], 2, "Did you mean 'calc'"),
        (["app.py", "calc", ""], 2, "What should 'calc' do"),
        (["ap.py", "calc", "x"], 2, "not a Python file"),
    ],
)
def test_run_fails_with_a_message_and_a_status(capsys, words, status, told):
    assert main(["run", *words]) == status
    answer, message = capsys.readouterr()
    assert not answer and told in message


def test_on_a_terminal_the_tree_is_live_and_a_person_approves():
    ours, theirs = pty.openpty()
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    env = os.environ | {"TERM": "xterm"}
    process = subprocess.Popen([*OXYNB, "run", "app.py", "shop", "5"], env=env, **ends)
    shown = b""

    def read_until(text):
        nonlocal shown
        while text.encode() not in shown:
            assert select.select([ours], [], [], 60)[0], shown
            shown += os.read(ours, 65536)

    try:
        read_until("[y/N]")
        assert b"paused" in shown
        os.write(ours, b"y\n")
        read_until("\npaid 5\ufffd]0;title")
        assert process.wait(60) == 0 and b"\x1b]0;" not in shown
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)


def test_course_copies_the_notebooks_and_keeps_a_learners_work(tmp_path, capsys):
    assert main(["course", "my course"]) == 0
    copy = tmp_path / "my course" / QUICKSTART.name
    assert copy.read_bytes() == QUICKSTART.read_bytes()
    copy.write_text("mine")
    assert main(["course", "my course"]) == 0
    assert copy.read_text() == "mine" and f"Kept your own {copy.name}" in capsys.readouterr().out
    assert main(["course", "app.py"]) == 2


@pytest.mark.parametrize(
    ("words", "line"),
    [
        (["serve", "app.py"], 'pip install "uvicorn'),
        (["run", "app.py", "calc", "x", "--otlp", "http://127.0.0.1:1"], 'pip install "opentel'),
    ],
)
def test_a_missing_extra_is_named(monkeypatch, capsys, words, line):
    monkeypatch.setattr(extras, "has", lambda extra: False)
    assert main(words) == 2
    assert line in capsys.readouterr().err
