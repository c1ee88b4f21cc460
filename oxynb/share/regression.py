"""A run as a pytest test that needs no model and no bank."""

from __future__ import annotations

import contextlib
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from oxynb.base.errors import InvalidValue, warn_user
from oxynb.base.files import listed
from oxynb.records.messages import Reply, ToolCall
from oxynb.records.node import Node
from oxynb.records.values import NotKept, plain, revive, to_json
from oxynb.runtime.coordinator import EVENTS
from oxynb.runtime.run import Run
from oxynb.share.codegen import CannotExport, CodeGenerator
from oxynb.share.files import write_generated
from oxynb.share.formatting import bracketed, import_block, indented, quoted
from oxynb.testing import Turn, answered, called, expect, replay
from oxynb.testing.conditions import as_data, caller_of
from oxynb.testing.replaying import last_question
from oxynb.views.markup import PRACTICE_LABEL

MOST_CALLS = 2_000


class _TestCodeGenerator(CodeGenerator):
    def secret(self, text: str, label: str) -> None:
        """A record's secrets were masked when it was made."""


def write_test(
    run: Run,
    path: str | os.PathLike[str],
    *,
    app: str | os.PathLike[str] = "app.py",
    force: bool = False,
) -> None:
    """Write `run` to `path` as a regression test of the `mas` in the module `app`.

    The test fails if a tool call or the answer changes. A file that was edited, or that oxynb did
    not write, is replaced only with `force`.
    """
    _refuse_unless_repeatable(run)
    module = Path(app).expanduser().absolute()
    if not module.is_file() or not module.stem.isidentifier():
        raise InvalidValue(f"There is no module {app} to test. %oxy export app.py writes one.")
    codegen = _TestCodeGenerator()
    try:
        body = "\n".join(_body(run, codegen))
    except (NotKept, CannotExport) as error:
        raise InvalidValue(f"Run {run.id} cannot be written as a test: {error}.") from None
    app_import = f"from {module.stem} import mas"
    if (folder := _way_to(module.parent, Path(path).expanduser().absolute().parent)) != ".":
        codegen.imports |= {"import sys", "from pathlib import Path"}
        place = f"Path(__file__).parent / {quoted(Path(folder).as_posix())}"
        app_import = f"sys.path.insert(0, str({place}))\n{app_import}  # noqa: E402"
    source = f" Its turns are the {PRACTICE_LABEL}'s." * run.practice
    name = re.sub(r"\W", "_", run.name, flags=re.ASCII)
    text = (
        f'"""Replays run {run.id} with today\'s tools.{source}"""\n\n'
        f"{import_block(codegen.imports)}\n\n{app_import}\n\n\n"
        f"def test_{name}() -> None:\n{indented(body)}\n\n\n"
    )
    write_generated(path, text, ".py", force=force)
    _warn_of_approvals(run)


def _way_to(folder: Path, start: Path) -> str:
    try:
        return os.path.relpath(folder, start)
    except ValueError:  # they are on two of Windows's drives
        return str(folder)


def _refuse_unless_repeatable(run: Run) -> None:
    if not isinstance(run, Run):
        raise InvalidValue(
            f"write_test takes a Run, not {run!r}. bank.load(id) gives a stored one."
        )
    if run.status != "done":
        raise InvalidValue(f"Run {run.id} is {run.status}. Make a test of one that is done.")
    if len(run.nodes) > MOST_CALLS:
        raise InvalidValue(f"Run {run.id} has over {MOST_CALLS:,} calls. Test a smaller one.")
    for node in _outside_models(run):
        if (node.edited and node.kind != "llm") or _has_plan_edits(node):
            raise InvalidValue(
                f"A person edited {node.name!r} in run {run.id}, and a test would not repeat "
                "that. Make a test of a run without edits."
            )
        if node.kind == "llm" and node.status != "done":
            raise InvalidValue(
                f"A call to {node.name!r} gave no reply to replay. Take another run."
            )


def _has_plan_edits(node: Node) -> bool:
    events = (e for change in node.changes if change.path == (EVENTS,) for e in plain(change.value))
    return any(isinstance(event, dict) and event.get("what") != "timeout" for event in events)


def _warn_of_approvals(run: Run) -> None:
    """The test gives none itself, as it would then make a real payment whenever it runs."""
    known = run.mas.definitions() if run.mas else {}
    done = {node.name for node in run.nodes if node.status == "done" and node.name in known}
    if names := sorted(name for name in done if known[name].confirm):
        warn_user(
            f"The test fails until you approve {listed(names)}. Add approver=lambda node: True to "
            "its replay(...). That call then really runs, each time that the test does."
        )


def _outside_models(run: Run) -> Iterator[Node]:
    """A model's own calls, such as a fallback's, are replayed along with it."""
    inside: set[int | None] = set()
    for node in run.nodes:
        if node.parent_number not in inside:
            yield node
        if node.kind == "llm" or node.parent_number in inside:
            inside.add(node.number)


def _body(run: Run, codegen: CodeGenerator) -> Iterator[str]:
    nodes = list(_outside_models(run))
    yield f"turns = {codegen(_turns([node for node in nodes if node.kind == 'llm'], run))}"
    input = (
        plain(run.input) if run.nodes[0].kind == "llm" else revive(run.nodes[0].given, as_data=True)
    )
    arguments = ["mas", codegen(run.name), codegen(input), "turns"]
    if scopes := _scopes(run):
        arguments.append(f"scopes={codegen(scopes)}")
    yield bracketed(f"run = {codegen(replay)}(", arguments, ")")
    conditions = [*_calls([n for n in nodes if n.kind == "tool"], codegen)]
    conditions.append(codegen.call(answered, as_data(run.nodes[0].output)))
    yield bracketed(f"{codegen(expect)}(", ["run", *conditions], ")")


def _turns(nodes: list[Node], run: Run) -> list[Turn]:
    """A turn tells its question only if its caller was asked more than one."""
    asked = [(caller_of(node, run), last_question(node)) for node in nodes]
    questions = Counter(caller for caller, _ in set(asked))
    return [
        Turn(caller, _reply(node), question * (questions[caller] > 1))
        for node, (caller, question) in zip(nodes, asked, strict=True)
    ]


def _reply(node: Node) -> Reply:
    calls = getattr(node.output, "tool_calls", ())
    return Reply(str(node.output), [ToolCall(call.name, plain(call.arguments)) for call in calls])


def _calls(nodes: list[Node], codegen: CodeGenerator) -> Iterator[str]:
    """One condition for each distinct call. Their order is left free, since some ran at once."""
    distinct: dict[str, tuple[str, dict[str, Any]]] = {}
    for node in nodes:
        ending = (
            {"output": as_data(node.output)} if node.status == "done" else {"status": node.status}
        )
        facts = {"input": as_data(node.input), **ending}
        distinct[to_json([node.name, facts])] = node.name, facts
    for name, facts in distinct.values():
        yield codegen.call(called, name, **facts)
    for name, count in Counter(node.name for node in nodes if node.status != "denied").items():
        yield codegen.call(called, name, times=count)


def _scopes(run: Run) -> dict[str, dict[Any, Any]]:
    scopes: dict[str, dict[Any, Any]] = {}
    for scope in ("app", "session"):
        for key, kept in run.starting_scopes.get(scope, {}).items():
            with contextlib.suppress(NotKept, CannotExport):  # the module's own value stands in
                CodeGenerator()(value := revive(kept))
                scopes.setdefault(scope, {})[key] = value
    return scopes
