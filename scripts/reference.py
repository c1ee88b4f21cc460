"""Writes docs/reference-magics.md from the magics' flags. Run: python -m scripts.reference"""

import argparse
import inspect
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import oxynb.magics.dispatch  # noqa: F401 (it fills COMMANDS)
from oxynb.magics.cells import SHARED
from oxynb.magics.command import COMMANDS, Command, Flag

PAGE = Path(__file__).parents[1] / "docs" / "reference-magics.md"
NOTICE = "<!-- Written by scripts/reference.py. To change it, change the code and run that. -->"


def prose(text: str | None) -> str:
    """On one line, and safe in a table."""
    parts = re.split(r"(`[^`]*`)", " ".join((text or "").split()))
    parts[::2] = (re.sub(r"([*<\[$])", r"\\\1", part) for part in parts[::2])
    return "".join(parts).replace("|", "\\|")


def table(flags: Iterable[Flag]) -> Iterator[str]:
    if rows := [f"| {prose(f'`{code}`')} | {prose(text)} |" for code, text in map(flag_row, flags)]:
        yield "\n".join(["| Argument | Meaning |", "|---|---|", *rows])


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
    yield from table(own)
    if is_defining:
        yield "It also takes the [shared flags](#shared-flags)."


def blocks() -> Iterator[str]:
    yield "# Reference: magics"
    yield NOTICE
    yield (
        "This page lists every subcommand of `%oxy`, with its flags. [Magics](magics.md) "
        "introduces them. In a notebook, `%oxy help NAME` shows the flags of one subcommand."
    )
    yield " · ".join(f"[{name}](#{name})" for name in sorted(COMMANDS))
    yield "## Shared flags"
    yield "Several subcommands that define a component take these flags, and say so below."
    yield from table(SHARED)
    for name in sorted(COMMANDS):
        yield from subcommand(COMMANDS[name])


def page() -> str:
    return "\n\n".join(blocks()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
