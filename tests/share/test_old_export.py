"""old_export/ holds a module and a test as oxynb wrote them before its packages were moved.

They end in .txt so that no formatter or refactoring tool changes them.
"""

import importlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from oxynb import Bank, Denied
from oxynb.cli.app import load_app


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """As the notebook left it."""
    for file in Path(__file__).with_name("old_export").glob("*.txt"):
        shutil.copy(file, tmp_path / file.stem)
    (tmp_path / "notes").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("API_KEY", "a-key-that-is-never-sent")
    monkeypatch.setattr(sys, "path", list(sys.path))
    bank = Bank(embedder=False)
    bank.import_dataset("tickets", [{"input": f"loan {n}", "expected": "loans"} for n in range(10)])
    bank.knowledge("facts").add_text("The shop opens at nine.")
    bank.close()
    return tmp_path


@pytest.mark.filterwarnings("ignore::oxynb.OxyWarning")
def test_an_old_module_runs(folder):
    mas = load_app("old_app.py")
    assert mas.run("chain", 1).output == 27
    assert mas.run("echo", "hello").output == "hello"  # from the fallback, after a ModelError
    assert mas.run("echo", "HELLO").nodes[0].status == "denied"
    assert "Board" in mas.run("first", {"data": "x"}).output
    assert "42" in mas.run("calc", "What is 17 + 25?").output
    assert mas.run("kinds", "my loans").status == "done"
    informed = mas.run("informed", "When does the shop open?")
    assert len(informed.node("informed.examples").output) == 2
    assert mas.app["kinds"][0] is Denied
    mas.bank.close()


def test_an_old_regression_test_passes(folder):
    command = [sys.executable, "-c", "import old_app_check; old_app_check.test_calc()"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", ["core.nothing", "nothing", "bank.nothing", "core.errors.Denied"])
def test_a_path_that_never_was_is_still_an_error(name):
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module(f"oxynb.{name}")
