"""The results of a manager's skills."""

from __future__ import annotations

import copy
import re
from collections.abc import Container, Iterable, Mapping
from typing import Any, Literal

from pydantic import Field, model_validator

from oxynb.agents.steps.moves import Brief, record, work_done
from oxynb.agents.steps.result import Names, Planned, Result, Strict, as_steps
from oxynb.agents.steps.state import Job, Step
from oxynb.agents.steps.working import GaveUp
from oxynb.base.errors import Denied, InvalidValue, LimitError, did_you_mean


class Assignment(Strict):
    agent: str
    goal: str


class NewStage(Strict):
    goal: str
    members: list[Assignment] = Field(min_length=1)


class TaskManager(Result):
    add_stages: list[NewStage] = Field(default_factory=list)
    action: Literal["next_stage", "retry_stage", "finish_task", "fail_task", "take_steps"]
    result: str = ""
    steps: list[Planned] = Field(default_factory=list)

    @classmethod
    def schema_for(cls, brief: Brief, notes: Names) -> Mapping[str, Any]:
        """Each possible action with its own fields, under `move`, as a root may not be a choice."""
        schema, stages = super().schema_for(brief, notes), brief["stages"]
        fields, text = schema["properties"], {"type": "string"}
        has_run = any(stage["status"] != "queued" for stage in stages)
        possible: list[tuple[str, dict[str, Any]]] = []
        if any(stage["status"] == "queued" for stage in stages):
            possible.append(("next_stage", {}))
        if brief.get("agents"):
            possible.append(("next_stage", {"add_stages": {**fields["add_stages"], "minItems": 1}}))
        if has_run:
            possible.append(("retry_stage", {"result": text}))
        if has_run or work_done(brief) or not brief.get("agents"):
            possible.append(("finish_task", {"result": text}))
        possible.append(("fail_task", {"result": text}))
        if brief["skills"] or brief["tools"]:
            possible.append(("take_steps", {"steps": {**fields["steps"], "minItems": 1}}))
        choices = [record(action={"enum": [action]}, **own) for action, own in possible]
        offered = {"move": {"anyOf": choices}, **{name: fields[name] for name in notes}}
        return {**schema, "properties": offered, "required": ["move"]}

    @model_validator(mode="before")
    @classmethod
    def _without_move(cls, data: Any) -> Any:
        if not (isinstance(data, dict) and isinstance(data.get("move"), dict)):
            return data
        return {**{key: data[key] for key in data.keys() - {"move"}}, **data["move"]}

    def review(self, step: Step) -> None:
        scheduler, task = step.job.scheduler, step.job.task
        for stage in self.add_stages:
            _check_members([each.agent for each in stage.members], scheduler.roster, ())
        if self.action == "next_stage" and not (self.add_stages or task.upcoming):
            raise InvalidValue("There is no next stage. Add one, or finish the task.")
        if self.action == "retry_stage" and task.current is None:
            raise InvalidValue("No stage has run, so there is none to retry.")
        if self.action == "finish_task" and not self.result.strip():
            raise InvalidValue("To finish the task, give its answer as `result`.")
        if bool(self.steps) != (self.action == "take_steps"):
            raise InvalidValue("The action take_steps goes with `steps`, and no other does.")

    def apply(self, step: Step) -> None:
        job, task = step.job, step.job.task
        for stage in self.add_stages:
            task.add_stage(stage.goal, {each.agent: each.goal for each in stage.members})
        if self.action == "next_stage":
            task.next_stage()
        elif self.action == "retry_stage":
            task.retry_stage(self.result)
        elif self.action == "take_steps":
            job.add(as_steps(job, self.steps), front=True)
        else:
            task.finish_stage()
            gave_up = GaveUp(f"{job.lane.name!r} gave the task up: {self.result}")
            job.conclude(self.result if self.action == "finish_task" else gave_up)


class NewAgent(Strict):
    name: str  # checked in `review`, since a pattern in the schema crashes Ollama
    prompt: str
    uses: list[str] = Field(default_factory=list)


class NewMember(Strict):
    stage: int
    agent: str
    goal: str


class AgentManager(Result):
    create: list[NewAgent] = Field(default_factory=list)
    add_members: list[NewMember] = Field(default_factory=list)

    @classmethod
    def schema_for(cls, brief: Brief, notes: Names) -> Mapping[str, Any]:
        schema = copy.deepcopy(dict(super().schema_for(brief, notes)))
        stages = enumerate(brief.get("stages", ()), 1)
        if unfinished := [
            n for n, stage in stages if stage["status"] in ("queued", "running", "reported")
        ]:
            schema["$defs"]["NewMember"]["properties"]["stage"]["enum"] = unfinished
        else:
            del schema["properties"]["add_members"]
        return schema

    def review(self, step: Step) -> None:
        job, scheduler = step.job, step.job.scheduler
        namespace, names = scheduler.coordinator.namespace, [each.name for each in self.create]
        for new in self.create:
            if not re.fullmatch(r"[A-Za-z][\w-]{0,63}", new.name):
                raise InvalidValue(f"An agent's name is one short word, not {new.name[:80]!r}.")
            if not namespace.is_free(job.lane.oxy, new.name) or new.name in scheduler.roster:
                raise InvalidValue(f"The name {new.name!r} is taken. Choose another.")
            if names.count(new.name) > 1:
                raise InvalidValue(f"Two new agents are called {new.name!r}.")
            if "{{" in new.prompt:  # a placeholder would let a model read the scopes
                raise InvalidValue("A new agent's prompt cannot hold {{ placeholders }}.")
            for name in namespace.definitions.expand(new.uses):
                if name not in namespace.offered_to(job.lane.oxy):
                    raise Denied(
                        f"{job.lane.name!r} may not call {name!r}, so it cannot let another."
                    )
        stages = job.task.stages if job.place else []
        for number in {each.stage for each in self.add_members}:
            if not 0 < number <= len(stages) or stages[number - 1].is_over:
                raise InvalidValue(f"There is no unfinished stage {number} in this task.")
            added = [each.agent for each in self.add_members if each.stage == number]
            _check_members(added, [*scheduler.roster, *names], stages[number - 1].goals)

    def apply(self, step: Step) -> None:
        job = step.job
        for new in self.create:
            _create_agent(job, new)
        for each in self.add_members:
            job.task.add_member(job.task.stages[each.stage - 1], each.agent, each.goal)


def _create_agent(job: Job, new: NewAgent) -> None:
    assert job.ctx is not None and job.lane.agent is not None
    scheduler = job.scheduler
    scheduler.agents_created += 1
    if scheduler.agents_created > (limit := scheduler.rules.max_agents):
        raise LimitError(
            f"The team reached its limit of {limit} created agents. Raise max_agents, or say "
            "in the manager's prompt when to stop."
        )
    agent = job.lane.agent.offspring(new.name, new.prompt, new.uses)
    job.ctx.add(agent)
    scheduler.enrol(agent, agent)


def _check_members(names: list[str], known: Iterable[str], present: Container[str]) -> None:
    known = list(known)
    for name in names:
        if name not in known:
            raise InvalidValue(f"The team has no agent {name!r}.{did_you_mean(name, known)}")
        if name in present or names.count(name) > 1:
            raise InvalidValue(f"{name!r} can have only one goal in a stage.")
