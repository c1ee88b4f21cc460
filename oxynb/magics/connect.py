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
    flag("set", choices=sets.__all__),
    flag("place", nargs="*", help="files, shell: a folder. sql: a SQLite file. web: the hosts"),
    flag("--name", help="call the set this, and prefix its tools"),
    CONFIRM,
    flag("--timeout", type=float, metavar="SECONDS", help="for web and shell"),
    example="%oxy tools files ./notes",
)
def tools(cell: Cell) -> None:
    """Add a ready-made set of tools. Its name in --uses permits all of them.

    shell and python are not sandboxed. They, and whatever changes a file, ask a person first.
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
    flag("name"),
    flag("--url", help="a server that is running already"),
    flag("--transport", choices=("http", "sse"), help="(default: sse if the URL ends in /sse)"),
    flag("--env", nargs="+", action="extend", metavar="VARIABLE", help="pass these on to it"),
    HEADERS,
    flag("--only", nargs="+", action="extend", metavar="TOOL", help="leave out its other tools"),
    REPEATABLE,
    *SHARED,
    takes_command=True,
    example="%oxy mcp everything -- npx -y @modelcontextprotocol/server-everything",
)
def mcp(cell: Cell) -> None:
    """Add an MCP server's tools, resources and prompts, from a command after -- or from --url."""
    args = cell.args
    env = {variable: cells.from_environment(variable) for variable in names(args.env)}
    settings: dict[str, Any] = {"headers": cells.headers(cell), "only": names(args.only) or None}
    settings |= given(cell, "url", "transport") | options(cell)
    define(MCP(args.name, args.command or None, env=env or None, **settings))


@command(
    "http",
    flag("name"),
    flag("url", help="{name} in it is an argument"),
    flag("--method", type=str.upper, choices=METHODS, default="GET"),
    flag("--params", nargs="+", default=(), metavar="NAME[:TYPE][?]", help="? makes one optional"),
    HEADERS,
    REPEATABLE,
    *SHARED,
    example="%oxy http stock http://localhost:8000/items/{id} --params limit:int?",
)
def http(cell: Cell) -> None:
    """Make a tool of an HTTP endpoint."""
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
    flag("name"),
    flag("url"),
    HEADERS,
    *SHARED,
    example="%oxy remote translator http://localhost:9999",
)
def remote(cell: Cell) -> None:
    """Add an agent on another server, over A2A."""
    args = cell.args
    define(RemoteAgent(args.name, args.url, headers=cells.headers(cell), **options(cell)))
