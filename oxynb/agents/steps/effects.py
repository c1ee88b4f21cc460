"""What an agent does with the outcome of a step, whether that ran, was edited, or is replayed."""

from __future__ import annotations

from typing import Any

from oxynb.agents.steps import notes
from oxynb.agents.steps.executors import can_call, may_use
from oxynb.agents.steps.result import Result
from oxynb.agents.steps.skill import Skill
from oxynb.agents.steps.state import Done, Step
from oxynb.base.errors import CallError, OxyError
from oxynb.records.values import plain
from oxynb.runtime.context import Context
from oxynb.runtime.coordinator import Outcome


def take_result(ctx: Context, step: Step, callee: Outcome) -> None:
    job, node, failure = step.job, callee.ctx.record, callee.ctx.record.error
    skill = callee.oxy if isinstance(callee.oxy, Skill) else None
    if node.input_edited:
        edited = plain(node.input)
        step.intention = edited["intention"]
        step.arguments = edited.get("arguments", step.arguments)
    if failure and (failure.fatal or (skill and node.status != "denied")):
        job.end(CallError(failure))
    elif skill and not failure:
        _take_skills_result(ctx, step, callee, skill)
    else:
        _log(step, "error" if failure else "result", str(failure or callee.output))
        if not skill and can_call(job, step.tool) and may_use(job, "tool_decision"):
            following = Step(job, "tool_decision", step.intention, step.tool, toolset=step.toolset)
            job.add([following], front=True)


def _take_skills_result(ctx: Context, step: Step, callee: Outcome, skill: Skill) -> None:
    try:
        result = skill.read(callee.output)
        result.review(step)  # again, as a person or an aspect may have changed it
    except OxyError as error:
        callee.ctx.note(f"Its result was not used. {error}")
        _log(step, "error", str(error))
        return
    said = result.model_dump(mode="json", exclude_defaults=True, exclude={*Result.model_fields})
    # What an instruction wrote is in the entry of its call.
    if step.executor != "instruction" and (said or step is step.job.opening):
        _log(step, "result", said["result"] if said.keys() == {"result"} else said)
    notes.change(ctx, step.job.lane.name, result.remember, result.forget)
    result.apply(step)


def _log(step: Step, outcome: str, value: Any) -> None:
    job = step.job
    entry = {"step": step.executor, "intention": step.intention, outcome: value}
    if step.tool:
        entry["tool"] = step.tool
    if step.arguments is not None:
        entry["arguments"] = step.arguments
    if step is job.opening and job.message:
        entry |= {"message": job.message.kind, "sender": job.message.sender}
    job.lane.history.append(Done(job.place, len(str(entry)), entry))
