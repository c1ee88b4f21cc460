"""The magics that bring in tools and agents which exist already."""

from __future__ import annotations

import inspect
from typing import Any

from oxynb.agents.remote import RemoteAgent
from oxynb.base.errors import InvalidValue, did_you_mean
from oxynb.magics import cells
from oxynb.magics.cells import CONFIRM, HEADERS, REPEATABLE, SHARED, define, given, options
from oxynb.magics.command import Cell, command, flag, names
from oxynb.tools import sets
from oxynb.tools.http import METHODS, HttpTool
from oxynb.tools.mcp import MCP

_TYPES: dict[str, Any] = {kind.__name__: kind for kind in (str, int, float, bool, list, dict)}


@command(
    "tools",
    flag("set", choices=sets.__all__, help="the toolset to add"),
    flag(
        "place",
        nargs="*",
        help="a folder for files and shell, a SQLite file for sql, the allowed hosts for web",
    ),
    flag("--name", help="another name for the set, which also prefixes its tools' names"),
    CONFIRM,
    flag(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help="the time limit for each call, for web (default: 30) and shell (default: 60)",
    ),
    example="%oxy tools files ./notes",
)
def tools(cell: Cell) -> None:
    """Add a ready-made toolset. An agent that lists the set in --uses may call all its tools.

    shell and python are not sandboxed. They ask for a person's approval before each call, and so
    does any tool that changes a file.
    """
    args = cell.args
    make = getattr(sets, args.set)
    places: list[Any] = [names(args.place)] if args.set == "web" else args.place
    if args.set == "python":
        places = [cell.shell.user_ns, *places]
    try:
        call = inspect.signature(make).bind(*places, **given(cell, "name", "timeout"))
    except TypeError:
        raise InvalidValue(f"That is not what {args.set} takes. See %oxy help tools.") from None
    made = make(*call.args, **call.kwargs)
    made.remember_recipe(make, call.args, call.kwargs)
    for member in made.members if args.confirm is not None else ():
        member.confirm = args.confirm
    define(made)


@command(
    "mcp",
    flag("name", help="the toolset's name, which also prefixes its tools' names"),
    flag("--url", help="the address of a server that is already running"),
    flag(
        "--transport",
        choices=("http", "sse"),
        help="with --url: the transport (default: sse if the URL ends in /sse, or else http)",
    ),
    flag(
        "--env",
        nargs="+",
        action="extend",
        metavar="VARIABLE",
        help="environment variables to pass to the server's command",
    ),
    HEADERS,
    flag(
        "--only",
        nargs="+",
        action="extend",
        metavar="TOOL",
        help="add only these tools (default: all)",
    ),
    REPEATABLE,
    *SHARED,
    takes_command=True,
    example="%oxy mcp everything -- npx -y @modelcontextprotocol/server-everything",
)
def mcp(cell: Cell) -> None:
    """Add an MCP server's tools, resources and prompts.

    Write the command that starts the server after --, or give the --url of a running server.
    """
    args = cell.args
    env = {variable: cells.from_environment(variable) for variable in names(args.env)}
    settings: dict[str, Any] = {"headers": cells.headers(cell), "only": names(args.only) or None}
    settings |= given(cell, "url", "transport") | options(cell)
    define(MCP(args.name, args.command or None, env=env or None, **settings))


@command(
    "http",
    flag("name", help="the tool's name"),
    flag("url", help="the endpoint; each {name} in it becomes an argument of the tool"),
    flag(
        "--method",
        type=str.upper,
        choices=METHODS,
        default="GET",
        help="the HTTP method (default: GET)",
    ),
    flag(
        "--params",
        nargs="+",
        default=(),
        metavar="NAME[:TYPE][?]",
        help="further arguments, sent in the query or the JSON body; the type defaults to str, "
        "and ? makes an argument optional",
    ),
    HEADERS,
    REPEATABLE,
    *SHARED,
    example="%oxy http stock http://localhost:8000/items/{id} --params limit:int?",
)
def http(cell: Cell) -> None:
    """Define a tool that calls an HTTP endpoint."""
    args, params = cell.args, {}
    for word in args.params:
        name, _, kind = word.removesuffix("?").partition(":")
        if (kind := kind or "str") not in _TYPES:
            raise InvalidValue(f"There is no type {kind!r}.{did_you_mean(kind, _TYPES)}")
        params[name] = _TYPES[kind] | None if word.endswith("?") else _TYPES[kind]
    settings = {"method": args.method, "params": params or None, "headers": cells.headers(cell)}
    define(HttpTool(args.name, args.url, **settings | options(cell)))


@command(
    "remote",
    flag("name", help="the agent's name in this notebook"),
    flag("url", help="the agent's address"),
    HEADERS,
    *SHARED,
    example="%oxy remote translator http://localhost:9999",
)
def remote(cell: Cell) -> None:
    """Add an agent that runs on another server, using the A2A protocol."""
    args = cell.args
    define(RemoteAgent(args.name, args.url, headers=cells.headers(cell), **options(cell)))
