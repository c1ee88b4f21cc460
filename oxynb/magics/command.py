"""What a subcommand is made of, and how its words are read."""

from __future__ import annotations

import argparse
import builtins
import inspect
import json
import keyword
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NoReturn

from IPython.core.interactiveshell import InteractiveShell

from oxynb.base.errors import InvalidValue, OxyError, did_you_mean

_NEGATIVE = re.compile(r"-\d")
_MEANT = {"--tools": "--uses", "--agents": "--uses"}


class MagicError(OxyError):
    """Stops Run All like any error, but shows its message alone."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class Parser(argparse.ArgumentParser):
    def __init__(self, command: Command) -> None:
        super().__init__(
            command.spelling,
            description=inspect.cleandoc(command.run.__doc__ or ""),
            epilog="example:\n" + "\n".join(f"  {line}" for line in command.example.splitlines()),
            allow_abbrev=False,
            add_help=False,
            formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, width=96),
        )
        self._see_help = f" See %oxy help {command.name}."
        for names, options in command.flags:
            self.add_argument(*names, **options)

    def error(self, message: str) -> NoReturn:
        if "required: name" in message:
            message = "its name comes first, before any flag"
        if message.startswith("unrecognized arguments"):
            message += ". A value with spaces in it needs quotes"
        raise InvalidValue(f"{self.prog}: {message.rstrip('.')}.{self._see_help}")

    def read(self, words: list[str]) -> argparse.Namespace:
        flags = self._option_string_actions
        for word in words:
            flag = word.partition("=")[0]
            if flag.startswith("--") and " " not in flag and flag not in flags:
                hint = did_you_mean(_MEANT.get(flag, flag), flags) or self._see_help
                raise InvalidValue(f"{self.prog} has no flag {flag}.{hint}")
        # Text may follow a flag. Before Python 3.12 that form of parsing loses a --.
        return self.parse_args(words) if "--" in words else self.parse_intermixed_args(words)

    def _parse_optional(self, word: str) -> Any:
        return None if _NEGATIVE.match(word) else super()._parse_optional(word)  # "-2?" is text


@dataclass
class Cell:
    """One use of a magic."""

    shell: InteractiveShell
    args: argparse.Namespace
    body: str


Flag = tuple[tuple[str, ...], dict[str, Any]]


def flag(*names: str, **options: Any) -> Flag:
    return names, options


@dataclass
class Command:
    name: str
    run: Callable[[Cell], None]
    example: str
    body: Literal["none", "optional", "required"] = "none"
    flags: tuple[Flag, ...] = ()
    takes_command: bool = False  # a program's own words, after --

    @property
    def summary(self) -> str:
        return (self.run.__doc__ or "").partition("\n")[0]

    @property
    def spelling(self) -> str:
        return f"{self.example.partition(' ')[0]} {self.name}"

    def read(self, words: list[str]) -> argparse.Namespace:
        end = words.index("--") if self.takes_command and "--" in words else len(words)
        return argparse.Namespace(**vars(self.parser().read(words[:end])), command=words[end + 1 :])

    def parser(self) -> Parser:
        return Parser(self)


COMMANDS: dict[str, Command] = {}


def command(
    name: str,
    *flags: Flag,
    example: str,
    body: Literal["none", "optional", "required"] = "none",
    takes_command: bool = False,
) -> Callable[[Callable[[Cell], None]], Callable[[Cell], None]]:
    def register(run: Callable[[Cell], None]) -> Callable[[Cell], None]:
        COMMANDS[name] = Command(name, run, example, body, flags, takes_command)
        return run

    return register


class Word(str):
    as_typed: str  # with its quotes


def sentence(words: list[Word]) -> str:
    """Quotes around all of it only group it; any others are part of the text."""
    return str(words[0]) if len(words) == 1 else " ".join(word.as_typed for word in words)


def split(line: str) -> list[str]:
    """Words as typed. Quotes group, JSON needs none, and a lone # starts a comment."""
    words, rest = list[str](), line.strip()
    while rest and rest.partition(" ")[0] != "#":
        text, after = _next_word(rest)
        words.append(word := Word(text))
        word.as_typed, rest = rest[: len(rest) - len(after)], after.lstrip()
    return words


def _next_word(text: str) -> tuple[str, str]:
    word, quote, depth, index = "", "", 0, 0
    while index < len(text) and (quote or depth or not text[index].isspace()):
        character = text[index]
        starts_value = not word or word.endswith("=")
        if quote and depth and character == "\\":  # an escape inside a JSON string
            character = text[index : index + 2]
            index += 1
        elif character == quote or (not quote and character in "'\"" and (starts_value or depth)):
            quote = "" if quote else character
            character = character if depth else ""
        elif not quote and (depth or (starts_value and character in "{[")):
            depth += (character in "{[") - (character in "}]")
        word, index = word + character, index + 1
    if quote or depth:
        raise InvalidValue(f"A {'quote' if quote else 'bracket'} is left open in: {text}")
    return word, text[index:]


def names(words: list[str] | None) -> list[str]:
    """From `--uses a b` and `--uses a,b` alike."""
    parts = (part.strip() for word in words or () for part in word.split(","))
    return [part for part in parts if part]


def json_or(text: str, otherwise: Any) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return otherwise


def variable(shell: InteractiveShell, name: str) -> Any:
    if name not in shell.user_ns:
        if isinstance(built_in := getattr(builtins, name, None), type):  # as in --output int
            return built_in
        known = [key for key in shell.user_ns if not key.startswith("_")]
        raise InvalidValue(f"There is no variable {name!r}.{did_you_mean(name, known)}")
    return shell.user_ns[name]


def identifier(name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name):
        raise argparse.ArgumentTypeError(f"{name!r} cannot be a variable's name")
    return name
