"""Which skills and tools a job may use, and how a planned step becomes one that can run."""

from __future__ import annotations

from oxynb.agents.steps.calls import PLAIN_STEPS
from oxynb.agents.steps.information import describe
from oxynb.agents.steps.skill import Skill
from oxynb.agents.steps.skills import BUILT_IN, ESSENTIAL, FOR_GOALS, FOR_TEAMS, UNPLANNED
from oxynb.agents.steps.state import TOOL_CALL, Job, Step
from oxynb.base.errors import Denied
from oxynb.runtime.oxy import Oxy


def skill_named(job: Job, name: str) -> Skill | None:
    found = BUILT_IN.get(name) or job.scheduler.coordinator.namespace.definitions.get(name)
    return found if isinstance(found, Skill) else None


def may_use(job: Job, skill: str) -> bool:
    agent, manager = job.lane.agent, job.scheduler.rules.manager
    is_out_of_place = (skill in FOR_TEAMS and not manager) or (skill in FOR_GOALS and job.manages)
    if agent is None or is_out_of_place:
        return False
    if skill == "task_manager":
        return job.manages
    if skill == "agent_manager" and agent.name != manager:
        return False
    if skill not in BUILT_IN:
        return can_call(job, skill)
    return skill in ESSENTIAL or skill in agent.skills


def skills_of(job: Job) -> dict[str, str]:
    """The skills that a plan may name, with their descriptions."""
    agent, known = job.lane.agent, job.lane.skills
    if agent is not None and job.manages not in known:
        found = (skill_named(job, name) for name in (*agent.skills, *agent.uses))
        known[job.manages] = {
            skill.name: describe(skill)
            for skill in found
            if skill and skill.name not in UNPLANNED and may_use(job, skill.name)
        }
    return known.get(job.manages, {})


def tools_of(job: Job) -> dict[str, str]:
    """The first level of disclosure: a set or a server is one entry."""
    namespace, oxy = job.scheduler.coordinator.namespace, job.lane.oxy
    listed = namespace.definitions.expand(oxy.uses)
    granted = [name for name in namespace.offered_to(oxy) if name not in listed]
    found = (namespace.definitions[name] for name in (*oxy.uses, *granted))
    return {tool.name: describe(tool) for tool in found if not isinstance(tool, Skill)}


def choices(job: Job) -> dict[str, str]:
    return skills_of(job) | tools_of(job)


def can_call(job: Job, name: str) -> bool:
    oxy = job.lane.oxy
    return name in oxy.uses or name in job.scheduler.coordinator.namespace.offered_to(oxy)


def prepare(step: Step) -> None:
    """A step that names a tool begins as the instruction that writes its arguments."""
    job, name = step.job, step.executor
    if not step.tool and not skill_named(job, name):
        # With no leave to call it, the call is made at once, and denied.
        step.tool, step.executor = name, "instruction" if can_call(job, name) else TOOL_CALL


def resolve(step: Step) -> tuple[Oxy, Denied | None]:
    """What runs a prepared step, and why it may not."""
    job, name = step.job, step.executor
    skill = skill_named(job, name)
    if skill is None or may_use(job, name):
        return skill or PLAIN_STEPS[TOOL_CALL], None
    allowed = list(skills_of(job))
    return skill, Denied(
        f"{job.lane.name!r} may not use the skill {name!r} here. "
        f"It may use: {', '.join(allowed) or 'none'}."
    )
