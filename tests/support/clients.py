"""A real kernel, the real command, and the official clients."""

import contextlib
import os
import re
import subprocess
import sys

import httpx
import mcp
from a2a.client import ClientConfig, create_client
from a2a.helpers import new_text_message
from a2a.types import Role, SendMessageRequest
from jupyter_client.manager import start_new_kernel

from tests.support.parts import until

OXYNB = (sys.executable, "-m", "oxynb")


class Kernel:
    def __init__(self, folder):
        self.folder = folder
        self._manager, self._client = start_new_kernel(cwd=str(folder))
        self("%load_ext oxynb")

    def __call__(self, *cells, fails=False):
        """Runs cells, and gives what the last one printed, or its error."""
        for number, code in enumerate(cells, 1):
            heard = []
            self._client.execute_interactive(code, output_hook=heard.append, timeout=100)
            contents = [message["content"] for message in heard]
            error = "".join("".join(each.get("traceback", ())) for each in contents)
            assert bool(error) == (fails and number == len(cells)), error
        return error or "".join(each.get("text", "") for each in contents)

    def clear(self):
        self(
            "%reset -f",
            "import oxynb\nmas = oxynb.current()\nmas.aspects.clear(); mas.app.clear()\n"
            "for oxy in list(mas): mas.remove(oxy.name)",
        )

    def complete(self, code):
        reply = self._client.complete(code, len(code), reply=True, timeout=100)["content"]
        return [code[: reply["cursor_start"]] + match for match in reply["matches"]]

    def stop(self):
        self._client.stop_channels()
        self._manager.shutdown_kernel(now=True)


@contextlib.contextmanager
def served(folder, *words, **env):
    """`oxynb serve` on a free port. Gives its URL; its log is serve.log."""
    log = folder / "serve.log"
    with log.open("w") as stream:
        command = [*OXYNB, "serve", "--port", "0", *words]
        process = subprocess.Popen(command, cwd=folder, stderr=stream, env=os.environ | env)

    def announced():
        assert process.poll() is None, log.read_text()
        return re.search(r"(http://\S+)/v1", log.read_text())

    try:
        yield until(announced, 90)[1]
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()
    assert process.returncode == 0 and "Traceback" not in log.read_text()


async def ask_mcp(url, name, text, **options):
    """The names of the server's tools, and one call's result."""
    async with mcp.Client(f"{url}/mcp", **options) as client:
        names = [tool.name for tool in (await client.list_tools()).tools]
        return names, await client.call_tool(name, {"input": text})


@contextlib.asynccontextmanager
async def a2a_client(url, name, **options):
    async with httpx.AsyncClient(timeout=60) as http:
        yield await create_client(f"{url}/a2a/{name}", ClientConfig(httpx_client=http, **options))


def a2a_request(text, **ids):
    return SendMessageRequest(message=new_text_message(text, role=Role.ROLE_USER, **ids))


async def ask_a2a(url, name, text, *, streaming=False, **ids):
    async with a2a_client(url, name, streaming=streaming) as client:
        return [event async for event in client.send_message(a2a_request(text, **ids))]
