import sys

import psutil
import pytest

from oxynb import MAS, MCP, Agent, Image, OxyError, ScriptedLLM, ToolCall
from oxynb.serve import create_app
from tests.serve.test_serve import TOKEN, running
from tests.support import mcp_server
from tests.support.kernels import execute, text_of
from tests.support.needs import ROOT, free_port, missing, program, serving
from tests.support.parts import until

SERVER = [sys.executable, mcp_server.__file__]
EVERYTHING = ROOT / "js/node_modules/@modelcontextprotocol/server-everything/dist/index.js"


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == "zombie"
    except psutil.NoSuchProcess:
        return True


@pytest.fixture(scope="module")
def mas():
    system = MAS(MCP("demo", [*SERVER, "stdio"]))
    yield system
    system.close()


def test_an_agent_uses_a_server_by_its_name(mas):
    turns = [ToolCall("demo_add", {"a": "x", "b": 2}), ToolCall("demo_add", {"a": 1, "b": 2}), "3"]
    with ScriptedLLM("default", turns) as model:
        mas.add(model, Agent("a", uses=["demo"]))
        run = mas.run("a", "?")
    assert "a: 'x' is not of type 'integer'" in run.node("demo_add#1").error
    assert run.node("demo_add#2").output == 3


def test_resources_prompts_pictures_and_large_results(mas):
    assert mas.run("demo_read_resource", "notes://today").output == "buy tea"
    assert mas.run("demo_list_resources").output[0]["uri"] == "notes://today"
    assert mas.run("demo_prompt_greet", "Kim").output == "Greet Kim."
    assert mas.run("demo_picture").output == Image(mcp_server.PNG)
    assert len(mas.run("demo_big").output) == 3_000_000


def test_an_error_result_is_a_failed_node_and_a_delete_needs_approval(mas):
    assert mas.run("demo_refuse").error == "MCPError: not today"
    assert mas.run("demo_delete_note", "x").nodes[0].status == "denied"


def test_a_tool_that_does_not_say_that_it_only_reads_needs_approval(mas):
    assert "confirm=False" in mas.run("demo_transfer", 5).error
    assert mas.run("demo_transfer", 5, approver=lambda node: True).output == "sent"


def test_text_and_structured_content_both_reach_a_model_but_a_repeat_only_once(mas):
    with ScriptedLLM(
        "default", [[ToolCall("demo_search"), ToolCall("demo_listing")], "ok"]
    ) as model:
        mas.add(model, Agent("a", uses=["demo"]))
        mas.run("a", "?")
    results = [message["content"] for message in model.requests[1].messages[-2:]]
    assert results == ['["Opens at nine.", {"hits": 1}]', '[{"a": 1}, {"a": 2}]']
    direct = mas.run("demo_search")
    assert (direct.output, "Opens at nine." in direct.nodes[0].notes[0]) == ({"hits": 1}, True)


@pytest.mark.parametrize("path", ["mcp", "sse"])
def test_a_401_says_that_it_is_one(path):
    app = create_app(MAS(Agent("a")), token=TOKEN)
    with running(app) as url, pytest.raises(OxyError, match=r"401 Unauthorized.*--header-env"):
        MCP("locked", url=f"{url}/{path}")


def test_a_server_that_dies_shows_its_stderr_and_is_started_again(mas):
    before, error = mas.run("demo_pid").output, mas.run("demo_die").error
    assert ("closed the connection" in error, error.endswith("out of cheese")) == (True, True)
    assert mas.run("demo_pid").output != before


def test_a_server_that_cannot_start_says_why():
    with pytest.raises(OxyError, match=r"(?s)did not start.*no config"):
        MCP("bad", [sys.executable, "-c", "import sys; sys.exit('no config')"])
    with pytest.raises(OxyError, match=r"no answer in 0\.5 s"):
        MCP("mute", [sys.executable, "-c", "import sys; sys.stdin.read()"], start_timeout=0.5)
    with pytest.raises(OxyError, match="cannot be reached") as raised:
        MCP("away", url=f"http://127.0.0.1:{free_port()}/mcp")
    assert "TaskGroup" not in str(raised.value)


def test_all_pages_are_read_and_a_cursor_that_repeats_ends_them():
    server = MCP("p", [*SERVER, "paged"])
    server.close()
    assert [member.name for member in server.members] == ["p_one", "p_two", "p_three"]
    assert server.members[0].validate_input({"at": [1, "x"]}) == {"at": [1, "x"]}
    with pytest.raises(OxyError, match="at: 0: 0 is less than or equal"):
        server.members[0].validate_input({"at": [0, "x"]})


@pytest.mark.parametrize(("transport", "path"), [("streamable-http", "mcp"), ("sse", "sse")])
def test_a_remote_server_that_dies_gives_a_plain_message_and_is_found_again(transport, path):
    port = free_port()
    with serving(*SERVER, transport, port=port) as url:
        mas = MAS(MCP("demo", url=f"{url}/{path}", timeout=20))
        error = mas.run("demo_die").error
    assert (error.type, "TaskGroup" in error) == ("MCPError", False)
    with serving(*SERVER, transport, port=port):
        assert mas.run("demo_add", {"a": 1, "b": 2}).output == 3
        mas.close()


def test_all_transports_and_a_strangers_server_from_a_kernel_which_leaves_no_process(tmp_path):
    if not EVERYTHING.exists():
        missing("@modelcontextprotocol/server-everything")
    stdio = f'%oxy mcp local -- "{SERVER[0]}" "{SERVER[1]}" stubborn'
    children = "print(*(child.pid for child in psutil.Process().children(recursive=True)))"
    with serving(*SERVER, "streamable-http") as http, serving(*SERVER, "sse") as sse:
        cells = execute(
            [
                "%load_ext oxynb\nimport oxynb, psutil; mas = oxynb.current()",
                f"{stdio}\n{children}",
                f"{stdio}\n{children}",
                f"%oxy mcp http --url {http}/mcp\n%oxy mcp sse --url {sse}/sse --only add",
                f'%oxy mcp everything -- "{program("node")}" "{EVERYTHING}" stdio\n{children}',
                "[mas.run(f'{s}_add', {'a': 1, 'b': 2}).output for s in ('local', 'http', 'sse')]",
                "%%oxy agent a --uses everything\nUse your tools.",
                '%oxy run a Echo the message "hello"',
            ],
            tmp_path,
        )
    first, second, last = (
        [*map(int, text_of(cells[n]).splitlines()[-1].split())] for n in (1, 2, 4)
    )
    assert (len(first), len(second), len(last), first != second) == (1, 1, 2, True)
    assert text_of(cells[5]) == "[3, 3, 3]"
    assert "Echo: hello" in text_of(cells[7])
    until(lambda: all(map(is_gone, first + last)))
