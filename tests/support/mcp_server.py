"""MCP servers on the official SDK. Run with a transport and a port, or with "paged"."""

import base64
import os
import sys
import time

import anyio
import mcp.types as types
from mcp.server import Server
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.stdio import stdio_server

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
server = MCPServer("demo", log_level="CRITICAL")
reading_tool = server.tool(annotations=types.ToolAnnotations(read_only_hint=True))


@reading_tool
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@reading_tool
def pid() -> int:
    return os.getpid()


@reading_tool
def big() -> str:
    return "x" * 3_000_000


@reading_tool
def picture() -> Image:
    return Image(data=PNG, format="png")


@reading_tool
def refuse() -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text="not today")], is_error=True)


@reading_tool
def die() -> None:
    print("out of cheese", file=sys.stderr, flush=True)
    os._exit(1)


@server.tool()
def delete_note(name: str) -> str:
    return "deleted"


@server.tool()
def transfer(amount: int) -> str:
    return "sent"


@reading_tool
def search() -> types.CallToolResult:
    found = [types.TextContent(text="Opens at nine.")]
    return types.CallToolResult(content=found, structured_content={"hits": 1})


@reading_tool
def listing() -> list[dict[str, int]]:
    return [{"a": 1}, {"a": 2}]


@server.resource("notes://today")
def today() -> str:
    return "buy tea"


@server.prompt()
def greet(name: str) -> str:
    return f"Greet {name}."


async def paged():
    async def list_tools(context, params):
        cursor = params and params.cursor
        name, following = {None: ("one", "a"), "a": ("two", "b"), "b": ("three", "b")}[cursor]
        # In draft 4, which it does not name.
        pair = {"type": "array", "items": [{"minimum": 0, "exclusiveMinimum": True}, {}]}
        tool = types.Tool(name=name, input_schema={"type": "object", "properties": {"at": pair}})
        return types.ListToolsResult(tools=[tool], next_cursor=following)

    low = Server("paged", on_list_tools=list_tools)
    async with stdio_server() as streams:
        await low.run(*streams, low.create_initialization_options())


if __name__ == "__main__":
    mode, *port = sys.argv[1:]
    if mode == "paged":
        anyio.run(paged)
    elif mode == "stubborn":  # it outlives the end of its input
        server.run("stdio")
        time.sleep(60)
    else:
        server.run(mode, **({"port": int(port[0])} if port else {}))
