"""What a board is made of: lanes with their queues of steps, and the jobs that those are for."""

from __future__ import annotations

import asyncio
import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from oxynb.agents.core import Found
from oxynb.base.errors import Failure
from oxynb.records.for_model import text_for_model
from oxynb.records.images import Image
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Oxy

if TYPE_CHECKING:
    from oxynb.agents.steps.agent import StepAgent
    from oxynb.agents.steps.scheduler import Scheduler
    from oxynb.agents.steps.tasks import Stage, Task

# The two steps that are not skills: one calls a tool, and one a member that has no steps.
TOOL_CALL, HAND_OVER = "tool_call", "hand_over"

Place = tuple[int, ...]  # (task, stage), (task,), or () for what belongs to neither
MessageKind = Literal["note", "question", "reply", "notice"]


def label(place: Place) -> str:
    return ".".join(map(str, place))


@dataclass(frozen=True, slots=True)
class Message:
    kind: MessageKind
    sender: str
    text: str
    source: str = ""  # the id of the step that sent it


@dataclass(eq=False, slots=True)
class Step:
    job: Job
    executor: str
    intention: str
    tool: str = ""  # the one that it prepares, calls or follows
    arguments: Mapping[str, Any] | None = None
    toolset: str = ""  # what the tool was chosen from
    urgent: bool = False
    by_person: bool = False
    id: str = ""
    brief: Mapping[str, Any] | None = None  # all that its model is told, while it runs

    def __post_init__(self) -> None:
        self.id = f"{self.job.lane.name}.{next(self.job.lane.numbers)}"

    def as_input(self) -> dict[str, Any]:
        """What its node records, from which the board of a stored run is drawn."""
        job, stage = self.job, self.job.stage
        input: dict[str, Any] = {"intention": self.intention}
        if self.tool:
            input["tool"] = self.tool
        if self.arguments is not None:
            input["arguments"] = self.arguments
        if self is job.opening and (message := job.message):
            input |= {"message": message.kind, "sender": message.sender, "source": message.source}
        return input | {"id": self.id, "stage": label(stage.place if stage else job.place)}


@dataclass(eq=False, slots=True)
class Job:
    """One call of an agent: for a goal, to manage a task, or to deal with a message."""

    scheduler: Scheduler
    lane: Lane
    goal: str
    place: Place = ()
    on_end: Callable[[Job, str, Failure | None], None] | None = None
    pictures: tuple[Image, ...] = ()
    message: Message | None = None
    manages: bool = False
    for_person: bool = False  # a person sent its message, or queued one of its steps
    opening: Step | None = None
    called: bool = False
    ctx: Context | None = None  # once the call has begun
    turns: asyncio.Queue[Step | None] = field(default_factory=asyncio.Queue)
    found: Found = field(default_factory=Found)  # passages and examples, for its goal
    taken: int = 0
    last_step: str = ""
    outcome: str | Exception | None = None  # set when it has no more steps to take
    closed: bool = False  # nobody wants its outcome any longer

    @property
    def is_a_goal(self) -> bool:
        """Whether it ends in the agent's own answer, and not in a reply or a task's."""
        return not (self.message or self.manages)

    @property
    def task(self) -> Task:
        """Only a job with a place has one."""
        return self.scheduler.tasks[self.place[0] - 1]

    @property
    def stage(self) -> Stage | None:
        """A manager is in its task's latest."""
        if len(self.place) == 2:
            return self.task.stages[self.place[1] - 1]
        return self.task.current if self.place else None

    def add(self, steps: Iterable[Step], *, front: bool = False) -> None:
        """Queue steps. Only a message that someone waits for stays ahead of the front."""
        queue = self.lane.queue
        index = len(queue)
        if front:
            index = next((n for n, step in enumerate(queue) if not step.urgent), index)
        elif self.message and queue and queue[-1].executor == "summary":
            index -= 1  # an agent reads its messages before it reports
        queue[index:index] = steps
        self.scheduler.touch(self.lane)

    def conclude(self, outcome: str | Exception) -> None:
        """End, unless a step that a person queued would be lost. Then it concludes later."""
        ends_all = not (self.scheduler.rules.manager or self.message)  # its agent works alone
        if not any(step.by_person and (ends_all or step.job is self) for step in self.lane.queue):
            self.end(outcome)

    def end(self, outcome: str | Exception) -> None:
        if self.outcome is None:
            self.outcome = outcome
            self.turns.put_nowait(None)

    def withdraw(self) -> None:
        """Take its steps off the queue, and give up its wait."""
        lane = self.lane
        for step in lane.queue:
            if step.job is self and step.by_person:
                lost = f"Your step for {lane.name}, {step.intention!r}, did not run"
                self.scheduler.ctx.warn(f"{lost}, since the work that it was part of ended.")
        lane.queue[:] = [step for step in lane.queue if step.job is not self]
        if lane.wait and lane.wait.job is self:
            lane.unlock()
        self.scheduler.touch(lane)

    def take_input(self, input: Any) -> None:
        items = input if isinstance(input, list) else [input]
        self.pictures = tuple(item for item in items if isinstance(item, Image))
        rest = [item for item in items if not isinstance(item, Image)] if self.pictures else [input]
        self.goal = "\n".join(text_for_model(item) for item in rest if item is not None)

    def as_input(self, text: str) -> Any:
        return [text, *self.pictures] if self.pictures else text


@dataclass(eq=False, slots=True)
class Wait:
    job: Job
    step: str
    pending: dict[str, Job]  # the questions, by who is to answer
    timer: asyncio.Task[None] | None = None


@dataclass(frozen=True, slots=True)
class Done:
    """A step as later steps are told of it."""

    place: Place
    size: int
    entry: Mapping[str, Any]


@dataclass(eq=False, slots=True)
class Lane:
    """One agent's work. It takes a step at a time, and none while it waits."""

    oxy: Oxy
    agent: StepAgent | None  # the same, if it works in steps
    queue: list[Step] = field(default_factory=list)
    current: Step | None = None
    wait: Wait | None = None
    jobs: dict[Job, None] = field(default_factory=dict)
    history: list[Done] = field(default_factory=list)
    skills: dict[bool, dict[str, str]] = field(default_factory=dict)  # by whether a job manages
    numbers: itertools.count[int] = field(default_factory=lambda: itertools.count(1))

    @property
    def name(self) -> str:
        return self.oxy.name

    def unlock(self) -> None:
        if self.wait and self.wait.timer:
            self.wait.timer.cancel()
        self.wait = None
