"""`oxynb serve`: the agents of a file, over HTTP."""

from __future__ import annotations

import argparse
import os
import signal
import socket
import sys
from typing import Any

from oxynb.base import extras
from oxynb.base.errors import InvalidValue
from oxynb.cli.app import add_app_arguments, opened_app
from oxynb.cli.terminal import inert
from oxynb.records.values import excerpt
from oxynb.runtime.events import Event
from oxynb.runtime.mas import MAS
from oxynb.serve.app import MAX_BYTES, create_app
from oxynb.serve.gateway import offered
from oxynb.views.markup import PRACTICE_LABEL

TOKEN_VARIABLE = "OXYNB_TOKEN"
MOST_CONNECTIONS = 1_000
SHUTDOWN_SECONDS = 3


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "serve",
        help="offer the agents as OpenAI chat models, over A2A and as MCP tools",
        description=f"If ${TOKEN_VARIABLE} is set, every request must carry it as a bearer token.",
    )
    add_app_arguments(parser)
    parser.add_argument("--only", nargs="+", metavar="NAME", help="(default: all agents and flows)")
    parser.add_argument("--host", default="127.0.0.1", help="any but loopback needs a token")
    parser.add_argument("--port", type=int, default=8600, help="(default: 8600; 0 picks one)")
    parser.add_argument(
        "--allow-host", nargs="+", default=[], metavar="NAME", help="further names that it goes by"
    )
    parser.add_argument(
        "--max-bytes", type=int, default=MAX_BYTES, metavar="N", help=f"(default: {MAX_BYTES})"
    )
    parser.set_defaults(act=_serve)


def _serve(args: argparse.Namespace) -> None:
    extras.require("serve", "Serving")
    import uvicorn

    from oxynb.serve.guard import is_loopback

    token = os.environ.get(TOKEN_VARIABLE) or None
    is_local = is_loopback(args.host)
    if token is None and (args.allow_host or not is_local):
        raise InvalidValue(
            "Other machines could reach this server, so it needs a token. Set one first:\n"
            f"  export {TOKEN_VARIABLE}=$(python -c 'import secrets; print(secrets.token_hex())')"
        )
    host = f"[{args.host}]" if ":" in args.host else args.host
    hosts = [*args.allow_host, *[host] * (not is_local)]
    with opened_app(args) as mas:
        app = create_app(mas, only=args.only, token=token, hosts=hosts, max_bytes=args.max_bytes)
        with _listen(args.host, args.port) as listener:
            url = f"http://{host}:{listener.getsockname()[1]}"
            print(inert(_banner(mas, args.only, url, bool(token))), file=sys.stderr)
            mas.subscribe(_log)
            config = uvicorn.Config(
                app,
                log_level="warning",
                lifespan="on",
                ws="none",
                limit_concurrency=MOST_CONNECTIONS,
                timeout_graceful_shutdown=SHUTDOWN_SECONDS,
            )
            # uvicorn passes the signal on when it has stopped. An exit lets spans be sent.
            signal.signal(signal.SIGTERM, lambda *_: sys.exit())
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=MOST_CONNECTIONS)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0].rstrip(".")
        raise InvalidValue(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --port or --host."
        ) from None


def _banner(mas: MAS, only: list[str] | None, url: str, has_token: bool) -> str:
    names = ", ".join(offered(mas, only))
    practises = any(oxy.practice and any(oxy.name in o.permitted for o in mas) for oxy in mas)
    rows = {
        "OpenAI": f"{url}/v1",
        "A2A": f"{url}/a2a/NAME",
        "MCP": f"{url}/mcp",
        "Access": f"with the token in ${TOKEN_VARIABLE}" if has_token else "from this machine only",
        "Runs": "are not stored" if mas.bank is None else f"go to {mas.bank!r}",
        "Model": f"the {PRACTICE_LABEL}, which is not a language model" * practises,
    }
    lines = (f"  {label:<7} {text}" for label, text in rows.items() if text)
    return "\n".join([f"Serving {excerpt(names, 200)}. Ctrl+C stops.", *lines])


def _log(event: Event) -> None:
    if event.type == "ended":
        run = event.run
        line = f"{run.id[:8]}  {run.status:<9} {run.name}  {excerpt(run.error or '', 200)}"
        print(inert(line.rstrip()), file=sys.stderr)
