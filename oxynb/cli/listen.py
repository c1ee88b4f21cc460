"""`oxynb listen`: another system's traces, over OTLP, into a bank."""

from __future__ import annotations

import argparse
import sys
from typing import Any

from oxynb.bank import flags
from oxynb.base import extras
from oxynb.base.errors import InvalidValue
from oxynb.base.secrets import redact
from oxynb.cli.hosting import ABOUT_TOKEN, Host, add_host_arguments, banner, run_server
from oxynb.cli.terminal import inert

MAX_BYTES = 64_000_000  # an exporter sends 512 spans at once, each with a whole conversation
WAIT_SECONDS = 10.0  # exporters send every 5 s, so another service's spans may be that late


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "listen", help="receive OpenTelemetry traces into a bank", description=ABOUT_TOKEN
    )
    for names, options in flags.PLACE_FLAGS:
        parser.add_argument(*names, **options)
    add_host_arguments(parser, 4318, MAX_BYTES)
    parser.add_argument(
        "--wait",
        type=float,
        default=WAIT_SECONDS,
        metavar="SECONDS",
        help="how long to wait for further spans before collection rules see a run (default: "
        f"{WAIT_SECONDS:g})",
    )
    for names, options in (*flags.NAME_FLAGS, *flags.TRACE_FLAGS):
        parser.add_argument(*names, **options)
    parser.set_defaults(act=_listen)


def _listen(args: argparse.Namespace) -> None:
    for extra in ("serve", "otel"):
        extras.require(extra, "Listening")
    from oxynb.bank.bank import Bank
    from oxynb.serve.over_otlp import PATH, Listener

    if not args.wait >= 0:
        raise InvalidValue("--wait is a number of seconds, from 0 up.")
    host, bank = Host(args), Bank(args.bank)
    listener = Listener(
        bank, _log, wait=args.wait, max_bytes=args.max_bytes, name=args.name, score=args.score
    )
    app = listener.app(host.token, host.names)
    with host.bind() as bound:
        rules = "; ".join(map(str, bank.samples.rules()))
        rows = {
            "OTLP": host.url(bound) + PATH,
            "Access": host.access,
            "Runs": f"go to {bank!r}",
            "Queue": f"gets {rules}"
            if rules
            else "gets none of them until %oxy collect sets a rule",
        }
        _log(banner("Listening for traces.", rows))
        run_server(app, bound)


def _log(text: str) -> None:
    print(inert(redact(text)), file=sys.stderr)
