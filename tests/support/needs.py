"""The real programs that tests use. A missing one skips its tests, except in CI."""

import contextlib
import os
import shutil
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
TOOLS = Path(os.environ.get("OXYNB_TOOLS", ROOT / ".tools"))
QUICKSTART = ROOT / "notebooks" / "01_quickstart.ipynb"

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing")


def program(name):
    path = os.pathsep.join([os.environ["PATH"], *map(str, TOOLS.glob("*/bin"))])
    return shutil.which(name, path=path) or missing(name)


def oldest_python():
    """Of the environment in which each dependency is at its floor."""
    found = shutil.which("python", path=TOOLS / "oldest/env/bin")
    is_whole = (TOOLS / "oldest/env/installed-oldest").exists()
    return found if is_whole else missing("The environment of the oldest versions")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def fetch(url, method="GET"):
    with _direct.open(urllib.request.Request(url, method=method), timeout=30) as response:
        return response.read()


def wait_for_server(url, process):
    deadline = time.monotonic() + 90
    while True:
        try:
            return fetch(url)
        except OSError:
            assert process.poll() is None, "the server has exited"
            assert time.monotonic() < deadline, "the server did not start"
            time.sleep(0.1)


@contextlib.contextmanager
def serving(*command, port=None):
    """Runs a server that takes its port as its last argument. Gives its URL."""
    port = port or free_port()
    process = subprocess.Popen([*map(str, command), str(port)], cwd=ROOT)
    try:
        deadline = time.monotonic() + 90
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert process.poll() is None, "the server has exited"
            assert time.monotonic() < deadline, "the server did not start"
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()
