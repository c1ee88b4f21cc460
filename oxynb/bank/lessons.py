"""The course's notebooks, and the exercises in them."""

from __future__ import annotations

import contextlib
import functools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_PACKAGE = Path(__file__).parents[1]
_PLACES = (_PACKAGE / "course", _PACKAGE.parent / "notebooks")  # when installed; in a checkout


class Exercise(NamedTuple):
    name: str  # "4.2" in the course; any text for a teacher's own
    lesson: str = ""  # such as "4. The debugger and forks"
    title: str = ""

    def __str__(self) -> str:
        return f"{self.name} {self.title}".rstrip()


def lesson_files() -> list[Path]:
    return next(filter(None, (sorted(place.glob("*.ipynb")) for place in _PLACES)), [])


@functools.cache
def course_exercises() -> dict[str, Exercise]:
    """By name, in the course's order."""
    found: dict[str, Exercise] = {}
    for file in lesson_files():
        # In a checkout, learners work on these very files, and add their own beside them.
        with contextlib.suppress(OSError, ValueError, LookupError):
            found |= {each.name: each for each in _exercises_in(file) if each.name not in found}
    return found


def exercise_named(name: str) -> Exercise:
    return course_exercises().get(name, Exercise(name))


def _exercises_in(file: Path) -> Iterator[Exercise]:
    lesson = heading = None
    for cell in json.loads(file.read_bytes())["cells"]:
        source = "".join(cell["source"])
        if cell["cell_type"] == "markdown":
            lesson = lesson or re.match(r"# ((\d+)\. .*)", source)
            heading = re.search(r"(?m)^### (\d+)\. (.*)", source) or heading
        elif lesson and heading and "check" in cell["metadata"].get("tags", ()):
            yield Exercise(f"{lesson[2]}.{heading[1]}", lesson[1], heading[2])
