import json
import os
import shutil
import subprocess
import sys

import nbformat
import pytest

from oxynb import Bank
from tests.support.kernels import execute, quickstart, text_of
from tests.support.needs import QUICKSTART, ROOT, TOOLS, missing, program

PIP = (sys.executable, "-m", "pip")
LESSONS = sorted(path.name for path in QUICKSTART.parent.glob("*.ipynb"))

# By extra: a use of its feature. Nothing listens on port 1, and nothing should get that far.
USES = {
    "mcp": "oxynb.MCP('m', 'x')",
    "a2a": "oxynb.RemoteAgent('r', 'http://127.0.0.1:1')",
    "postgres": "oxynb.Bank('postgresql://127.0.0.1:1/bank').runs()",
    "embed": "oxynb.Embedder()",
    "local": "oxynb.LocalLLM()",
    "local-torch": "oxynb.LocalLLM(model='.')",
    "excel": "bank.import_dataset('d', 'book.xlsx')",
    "pdf": "bank.knowledge('k').add('paper.pdf')",
    "optimize": "oxynb.optimize(mas, 'a', [(str(n), 'x') for n in range(20)])",
    "dask": "oxynb.evaluate(mas, 'a', [('x', 'y')], executor=object())",
    "serve": "oxynb.serve.create_app(mas)",
    "otel": "oxynb.share.OTelExporter('http://127.0.0.1:1')",
}
TRY_EACH = """
import json, sys, zipfile, oxynb, oxynb.serve, oxynb.share
bank = oxynb.Bank("other")
mas = oxynb.MAS(oxynb.Agent("a", prompt="Answer."), bank=bank)
with zipfile.ZipFile("book.xlsx", "w") as book:
    book.writestr("xl/workbook.xml", "")
with open("paper.pdf", "wb") as paper:
    paper.write(b"%PDF-1.7")
open("model.safetensors", "w").close()
errors = {}
for extra, use in json.loads(sys.argv[1]).items():
    try:
        eval(use)
    except oxynb.OxyError as error:
        errors[extra] = str(error)
print(json.dumps(errors))
"""


def check_bank(folder):
    first, edited, branch, *_ = reversed(Bank(folder / ".oxybank").runs())
    agents = {node.name for node in first.nodes if node.kind == "agent"}
    assert agents == {"master", "calc", "calendar"}
    assert "**1190**" in first.output
    assert ("**117**" in edited.output, "**7**" in branch.output) == (True, True)


def python_of(version):
    for name in (
        sys.executable,
        TOOLS / f"python{version}/bin/python{version}",
        f"python{version}",
    ):
        if found := shutil.which(name):
            said = subprocess.run([found, "--version"], capture_output=True, text=True).stdout
            if said.startswith(f"Python {version}."):
                return found
    return missing(f"Python {version}")


@pytest.fixture
def run(tmp_path):
    """Runs a command in an empty folder, with nothing on the PATH but git and a new venv."""
    tools, work = tmp_path / "bin", tmp_path / "work"
    tools.mkdir()
    work.mkdir()
    (tools / "git").symlink_to(program("git"))
    env = {**os.environ, "PATH": f"{tmp_path / 'env/bin'}{os.pathsep}{tools}", "PYTHONPATH": ""}

    def run(*command):
        done = subprocess.run(command, env=env, cwd=work, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-3000:]
        return done.stdout

    return run


def test_the_quickstart_runs_headless_and_its_breakpoint_returns_the_cell(tmp_path):
    cells = execute(quickstart(), tmp_path)
    paused = next(cell for cell in cells if "--break add -o" in cell.source)
    assert "Paused at 'add'" in text_of(paused)
    assert "practice model" in text_of(paused)
    check_bank(tmp_path)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_the_wheel_with_no_extras_runs_its_quickstart_and_names_each_extra(tmp_path, run, version):
    python, course = tmp_path / "env/bin/python", tmp_path / "work/course"
    run(python_of(version), "-m", "venv", "--without-pip", tmp_path / "env")
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("oxynb-*.whl")
    run(*PIP, "--python", python, "install", "--no-compile", wheel, "nbclient", "ipykernel")
    place = run(python, "-c", "import oxynb; print(oxynb.__file__)")
    assert place.startswith(str(tmp_path / f"env/lib/python{version}"))

    assert "oxynb[lab]" in run("oxynb", "course", course)
    assert sorted(path.name for path in course.glob("*.ipynb")) == LESSONS
    run("jupyter-execute", course / QUICKSTART.name)
    check_bank(course)

    errors = json.loads(run(python, "-c", TRY_EACH, json.dumps(USES)))
    for extra in USES:
        assert f'needs the extra oxynb[{extra}]. Run: pip install "' in errors[extra]


def test_an_install_from_git_needs_no_node_and_runs_its_quickstart(tmp_path, run, monkeypatch):
    source = f"git+file://localhost{ROOT}" if (ROOT / ".git").exists() else missing("The history")
    site = tmp_path / "site"
    run(*PIP, "install", "--no-deps", "--no-compile", "--target", site, f"oxynb @ {source}")
    assert (site / "oxynb/views/static/widget.js").stat().st_size > 10_000

    monkeypatch.setenv("PYTHONPATH", str(site))
    lesson = nbformat.read(site / "oxynb/course" / QUICKSTART.name, as_version=4)
    lesson.cells.append(nbformat.v4.new_code_cell("print(oxynb.__file__)"))
    assert text_of(execute(lesson, tmp_path / "work")[-1]).startswith(str(site))
    check_bank(tmp_path / "work")
