"""The agent that writes its own workflow, as a queue of steps."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Unpack

from oxynb.agents.core import AgentCore
from oxynb.agents.prompt import fill
from oxynb.agents.retrieval import Consulted
from oxynb.agents.steps.calls import current_job
from oxynb.agents.steps.effects import take_result
from oxynb.agents.steps.executors import resolve
from oxynb.agents.steps.scheduler import Rules, Scheduler
from oxynb.agents.steps.skill import asking
from oxynb.agents.steps.skills import BUILT_IN
from oxynb.agents.steps.state import Job, Step
from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue, LimitError, did_you_mean
from oxynb.llms.parts import with_background
from oxynb.records.answers import answer_text
from oxynb.records.conversations import is_conversation, read_conversation
from oxynb.records.images import from_url
from oxynb.records.messages import images_of, text_of
from oxynb.records.retrieval import ExampleSource
from oxynb.runtime.components import DEFAULT_MODEL
from oxynb.runtime.context import Context
from oxynb.runtime.coordinator import call_part
from oxynb.runtime.oxy import Options


class StepAgent(AgentCore):
    """An agent that plans a queue of steps, and does them in order. A step may add more steps.

    `skills` are the built-in skills that it may use, by default all. List a `Skill` of your own in
    `uses`. `max_steps` limits the steps for each goal, task or message. `notes` says whether its
    model may keep notes. By default it may when its prompt or a step mentions remembering.

    `output`, `knowledge`, `passages`, `examples` and `top_tools` are as for `Agent`.
    """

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
        output: Any = None,
        top_tools: int | None = None,
        examples: ExampleSource | None = None,
        knowledge: Consulted | Iterable[Consulted] = (),
        passages: int = 4,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(
            name,
            llm=llm,
            uses=uses,
            prompt=prompt,
            output=output,
            top_tools=top_tools,
            examples=examples,
            knowledge=knowledge,
            passages=passages,
            **options,
        )
        for used in BUILT_IN.keys() & self.uses:
            raise InvalidValue(
                f"{name!r} uses {used!r}, which is a built-in skill. List those as its skills, "
                "and give a tool another name."
            )
        self.skills = _built_in(BUILT_IN if skills is None else skills)
        self.chosen_skills = () if skills is None else self.skills
        self.notes = notes
        self.max_steps = whole_number(max_steps, 1, f"max_steps of {name!r}")
        # The limit is on its steps, since a call that held a slot while it waited could deadlock.
        self._step_slots, self.slots = self.slots, None

    async def execute(self, ctx: Context, input: Any) -> Any:
        job = current_job.get()
        if job and job.scheduler.coordinator.has_called(ctx):
            await job.scheduler.coordinator.join(ctx)
            return await self._work(job, ctx, input)
        input = as_goal(ctx, input)
        async with Scheduler(ctx, Rules()) as scheduler:
            job = Job(scheduler, scheduler.enrol(self, self), "")
            token = current_job.set(job)
            try:
                answer = await self._work(job, ctx, input)
            finally:
                current_job.reset(token)
        said = answer_text(answer, self.answer_schema) if self.output else answer
        join_conversation(ctx, job.goal, said, typed=self.output is not None)
        return answer

    async def _work(self, job: Job, ctx: Context, input: Any) -> Any:
        job.take_input(input)
        request = {"role": "user", "content": job.goal}
        job.found = await self.look_up(ctx, job.scheduler.ctx.history, request)
        report = await self._take_steps(job, ctx)
        if not job.is_a_goal or job.closed:  # so the report is for the team, or for nobody
            return report
        system = self.prompt_with(fill(self.prompt, ctx), job.found) if self.output else ""
        # The report is the first try. Only one that does not fit `output` is asked again.
        turns = [*job.found.examples, request]
        ask = asking(ctx, self.llm, system, turns, self.answer_schema, first_reply=report)
        return await self.answer(ask, job.found, lambda: True)

    async def _take_steps(self, job: Job, ctx: Context) -> str:
        scheduler = job.scheduler
        scheduler.begin(job, ctx)
        while step := await _next_step(job, ctx):
            if (taken := job.taken) == self.max_steps:
                raise LimitError(
                    f"Agent {self.name!r} reached its limit of {taken} steps. Raise max_steps, or "
                    "say in the prompt when to stop."
                )
            job.taken += 1
            executor, refusal = resolve(step)
            outcome = await call_part(ctx, executor, step.as_input(), refusal, self._step_slots)
            with scheduler.event():
                if job.outcome is None:
                    take_result(ctx, step, outcome)
                if job.outcome is None:  # or else the lane stays its own until its caller has heard
                    scheduler.release(job)
                    scheduler.replenish(job)
        if isinstance(job.outcome, Exception):
            raise job.outcome
        return job.outcome or ""

    def offspring(self, name: str, prompt: str, uses: Iterable[str]) -> StepAgent:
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
            **super().details(),
            "skills": ", ".join(self.skills),
            "max steps": str(self.max_steps),
        }


async def _next_step(job: Job, ctx: Context) -> Step | None:
    if not job.turns.empty():
        return job.turns.get_nowait()
    # It waits for other agents, who may be paused, and that must not time it out.
    with ctx.waiting():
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
    instructions, earlier, (request, *since) = read_conversation(input)
    ctx.continue_from(earlier)
    known = [instructions, *(text_of(turn) for turn in since if turn["role"] == "tool")]
    goal = with_background(text_of(request), list(filter(None, known)))
    pictures = [from_url(part["image_url"]["url"]) for part in images_of(request)]
    return [goal, *pictures] if pictures else goal


def join_conversation(ctx: Context, request: str, answer: str, *, typed: bool = False) -> None:
    turns = [{"role": "user", "content": request}, {"role": "assistant", "content": answer}]
    ctx.remember(turns, typed=typed)
