"""The results of the skills with which an agent plans, uses tools and talks to others."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from oxynb.agents.steps.information import information
from oxynb.agents.steps.moves import Brief, may_have_achieved
from oxynb.agents.steps.result import Names, Planned, Result, as_steps
from oxynb.agents.steps.state import TOOL_CALL, Step
from oxynb.base.errors import InvalidValue, OxyError, did_you_mean


class GaveUp(OxyError):
    """An agent, or a team's manager, says that the work cannot be done."""


class Plan(Result):
    steps: list[Planned]

    def apply(self, step: Step) -> None:
        job = step.job
        steps = as_steps(job, self.steps)
        reflects = job.lane.agent is not None and "reflection" in job.lane.agent.skills
        if reflects and not (steps and steps[-1].executor in ("reflection", "summary")):
            steps.append(Step(job, "reflection", "Check the work against the goal."))
        job.add(steps)


class Reflection(Plan):
    result: str = ""
    steps: list[Planned] = Field(default_factory=list)

    def apply(self, step: Step) -> None:
        if self.steps:  # with none, the job runs out of steps, and gets its summary
            super().apply(step)


class Decision(Result):
    steps: list[Planned]

    def apply(self, step: Step) -> None:
        step.job.add(as_steps(step.job, self.steps), front=True)


class Summary(Result):
    result: str
    achieved: bool = True

    @classmethod
    def schema_for(cls, brief: Brief, notes: Names) -> Mapping[str, Any]:
        schema = super().schema_for(brief, notes)
        if may_have_achieved(brief):
            return schema
        fields = {**schema["properties"], "achieved": {"enum": [False]}}
        return {**schema, "properties": fields, "required": ["result", "achieved"]}

    def apply(self, step: Step) -> None:
        gave_up = GaveUp(f"{step.job.lane.name!r} could not reach its goal: {self.result}")
        step.job.conclude(self.result if self.achieved else gave_up)


class Instruction(Result):
    tool: str = ""
    arguments: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def schema_for(cls, brief: Brief, notes: Names) -> Mapping[str, Any]:
        schema, tool = super().schema_for(brief, notes), brief["tool"]
        if "tools" in tool:
            key, form = "tool", {"type": "string", "enum": [*tool["tools"]]}
        else:
            key, form = "arguments", dict(tool["parameters"])
        shared = {"$defs": form.pop("$defs")} if "$defs" in form else {}
        kept = {name: schema["properties"][name] for name in notes}
        return {**schema, "properties": {key: form, **kept}, "required": [key], **shared}

    def review(self, step: Step) -> None:
        listed = (step.brief or {})["tool"].get("tools")
        if listed is not None and self.tool not in listed:
            raise InvalidValue(
                f"{step.tool!r} has no tool {self.tool!r}.{did_you_mean(self.tool, listed)}"
            )

    def apply(self, step: Step) -> None:
        job, intention = step.job, step.intention
        if "tools" in (step.brief or {})["tool"]:
            following = Step(job, "instruction", intention, self.tool, toolset=step.tool)
        else:
            following = Step(job, TOOL_CALL, intention, step.tool, self.arguments, step.toolset)
        job.add([following], front=True)


class ToolDecision(Result):
    again: bool = False
    intention: str = ""

    def apply(self, step: Step) -> None:
        if self.again:
            executor, intention = step.toolset or step.tool, self.intention or step.intention
            step.job.add([Step(step.job, executor, intention)], front=True)


class SendMessage(Result):
    to: list[str] = Field(min_length=1)
    text: str
    needs_reply: bool = False
    wait: bool = False
    timeout: float | None = Field(None, gt=0, allow_inf_nan=False)
    outlasts_stage: bool = False

    def apply(self, step: Step) -> None:
        step.job.scheduler.post.send(step, self)


class ProcessMessage(Result):
    result: str = ""
    steps: list[Planned] = Field(default_factory=list)

    def apply(self, step: Step) -> None:
        job = step.job
        if steps := as_steps(job, self.steps):
            job.add([*steps, Step(job, "summary", "Answer the message.")], front=True)
        else:
            job.conclude(self.result)


class AskInfo(Result):
    about: Literal["tasks", "stages", "agents", "tools"]
    found: SkipJsonSchema[Any] = None

    def review(self, step: Step) -> None:
        if self.found is None:  # the board gives the answer, and the node records it
            self.found = information(step.job, self.about)
