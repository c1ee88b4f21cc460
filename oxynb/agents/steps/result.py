"""What all the results of skills share. A result only says what it wants, and its agent does it."""

from __future__ import annotations

import copy
import functools
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from oxynb.agents.steps.moves import Brief
from oxynb.agents.steps.state import Job, Step
from oxynb.records.messages import freeze
from oxynb.records.typed import Declared

Names = tuple[str, ...]

_NOTES = ("remember", "forget")
# These follow from a tool step or a message, so a plan has no need to name them.
AUTOMATIC = ("instruction", "tool_decision", "process_message")


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Result(Strict):
    remember: list[str] = Field(default_factory=list)
    forget: list[str] = Field(default_factory=list)

    def review(self, step: Step) -> None:
        """Refuse what cannot be done: by `InvalidValue` if the model may try again."""

    def apply(self, step: Step) -> None:
        """Make its changes to the board."""

    def as_output(self) -> dict[str, Any]:
        data = self.model_dump(mode="json", by_alias=True)
        return {key: data[key] for key in _notes_last(data) if data[key] or key not in _NOTES}

    @classmethod
    def schema_for(cls, brief: Brief, notes: Names) -> Mapping[str, Any]:
        """The schema that this step's model is given. Of the fields for notes, it has `notes`."""
        executors = (*brief.get("skills", ()), *brief.get("tools", ()))
        return _schema(cls, executors, tuple(brief.get("agents", ())), notes)


@functools.lru_cache(maxsize=256)
def _whole_schema(result: type[Result]) -> dict[str, Any]:
    return Declared(result).schema()


@functools.lru_cache(maxsize=1024)
def _schema(
    result: type[Result], executors: Names, agents: Names, notes: Names
) -> Mapping[str, Any]:
    schema = copy.deepcopy(_whole_schema(result))
    fields, parts = schema["properties"], schema.get("$defs", {})
    offered = (key for key in _notes_last(fields) if key in notes or key not in _NOTES)
    schema["properties"] = {key: fields[key] for key in offered}
    for part, key, names in (("Planned", "executor", executors), ("Assignment", "agent", agents)):
        if names and part in parts:
            parts[part]["properties"][key]["enum"] = names
    if "Planned" in parts and not executors:
        fields["steps"]["maxItems"] = 0
    if "to" in fields and agents:
        fields["to"]["items"]["enum"] = agents
    return freeze(schema)  # type: ignore[no-any-return]


def _notes_last(keys: Iterable[str]) -> list[str]:
    return sorted(keys, key=_NOTES.__contains__)


class Thought(Result):
    result: str


class Planned(Strict):
    executor: str
    intention: str


def as_steps(job: Job, plan: Iterable[Planned]) -> list[Step]:
    return [Step(job, p.executor, p.intention) for p in plan if p.executor not in AUTOMATIC]
