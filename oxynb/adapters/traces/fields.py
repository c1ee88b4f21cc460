"""What a source says about a whole run, as its tags, its scores and its session."""

from __future__ import annotations

import contextlib
import datetime
import re
from collections.abc import Iterator, Mapping
from typing import Any

from oxynb.adapters.traces.report import Imported
from oxynb.adapters.traces.tree import ImportedRun
from oxynb.base.secrets import is_secret_field, names_a_secret, redact, shown_key
from oxynb.records.values import as_text
from oxynb.store.rows import LATEST_START
from oxynb.store.tagging import EVALUATION, JUDGING, LONGEST_TAG

TIMES = ("timestamp", "created", "created_at", "createdAt")
_EARLIEST = 1e9  # a smaller number is no date since 2001, and more likely a count
_SESSION = re.compile(r"session|(?:session|conversation|thread|chat|dialog(?:ue)?)[_ -]?id", re.I)


def names_a_session(key: str) -> bool:
    return _SESSION.fullmatch(key) is not None


def add_fields(
    run: ImportedRun, fields: Mapping[str, Any], score: str | None, report: Imported
) -> None:
    """`score` names the field that holds the score, in place of the usual ones."""
    for key, value in _flattened(fields):
        if may_be_secret(key) or isinstance(value, (dict, list)):
            report.leave_out(key)
        elif names_a_session(key):
            run.session = shown_key(str(value))
        elif _is_score(key, value, score) and (number := _number(value)) is not None:
            if 0 <= number <= 1:
                run.scores[key] = number
            else:
                run.off_scale.add(key)
                report.leave_out(f"{key} as a score, since it is not always from 0 to 1")
                _tag(run, key, value, report)
        else:
            _tag(run, key, value, report)
    if score and score not in run.scores:
        report.leave_out(f"a score, where {score} gives none")


def _is_score(key: str, value: Any, score: str | None) -> bool:
    """A label that is a number may be a class."""
    is_usual = key in ("reward", "score") or (key == "label" and isinstance(value, bool))
    return key == score if score else is_usual


def may_be_secret(key: str) -> bool:
    word = key.rpartition(".")[2]
    return is_secret_field(word) or names_a_secret(word) or "cookie" in word.lower()


def _flattened(fields: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in fields.items():
        if key == "metadata" and isinstance(value, dict):
            yield from _flattened(value)
        elif key == "tags" and isinstance(value, list):
            yield from ((key, tag) for tag in value if tag is not None)
        elif value not in (None, "", [], {}):
            yield key, value


def _number(value: Any) -> float | None:
    with contextlib.suppress(ValueError, OverflowError):
        return float(value)
    return None


def _tag(run: ImportedRun, key: str, value: Any, report: Imported) -> None:
    if isinstance(value, float) and value.is_integer():  # as pandas writes whole numbers
        value = int(value)
    # Bare, these would keep the run from being collected.
    is_bare = key == "tags" and value not in (EVALUATION, JUDGING)
    tag = redact(as_text(value) if is_bare else f"{key}:{as_text(value)}").strip()
    if 0 < len(tag) <= LONGEST_TAG and tag.isprintable():
        run.tags.append(tag)
    else:
        report.leave_out(key)


def moment(value: Any) -> float | None:
    """From ISO 8601, or from Unix seconds or milliseconds."""
    if isinstance(value, str):
        with contextlib.suppress(ValueError, OverflowError):
            value = datetime.datetime.fromisoformat(value).timestamp()
    if not isinstance(value, (int, float)):
        return None
    return next(
        (value / by for by in (1, 1000) if _EARLIEST * by <= value < LATEST_START * by), None
    )
