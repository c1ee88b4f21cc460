"""Checks of a run's trace, for exercises and for tests."""

from oxynb.testing.conditions import answered, called, in_order, that, within
from oxynb.testing.replaying import Turn, replay
from oxynb.testing.verdict import check, expect

__all__ = [
    "Turn",
    "answered",
    "called",
    "check",
    "expect",
    "in_order",
    "replay",
    "that",
    "within",
]
