"""What all the results of skills share. A result only says what it wants, and its agent does it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict

from oxynb.core.messages import freeze
from oxynb.steps.state import Job, Step

_NOTES = ("remember", "forget")
# These follow from a tool step or a message, so a plan has no need to name them.
AUTOMATIC = ("instruction", "tool_decision", "process_message")


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Result(Strict):
    remember: list[str] = []
    forget: list[str] = []

    def review(self, step: Step) -> None:
        """Refuse what cannot be done: by `InvalidValue` if the model may try again."""

    def apply(self, step: Step) -> None:
        """Make its changes to the board."""

    def as_output(self) -> dict[str, Any]:
        data = self.model_dump(mode="json", by_alias=True)
        return {key: data[key] for key in _notes_last(data) if data[key] or key not in _NOTES}

    @classmethod
    def schema_for(cls, schema: Mapping[str, Any], brief: Mapping[str, Any]) -> Mapping[str, Any]:
        """The schema that this step's model is given, with the names that it can choose from."""
        fields = schema["properties"]
        narrowed = {**schema, "properties": {key: fields[key] for key in _notes_last(fields)}}
        executors = [*brief.get("skills", ()), *brief.get("tools", ())]
        _narrow(narrowed, "Planned", "executor", executors)
        _narrow(narrowed, "Assignment", "agent", [*brief.get("agents", ())])
        return freeze(narrowed)  # type: ignore[no-any-return]


def _notes_last(keys: Iterable[str]) -> list[str]:
    return sorted(keys, key=_NOTES.__contains__)


def _narrow(schema: dict[str, Any], part: str, key: str, names: list[str]) -> None:
    if names and (record := schema.get("$defs", {}).get(part)):
        fields = {**record["properties"], key: {"type": "string", "enum": names}}
        schema["$defs"] = {**schema["$defs"], part: {**record, "properties": fields}}


class Thought(Result):
    result: str


class Planned(Strict):
    executor: str
    intention: str


def as_steps(job: Job, plan: Iterable[Planned]) -> list[Step]:
    return [Step(job, p.executor, p.intention) for p in plan if p.executor not in AUTOMATIC]
