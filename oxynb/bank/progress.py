"""Who has passed which exercise."""

from __future__ import annotations

import csv
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from oxynb.bank.lessons import Exercise, course_exercises, exercise_named
from oxynb.base import registry
from oxynb.base.errors import InvalidValue, NotFound, did_you_mean, warn_user
from oxynb.base.files import exporting, listed
from oxynb.datasets.training.exporting import Exported, spreadsheet_cell
from oxynb.store.attempts import Attempt

State = Literal["passed", "not passed", "not tried"]


class Progress:
    """A table of `students` by `exercises`, made from the `attempts`. Display it to see it."""

    def __init__(self, attempts: list[Attempt], students: Iterable[str] | None = None) -> None:
        seen = sorted({each.student for each in attempts}, key=lambda name: (name.casefold(), name))
        named = [students] if isinstance(students, str) else students
        self.students = seen if named is None else list(dict.fromkeys(map(str, named)))
        if files := [name for name in self.students if name.lower().endswith(".csv") and named]:
            raise InvalidValue(f"{files[0]} is no student. Put the file's name before --students.")
        if others := [name for name in seen if name not in self.students]:
            warn_user(f"These have results too, but are not among the students: {listed(others)}.")
        self.attempts = [each for each in attempts if each.student not in others]
        own = {each.exercise for each in self.attempts} - course_exercises().keys()
        self.exercises = [*course_exercises(), *sorted(own, key=_with_padded_numbers)]
        self._tries = by_cell(self.attempts)

    def status(self, student: str, exercise: str) -> State:
        """Whether `student` has passed `exercise`, such as "4.2". A pass is never taken back."""
        for name, known, kind in (
            (student, self.students, "student"),
            (exercise, self.exercises, "exercise"),
        ):
            if name not in known:
                raise NotFound(f"The table has no {kind} {name!r}.{did_you_mean(name, known)}")
        return state_of(self._tries[student, exercise])

    def to_csv(self, path: str | os.PathLike[str], *, force: bool = False) -> Exported:
        """Write the table to `path`. Without `force`, it replaces only an unedited export."""
        file = Path(path).expanduser()
        if file.suffix.lower() != ".csv":
            raise InvalidValue(f"The table is saved as CSV. Name a .csv file, not {file}.")
        rows: list[list[object]] = [["student", "passed", *map(str, columns_of(self))]]
        for student in self.students:
            states = [self.status(student, exercise) for exercise in self.exercises]
            rows.append([student, states.count("passed"), *states])
        with (
            exporting(file, force=force) as draft,
            # Excel takes a CSV for UTF-8 only if it starts with the mark.
            draft.open("w", encoding="utf-8-sig", errors="replace", newline="") as stream,
        ):
            csv.writer(stream).writerows(map(spreadsheet_cell, row) for row in rows)
        return Exported(file, "csv", len(self.students))

    def __repr__(self) -> str:
        return str(registry.find("progress text")(self))

    def _repr_html_(self) -> str:
        return str(registry.find("progress table")(self))


def _with_padded_numbers(name: str) -> str:
    """So that "Week 2" comes before "Week 10"."""
    return re.sub(r"\d+", lambda number: number[0].zfill(9), name)


def by_cell(attempts: list[Attempt]) -> defaultdict[tuple[str, str], list[Attempt]]:
    found = defaultdict[tuple[str, str], list[Attempt]](list)
    for attempt in attempts:
        found[attempt.student, attempt.exercise].append(attempt)
    return found


def state_of(tries: list[Attempt]) -> State:
    if not tries:
        return "not tried"
    return "passed" if any(each.passed for each in tries) else "not passed"


def columns_of(progress: Progress) -> list[Exercise]:
    return [*map(exercise_named, progress.exercises)]
