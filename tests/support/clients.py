"""The real command, and the official clients."""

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

from tests.support.parts import until

OXYNB = (sys.executable, "-m", "oxynb")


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
