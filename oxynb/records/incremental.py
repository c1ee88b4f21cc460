"""The next snapshot of a list or a dict that has changed in place. It shares what has not."""

from __future__ import annotations

import itertools
import operator
from typing import Any

from oxynb.records.snapshots import snapshot


def snapshot_after(before: Any, value: Any) -> Any | None:
    """None unless it is plain data that has only gained items, or had some of them changed."""
    try:
        return _after(before, value)
    except Exception:  # as arrays raise, when asked for one truth value
        return None


def _after(before: Any, value: Any) -> Any | None:
    if type(value) not in (list, dict) or type(value) is not type(before):
        return None
    if len(value) < len(before):
        return None
    count = len(before)
    if isinstance(value, list):
        after, places = before + _exact(value[count:]), list(range(count))
        is_changed = map(operator.ne, before, value)
    else:
        if (places := list(before)) != list(itertools.islice(value, count)):
            return None
        after = before | _exact(dict(itertools.islice(value.items(), count, None)))
        is_changed = map(operator.ne, before.values(), value.values())
    for place in itertools.compress(places, is_changed):
        inner = _after(before[place], value[place])
        # With its key, which may name a secret.
        after[place] = _exact({place: value[place]})[place] if inner is None else inner
    return after


def _exact(value: Any) -> Any:
    """A stand-in never equals its value, so it would be taken for a change again and again."""
    if (kept := snapshot(value)) != value:
        raise ValueError("not plain data")
    return kept
