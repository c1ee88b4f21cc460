"""Merging many banks, where one that is broken does not hold up the rest."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from oxynb.bank.borrowing import borrowed
from oxynb.bank.locations import Location
from oxynb.bank.merging import merge
from oxynb.base.errors import InvalidValue, OxyError
from oxynb.base.secrets import redact
from oxynb.store.database import Database


@dataclass(frozen=True)
class Merged:
    """The result of `Bank.merge_all`. Each field is keyed by the location of a bank.

    `runs` counts the new runs, `notes` holds any remarks, and `problems` says why a bank was not
    merged.
    """

    runs: dict[str, int] = field(default_factory=dict)
    notes: dict[str, list[str]] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)

    def __repr__(self) -> str:
        lines = []
        for place, count in self.runs.items():
            lines.append(f"{place}: {count:,} new runs.")
            lines += (f"  {note}" for note in self.notes.get(place, ()))
        lines += (f"{place}: not merged. {problem}" for place, problem in self.problems.items())
        if (total := len(self.runs) + len(self.problems)) > 1:
            lines.append(f"Merged {len(self.runs):,} of {total:,} banks.")
        return "\n".join(lines)


def merge_all(patterns: Iterable[Location], target: Database, *, settings: bool) -> Merged:
    report, places = Merged(), list[str]()
    for pattern in patterns:
        if not isinstance(pattern, (str, os.PathLike)):
            raise InvalidValue(f"Give each bank as a path, a URL or a pattern, not as {pattern!r}.")
        places += (found := _expanded(os.fspath(pattern)))
        if not found:
            report.problems[os.fspath(pattern)] = "Nothing matches this pattern."
    if not places and not report.problems:
        raise InvalidValue("Name the banks to merge, such as 'students/*/.oxybank'.")
    with target.writing():  # a fault here is no student's
        pass
    for place in dict.fromkeys(places):
        shown, notes = redact(place), list[str]()
        try:
            with borrowed(place) as source:
                report.runs[shown] = merge(source, target, settings=settings, tell=notes.append)
        except OxyError as error:
            report.problems[shown] = redact(str(error))
        else:
            report.notes.update({shown: [*map(redact, notes)]} if notes else {})
    return report


def _has_wildcard(text: str) -> bool:
    return any(sign in text for sign in "*?[")


def _expanded(pattern: str) -> list[str]:
    """Unlike a shell, this keeps a place that may not be looked into, so that it is reported."""
    path = Path(pattern).expanduser()
    if "://" in pattern or not _has_wildcard(pattern) or os.path.lexists(path):
        return [pattern]
    found = [Path()]
    for part in path.parts:
        found = [each for folder in found for each in _matches(folder, part)]
    return [str(each) for each in found if _may_exist(each)]


def _matches(folder: Path, part: str) -> list[Path]:
    if not _has_wildcard(part) or (_may_exist(folder) and not os.access(folder, os.R_OK)):
        return [folder / part]
    names = glob.glob(part, root_dir=folder, recursive=True)  # noqa: PTH207
    return [folder] * (part == "**") + [folder / name for name in sorted(names)]


def _may_exist(path: Path) -> bool:
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
