"""The agent that writes its own workflow, as a queue of steps."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Unpack

from oxynb.agents.prompt import describe_agent
from oxynb.core.context import Context
from oxynb.core.conversations import is_conversation
from oxynb.core.errors import InvalidValue, LimitError, did_you_mean
from oxynb.core.frame import Frame
from oxynb.core.gather import mark
from oxynb.core.images import from_url
from oxynb.core.messages import images_of, text_of
from oxynb.core.oxy import Options, Oxy, whole_number
from oxynb.core.plan import JOINED
from oxynb.core.registry import DEFAULT_MODEL
from oxynb.core.services import remember, take_up
from oxynb.llms.parts import with_background
from oxynb.steps.calls import call_step, current_job
from oxynb.steps.effects import take_result
from oxynb.steps.executors import resolve
from oxynb.steps.scheduler import Rules, Scheduler
from oxynb.steps.skills import BUILT_IN
from oxynb.steps.state import Job, Step


class StepAgent(Oxy):
    """Plans a queue of steps, and takes them in order. Some steps add more.

    `skills` are the built-in ones that it may use, by default all. A `Skill` of your own goes in
    `uses`. `max_steps` bounds each goal, task or message that it is given. `notes` says whether
    its model may keep notes; by default it may when its prompt or a step speaks of remembering.
    """

    kind = "agent"

    def __init__(
        self,
        name: str,
        *,
        llm: str = DEFAULT_MODEL,
        uses: Iterable[str] = (),
        prompt: str = "",
        skills: Iterable[str] | None = None,
        max_steps: int = 50,
        notes: bool | None = None,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(name, uses=uses, **options)
        if not isinstance(llm, str):
            raise InvalidValue(f"The llm of {name!r} must be a model's name, not {llm!r}.")
        for used in BUILT_IN.keys() & self.uses:
            raise InvalidValue(
                f"{name!r} uses {used!r}, which is a built-in skill. List those as its skills, "
                "and give a tool another name."
            )
        self.llm, self.prompt = llm, prompt
        self.skills = _built_in(BUILT_IN if skills is None else skills)
        self.chosen_skills = () if skills is None else self.skills
        self.notes = notes
        self.max_steps = whole_number(max_steps, 1, f"max_steps of {name!r}")
        # The limit is on its steps, since a call that held a slot while it waited could deadlock.
        self._step_slots, self.slots = self.slots, None
        self.description = self.description or describe_agent(prompt, self.uses)

    @cached_property
    def permitted(self) -> Mapping[str, None]:
        return dict.fromkeys((self.llm, *self.uses))

    async def execute(self, ctx: Context, input: Any) -> str:
        job, frame = current_job.get(), ctx._frame
        if job and job.scheduler.frame is frame.parent:
            await mark(frame, f"{JOINED} {len(frame.node.marks)}" if job.ctx else JOINED)
            return await self._work(job, ctx, input)
        input = as_goal(ctx, input)
        async with Scheduler(ctx, Rules()) as scheduler:
            job = Job(scheduler, scheduler.enrol(self, self), "")
            token = current_job.set(job)
            try:
                answer = await self._work(job, ctx, input)
            finally:
                current_job.reset(token)
        join_conversation(ctx, job.goal, answer)
        return answer

    async def _work(self, job: Job, ctx: Context, input: Any) -> str:
        scheduler, frame, slots = job.scheduler, ctx._frame, self._step_slots
        scheduler.begin(job, ctx, input)
        while step := await _next_step(job, frame):
            if (taken := job.taken) == self.max_steps:
                raise LimitError(
                    f"Agent {self.name!r} reached its limit of {taken} steps. Raise max_steps, or "
                    "say in the prompt when to stop."
                )
            job.taken += 1
            async with slots.held_by(frame) if slots else contextlib.nullcontext():
                callee = await call_step(frame, step, *resolve(step))
            with scheduler.event():
                if job.outcome is None:
                    take_result(ctx, step, callee)
                if job.outcome is None:  # or else the lane stays its own until its caller has heard
                    scheduler.release(job)
                    scheduler.replenish(job)
        if isinstance(job.outcome, Exception):
            raise job.outcome
        return job.outcome or ""

    def _offspring(self, name: str, prompt: str, uses: Iterable[str]) -> StepAgent:
        """An agent that this one creates, with its model, its skills and its bound."""
        return StepAgent(
            name,
            llm=self.llm,
            uses=uses,
            prompt=prompt,
            skills=self.skills if self.chosen_skills or not self.skills else None,
            max_steps=self.max_steps,
            notes=self.notes,
        )

    def details(self) -> dict[str, str]:
        return {
            "pattern": "in steps",
            "model": self.llm,
            "prompt": self.prompt,
            "skills": ", ".join(self.skills),
            "max steps": str(self.max_steps),
        }


async def _next_step(job: Job, frame: Frame) -> Step | None:
    if not job.turns.empty():
        return job.turns.get_nowait()
    # It waits for other agents, who may be paused, and that must not time it out.
    with frame.waiting(), frame.clocks_stopped(paused=False, callers=False):
        return await job.turns.get()


def _built_in(skills: Iterable[str]) -> tuple[str, ...]:
    listed = [skills] if isinstance(skills, str) else list(skills)
    for skill in listed:
        if not isinstance(skill, str) or skill not in BUILT_IN:
            raise InvalidValue(
                f"There is no built-in skill {skill!r}.{did_you_mean(skill, BUILT_IN)} "
                "The name of a skill of your own goes in the agent's uses."
            )
    return tuple(dict.fromkeys(listed))


def as_goal(ctx: Context, input: Any) -> Any:
    """Of a conversation, the last request is the goal, and the rest is what was said before."""
    if not is_conversation(input):
        return input
    instructions, _, (request, *since) = take_up(ctx, input)
    known = [instructions, *(text_of(turn) for turn in since if turn["role"] == "tool")]
    goal = with_background(text_of(request), list(filter(None, known)))
    pictures = [from_url(part["image_url"]["url"]) for part in images_of(request)]
    return [goal, *pictures] if pictures else goal


def join_conversation(ctx: Context, request: str, answer: str) -> None:
    turns = [{"role": "user", "content": request}, {"role": "assistant", "content": answer}]
    remember(ctx, turns, typed=False)
