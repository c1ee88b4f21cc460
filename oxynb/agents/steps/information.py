"""What an agent can find out about its surroundings. Another's notes and steps stay private."""

from __future__ import annotations

from typing import Any

from oxynb.agents.steps.state import Job
from oxynb.base.secrets import redact
from oxynb.records.values import excerpt
from oxynb.runtime.oxy import Oxy


def describe(oxy: Oxy) -> str:
    text = oxy.description or ", ".join(member.name for member in oxy.members)
    return excerpt(redact(text), 300)


def information(job: Job, about: str) -> Any:
    scheduler = job.scheduler
    tasks, namespace = scheduler.tasks, scheduler.coordinator.namespace
    if about == "tasks":
        return [{"goal": task.job.goal, "result": task.result} for task in tasks]
    if about == "stages":
        return [stage for task in tasks for stage in task.describe()]
    if about == "tools":
        names = namespace.offered_to(job.lane.oxy)
        return {name: describe(namespace.definitions[name]) for name in names}
    return {
        name: {
            "description": scheduler.roster[name],
            "busy": lane.current is not None,
            "queued": len(lane.queue),
            "waits_for": [*lane.wait.pending] if lane.wait else [],
        }
        for name, lane in scheduler.lanes.items()
    }
