"""The Python API and the widgets in marimo's own editor."""

import os
import subprocess
import sys
import textwrap

import pytest
from playwright.sync_api import expect

from tests.support.kernels import check_edited_forked_and_rated
from tests.support.lab import Widget
from tests.support.needs import free_port, wait_for_server

SETTINGS = """[runtime]
auto_instantiate = true
[display]
theme = "system"
"""
SYSTEM = '''import oxynb

def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b

mas = oxynb.MAS(
    oxynb.Tool(add),
    oxynb.Agent("calc", uses=["add"], prompt="You do arithmetic with your tools."),
    oxynb.Agent("master", uses=["calc"], prompt="Pass the question to the right specialist."),
    bank=oxynb.Bank(),
)'''
CELLS = [
    SYSTEM,
    'run = mas.start("master", "What is 17 + 25?", breakpoints=["add"])\nrun',
    "oxynb.graph(mas)",
    'oxynb.evaluate(oxynb.MAS(*mas), "calc", [("What is 1 + 2?", "3")], scorer="contains")',
    "oxynb.doctor(mas)",
    "mas.bank",
]


def write_marimo_notebook(file, cells):
    bodies = (
        f"@app.cell\ndef _():\n{textwrap.indent(cell, '    ')}\n    return\n" for cell in cells
    )
    file.write_text("\n\n".join(["import marimo\n\napp = marimo.App()\n", *bodies]))


@pytest.fixture
def editor(tmp_path):
    write_marimo_notebook(tmp_path / "notebook.py", CELLS)
    (tmp_path / ".marimo.toml").write_text(SETTINGS)
    own = {f"XDG_{what}_HOME": str(tmp_path / what) for what in ("CONFIG", "STATE", "CACHE")}
    command = [sys.executable, "-m", "marimo", "-y", "edit", "notebook.py", "--headless"]
    command += [
        "--no-token",
        "--skip-update-check",
        "--host=127.0.0.1",
        f"--port={(port := free_port())}",
    ]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | own) as process:
        try:
            wait_for_server(f"http://127.0.0.1:{port}/health", process)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def test_the_quickstart_is_paused_edited_resumed_forked_and_rated(browser, editor, tmp_path):
    with browser.new_context(
        viewport={"width": 1400, "height": 2400}, color_scheme="dark"
    ) as window:
        page, errors = window.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(editor)
        widgets = page.locator(".oxy:not(.oxy .oxy)")
        run, topology, report, bank = (Widget(widgets.nth(n)) for n in range(4))
        try:
            expect(page.get_by_text("in marimo. Buttons work between cells")).to_be_visible(
                timeout=90_000
            )
            expect(topology.node("add, tool")).to_be_visible()
            expect(report.root).to_contain_text("100%")
            expect(run.root).to_have_css("color", "rgb(255, 255, 255)")  # it follows the theme
            run.expect_pause("add")
            page.reload()
            run.edit_resume_fork_and_rate()
            expect(page.locator(".output-area", has=widgets).first).to_have_css(
                "max-height", "none"
            )

            page.reload()  # which lists the runs again
            bank.root.get_by_role("row").filter(has_text="corrected").click()
            expect(bank.button("Fork here")).to_be_visible()
        finally:
            page.screenshot(path=tmp_path / "last.png")
    check_edited_forked_and_rated(tmp_path)
    assert errors == []
