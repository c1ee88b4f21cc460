"""A real Jupyter server, and a notebook open in Chromium."""

import contextlib
import itertools
import json
import os
import re
import secrets
import shutil
import subprocess
import sys

import nbformat
from playwright.sync_api import Error, expect, sync_playwright

from tests.support.needs import TOOLS, fetch, free_port, missing, wait_for_server

expect.set_options(timeout=30_000)

SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "apputils-extension/themes": {"adaptive-theme": True},
}


@contextlib.contextmanager
def chromium():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=found)
        except Error:
            missing("Chromium")
        yield browser
        browser.close()


class Server:
    def __init__(self, folder, command=(sys.executable, "-m", "jupyterlab")):
        self.root, self.token = folder / "work", secrets.token_hex(16)
        self.root.mkdir()
        self._folders = itertools.count()
        for name, values in SETTINGS.items():
            file = folder / f"config/lab/user-settings/@jupyterlab/{name}.jupyterlab-settings"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(values))
        spec = folder / "data/kernels/ipykernel6/kernel.json"
        spec.parent.mkdir(parents=True)
        argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        env = {"PYTHONPATH": str(TOOLS / "ipykernel6")}
        spec.write_text(
            json.dumps({"argv": argv, "display_name": "6", "language": "python", "env": env})
        )
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        with (folder / "server.log").open("w") as log:
            self._process = subprocess.Popen(
                [
                    *(*command, "--no-browser", "--allow-root"),
                    *("--ip=127.0.0.1", f"--port={port}", f"--IdentityProvider.token={self.token}"),
                    "--LabApp.expose_app_in_browser=True",
                    "--JupyterNotebookApp.expose_app_in_browser=True",
                    "--LabApp.extension_manager=readonly",
                ],
                cwd=self.root,
                env={
                    **os.environ,
                    "JUPYTER_CONFIG_DIR": str(folder / "config"),
                    "JUPYTER_DATA_DIR": str(folder / "data"),
                    "IPYTHONDIR": str(folder / "ipython"),
                },
                stdout=log,
                stderr=log,
            )
        wait_for_server(f"{self.url}/api", self._process)

    def new_folder(self):
        folder = self.root / f"project{next(self._folders)}"
        folder.mkdir()
        return folder

    def end_kernels(self):
        for session in json.loads(fetch(f"{self.url}/api/sessions?token={self.token}")):
            fetch(f"{self.url}/api/sessions/{session['id']}?token={self.token}", "DELETE")

    def stop(self):
        self._process.terminate()
        try:
            self._process.wait(10)
        except subprocess.TimeoutExpired:  # Jupyter sometimes hangs as it shuts down
            self._process.kill()
            self._process.wait()


def write_notebook(file, cells, kernel="python3"):
    """`cells` are code cells' sources, or a whole notebook."""
    if isinstance(cells, list):
        cells = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(c) for c in cells])
    cells.metadata.kernelspec = {"name": kernel, "display_name": kernel, "language": "python"}
    nbformat.write(cells, file)


class Notebook:
    """It takes over the page of the closed notebook `after`, which saves loading JupyterLab."""

    def __init__(
        self, server, browser, cells, *, app="lab", kernel="python3", after=None, **window
    ):
        if kernel == "ipykernel6" and not (TOOLS / kernel).exists():
            missing("ipykernel 6")
        self.folder = server.new_folder()
        size = {"width": window.get("width", 1400), "height": window.get("height", 1400)}
        if after is not None:
            self.context, self.page, self.errors = after.context, after.page, after.errors
            self.page.set_viewport_size(size)
            self.open("test.ipynb", cells, kernel)
            return
        self.file = self.folder / "test.ipynb"
        write_notebook(self.file, cells, kernel)
        self.context = browser.new_context(
            viewport=size,
            color_scheme=window.get("theme", "light"),
            device_scale_factor=window.get("scale", 1),
        )
        self.page = self.context.new_page()
        self.errors = errors = []
        self.page.on("pageerror", lambda error: errors.append(error))
        self.page.on("dialog", lambda dialog: dialog.accept())
        place = f"lab/workspaces/{self.folder.name}/tree" if app == "lab" else "notebooks"
        self.page.goto(f"{server.url}/{place}/{self.folder.name}/test.ipynb?token={server.token}")
        self.wait_for_kernel()
        if app == "lab":
            self.page.evaluate("jupyterapp.shell.collapseLeft()")

    def open(self, name, cells, kernel="python3"):
        self.file, path = self.folder / name, f"{self.folder.name}/{name}"
        write_notebook(self.file, cells, kernel)
        self.page.evaluate(
            "path => void jupyterapp.commands.execute('docmanager:open', {path})", path
        )
        is_open = "path => jupyterapp.shell.currentWidget?.context?.path === path"
        self.page.wait_for_function(is_open, arg=path)
        self.wait_for_kernel()
        self.errors.clear()

    def close(self):
        """End its kernel and close its tab, and leave the page open."""
        self.page.mouse.move(0, 0)
        self.page.evaluate(
            """async () => {
                for (const tab of [...jupyterapp.shell.widgets("main")]) {
                    if (!tab.sessionContext) continue;
                    await tab.sessionContext.shutdown();
                    tab.dispose();
                }
            }"""
        )

    def wait_for_kernel(self):
        self.page.wait_for_function(
            """() => {
                const session = window.jupyterapp?.shell.currentWidget?.sessionContext;
                return session?.isReady && session.kernelDisplayStatus === "idle";
            }""",
            timeout=60_000,
        )

    def command(self, name):
        self.page.evaluate("name => void jupyterapp.commands.execute(name)", name)

    def run_all(self):
        self.command("notebook:run-all-cells")

    def run(self, index):
        self.page.evaluate("i => jupyterapp.shell.currentWidget.content.activeCellIndex = i", index)
        self.command("notebook:run-cell")

    def save(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.context.save()")

    def restart(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        self.wait_for_kernel()

    def cell(self, index):
        return self.page.locator(f'.jp-Notebook .jp-Cell[data-windowed-list-index="{index}"]')

    def output(self, index):
        return self.cell(index).locator(".jp-OutputArea")

    def prompt(self, index):
        return self.cell(index).locator(".jp-InputPrompt")

    def widget(self, index):
        return Widget(self.cell(index).locator(".oxy:not(.oxy .oxy)"))


class Widget:
    """Finds controls as a person or a screen reader would: by role and name."""

    def __init__(self, root):
        self.root = root
        self.status = root.locator(".oxy-header [role=status]")
        self.answer = root.get_by_role("group", name="The answer")
        self.inspector = root.get_by_role("group", name="Selected call")
        self.alert = root.get_by_role("alert")

    def __getattr__(self, role):
        return lambda name: self.root.get_by_role(role, name=name, exact=True)

    def node(self, label):
        return self.root.get_by_role("treeitem", name=re.compile(f"^{label}"))

    def expect_pause(self, name, phase="paused before"):
        expect(self.inspector.locator(".oxy-inspector-head")).to_contain_text(
            re.compile(f"^{name}.*{phase}")
        )
        expect(self.radiogroup("What to do")).to_be_visible()

    def edit_resume_fork_and_rate(self):
        """From the quickstart's pause. `check_edited_forked_and_rated` looks at the outcome."""
        self.textbox("b").fill("100")
        self.button("Resume").click()
        expect(self.answer.locator("strong")).to_have_text("117")
        self.node("add").click()
        self.button("Fork here").click()
        self.radio("Supply output").click()
        self.textbox("Output").fill("7")
        self.button("Start fork").click()
        expect(self.answer.locator("strong")).to_have_text("7")
        self.textbox("Correction").press_sequentially("42")
        self.button("Bad").click()
        expect(self.root.get_by_text("Saved")).to_be_visible()
