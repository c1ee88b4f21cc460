"""Some of the tests again, with each dependency at its floor and on Colab's ipykernel."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.needs import ROOT, oldest_python

TESTS = [
    "tests/notebook/test_quickstart.py::test_the_quickstart_runs_headless_and_its_breakpoint_returns_the_cell",
    "tests/notebook/test_hosts.py",
    "tests/magics/test_completion.py",
    "tests/llms/test_faults.py",
    "tests/llms/test_server_quirks.py",
    "tests/llms/test_streamed_calls.py",
    "tests/adapters/traces/test_files.py",
    "tests/store/test_folders.py",
    *(
        f"tests/adapters/test_every_framework.py::test_pause_edit_fork_and_count[{client}]"
        for client in ("openai_chat-sync", "openai_responses-astream", "anthropic-stream")
    ),
]


@pytest.mark.timeout(600)
def test_the_floors_in_pyproject_work(tmp_path):
    python = oldest_python()
    path = f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}"  # where a kernel is looked for
    command = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", f"--basetemp={tmp_path}"]
    done = subprocess.run(
        [*command, *TESTS],
        cwd=ROOT,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-5000:]
