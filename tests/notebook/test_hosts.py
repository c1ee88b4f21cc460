"""A failure in any kernel, and what is particular to Colab.

Colab's own package runs only there. The stand-in below has the names that its source has.
"""

import json

import pytest
from jupyter_client.manager import start_new_kernel

from tests.support.model_server import ModelServer, whole

COLAB = """
import sys, types
names = ("google.colab", "google.colab.output", "google.colab.userdata")
_, output, userdata = (sys.modules.setdefault(name, types.ModuleType(name)) for name in names)
output._widgets = types.SimpleNamespace(_installed_url=None)
output.enable_custom_widget_manager = lambda: vars(output._widgets).update(_installed_url="m.js")
userdata.NotebookAccessError = type("NotebookAccessError", (Exception,), {})

def get(name):
    if name == "WITHHELD_KEY":
        raise userdata.NotebookAccessError(name)
    return {"CLASS_KEY": "plum-" * 4}[name]

userdata.get = get
%load_ext oxynb
import oxynb
"""
KEY = "plum-" * 4


@pytest.fixture(scope="module")
def colab(tmp_path_factory):
    """Runs a cell as Colab's page asks for that, and gives all that it shows, as JSON."""
    manager, client = start_new_kernel(cwd=str(tmp_path_factory.mktemp("colab")))

    def run(code, cell="first"):
        content = {"code": code, "silent": False, "allow_stdin": True, "stop_on_error": False}
        request = client.session.msg(
            "execute_request", content, metadata={"colab": {"cell_id": cell}}
        )
        client.shell_channel.send(request)
        shown = []
        while True:
            message = client.get_iopub_msg(timeout=100)
            if message["parent_header"].get("msg_id") == request["msg_id"]:
                if message["content"].get("execution_state") == "idle":
                    return json.dumps(shown)
                shown.append(message["content"])

    run(COLAB)
    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def test_a_failing_tool_ends_its_run_and_names_its_line(kernel):
    kernel("%%oxy tool\ndef divide(a: int):\n    return a / 0")
    error = kernel('%oxy run divide {"a": 1}', fails=True)
    assert "ZeroDivisionError" in error and "Cell" in error and "line 3" in error


def test_a_key_comes_from_colabs_secrets_and_is_shown_nowhere(colab):
    with ModelServer() as server:
        server.respond = lambda path, request: whole(content=f"Your key is {KEY}")
        shown = colab(f"%oxy llm default --model m --base-url {server.url} --api-key-env CLASS_KEY")
        shown += colab("print(oxynb.current().run('default', 'Hello').nodes[0].output)")
    assert server.headers[-1]["authorization"] == f"Bearer {KEY}"
    assert "Your key is [redacted]" in shown and KEY not in shown


def test_a_secret_that_the_notebook_may_not_read_says_how_to_allow_it(colab):
    shown = colab("%oxy llm m --model m --base-url http://127.0.0.1:1 --api-key-env WITHHELD_KEY")
    assert "turn on Notebook access" in shown


def test_a_widget_names_colabs_manager_and_an_edited_cell_stops_its_old_run(colab):
    colab("%%oxy flow\nasync def wait(ctx, input):\n    await __import__('asyncio').sleep(99)")
    shown = colab("%oxy run wait 1 --background", cell="same")
    assert '"custom_widget_manager": {"url": "m.js"}' in shown
    assert "Stopped run" not in colab("%oxy run wait 1 --background", cell="other")
    assert "Stopped run" in colab("%oxy run wait 2 --background", cell="same")
