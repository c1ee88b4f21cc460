"""Writes the two reference pages in docs/ from the code. Run: python -m scripts.reference"""

import argparse
import dataclasses
import dis
import importlib
import inspect
import re
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import oxynb.magics.dispatch
from oxynb.magics.cells import SHARED
from oxynb.magics.command import COMMANDS, Command, Flag
from oxynb.runtime.oxy import Options

DOCS = Path(__file__).parents[1] / "docs"
NOTICE = "<!-- Written by scripts/reference.py. To change it, change the code and run that. -->"

MODULES = {
    "oxynb": oxynb,
    "oxynb.toolsets": oxynb.toolsets,
    "oxynb.scorers": oxynb.scorers,
    **{
        name: importlib.import_module(name)
        for name in ("oxynb.testing", "oxynb.share", "oxynb.serve")
    },
}
# What calls give back, and nobody imports.
RESULTS = """labelling.samples.Samples labelling.records.Sample labelling.records.Annotation
datasets.dataset.Dataset retrieval.collection.Knowledge evolve.report.Report
evolve.report.Difference evolve.proposal.Proposal evolve.versions.Versions
labelling.records.Preference labelling.agreement.Agreement datasets.dataset.Item
records.retrieval.Passage datasets.training.exporting.Exported store.prompts.Version
evolve.report.Row evolve.proposal.Candidate evolve.rewards.Reward evolve.trying.TriedTurn
adapters.traces.report.Imported learning.chosen.Chosen learning.learner.Learner
learning.learner.Suspect learning.curve.Point learning.model.Guess
evolve.blame.verdict.Verdict evolve.blame.ranking.Ranking"""
# What oxynb's own parts ask of each other. It is no promise, so it is not listed.
MACHINERY = {
    "Agent": "look_up prompt_with choose_tools answer_schema answer",
    "StepAgent": "look_up prompt_with choose_tools answer_schema answer offspring",
    "Bank": "feed database writer vectors scope_store prompt_store followers owner",
    "MAS": "definitions defined promoted prompt_store on_trial standing_in",
    "Run": "starting_scopes fork_reason family explain walk summary when_finished",
    "Usage": "breakdown",
    "Breakpoint": "read read_all covers holds",
    "Cache": "get put remark_on",
    "Agreement": "of with_people",
    "Examples": "nearest",
    "Classifier": "identity",
    "Chosen": "are_calls",
    "Samples": "follow take_in of_run hold owner state decided",
    "Dataset": "owner part",
    "Knowledge": "owner",
    "Graph": "tree_rows",
    "Report": "mas unstored_runs carried_over wrong_rows columns remarks items scorers",
    "Verdict": "mas goal proof why describe spent",
    "Difference": "on_shared_items",
    "Proposal": "mas origin add_candidate add_change remarks add_alternative add_option prefer "
    "seen_from leading title_of",
    "Versions": "mas",
    "Reward": "mas",
    "Node": "extends mutates given opened closed marks "
    "shares_scope strand branch unreplayed labels effect",
    "Oxy": "from_arguments to_arguments shape_input carry_over revive_output replay_key cache_key"
    " replay_hint remember_recipe changed_settings",
    "Imported": "complain leave_out reading",
    "Skill": "perform read",
}
MADE_BY_OXYNB = {
    "Cache",
    "Call",
    "CallError",
    "Context",
    "Event",
    "Node",
    "Run",
    "RunError",
    "ToolResult",
}


def prose(text: str | None) -> str:
    """On one line, and safe in a table."""
    parts = re.split(r"(`[^`]*`)", " ".join((text or "").split()))
    parts[::2] = (re.sub(r"([*<\[$])", r"\\\1", part) for part in parts[::2])
    return "".join(parts).replace("|", "\\|")


def table(heads: tuple[str, str], rows: list[tuple[str, str]]) -> Iterator[str]:
    if rows:
        lines = (f"| {prose(f'`{code}`')} | {prose(text)} |" for code, text in rows)
        yield "\n".join([f"| {' | '.join(heads)} |", "|---|---|", *lines])


def flag_row(flag: Flag) -> tuple[str, str]:
    names, options = flag
    action, count = options.get("action"), options.get("nargs")
    value = options.get("metavar", names[-1].lstrip("-").upper()) + " …" * (count in ("+", "*"))
    if not names[0].startswith("-"):
        spelling = f"[{value}]" if count in ("?", "*") else value
    elif action is argparse.BooleanOptionalAction:
        spelling = f"{names[0]}, --no-{names[0][2:]}"
    else:
        spelling = ", ".join(names) + f" {value}" * (action != "store_true")
    choices = ", ".join(f"`{choice}`" for choice in options.get("choices", ()))
    notes = ["required" * options.get("required", False), options.get("help"), choices]
    return spelling, "; ".join(filter(None, notes))


def subcommand(command: Command) -> Iterator[str]:
    is_defining = all(flag in command.flags for flag in SHARED)
    own = [flag for flag in command.flags if not (is_defining and flag in SHARED)]
    yield f"## {command.name}"
    yield from map(prose, inspect.cleandoc(command.run.__doc__ or "").split("\n\n"))
    yield f"```text\n{command.example}\n```"
    yield from table(("Argument", "Meaning"), [flag_row(flag) for flag in own])
    if is_defining:
        yield "It also takes the [shared flags](#shared-flags)."


def magics_page() -> Iterator[str]:
    yield "# Reference: magics"
    yield NOTICE
    yield "Every subcommand of `%oxy`, with its flags. [Magics](magics.md) introduces them."
    yield " · ".join(f"[{name}](#{name})" for name in sorted(COMMANDS))
    yield "## Shared flags"
    yield from table(("Argument", "Meaning"), [flag_row(flag) for flag in SHARED])
    for name in sorted(COMMANDS):
        yield from subcommand(COMMANDS[name])


class _Verbatim(str):
    __repr__ = str.__str__


def signature(name: str, function: Any, *, bare: bool = False) -> str:
    """`bare` leaves out the types."""
    found = inspect.signature(function)

    def as_written(kind: Any) -> Any:
        if bare or kind is found.empty or kind == "None":
            return found.empty
        return _Verbatim(getattr(kind, "__forward_arg__", kind))

    def shown(default: Any) -> Any:
        is_opaque = default is not found.empty and repr(default).startswith("<")
        return _Verbatim("…") if is_opaque else default

    parameters = [
        each.replace(annotation=as_written(each.annotation), default=shown(each.default))
        for each in found.parameters.values()
        if each.name not in ("self", "cls") and not each.name.startswith("_")
    ]
    written = found.replace(
        parameters=parameters, return_annotation=as_written(found.return_annotation)
    )
    return f"{'async ' * inspect.iscoroutinefunction(function)}{name}{written}"


def own_doc(value: Any) -> str:
    text = inspect.cleandoc(value.__doc__ or "")
    is_automatic = text.startswith(f"{getattr(value, '__name__', '')}(")  # as a dataclass's is
    return "" if is_automatic else text


def _is_listed(cls: type, name: str) -> bool:
    return not name.startswith("_") and name not in MACHINERY.get(cls.__name__, "").split()


def member_names(cls: type, public: set[Any]) -> Iterator[str]:
    """Its methods and properties, but for those that a public base class has."""
    inherited = {name for base in cls.__mro__[1:] if base in public for name in dir(base)}
    ours = (base for base in cls.__mro__ if base.__module__.startswith("oxynb"))
    for name in dict.fromkeys(name for base in ours for name in vars(base)):
        value = inspect.getattr_static(cls, name)
        is_member = isinstance(value, (property, classmethod, staticmethod, types.FunctionType))
        if is_member and _is_listed(cls, name) and name not in inherited:
            yield name


def members(cls: type, public: set[Any]) -> Iterator[tuple[str, str]]:
    for name in member_names(cls, public):
        value = getattr(cls, name)
        yield (
            name if isinstance(value, property) else signature(name, value, bare=True),
            own_doc(value),
        )


def attributes(cls: type) -> list[str]:
    """Its fields, or else what its constructor sets."""
    if dataclasses.is_dataclass(cls):
        found = [field.name for field in dataclasses.fields(cls)]
    elif not inspect.isfunction(cls.__init__):
        found = list(getattr(cls, "_fields", ()))
    else:
        steps = dis.get_instructions(cls.__init__)
        found = sorted({step.argval for step in steps if step.opname == "STORE_ATTR"})
    return [name for name in found if _is_listed(cls, name)]


def entry(name: str, value: Any, public: set[Any], *, is_result: bool = False) -> Iterator[str]:
    is_class = inspect.isclass(value)
    yield f"### {name}"
    if not (is_result or (is_class and issubclass(value, BaseException))):
        yield f"`{signature(name, value)}`"
    yield from map(prose, filter(None, own_doc(value).split("\n\n")))
    if is_result or name == "Bank":
        listed = ", ".join(f"`{each}`" for each in attributes(value))
        yield from [f"Attributes: {listed}."] * bool(listed)
    if is_class:
        yield from table(("Member", "What it does"), list(members(value, public)))


def public_names() -> dict[str, dict[str, Any]]:
    return {
        title: {
            name: getattr(module, name)
            for name in sorted(module.__all__, key=str.lower)
            if not inspect.ismodule(getattr(module, name))
        }
        for title, module in MODULES.items()
    }


def results() -> dict[str, type]:
    paths = (path.rpartition(".") for path in RESULTS.split())
    return {
        name: getattr(importlib.import_module(f"oxynb.{home}"), name) for home, _, name in paths
    }


def api_page() -> Iterator[str]:
    named = public_names()
    public = {value for values in named.values() for value in values.values()}
    options = ", ".join(f"`{name}`" for name in Options.__annotations__)
    yield "# Reference: Python"
    yield NOTICE
    yield f"Every public name. [Python](python.md) introduces them. `**options` are {options}."
    yield "What is listed here keeps working in later releases. Anything else may change."
    for title, values in named.items():
        yield f"## {title}"
        for name, value in values.items():
            yield from entry(name, value, public, is_result=name in MADE_BY_OXYNB)
    yield "## What calls give back"
    for name, value in results().items():
        yield from entry(name, value, public, is_result=True)


def pages() -> dict[Path, str]:
    parts = {"reference-magics.md": magics_page(), "reference-python.md": api_page()}
    return {DOCS / name: "\n\n".join(blocks) + "\n" for name, blocks in parts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
