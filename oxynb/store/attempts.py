"""The results of exercises' checks.

Each is a row of `evaluations`, so it belongs to no run, and outlasts deleting and pruning. The row
has no score and no component's name, so that nothing takes it for the evaluation of a component.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from datetime import UTC, datetime

from oxynb.base.errors import warn_user
from oxynb.base.secrets import redact
from oxynb.store import tables
from oxynb.store.database import Database
from oxynb.store.people import signed

_KEY = "exercise"
_table = tables.evaluations

IS_ATTEMPT = _table.c.key == _KEY


@dataclass(frozen=True)
class Attempt:
    """One run of an exercise's check. `lesson` is empty unless the exercise is the course's."""

    student: str
    lesson: str
    exercise: str
    passed: bool
    when: datetime


def record_attempt(database: Database, lesson: str, exercise: str, passed: bool) -> None:
    row = signed(None)
    body = {"student": row.pop("author"), "lesson": lesson, "exercise": redact(exercise)}
    row |= {"key": _KEY, "name": "", "body": json.dumps({**body, "passed": passed})}
    database.execute(_table.insert().values(row))


def read_attempts(database: Database) -> list[Attempt]:
    """Oldest first."""
    query = _table.select().where(IS_ATTEMPT).order_by(_table.c.created)
    rows, found = database.fetch(query) if database.exists else (), []
    for row in rows:
        try:
            body = json.loads(row.body)
            student, lesson, exercise = (str(body[k]) for k in ("student", "lesson", "exercise"))
            when = datetime.fromtimestamp(row.created, UTC).astimezone()
            found.append(Attempt(student, lesson, exercise, body["passed"] is True, when))
        except (ValueError, LookupError, TypeError, OverflowError, OSError):
            continue  # it came from another's bank, and must not hide the rest of the class
    if damaged := len(rows) - len(found):
        warn_user(f"Exercise results that are damaged, and are left out: {damaged:,}.")
    return found
