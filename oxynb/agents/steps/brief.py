"""What a skill's model is told. It goes as JSON, so no text in it can pass for an instruction."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from oxynb.agents.steps import notes
from oxynb.agents.steps.executors import skill_named, skills_of, tools_of
from oxynb.agents.steps.information import describe
from oxynb.agents.steps.state import TOOL_CALL, Job, Step
from oxynb.records.messages import text_of

HISTORY_CHARACTERS = 100_000
LATEST_STEPS = 10
EARLIER_TURNS = 20


def write_brief(step: Step) -> dict[str, Any] | None:
    job, scheduler = step.job, step.job.scheduler
    skill = skill_named(job, step.executor)
    if skill is None or job.ctx is None:
        return None
    brief: dict[str, Any] = {"agent": job.lane.name, "skill": skill.name, "goal": job.goal}
    if job.message:
        brief["message"] = {"kind": job.message.kind, "sender": job.message.sender}
    if job.place and not job.manages:
        brief["task"] = job.task.job.goal
    if kept := notes.read(job.ctx, job.lane.name):
        brief["notes"] = kept
    if "latest" in skill.sees:
        brief["history"] = [*itertools.islice(_history(job), LATEST_STEPS)][::-1]
    if "history" in skill.sees:
        if turns := scheduler.ctx.history[-EARLIER_TURNS:]:
            brief["conversation"] = [{turn["role"]: text_of(turn)} for turn in turns]
        brief["history"] = [*_history(job)][::-1]
    if "executors" in skill.sees:
        brief |= {"skills": skills_of(job), "tools": _offered_tools(job)}
    if "agents" in skill.sees and scheduler.rules.manager:
        brief["agents"] = others = dict(scheduler.roster)
        del others[job.lane.name]
    if "stages" in skill.sees and job.place:
        brief["stages"] = job.task.describe()
    if skill.name == "summary":
        called = (entry.get("tool") for entry in brief["history"] if entry["step"] == TOOL_CALL)
        if not any(called) and (unused := [*_offered_tools(job)]):
            brief["unused_tools"] = unused
    if step.tool:
        brief["tool"] = _disclose(step)
    return brief


def _offered_tools(job: Job) -> dict[str, str]:
    tools, agent = tools_of(job), job.lane.agent
    return {name: tools[name] for name in agent.choose_tools(tools, job.goal)} if agent else tools


def _history(job: Job) -> Iterator[Mapping[str, Any]]:
    """The agent's steps in this stage, and outside any, the latest first."""
    room, place = HISTORY_CHARACTERS, job.place
    for done in reversed(job.lane.history):
        if done.place == place or done.place[: len(place)] == place[: len(done.place)]:
            if (room := room - done.size) < 0:
                return
            yield done.entry


def _disclose(step: Step) -> dict[str, Any]:
    """A set's list of tools, or one tool's schema: no more than this step needs."""
    tool = step.job.scheduler.coordinator.namespace.definitions[step.tool]
    if step.executor != "instruction":
        return {"name": tool.name}
    if tool.members:
        return {"name": tool.name, "tools": {each.name: describe(each) for each in tool.members}}
    return dict(tool.as_tool["function"])
