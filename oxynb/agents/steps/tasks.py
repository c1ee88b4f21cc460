"""A team's tasks, and their stages."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Any, Literal

from oxynb.agents.steps.state import Job, Place, label
from oxynb.base.errors import CallError, Failure, LimitError
from oxynb.llms.parts import with_background

_ENDED = Failure("Cleared", "Its stage has ended.")


@dataclass(eq=False)
class Stage:
    place: Place
    goal: str
    goals: dict[str, str]  # by member
    status: Literal["queued", "running", "reported", "done", "failed"] = "queued"
    reports: dict[str, str] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    retries: int = 0
    advice: str = ""

    @property
    def is_over(self) -> bool:
        return self.status in ("done", "failed")


@dataclass(eq=False)
class Task:
    job: Job  # its manager's
    stages: list[Stage] = field(default_factory=list)
    current: Stage | None = None
    result: str | None = None

    @property
    def upcoming(self) -> list[Stage]:
        return [stage for stage in self.stages if stage.status == "queued"]

    def add_stage(self, goal: str, goals: dict[str, str]) -> None:
        self.stages.append(Stage((*self.job.place, len(self.stages) + 1), goal, goals))

    def add_member(self, stage: Stage, name: str, goal: str) -> None:
        stage.goals[name] = goal
        if stage is self.current:
            self._assign(stage, name)

    def next_stage(self) -> None:
        self.finish_stage()
        self.current = stage = self.upcoming[0]
        for name in stage.goals:
            self._assign(stage, name)

    def retry_stage(self, advice: str) -> None:
        """Those who failed work again, or all if none did."""
        stage, limit = self.current, self.job.scheduler.rules.max_retries
        assert stage is not None
        if stage.retries == limit:
            causes = "".join(f" {name} failed: {why}" for name, why in stage.failures.items())
            raise LimitError(
                f"Stage {stage.place[1]} reached its limit of {limit} retries. "
                f"Raise max_retries, or remove the cause.{causes}"
            )
        self.finish_stage()
        stage.retries, stage.advice = stage.retries + 1, advice
        again = [name for name in stage.goals if name not in stage.reports] or [*stage.goals]
        for name in again:
            self._assign(stage, name)

    def finish_stage(self) -> None:
        stage, scheduler = self.current, self.job.scheduler
        if stage is not None:
            stage.status = "done" if len(stage.reports) == len(stage.goals) else "failed"
            for lane in scheduler.lanes.values():
                for job in [job for job in lane.jobs if job.place == stage.place]:
                    if not (job.for_person and job.message):
                        scheduler.close(job, "", _ENDED)

    def end(self, job: Job, text: str, failure: Failure | None) -> None:
        self.finish_stage()
        if failure is None:
            self.result = text
        else:
            job.scheduler.fail(CallError(failure))

    def _assign(self, stage: Stage, name: str) -> None:
        scheduler, goal = self.job.scheduler, stage.goals[name]
        stage.status = "running"
        stage.reports.pop(name, None)
        stage.failures.pop(name, None)
        lane = scheduler.lanes[name]
        if lane.oxy.kind != "tool":
            earlier = (each for each in self.stages if each.is_over)
            lines = [f"{who} reported: {text}" for e in earlier for who, text in e.reports.items()]
            advice = [f"Advice after the last attempt: {stage.advice}"] if stage.advice else []
            goal = with_background(goal, lines + advice)
        report = functools.partial(self._report, stage)
        scheduler.assign(Job(scheduler, lane, goal, stage.place, report, self.job.pictures))

    def _report(self, stage: Stage, job: Job, text: str, failure: Failure | None) -> None:
        if stage.is_over:
            return
        (stage.failures if failure else stage.reports)[job.lane.name] = str(failure or text)
        if len(stage.reports) + len(stage.failures) == len(stage.goals):
            stage.status = "reported"
            # In an order that no race decides, so that the same run sends the same requests.
            stage.reports = {
                name: stage.reports[name] for name in stage.goals if name in stage.reports
            }
            job.scheduler.replenish(self.job)

    def describe(self) -> list[dict[str, Any]]:
        return [
            {
                "id": label(stage.place),
                "goal": stage.goal,
                "status": "failed"
                if stage.failures and stage.status == "reported"
                else stage.status,
                "members": dict(stage.goals),
                "reports": dict(stage.reports),
                "failures": dict(stage.failures),
                "retries": stage.retries,
            }
            for stage in self.stages
        ]
