"""One value from two, where two processes have changed the same key of a scope."""

from __future__ import annotations

from typing import Any

from oxynb.records.messages import Messages
from oxynb.runtime.scopes import ABSENT


class Conflict(Exception):
    """Neither change can be kept without undoing the other."""


def reconciled(base: Any, ours: Any, theirs: Any) -> Any:
    """Their snapshot, with what ours has changed since `base`. Any of the three may be ABSENT."""
    if ours == base:
        return theirs
    if theirs == base:
        return ours
    kind = type(ours)
    if kind is type(theirs) and (base is ABSENT or kind is type(base)):
        start = kind() if base is ABSENT and kind in (list, Messages, dict, set) else base
        if kind is dict:
            merged = {
                key: reconciled(*(each.get(key, ABSENT) for each in (start, ours, theirs)))
                for key in theirs | ours
            }
            return {key: item for key, item in merged.items() if item is not ABSENT}
        if kind is set:
            return (theirs - (start - ours)) | (ours - start)
        if kind in (list, Messages) and _starts_with(ours, start):
            # With no base, one may be a copy of the other, as when a bank is opened a second time.
            if base is ABSENT and (_starts_with(ours, theirs) or _starts_with(theirs, ours)):
                return max(ours, theirs, key=len)
            return theirs + ours[len(start) :]
    if ours == theirs:
        return ours
    raise Conflict


def _starts_with(whole: Any, start: Any) -> bool:
    return bool(whole[: len(start)] == start[:])
