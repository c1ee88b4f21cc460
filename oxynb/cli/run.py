"""`oxynb run`: one run, under a live tree."""

from __future__ import annotations

import argparse
import sys
from typing import Any

from rich.console import Console
from rich.live import Live

from oxynb.base import threads
from oxynb.base.decoding import decoded
from oxynb.base.errors import Denied, InvalidValue
from oxynb.cli.app import add_app_arguments, opened_app
from oxynb.cli.terminal import Tree, inert
from oxynb.records.node import Node
from oxynb.records.values import as_text
from oxynb.runtime.mas import cancelled_on_interrupt
from oxynb.runtime.run import Run
from oxynb.serve.inputs import input_from_text
from oxynb.views.rows import readable


def register(commands: Any) -> None:
    parser = commands.add_parser(
        "run",
        help="run an agent, and show its calls as a live tree",
        description="The tree goes to standard error, and the answer to standard output.",
    )
    add_app_arguments(parser)
    parser.add_argument("name", help="the agent, or other component, to run")
    parser.add_argument("input", help="text, or JSON for a tool; - reads standard input")
    parser.add_argument(
        "--session", metavar="ID", help="a session id; runs with the same id share a conversation"
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="do not show the tree of calls")
    parser.set_defaults(act=_run)


def _run(args: argparse.Namespace) -> int:
    text = _piped_text() if args.input == "-" else args.input
    with opened_app(args) as mas:
        oxy = mas[args.name]
        if not text.strip() and oxy.kind in ("agent", "llm"):
            raise InvalidValue(
                f"What should {oxy.name!r} do? Write that after its name, in quotes."
            )
        run = mas.start(oxy.name, input_from_text(oxy, text), session=args.session)
        _follow(run, Console(stderr=True, quiet=args.quiet))
    if run.status != "done":
        print(inert(run.explain(run.error) if run.error else "Stopped."), file=sys.stderr)
        return 1
    answer = as_text(run.nodes[0].output)
    print(inert(answer) if sys.stdout.isatty() else answer.encode(errors="replace").decode())
    return 0


def _piped_text() -> str:
    """Read like any file, since the locale says little about what another program wrote."""
    if (text := decoded(sys.stdin.buffer.read(), "The standard input")) is None:
        raise InvalidValue("The standard input is not text. Send text, in UTF-8.")
    return text.rstrip("\n")


def _follow(run: Run, console: Console) -> None:
    tree = Tree(run)
    shows = sys.stdout.isatty() and not console.quiet  # what tools print, above the tree
    looks: dict[str, Any] = {"transient": True, "refresh_per_second": 10, "redirect_stdout": shows}
    try:
        with cancelled_on_interrupt(run):
            while run.execution is not None:
                with Live(tree, console=console, **looks):
                    threads.wait_until(lambda: run.execution is None or bool(run.paused))
                for node in run.paused[:1]:
                    _ask(run, node)
    finally:
        console.print(tree, "", sep="\n")


def _ask(run: Run, node: Node) -> None:
    """Let the person at the terminal approve a call, or answer it."""
    if not sys.stdin.isatty():
        refusal = Denied(f"{node.name!r} needs a person, and there is no terminal to ask on.")
        return run.resume(error=refusal, node=node)
    is_approval = node.phase == "approval"
    question = "Allow it? [y/N]" if is_approval else "Your answer:"
    asked = inert(f"{node.name}: {readable(node.input)}\n{question} ")
    print(asked, end="", file=sys.stderr, flush=True)
    typed = sys.stdin.readline().strip()
    if node not in run.paused:  # a call beside it has failed meanwhile
        return None
    if not is_approval:
        return run.resume(output=typed, node=node)
    return run.approve(node=node) if typed.lower() in ("y", "yes") else run.reject(node=node)
