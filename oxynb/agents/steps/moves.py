"""What a step's brief says is possible, so that its schema offers nothing else."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from oxynb.agents.steps.state import TOOL_CALL

Brief = Mapping[str, Any]

_NO_WORK = ("planning", "reflection", "decision", "tool_decision", "task_manager")


def record(**properties: Any) -> dict[str, Any]:
    """The schema of an object that has just these fields."""
    fixed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": properties, **fixed}


def work_done(brief: Brief) -> list[Mapping[str, Any]]:
    """The steps of its history that did something, and did not only plan."""
    return [entry for entry in brief.get("history", ()) if entry["step"] not in _NO_WORK]


def for_this_goal(brief: Brief) -> list[Mapping[str, Any]]:
    history = brief.get("history", ())
    begun = max((n for n, entry in enumerate(history) if entry["step"] == "planning"), default=0)
    return work_done({"history": history[begun:]})


def may_have_achieved(brief: Brief) -> bool:
    """Not if every call that it made has failed, or if it has tools and did nothing at all."""
    work = for_this_goal(brief)
    if calls := [entry for entry in work if entry["step"] == TOOL_CALL]:
        return any("error" not in entry for entry in calls)
    return bool(work) or not brief.get("unused_tools")
