"""The classic Notebook, which has ipywidgets 7 and none of JupyterLab's classes or variables."""

from playwright.sync_api import expect

from tests.support.kernels import check_edited_forked_and_rated, quickstart_to_its_pause
from tests.support.lab import Server, Widget, write_notebook


def do_the_quickstart(python, browser, folder):
    """Pause, edit, resume, fork and rate, with the server and the kernel of that Python."""
    server = Server(folder, (python, "-m", "nbclassic"))
    project = server.new_folder()
    write_notebook(project / "test.ipynb", quickstart_to_its_pause())
    with browser.new_context(viewport={"width": 1400, "height": 1400}) as window:
        page = window.new_page()
        try:
            page.goto(f"{server.url}/notebooks/{project.name}/test.ipynb?token={server.token}")
            page.wait_for_function(
                "window.Jupyter?.notebook?.kernel?.info_reply?.status", timeout=60_000
            )
            page.evaluate("Jupyter.notebook.execute_all_cells()")
            cell = page.locator(".code_cell").last
            widget = Widget(cell.locator(".oxy"))
            widget.expect_pause("add")
            expect(cell.locator(".input_prompt")).to_contain_text("[*]")
            expect(cell.locator(".oxy-static")).to_be_hidden()
            expect(widget.root.locator(".oxy-edges")).to_have_css("overflow", "visible")
            widget.edit_resume_fork_and_rate()
        finally:
            page.screenshot(path=folder / "last.png")
            server.stop()
    check_edited_forked_and_rated(project)
