"""The magics that start runs."""

from __future__ import annotations

import re
import time
from typing import Any

from IPython.display import display

from oxynb.base import threads
from oxynb.base.errors import InvalidValue
from oxynb.evolve.trying import start_turn
from oxynb.magics.cells import OUT, given, keep
from oxynb.magics.command import Cell, MagicError, command, flag, json_or, sentence, variable
from oxynb.magics.lookup import KEEP_PROMPT, RUN, bank, find_run
from oxynb.magics.notebook import current
from oxynb.notebook.display import show_run
from oxynb.notebook.hosts import current_host
from oxynb.records.snapshots import ObjectText, StandIn
from oxynb.records.values import excerpt
from oxynb.runtime.mas import CANCEL_PATIENCE_SECONDS, cancelled_on_interrupt
from oxynb.runtime.run import Run
from oxynb.serve.inputs import input_from_text
from oxynb.views.chat import chat
from oxynb.views.editors import parse_json
from oxynb.views.inspector import definition_of

_BREAK = flag(
    "--break",
    dest="breakpoints",
    nargs="+",
    action="extend",
    default=[],
    metavar="WHERE",
    help='pause at these breakpoints: NAME, NAME:after, NAME:error, @tool, * or "NAME if '
    'CONDITION"',
)
_SESSION = flag(
    "--session",
    metavar="ID",
    help="a session id; runs with the same id share a conversation and ctx.session",
)
WATCHING = (
    _BREAK,
    OUT,
    flag(
        "--background",
        action="store_true",
        help="end the cell at once, and let the run continue in the background",
    ),
    flag("--no-bank", action="store_true", help="do not store the run in the bank"),
)


_WAYS_ON: dict[str | None, tuple[str, str]] = {
    "approval": ("Approve or Reject button", "approve() or .reject()"),
    "repeat": ("Run again button", "resume(), which runs it again, or .resume(output=...)"),
    "answer": ("Send button", "resume(output=...)"),
}


@command(
    "run",
    flag("name", help="the component to run"),
    flag("text", nargs="*", default=(), help="the input, if the cell has no body"),
    flag("--input", metavar="VARIABLE", help="use this variable's value as the input"),
    _SESSION,
    flag(
        "--scope",
        action="append",
        default=[],
        metavar="SCOPE.KEY=VALUE",
        help="set a value in a scope before the run, such as request.user=ada; the value is "
        "read as JSON, or else as text",
    ),
    *WATCHING,
    body="optional",
    example="%%oxy run calc --break add -o run\nWhat is 17 + 25?",
)
def run(cell: Cell) -> None:
    """Run a component in the debugger. The cell's body is its input.

    The cell waits for the run, so Run All works. Interrupting the kernel cancels the run.
    """
    args, body = cell.args, cell.body.strip("\n")
    if sum(map(bool, (args.input, args.text, body.strip()))) > 1:
        raise InvalidValue(
            "Give the input once: in the cell's body, on the line, or by --input VARIABLE."
        )
    mas = current()
    oxy, text = mas[args.name], body or sentence(args.text)
    if not args.input and not text.strip() and oxy.kind in ("agent", "llm"):
        raise InvalidValue(f"What should {oxy.name!r} do? Write it below %%oxy run {oxy.name}.")
    input = variable(cell.shell, args.input) if args.input else input_from_text(oxy, text)
    started = mas.start(
        args.name,
        input,
        session=args.session,
        breakpoints=args.breakpoints,
        scopes=_scopes(cell),
        store=not args.no_bank,
    )
    hold_for(cell, started)


def _scopes(cell: Cell) -> dict[str, dict[str, Any]]:
    scopes: dict[str, dict[str, Any]] = {}
    for word in cell.args.scope:
        if not (match := re.fullmatch(r"(app|session|request)\.([^=]+)=(.*)", word, re.DOTALL)):
            raise InvalidValue(
                "--scope takes app, session or request, then a key and a value, as in "
                "--scope request.user=ada."
            )
        scope, key, value = match.groups()
        scopes.setdefault(scope, {})[key] = json_or(value, value)
    return scopes


@command(
    "fork",
    flag("run", help=RUN),
    flag(
        "node",
        nargs="?",
        help="the call to fork at: a name, name#2 or a number; leave it out to resume a run "
        "that did not finish",
    ),
    flag(
        "--input",
        metavar="VALUE",
        help="run the call with this input: text if its input was text, or else JSON or a variable",
    ),
    flag(
        "--output",
        metavar="VALUE",
        help="use this as the call's output, instead of running the call",
    ),
    *WATCHING,
    example="%oxy fork run add --output 7 -o branch",
)
def fork(cell: Cell) -> None:
    """Fork a run: replay it up to a chosen call, and run live from there."""
    args = cell.args
    original = find_run(cell.shell, args.run)
    node = None if args.node is None else original.node(args.node)
    edits = given(cell, "input", "output")
    oxy = definition_of(node, original, current()) if node else None
    for what, text in edits.items():
        if not (what == "output" and oxy and oxy.gives_text):
            edits[what] = _value(cell, text, getattr(node, what, None))
    branch = current().fork(
        original, node, breakpoints=args.breakpoints, store=not args.no_bank, **edits
    )
    hold_for(cell, branch)


def _value(cell: Cell, text: str, recorded: Any) -> Any:
    """Text where the node had text. Otherwise JSON, or a variable."""
    if isinstance(recorded, str) and not isinstance(recorded, (StandIn, ObjectText)):
        return text
    if text.lstrip().startswith(("{", "[")):
        return parse_json(text, "The value")
    return json_or(text, cell.shell.user_ns.get(text, text))


@command(
    "try",
    flag("run", help=RUN),
    flag("node", help="the model call to try: a name, name#2 or a number"),
    flag("name", help="the agent or model that takes the turn"),
    KEEP_PROMPT,
    OUT,
    example="%oxy try last 3 support -o tried",
)
def try_turn(cell: Cell) -> None:
    """Send a recorded turn's conversation to an agent or model, and compare the two replies.

    The agent or model stops at its first reply, so the tools that it asks for do not run.
    """
    args = cell.args
    original = find_run(cell.shell, args.run)
    tried = start_turn(current(), original, args.node, args.name, keep_prompt=args.keep_prompt)
    with cancelled_on_interrupt(tried.run):
        if not current_host().has_widgets:  # then it is printed, and only once
            tried.run.wait()
        display(keep(cell, tried))
        tried.run.wait()
    if tried.run.status != "done":
        raise MagicError(tried.verdict)


def hold_for(cell: Cell, run: Run) -> None:
    """Show a run, and hold the cell for as long as that can help."""
    keep(cell, run)
    with cancelled_on_interrupt(run):
        has_widgets = current_host().has_widgets
        widget = show_run(run) if has_widgets else None
        if widget is not None:
            widget.service.adopt(run)
        if cell.args.background:
            return
        threads.wait_until(
            lambda: (
                run.execution is None
                or (bool(run.paused) and not (widget and widget.is_attended()))
            )
        )
    if not has_widgets:
        show_run(run)
    if paused := run.paused:
        if not (name := cell.args.out):
            cell.shell.user_ns[name := "_run"] = run
        if widget is not None:
            widget.redraw()
        button, call = _WAYS_ON.get(paused[0].phase, ("Resume button", "resume()"))
        print(
            f"Paused at {paused[0].name!r}. Go on with {name}.{call} in a cell, "
            f"or with the {button} of its widget."
        )
    elif run.error is not None:
        raise MagicError(run.explain(run.error))
    elif run.status == "cancelled":
        raise MagicError("The run was stopped.")


@command("running", example="%oxy running")
def running(cell: Cell) -> None:
    """List the runs that are running or paused, such as background runs."""
    for run in (runs := current().running()):
        asked, seconds = run.summary()["input"], time.time() - run.started
        print(f"{run.id[:8]}  {run.status:<7}  {seconds:,.0f} s  {run.name}  {excerpt(asked, 60)}")
    print(
        "%oxy stop RUN stops one, and %oxy stop all every one." if runs else "No run is going on."
    )


@command(
    "stop",
    flag("run", help="a variable that holds a Run, a run's id, or all"),
    example="%oxy stop all",
)
def stop(cell: Cell) -> None:
    """Cancel a run that is running or paused, or cancel all of them."""
    word, runs = cell.args.run, current().running()
    if word != "all":
        named = [run for run in runs if run.id.startswith(word) and word not in cell.shell.user_ns]
        runs = named if len(named) == 1 else [find_run(cell.shell, word)]
    going = [run for run in runs if run.execution is not None]
    for run in going:
        run.cancel()
    threads.wait_until(lambda: not any(run.execution for run in going), CANCEL_PATIENCE_SECONDS)
    for run in runs:
        now = "is" if run in going else "was already"
        print(f"Run {run.id[:8]} of {run.name!r} {now} {run.status}.")
    if not runs:
        print("No run is going on.")


@command(
    "chat", flag("name", help="the agent to chat with"), _SESSION, _BREAK, example="%oxy chat calc"
)
def talk(cell: Cell) -> None:
    """Chat with an agent in a widget. You can open the call graph of each answer."""
    args = cell.args
    display(chat(current(), args.name, session=args.session, breakpoints=args.breakpoints))


@command(
    "cache",
    flag(
        "action",
        nargs="?",
        choices=("on", "off", "strict", "export", "load", "clear"),
        help="what to do (default: show the cache's state)",
    ),
    flag("file", nargs="?", help="with export or load: the JSON file"),
    flag(
        "--strict",
        action="store_true",
        help="with on or load: fail a request that is not in the cache",
    ),
    flag(
        "--force",
        action="store_true",
        help="with export: overwrite a file that is not an exported cache",
    ),
    example="%oxy cache on",
)
def cache(cell: Cell) -> None:
    """Cache model replies in the bank, so that a repeated request costs no tokens.

    In strict mode, a request that is not in the cache fails. load also turns the cache on.
    """
    args, mas, replies = cell.args, current(), bank().cache
    if (args.file is None) == (args.action in ("export", "load")):
        raise InvalidValue("A file goes with export and load, as in %oxy cache export class.json.")
    if args.action == "export":
        print(f"Wrote {replies.export(args.file, force=args.force):,} replies to {args.file}.")
        return
    if args.action == "load":
        replies.load(args.file)
    elif args.action == "clear":
        replies.clear()
    if args.action in ("on", "off", "strict", "load"):
        replies.strict = args.strict or args.action == "strict"
        mas.cache = args.action != "off"
    state = "off" if mas.cache is None else "on and strict" if replies.strict else "on"
    print(f"The cache is {state}, and holds {replies.count():,} replies.")
