"""What reaches a board from outside its calls: a person's edits and messages, and timeouts.

Each is recorded as a change to the scope of the board's own call. A fork makes it again at the
same moment.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from oxynb.agents.steps.executors import can_call, choices, may_use, skill_named
from oxynb.agents.steps.result import AUTOMATIC
from oxynb.agents.steps.state import Job, Lane, Message, Step
from oxynb.base.errors import InvalidValue, NotFound, OxyError, did_you_mean

if TYPE_CHECKING:
    from oxynb.agents.steps.scheduler import Scheduler

PERSON = "a person"


class Interventions:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self.changed: dict[str, str] = {}  # by step: what a person did to it

    def take(self, what: str, **details: Any) -> Any:
        """Whatever is refused is refused before anything changes."""
        with self._scheduler.event():
            result = getattr(self, f"_{what}")(**details)
            self._scheduler.coordinator.record_event({"what": what, **details})
        return result

    async def replay(self) -> None:
        async for event in self._scheduler.coordinator.recorded_events():
            try:
                self.take(**event)
            except OxyError as error:
                self._scheduler.ctx.note(
                    f"A person's {event['what']} could not be made again: {error}"
                )

    async def time(self, lane: Lane, step: str, seconds: float) -> None:
        await self._scheduler.coordinator.sleep(seconds)
        self.take("timeout", agent=lane.name, step=step)

    def _timeout(self, agent: str, step: str) -> None:
        self._scheduler.post.time_out(self._lane(agent), step)

    def _message(self, agent: str, text: str) -> None:
        message = Message("note", PERSON, _text(text, "A message"))
        self._scheduler.post.deliver(self._lane(agent), message, ()).for_person = True

    def _note(self, step: Step, change: str) -> None:
        step.by_person = step.job.for_person = True
        self.changed.setdefault(step.id, change)

    def _insert(self, agent: str, executor: str, intention: str, index: int) -> str:
        lane = self._lane(agent)
        if lane.agent is None:
            raise InvalidValue(f"{agent!r} is not a step agent. Send it a message instead.")
        _check_index(index, len(lane.queue))
        # It joins the job of the step that it comes before, or else the agent's latest.
        near = [step.job for step in (*lane.queue[index:], lane.current) if step]
        job = next((j for j in (*near, *reversed(lane.jobs)) if j.outcome is None), None)
        if job is None:
            raise InvalidValue(f"{agent!r} has no goal just now. Send it a message instead.")
        _check_executor(job, executor)
        intention = _text(intention, "An intention")
        lane.queue.insert(index, step := Step(job, executor, intention))
        self._note(step, "added")
        self._scheduler.touch(lane)
        return step.id

    def _edit(self, step: str, executor: str | None, intention: str | None) -> None:
        found = self._queued(step)
        job = found.job
        if intention is not None:
            _text(intention, "An intention")
        if executor not in (None, found.executor):
            _check_executor(job, executor)
            found.executor, found.tool, found.arguments, found.toolset = executor, "", None, ""
        if intention not in (None, found.intention):
            found.intention = intention
            if found is job.opening:
                job.goal = intention
            if found.arguments is not None:  # they were written for the old intention
                found.executor, found.arguments = "instruction", None
        if (executor, intention) != (None, None):
            self._note(found, "edited")

    def _move(self, step: str, index: int) -> None:
        found = self._queued(step)
        queue = found.job.lane.queue
        _check_index(index, len(queue) - 1)
        queue.remove(found)
        queue.insert(index, found)
        self._note(found, "moved")

    def _delete(self, step: str) -> None:
        found = self._queued(step)
        found.job.lane.queue.remove(found)
        self._scheduler.replenish(found.job)

    def _lane(self, agent: str) -> Lane:
        lanes = self._scheduler.lanes
        if agent not in lanes:
            raise NotFound(f"The board has no agent {agent!r}.{did_you_mean(agent, lanes)}")
        return lanes[agent]

    def _queued(self, id: str) -> Step:
        for lane in self._scheduler.lanes.values():
            for step in lane.queue:
                if step.id == id:
                    return step
        raise NotFound(f"No step {id!r} is queued. One that has begun is edited as a paused call.")


def _text(text: Any, what: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise InvalidValue(f"{what} needs some text, not {text!r}.")
    return text


def _check_index(index: Any, last: int) -> None:
    if type(index) is not int or not 0 <= index <= last:
        raise InvalidValue(f"A place in this queue is a number from 0 to {last}, not {index!r}.")


def _check_executor(job: Job, name: Any) -> None:
    if job.lane.agent is None:
        raise InvalidValue(f"{job.lane.name!r} is not a step agent, so it has no other executor.")
    is_allowed = may_use if skill_named(job, _text(name, "An executor")) else can_call
    if name in AUTOMATIC or not is_allowed(job, name):
        known = list(choices(job))
        raise InvalidValue(
            f"{job.lane.name!r} cannot take a {name!r} step.{did_you_mean(name, known)} "
            f"It has: {', '.join(known[:30]) or 'nothing'}."
        )
