"""A classifier's guess, as its node records it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from oxynb.records.values import as_text

GUESS = ".guess"  # after a classifier's name, the node that guesses


def guess_as_text(output: Any) -> str:
    """Empty if it holds no guess. It never rounds up to certainty."""
    if not isinstance(output, Mapping) or output.get("label") is None:
        return ""
    confidence = output.get("confidence")
    if not isinstance(confidence, (int, float)):
        return ""
    return f"{as_text(output['label'])}, {min(confidence, 0.99):.0%} sure"
