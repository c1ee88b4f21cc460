"""JupyterLab in the system's own Firefox and WebKitGTK, which Playwright cannot drive."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

from selenium import webdriver
from selenium.common.exceptions import (
    ElementClickInterceptedException,
    StaleElementReferenceException,
)
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from tests.support.lab import write_notebook
from tests.support.needs import missing, program


@contextlib.contextmanager
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr") or program("firefox")
    options.add_argument("--headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"))) as driver:
        yield driver


@contextlib.contextmanager
def _screen():
    command = [program("Xvfb"), "-displayfd", "1", "-screen", "0", "1400x1400x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


@contextlib.contextmanager
def webkit():
    options = webdriver.WebKitGTKOptions()
    found = next(Path("/usr/lib").glob("*/webkit2gtk-*/MiniBrowser"), None)
    options.binary_location = str(found or missing("WebKitGTK"))
    options.add_argument("--automation")
    with _screen() as display:  # it has no headless mode
        env = {**os.environ, "DISPLAY": display, "WEBKIT_DISABLE_COMPOSITING_MODE": "1"}
        service = webdriver.WebKitGTKService(program("WebKitWebDriver"), env=env)
        with webdriver.WebKitGTK(options, service) as driver:
            yield driver


class DrivenNotebook:
    """Each method works in the widget of the cell with that index, and waits until it can."""

    def __init__(self, driver, server, cells):
        self.driver, self.folder = driver, server.new_folder()
        write_notebook(self.folder / "test.ipynb", cells)
        passing = (StaleElementReferenceException, ElementClickInterceptedException)
        self._until = WebDriverWait(driver, 60, 0.1, passing).until
        driver.set_window_size(1400, 1400)
        name = self.folder.name
        driver.get(
            f"{server.url}/lab/workspaces/{name}/tree/{name}/test.ipynb?token={server.token}"
        )
        session = "window.jupyterapp?.shell.currentWidget?.sessionContext"
        is_idle = f"return {session}?.isReady && {session}.kernelDisplayStatus === 'idle'"
        self._until(lambda _: driver.execute_script(is_idle))

    def run_all(self):
        self.driver.execute_script("jupyterapp.commands.execute('notebook:run-all-cells')")

    def find(self, index, path):
        cell = f"//*[@data-windowed-list-index='{index}']"
        return self._until(lambda driver: driver.find_element(By.XPATH, f"{cell}{path}"))

    def click(self, index, path):
        def clicked(driver):
            element = self.find(index, path)
            driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
            element.click()
            return True

        self._until(clicked)

    def press(self, index, name):
        self.click(index, f"//button[normalize-space()='{name}' or @aria-label='{name}']")

    def fill(self, index, name, text):
        self.click(index, path := f"//*[@aria-label='{name}'][self::input or self::textarea]")
        self.driver.execute_script("arguments[0].select()", field := self.find(index, path))
        field.send_keys(text)

    def expect_answer(self, index, text):
        self.find(index, f"//*[@aria-label='The answer']//strong[.='{text}']")
