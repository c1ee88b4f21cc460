"""What `oxynb serve` and `oxynb listen` share: an address, who may reach it, and the server."""

from __future__ import annotations

import argparse
import os
import signal
import socket
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

from oxynb.base.errors import InvalidValue
from oxynb.base.processes import ON_WINDOWS, allow_many_open_files

if TYPE_CHECKING:
    from starlette.types import ASGIApp

TOKEN_VARIABLE = "OXYNB_TOKEN"
ABOUT_TOKEN = f"If ${TOKEN_VARIABLE} is set, every request must carry it as a bearer token."
MOST_CONNECTIONS = 1_000
SHUTDOWN_SECONDS = 3


def add_host_arguments(parser: argparse.ArgumentParser, port: int, max_bytes: int) -> None:
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        help="the address to listen on; any but loopback needs a token (default: 127.0.0.1)",
    )
    parser.add_argument(
        "--port",
        type=int,
        default=port,
        help=f"the port to listen on; 0 picks a free one (default: {port})",
    )
    parser.add_argument(
        "--allow-host",
        nargs="+",
        default=[],
        metavar="NAME",
        help="further host names by which clients may reach the server",
    )
    parser.add_argument(
        "--max-bytes",
        type=int,
        default=max_bytes,
        metavar="N",
        help=f"the largest request to accept, in bytes (default: {max_bytes})",
    )


def _way_to_set_a_token() -> str:
    code = "import secrets; print(secrets.token_hex())"
    if ON_WINDOWS:
        return f'  $env:{TOKEN_VARIABLE} = python -c "{code}"  # in PowerShell'
    return f"  export {TOKEN_VARIABLE}=$(python3 -c '{code}')"


class Host:
    """From the arguments above. It needs the extra `serve`."""

    def __init__(self, args: argparse.Namespace) -> None:
        from oxynb.serve.guard import is_loopback

        self.token = os.environ.get(TOKEN_VARIABLE) or None
        is_local = is_loopback(args.host)
        if self.token is None and (args.allow_host or not is_local):
            raise InvalidValue(
                "Other machines could reach this server, so it needs a token. Set one first:\n"
                + _way_to_set_a_token()
            )
        self._address = args.host, args.port
        self._name = f"[{args.host}]" if ":" in args.host else args.host
        self.names = [*args.allow_host, *[self._name] * (not is_local)]

    @property
    def access(self) -> str:
        return f"with the token in ${TOKEN_VARIABLE}" if self.token else "from this machine only"

    def bind(self) -> socket.socket:
        host, port = self._address
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            return socket.create_server((host, port), family=family, backlog=MOST_CONNECTIONS)
        except (OSError, OverflowError) as error:
            cause = str(getattr(error, "strerror", error)).partition(" (")[0].rstrip(".")
            raise InvalidValue(
                f"Cannot listen on {host}:{port}: {cause}. Choose another --port or --host."
            ) from None

    def url(self, bound: socket.socket) -> str:
        return f"http://{self._name}:{bound.getsockname()[1]}"


def banner(title: str, rows: Mapping[str, str]) -> str:
    lines = (f"  {label:<7} {text}" for label, text in rows.items() if text)
    return "\n".join([f"{title} Ctrl+C stops.", *lines])


def run_server(app: ASGIApp, bound: socket.socket) -> None:
    import uvicorn

    allow_many_open_files()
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
    uvicorn.Server(config).run([bound])
