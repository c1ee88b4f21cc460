"""Reads the command line, and turns an error into one message and an exit status."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import pkgutil
import sys
from collections.abc import Sequence

import oxynb.cli
from oxynb.base.errors import OxyError
from oxynb.base.processes import ON_WINDOWS
from oxynb.base.secrets import redact, register_environment
from oxynb.cli.terminal import inert


def parser() -> argparse.ArgumentParser:
    made = argparse.ArgumentParser("oxynb", description=oxynb.__doc__, allow_abbrev=False)
    made.add_argument("--version", action="version", version=oxynb.__version__)
    commands = made.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(oxynb.cli.__path__):
        # It sets `act` on its parsers: a function from the arguments to the exit status.
        if hasattr(module := importlib.import_module(f"oxynb.cli.{found.name}"), "register"):
            module.register(commands)
    return made


def _set_encodings() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal can show every character
    # Windows gives files and pipes a legacy code page, in which most of an answer may be lost.
    if ON_WINDOWS and "PYTHONIOENCODING" not in os.environ:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors=stream.errors)


def main(words: Sequence[str] | None = None) -> int:
    _set_encodings()
    args = parser().parse_args(words)
    register_environment()
    try:
        return int(args.act(args) or 0)
    except OxyError as error:
        print(f"oxynb: {inert(redact(str(error)))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # its reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
