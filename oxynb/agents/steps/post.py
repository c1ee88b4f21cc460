"""Messages between agents, and waiting for replies."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from oxynb.agents.steps.state import Job, Lane, Message, MessageKind, Place, Step, Wait
from oxynb.agents.steps.tasks import Stage
from oxynb.base.errors import Failure, LimitError, did_you_mean

if TYPE_CHECKING:
    from oxynb.agents.steps.scheduler import Scheduler
    from oxynb.agents.steps.working import SendMessage


class Post:
    """Each message is a job of its receiver, and the outcome of a question is the reply."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._sent = 0

    def deliver(self, lane: Lane, message: Message, place: Place, *, front: bool = False) -> Job:
        job = Job(self._scheduler, lane, message.text, place, message=message)
        self._scheduler.assign(job, front=front)
        return job

    def send(self, step: Step, order: SendMessage) -> None:
        scheduler, sender, stage = self._scheduler, step.job.lane, step.job.stage
        place = () if stage is None or stage.is_over or order.outlasts_stage else stage.place
        kind: MessageKind = "question" if order.needs_reply or order.wait else "note"
        message, wait = Message(kind, sender.name, order.text, step.id), Wait(step.job, step.id, {})
        for name in dict.fromkeys(order.to):
            self._count()
            if problem := self._unreachable(name, stage):
                self._notify(sender, problem, place)
                continue
            receiver, waits = scheduler.lanes[name], order.wait
            if waits and self._waits_for(receiver, sender):
                waits = False
                self._notify(sender, f"{name} waits for you, so you cannot wait for it.", place)
            job = self.deliver(receiver, message, place, front=waits)
            if kind == "question":
                job.on_end = functools.partial(self._reply, sender)
            if waits:
                wait.pending[name] = job
        if wait.pending:
            sender.wait = wait
            if order.timeout is not None:
                wait.timer = scheduler.spawn(
                    scheduler.interventions.time(sender, step.id, order.timeout)
                )

    def _count(self) -> None:
        self._sent += 1
        if self._sent > (limit := self._scheduler.rules.max_messages):
            raise LimitError(
                f"The team reached its limit of {limit:,} messages. Raise max_messages, or say in "
                "the prompts when to stop."
            )

    def _unreachable(self, name: str, stage: Stage | None) -> str:
        scheduler = self._scheduler
        if name not in scheduler.lanes:
            return f"The team has no agent {name!r}.{did_you_mean(name, scheduler.lanes)}"
        failure = stage.failures.get(name, "") if stage else ""
        return failure and f"{name} did not get your message, as it has failed: {failure}"

    def _waits_for(self, lane: Lane, target: Lane) -> bool:
        seen, waiting = {lane}, [lane]
        while waiting:
            wait = waiting.pop().wait
            further = {job.lane for job in wait.pending.values()} - seen if wait else set()
            seen |= further
            waiting += further
        return target in seen

    def _notify(self, lane: Lane, text: str, place: Place) -> None:
        self.deliver(lane, Message("notice", "", text), place, front=True)

    def _reply(self, asker: Lane, question: Job, text: str, failure: Failure | None) -> None:
        name, wait = question.lane.name, asker.wait
        awaited = wait is not None and wait.pending.get(name) is question
        if wait and awaited:
            del wait.pending[name]
            if not wait.pending:
                asker.unlock()
                self._scheduler.touch(asker)
        if question.stage and question.stage.is_over:
            return
        if failure is not None:
            self._notify(asker, f"{name} could not reply: {failure}", question.place)
        else:
            self._count()
            reply = Message("reply", name, text, question.last_step)
            self.deliver(asker, reply, question.place, front=awaited)

    def time_out(self, lane: Lane, step: str) -> None:
        if (wait := lane.wait) and wait.step == step:
            lane.unlock()
            late = ", ".join(wait.pending)
            self._notify(lane, f"Your wait for {late} timed out.", wait.job.place)
