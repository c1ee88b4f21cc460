"""`oxynb serve`: the agents of a file, over HTTP."""

from __future__ import annotations

import argparse
import sys
from typing import Any

from oxynb.base import extras
from oxynb.cli.app import add_app_arguments, opened_app
from oxynb.cli.hosting import ABOUT_TOKEN, Host, add_host_arguments, banner, run_server
from oxynb.cli.terminal import inert
from oxynb.records.values import excerpt
from oxynb.runtime.events import Event
from oxynb.runtime.mas import MAS
from oxynb.serve.app import MAX_BYTES, create_app
from oxynb.serve.gateway import offered
from oxynb.views.markup import PRACTICE_LABEL


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "serve",
        help="serve the agents as OpenAI chat models, over A2A and as MCP tools",
        description=ABOUT_TOKEN,
    )
    add_app_arguments(parser)
    parser.add_argument(
        "--only",
        nargs="+",
        metavar="NAME",
        help="serve only these components (default: all agents and flows)",
    )
    add_host_arguments(parser, 8600, MAX_BYTES)
    parser.set_defaults(act=_serve)


def _serve(args: argparse.Namespace) -> None:
    extras.require("serve", "Serving")
    host = Host(args)
    with opened_app(args) as mas:
        app = create_app(
            mas, only=args.only, token=host.token, hosts=host.names, max_bytes=args.max_bytes
        )
        with host.bind() as bound:
            print(inert(_banner(mas, args.only, host.url(bound), host.access)), file=sys.stderr)
            mas.subscribe(_log)
            run_server(app, bound)


def _banner(mas: MAS, only: list[str] | None, url: str, access: str) -> str:
    names = ", ".join(offered(mas, only))
    practises = any(oxy.practice and any(oxy.name in o.permitted for o in mas) for oxy in mas)
    rows = {
        "OpenAI": f"{url}/v1",
        "A2A": f"{url}/a2a/NAME",
        "MCP": f"{url}/mcp",
        "Access": access,
        "Runs": "are not stored" if mas.bank is None else f"go to {mas.bank!r}",
        "Model": f"the {PRACTICE_LABEL}, which is not a language model" * practises,
    }
    return banner(f"Serving {excerpt(names, 200)}.", rows)


def _log(event: Event) -> None:
    if event.type == "ended":
        run = event.run
        line = f"{run.id[:8]}  {run.status:<9} {run.name}  {excerpt(run.error or '', 200)}"
        print(inert(line.rstrip()), file=sys.stderr)
