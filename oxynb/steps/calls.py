"""A step as a call, and the two kinds of step that need no model."""

from __future__ import annotations

import contextlib
import contextvars
from typing import Any, NotRequired

from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

from oxynb.core.context import Context
from oxynb.core.errors import InvalidValue
from oxynb.core.for_model import text_for_model
from oxynb.core.frame import Frame
from oxynb.core.oxy import Oxy
from oxynb.core.typed import Declared
from oxynb.core.values import json_in
from oxynb.llms.parts import with_background
from oxynb.steps.state import HAND_OVER, TOOL_CALL, Job, Step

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
        job, frame = current_job.get(), ctx._frame
        if not (frame.is_part and job and job.lane.current):
            raise InvalidValue(f"{self.name!r} is a skill, which only a step agent can use.")
        given = job.lane.current.as_input()
        for key in input.keys() - EDITABLE if frame.node.input_edited else ():
            if input[key] != given.get(key):
                raise InvalidValue(f"Edit a step's intention or its arguments, not its {key!r}.")
        return await self.perform(ctx, job.lane.current, given | input)

    def shape_input(self, input: Any) -> Any:
        return {"intention": input} if isinstance(input, str) else input

    def validate_input(self, input: Any) -> Any:
        _INPUT.validate(input, f"input for the step {self.name!r}", strict=True)
        return input


async def call_step(caller: Frame, step: Step, oxy: Oxy, refusal: Exception | None = None) -> Frame:
    call = caller.execution.call
    return await call(caller, oxy.name, step.as_input(), part=oxy, refusal=refusal)


class ToolStep(StepCall):
    """Calls a tool with the arguments that `instruction` wrote."""

    async def perform(self, ctx: Context, step: Step, input: dict[str, Any]) -> str:
        frame = ctx._frame
        offered = step.tool in frame.namespace.offered_to(frame.principal)
        refusal = None if offered else frame.namespace.denial(frame.principal, step.tool)
        arguments = input.get("arguments", {})
        callee = await frame.execution.call(
            frame, step.tool, arguments, named=True, refusal=refusal, for_model=True
        )
        return text_for_model(callee.result())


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
