"""Tab completion on a magic's line, read off the subcommands' own flags."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterable, Mapping
from typing import Any

from IPython.core import completer
from IPython.core.error import TryNext
from IPython.core.interactiveshell import InteractiveShell

from oxynb.base.errors import InvalidValue
from oxynb.magics.command import COMMANDS, split
from oxynb.magics.lookup import RUN
from oxynb.magics.notebook import current
from oxynb.runtime.run import Run

_LINE = re.compile(r"\s*%%?oxy\s+(.*)")


def register(shell: InteractiveShell) -> None:
    def offered(text: str, word: str) -> dict[str, str]:
        line = _LINE.fullmatch(text)
        try:
            before = split(line[1].removesuffix(word)) if line else None
        except InvalidValue:  # the cursor is inside a quote
            before = None
        found = {} if before is None else _candidates(before, word, shell.user_ns)
        return {text: label for text, label in found.items() if text.startswith(word)}

    def unlabelled(_: InteractiveShell, event: Any) -> list[str]:
        if found := offered(event.text_until_cursor, event.symbol):
            return [*found]
        raise TryNext

    def labelled(context: completer.CompletionContext) -> dict[str, Any]:
        found = offered(context.text_until_cursor, context.token).items()
        completions = [completer.SimpleCompletion(text, type=label) for text, label in found]
        return {"completions": completions, "suppress": bool(found)}

    if not hasattr(completer, "context_matcher"):  # before IPython 8.6
        shell.set_hook("complete_command", unlabelled, re_key=_LINE.pattern)
        return
    matchers = shell.Completer.custom_matchers
    matchers[:] = [m for m in matchers if getattr(m, "matcher_identifier", "") != "oxynb"]
    matchers.append(completer.context_matcher(identifier="oxynb", priority=200)(labelled))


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
