"""Tab completion on a magic's line, read off the subcommands' own flags."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterable, Mapping
from typing import Any

from IPython.core.completer import CompletionContext, SimpleCompletion, context_matcher
from IPython.core.interactiveshell import InteractiveShell

from oxynb.base.errors import InvalidValue
from oxynb.magics.command import COMMANDS, split
from oxynb.magics.lookup import RUN
from oxynb.magics.notebook import current
from oxynb.runtime.run import Run

_LINE = re.compile(r"\s*%%?oxy\s+(.*)")


def register(shell: InteractiveShell) -> None:
    @context_matcher(identifier="oxynb", priority=200)  # type: ignore[untyped-decorator]
    def matcher(context: CompletionContext) -> dict[str, Any]:
        line, word = _LINE.fullmatch(context.text_until_cursor), context.token
        try:
            before = split(line[1].removesuffix(word)) if line else None
        except InvalidValue:  # the cursor is inside a quote
            before = None
        offered = {} if before is None else _candidates(before, word, shell.user_ns)
        found = [
            SimpleCompletion(text, type=t) for text, t in offered.items() if text.startswith(word)
        ]
        return {"completions": found, "suppress": bool(found)}

    matchers = shell.Completer.custom_matchers
    matchers[:] = [m for m in matchers if getattr(m, "matcher_identifier", "") != "oxynb"]
    matchers.append(matcher)


def _candidates(before: list[str], word: str, variables: Mapping[str, Any]) -> dict[str, str]:
    """What may follow these words, each with the label that the menu shows beside it."""
    if not before or before == ["help"]:
        return dict.fromkeys(COMMANDS, "subcommand")
    name, *words = before
    if name not in COMMANDS or "--" in words:
        return {}
    parser = COMMANDS[name].parser()
    flags = dict.fromkeys(parser._option_string_actions, "flag")
    action = None if word.startswith("-") else _action_after(words, parser)
    return flags if action is None else _values(action, variables)


def _action_after(words: Iterable[str], parser: argparse.ArgumentParser) -> argparse.Action | None:
    """The flag or the positional argument that would take the next word."""
    positional = [action for action in parser._actions if not action.option_strings]
    open_flag: argparse.Action | None = None
    for word in words:
        if word.startswith("-"):
            name, _, value = word.partition("=")
            flag = parser._option_string_actions.get(name)
            open_flag = flag if flag and flag.nargs != 0 and not value else None
        elif open_flag is not None:
            open_flag = open_flag if open_flag.nargs in ("+", "*") else None
        elif positional and positional[0].nargs not in ("+", "*"):
            del positional[0]
    return open_flag or next(iter(positional), None)


def _values(action: argparse.Action, variables: Mapping[str, Any]) -> dict[str, str]:
    takes = str(action.metavar or action.dest).upper()
    if action.choices:
        return dict.fromkeys(map(str, action.choices), "choice")
    if takes == "RUN" or RUN in (action.help or ""):
        held = (name for name, value in variables.items() if isinstance(value, Run))
        return {name: "run" for name in ("last", *held) if not name.startswith("_")}
    if takes in ("NAME", "AGENT", "WHERE"):
        return {name: oxy.kind for name, oxy in current().definitions().items()}
    return {}  # IPython goes on to offer files and variables
