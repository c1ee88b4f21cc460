"""Agents that work through the stages of a task, under a manager."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Unpack

from oxynb.agents.prompt import describe_agent
from oxynb.agents.steps.agent import StepAgent, as_goal, join_conversation
from oxynb.agents.steps.scheduler import Rules, Scheduler
from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Options, Oxy


class Team(Oxy):
    """A team, whose `manager` divides a task into stages for the `members`.

    The manager is a step agent, and the members are components of any kind. Given a list of texts,
    the team works on several tasks at once and returns a list of answers. `prompt` is added to the
    manager's prompt. `max_retries` limits each stage's retries, and `max_agents` limits the agents
    that the manager creates.
    """

    def __init__(
        self,
        name: str,
        manager: str,
        members: Iterable[str] = (),
        *,
        prompt: str = "",
        max_messages: int = 200,
        max_retries: int = 2,
        max_agents: int = 5,
        **options: Unpack[Options],
    ) -> None:
        listed = [members] if isinstance(members, str) else list(members)
        if not all(isinstance(each, str) for each in (manager, *listed)):
            raise InvalidValue(
                f"Give the manager and the members of {name!r} by name, as in members=['writer']."
            )
        if name in (manager, *listed):
            raise InvalidValue(f"The team {name!r} cannot be its own manager or member.")
        super().__init__(name, uses=listed, **options)
        self._rules = Rules(
            manager,
            prompt,
            whole_number(max_messages, 0, f"max_messages of {name!r}"),
            whole_number(max_retries, 0, f"max_retries of {name!r}"),
            whole_number(max_agents, 0, f"max_agents of {name!r}"),
        )
        self.description = self.description or describe_agent(prompt, self.uses)

    @cached_property
    def permitted(self) -> Mapping[str, None]:
        return dict.fromkeys((self._rules.manager, *self.uses))

    async def execute(self, ctx: Context, input: Any) -> str | list[str]:
        definitions, manager = ctx.components, self._rules.manager
        if not isinstance(definitions[manager], StepAgent):
            raise InvalidValue(
                f"The manager of {self.name!r} must be a step agent, and {manager!r} is not. "
                "Define it with --steps, or as a StepAgent."
            )
        input = as_goal(ctx, input)
        several = isinstance(input, list) and all(isinstance(each, str) for each in input)
        if several and not input:
            return []
        async with Scheduler(ctx, self._rules) as scheduler:
            for oxy in (definitions[name] for name in ctx.expand(self.permitted)):
                scheduler.enrol(oxy, oxy if isinstance(oxy, StepAgent) else None)
            with scheduler.event():
                for task in input if several else [input]:
                    scheduler.start_task(task)
            answers = await scheduler.outcome
        if several:
            return answers
        join_conversation(ctx, scheduler.tasks[0].job.goal, answers[0])
        return answers[0]

    def details(self) -> dict[str, str]:
        rules = self._rules
        return {
            "pattern": f"Team under {rules.manager}",
            "prompt": rules.prompt,
            "max messages": str(rules.max_messages),
            "max retries": str(rules.max_retries),
            "max agents": str(rules.max_agents),
        }
