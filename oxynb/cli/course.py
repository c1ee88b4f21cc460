"""`oxynb course`: a copy of the course's notebooks to work in."""

from __future__ import annotations

import argparse
import importlib.util
from pathlib import Path
from typing import Any

from oxynb.bank.lessons import lesson_files
from oxynb.base.errors import InvalidValue, OxyError
from oxynb.base.processes import join_command


def register(commands: Any) -> None:
    parser = commands.add_parser("course", help="copy the course's notebooks into a folder")
    parser.add_argument(
        "folder",
        metavar="DIR",
        help="the folder to copy into; existing files are never overwritten",
    )
    parser.set_defaults(act=_copy)


def _copy(args: argparse.Namespace) -> None:
    if not (lessons := lesson_files()):
        raise OxyError("This copy of oxynb came without its course. Install oxynb again.")
    folder, copied, kept = Path(args.folder).expanduser(), 0, []
    try:
        for lesson in lessons:
            target, content = folder / lesson.name, lesson.read_bytes()
            if not target.exists():
                folder.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content)
                copied += 1
            elif target.read_bytes() != content:
                kept.append(lesson.name)
    except OSError as error:
        raise InvalidValue(f"Cannot write {error.filename}: {error.strerror}.") from None
    print(f"Copied {copied} file{'s' * (copied != 1)} to {folder}.")
    if kept:
        print(f"Kept your own {', '.join(kept)}. For a fresh copy, move yours away first.")
    if importlib.util.find_spec("jupyterlab") is None:
        print(
            "JupyterLab is in the extra oxynb[lab]. If you have none, run: pip install jupyterlab"
        )
    print(f"Begin with: jupyter lab {join_command([str(folder)])}")
