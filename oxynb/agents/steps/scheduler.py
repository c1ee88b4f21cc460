"""Decides which step each agent takes next.

All state changes inside an `event`, at a moment that the run's logical clock records: a call has
closed, or something has come from outside. The next steps are chosen there and then, so a fork
that replays those moments in order rebuilds every queue.
"""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
from collections.abc import Coroutine, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from oxynb.agents.steps import notes
from oxynb.agents.steps.brief import write_brief
from oxynb.agents.steps.calls import PLAIN_STEPS, current_job
from oxynb.agents.steps.executors import choices, prepare
from oxynb.agents.steps.information import describe
from oxynb.agents.steps.interventions import Interventions
from oxynb.agents.steps.post import Post
from oxynb.agents.steps.state import HAND_OVER, Job, Lane, Step
from oxynb.agents.steps.tasks import Task
from oxynb.base import strands, threads
from oxynb.base.errors import Failure, LimitError
from oxynb.base.threads import cancel_and_wait
from oxynb.records.for_model import text_for_model
from oxynb.runtime.context import Context
from oxynb.runtime.coordinator import Coordinator, call_part
from oxynb.runtime.oxy import Oxy

if TYPE_CHECKING:
    from oxynb.agents.steps.agent import StepAgent

FINAL_STATE = "board"  # in the scope of the call that the board belongs to


@dataclass(frozen=True)
class Rules:
    """A team's settings. An agent that works alone has these."""

    manager: str = ""
    prompt: str = ""
    max_messages: int = 0
    max_retries: int = 0
    max_agents: int = 0


class Scheduler:
    """The board of one call of a team, or of a step agent that works alone."""

    live: ClassVar[dict[str, Scheduler]] = {}  # by the id of that call's node

    def __init__(self, ctx: Context, rules: Rules) -> None:
        self.ctx, self.coordinator, self.rules = ctx, Coordinator(ctx), rules
        self.lanes: dict[str, Lane] = {}
        self.roster: dict[str, str] = {}  # descriptions, by name
        self.tasks: list[Task] = []
        self.agents_created = 0
        self.post, self.interventions = Post(self), Interventions(self)
        self.outcome: asyncio.Future[list[str]] = threads.loop().create_future()
        self._touched: dict[Lane, None] = {}
        self._running: set[asyncio.Task[None]] = set()
        self._context = contextvars.copy_context()

    async def __aenter__(self) -> Self:
        self.live[self.ctx.record.id] = self
        if self.coordinator.is_in_fork:
            self.spawn(self.interventions.replay())
        return self

    async def __aexit__(self, *raised: object) -> None:
        self.outcome.cancel()
        self.ctx.node[FINAL_STATE] = self.state()
        del self.live[self.ctx.record.id]
        await cancel_and_wait(set(self._running))

    def enrol(self, oxy: Oxy, agent: StepAgent | None) -> Lane:
        self.roster[oxy.name] = describe(oxy)
        return self.lanes.setdefault(oxy.name, Lane(oxy, agent))

    def spawn(self, work: Coroutine[Any, Any, None], *, apart: bool = False) -> asyncio.Task[None]:
        context = self._context.copy()
        if apart:
            context.run(strands.split)
        task = threads.loop().create_task(work, context=context)
        self._running.add(task)
        task.add_done_callback(self._reap)
        return task

    def _reap(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.fail(error)

    def fail(self, error: BaseException) -> None:
        if not self.outcome.done():
            self.outcome.set_exception(error)

    def touch(self, lane: Lane) -> None:
        self._touched[lane] = None

    @contextlib.contextmanager
    def event(self) -> Iterator[None]:
        try:
            yield
        except LimitError as error:  # one of the team's, so no member can work around it
            self.fail(error)
        touched, self._touched = self._touched, {}
        for lane in touched:
            if lane.queue and not (lane.current or lane.wait or self.outcome.done()):
                self._dispatch(lane)

    def _dispatch(self, lane: Lane) -> None:
        step = lane.current = lane.queue.pop(0)
        if step.job.called:
            self._hand(step)
        else:
            step.job.called = True
            # Members that work on their own goals do not wait for each other, and a fork asks.
            self.spawn(self._call(step), apart=not (step.job.manages or step.job.message))

    def _hand(self, step: Step) -> None:
        prepare(step)
        step.brief = write_brief(step)
        step.job.last_step = step.id
        step.job.turns.put_nowait(step)

    # A job's life.

    def start_task(self, input: Any) -> None:
        job = Job(self, self.lanes[self.rules.manager], "", (len(self.tasks) + 1,), manages=True)
        job.take_input(input)
        self.tasks.append(Task(job))
        job.on_end = job.task.end
        self.assign(job)

    def assign(self, job: Job, *, front: bool = False) -> None:
        executor = "process_message" if job.message else "planning"
        if job.manages or job.lane.agent is None:
            executor = "task_manager" if job.manages else HAND_OVER
        job.opening = Step(job, executor, job.goal, urgent=front and job.message is not None)
        job.lane.jobs[job] = None
        job.add([job.opening], front=front)

    async def _call(self, step: Step) -> None:
        job = step.job
        current_job.set(job)
        if job.lane.agent is None:
            job.last_step = step.id
            callee = await call_part(self.ctx, PLAIN_STEPS[HAND_OVER], step.as_input())
        else:
            callee = await self.coordinator.call(job.lane.name, job.as_input(job.goal))
        with self.event():
            self.release(job)
            failure = callee.ctx.record.error
            self.close(job, "" if failure else text_for_model(callee.output), failure)

    def begin(self, job: Job, ctx: Context) -> None:
        """The agent's call has begun, perhaps with an edited input, and perhaps again."""
        is_first = job.called and job.ctx is None
        job.ctx, job.called = ctx, True
        if job.closed:
            job.turns.put_nowait(None)
        elif is_first and job.opening and job.lane.current:
            job.opening.intention = job.goal
            self._hand(job.lane.current)
        else:
            with self.event():
                job.withdraw()
                self.release(job)
                job.turns, job.taken, job.outcome = asyncio.Queue(), 0, None
                self.assign(job, front=True)

    def release(self, job: Job) -> None:
        if job.lane.current and job.lane.current.job is job:
            job.lane.current = None
            self.touch(job.lane)

    def replenish(self, job: Job) -> None:
        """Give a job that has run out of steps the one that brings it to an end."""
        lane = job.lane
        if job.outcome is not None or any(s and s.job is job for s in (lane.current, *lane.queue)):
            return
        if not job.called:
            self.close(job, "", Failure("Removed", "A person took it off the queue."))
        elif not job.manages:
            job.add([Step(job, "summary", "Report what came of the goal.")])
        elif job.stage is None or job.stage.status != "running":
            job.add([Step(job, "task_manager", "Decide how the task goes on.")])

    def close(self, job: Job, output: str, failure: Failure | None) -> None:
        """A step that is under way is left to finish, and its result is dropped."""
        if not job.closed:
            job.closed = True
            job.end("")
            job.withdraw()
            del job.lane.jobs[job]
            if job.on_end:
                job.on_end(job, output, failure)
            self._end_if_done()

    def _end_if_done(self) -> None:
        """End the team once each task has its result, and all that a person asked for is done."""
        results = [task.result for task in self.tasks if task.result is not None]
        is_done = bool(results) and len(results) == len(self.tasks) and not self.outcome.done()
        if is_done and not any(job.for_person for lane in self.lanes.values() for job in lane.jobs):
            self.outcome.set_result(results)

    def state(self) -> dict[str, Any]:
        """What the nodes of the steps do not tell."""
        return {
            "stages": [stage for task in self.tasks for stage in task.describe()],
            "lanes": {name: self._describe(lane) for name, lane in self.lanes.items()},
            "changed": dict(self.interventions.changed),
        }

    def _describe(self, lane: Lane) -> dict[str, Any]:
        def described(step: Step) -> dict[str, Any]:
            return {"executor": step.executor, **step.as_input()}

        job = next(iter(lane.jobs), None) if lane.agent else None
        return {
            "manages": lane.name == self.rules.manager,
            "current": lane.current and described(lane.current),
            "queue": [*map(described, lane.queue)],
            "waits_for": [*lane.wait.pending] if lane.wait else [],
            "notes": notes.read(self.ctx, lane.name),
            "executors": [*choices(job)] if job else [],
        }
