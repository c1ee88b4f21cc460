"""A real JupyterHub on loopback, whose users need no accounts on this machine."""

import contextlib
import importlib.util
import json
import os
import secrets
import subprocess
import sys
from pathlib import Path

import psutil

from tests.support.lab import SETTINGS, Notebook
from tests.support.needs import ROOT, free_port, missing, program, wait_for_server

PROXY = ROOT / "js/node_modules/configurable-http-proxy/bin/configurable-http-proxy"


class Hub:
    def __init__(self, folder):
        if importlib.util.find_spec("jupyterhub") is None or not PROXY.exists():
            missing("JupyterHub or its proxy")
        self.homes, self.password = folder / "home", secrets.token_hex(16)
        self.url = f"http://127.0.0.1:{free_port()}"
        for name, values in SETTINGS.items():
            file = folder / f"config/lab/user-settings/@jupyterlab/{name}.jupyterlab-settings"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(values))
        config = {
            "JupyterHub": {
                "bind_url": self.url,
                "hub_bind_url": f"http://127.0.0.1:{free_port()}",
                "authenticator_class": "dummy",
                "spawner_class": "simple",
            },
            "ConfigurableHTTPProxy": {
                "command": [program("node"), str(PROXY)],
                "api_url": f"http://127.0.0.1:{free_port()}",
            },
            "DummyAuthenticator": {"password": self.password, "allow_all": True},
            "SimpleLocalProcessSpawner": {"home_dir_template": f"{self.homes}/{{username}}"},
            "Spawner": {
                "ip": "127.0.0.1",
                "http_timeout": 90,
                "cmd": [str(Path(sys.executable).with_name("jupyterhub-singleuser"))],
                "args": [
                    "--allow-root",
                    "--LabApp.expose_app_in_browser=True",
                    "--LabApp.extension_manager=readonly",
                ],
                "environment": {
                    "JUPYTER_CONFIG_DIR": str(folder / "config"),
                    "LOGNAME": "jovyan",  # as in a container, where all have one login
                    "OXYNB_EMBEDDER": "off",
                    "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
                },
            },
        }
        (folder / "hub.json").write_text(json.dumps(config))
        with (folder / "hub.log").open("w") as log:
            command = [sys.executable, "-m", "jupyterhub", "--config", "hub.json"]
            self._process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)

    def wait(self):
        wait_for_server(f"{self.url}/hub/health", self._process)

    def stop(self):
        """The proxy and the users' servers are in sessions of their own, and may outlive a hub."""
        with contextlib.suppress(psutil.NoSuchProcess):
            started = psutil.Process(self._process.pid).children(recursive=True)
            self._process.kill()
            for process in started:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
        self._process.wait()


class HubNotebook(Notebook):
    """Follows a link to a notebook in the user's home, by way of the hub's login page."""

    def __init__(self, hub, browser, user, path):
        self.file = hub.homes / user / path
        self.folder = self.file.parent
        self.context = browser.new_context(viewport={"width": 1400, "height": 1400})
        self.page, self.errors = self.context.new_page(), []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.goto(f"{hub.url}/hub/user-redirect/lab/tree/{path}")
        self.page.get_by_label("Username").fill(user)
        self.page.get_by_label("Password").fill(hub.password)
        self.page.get_by_role("button", name="Sign in").click(timeout=90_000)
        self.page.wait_for_url(f"**/user/{user}/lab/**", timeout=90_000)
        self.wait_for_kernel()
