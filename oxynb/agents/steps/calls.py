"""A step as a call, and the two kinds of step that need no model."""

from __future__ import annotations

import contextlib
import contextvars
from typing import Any, NotRequired

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

from oxynb.agents.steps.state import HAND_OVER, TOOL_CALL, Job, Step
from oxynb.base.errors import CallError, InvalidValue
from oxynb.llms.parts import with_background
from oxynb.records.for_model import text_for_model
from oxynb.records.messages import ToolCall
from oxynb.records.typed import Declared
from oxynb.records.values import json_in
from oxynb.runtime.context import Context
from oxynb.runtime.coordinator import is_part
from oxynb.runtime.oxy import Oxy

current_job = contextvars.ContextVar[Job | None]("oxynb_job", default=None)


@with_config(ConfigDict(extra="allow"))
class _Editable(TypedDict):
    intention: str
    arguments: NotRequired[dict[str, Any]]


EDITABLE, _INPUT = tuple(_Editable.__annotations__), Declared(_Editable)


class StepCall(Oxy):
    kind = "step"

    async def perform(self, ctx: Context, step: Step, input: dict[str, Any]) -> Any:
        raise NotImplementedError

    async def execute(self, ctx: Context, input: dict[str, Any]) -> Any:
        job = current_job.get()
        if not (is_part(ctx) and job and job.lane.current):
            raise InvalidValue(f"{self.name!r} is a skill, which only a step agent can use.")
        given = job.lane.current.as_input()
        for key in input.keys() - EDITABLE if ctx.record.input_edited else ():
            if input[key] != given.get(key):
                raise InvalidValue(f"Edit a step's intention or its arguments, not its {key!r}.")
        return await self.perform(ctx, job.lane.current, given | input)

    def shape_input(self, input: Any) -> Any:
        return {"intention": input} if isinstance(input, str) else input

    def validate_input(self, input: Any) -> Any:
        _INPUT.validate(input, f"input for the step {self.name!r}", strict=True)
        return input


class ToolStep(StepCall):
    """Calls a tool with the arguments that `instruction` wrote."""

    async def perform(self, ctx: Context, step: Step, input: dict[str, Any]) -> str:
        result = await ctx.call_tool(ToolCall(step.tool, input.get("arguments", {})))
        if result.error is not None:
            raise CallError(result.error)
        return text_for_model(result.output)


class HandOver(StepCall):
    """Gives a goal or a message to a member that is not a step agent."""

    async def perform(self, ctx: Context, step: Step, input: dict[str, Any]) -> str:
        job, text = step.job, input["intention"]
        value = job.as_input(text)
        if job.lane.oxy.kind == "tool":
            value = text
            with contextlib.suppress(ValueError):
                value = parsed if isinstance(parsed := json_in(text), dict) else text
        elif job.message:
            origin = f"This is a {job.message.kind} from {job.message.sender}."
            value = with_background(text, [origin])
        return text_for_model(await ctx.call(job.lane.name, value))


PLAIN_STEPS = {each.name: each for each in (ToolStep(TOOL_CALL), HandOver(HAND_OVER))}
