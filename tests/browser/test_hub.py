"""A class on a real JupyterHub, from a student's login to the teacher's table."""

import nbformat
import pytest
from playwright.sync_api import expect

import oxynb.testing
from oxynb import MAS, Bank
from oxynb.cli.main import main
from tests.support.jupyterhub import Hub, HubNotebook

LESSON = "course/01_quickstart.ipynb"
# A careless tool, which hands the hub's tokens to the trace.
LEAK = """import os, pathlib
def settings():
    return {name: value for name, value in os.environ.items() if name.endswith("_API_TOKEN")}
pathlib.Path("../tokens").write_text(" ".join(settings().values()))
mas.add(oxynb.Tool(settings))
mas.run("settings", {})
%oxy doctor"""


@pytest.fixture
def hub(tmp_path, browser):
    running = Hub(tmp_path)
    try:
        running.wait()
        yield running
    finally:
        running.stop()


@pytest.mark.timeout(240)
def test_a_student_works_on_a_hub_and_the_teacher_sees_who_has_passed(
    hub, browser, tmp_path, monkeypatch, capsys
):
    assert main(["course", str(hub.homes / "ann/course")]) == 0
    notebook = nbformat.read(hub.homes / "ann" / LESSON, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(LEAK))
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
            cell.source = cell.source.replace("return 0", "return a - b")
    nbformat.write(notebook, hub.homes / "ann" / LESSON)

    def cell_with(text):
        code = ((n, cell) for n, cell in enumerate(notebook.cells) if cell.cell_type == "code")
        return next(n for n, cell in code if text in cell.source)

    nb = HubNotebook(hub, browser, "ann", LESSON)
    try:
        for text in ("%load_ext", "def add", "def weekday", "agent calc", "agent calendar"):
            nb.run(cell_with(text))
        nb.run(cell_with("agent master"))
        nb.run(pause := cell_with("--break add"))
        paused = nb.widget(pause)
        paused.expect_pause("add")
        paused.textbox("b").fill("100")
        paused.button("Resume").click()
        expect(paused.answer).to_contain_text("117")
        paused.button("Good").click()
        expect(paused.button("Good")).to_have_attribute("aria-pressed", "true")
        nb.run(fork := cell_with("%oxy fork"))
        expect(nb.widget(fork).answer).to_contain_text("gives 7")
        nb.run(cell_with("def subtract"))
        nb.run(checked := cell_with("check("))
        expect(nb.output(checked)).to_contain_text("Passed")
        nb.run(last := cell_with("%oxy doctor"))
        expect(nb.output(last)).to_contain_text("The Jupyter server has both")
        expect(nb.output(last)).to_contain_text("Buttons work while a cell runs")
        expect(nb.output(last)).not_to_contain_text("problem")
        nb.page.screenshot(path=tmp_path / "last.png")
    finally:
        nb.context.close()
    assert [error for error in nb.errors if "blob:" in (error.stack or "")] == []

    monkeypatch.setenv("JUPYTERHUB_USER", "bob")
    monkeypatch.setattr(oxynb.current(), "bank", Bank(hub.homes / "bob/course/.oxybank"))
    mas = MAS(oxynb.Tool(lambda a, b: 0, name="subtract"))
    exec(notebook.cells[checked].source, {**vars(oxynb.testing), "mas": mas})

    # Ann's kernel still has her bank open.
    teacher = ["--bank", str(tmp_path / "class")]
    assert main(["bank", "merge", f"{hub.homes}/*/course/.oxybank", *teacher]) == 0
    assert main(["bank", "progress", *teacher]) == 0
    rows = [line.split()[:3] for line in capsys.readouterr().out.splitlines()]
    assert ["ann", "1", "✓·"] in rows and ["bob", "0", "✗·"] in rows
    merged = Bank(tmp_path / "class")
    assert [(said.author, said.score) for said in merged.annotations()] == [("ann", 1)]

    (leaky,) = merged.runs(name="settings")
    assert leaky.output["JUPYTERHUB_API_TOKEN"] == "[redacted]"
    assert set(leaky.output.values()) == {"[redacted]"}
    stored = b"".join(file.read_bytes() for file in (nb.folder / ".oxybank").iterdir())
    assert not any(token in stored for token in (hub.homes / "ann/tokens").read_bytes().split())
