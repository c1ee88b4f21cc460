"""Flows in which members plan, criticise, vote or argue. Each is bounded."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, Unpack

from oxynb.base.checks import whole_number
from oxynb.base.errors import CallError, LimitError, OxyError
from oxynb.flows.patterns import Pattern, as_list
from oxynb.records.for_model import text_for_model as text
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Options

_NUMBERED = re.compile(r"[*# ]{0,4}(?:step )?\d+[.):]\**\s+", re.IGNORECASE)
_BULLETED = re.compile(r"[-*•]\s+")
# As a sentence of its own, first or last: not in "Not approved", "Approved? No" or "OK, but".
_APPROVAL = re.compile(
    r"\A\W*approved\**(?:[.!:\n]|\s*\Z)|\A\W*ok[.!]?\s*\Z|[.!:\n][\s*]*approved[.!*\s]*\Z",
    re.IGNORECASE,
)


def _sections(**parts: str) -> str:
    """A request in titled parts, without the empty ones."""
    titled = ((title.replace("_", " ").capitalize(), body) for title, body in parts.items())
    return "\n\n".join(f"{title}:\n{body}" for title, body in titled if body)


class PlanAndSolve(Pattern):
    """The `planner` gives a list of steps, and the `solver` does each, seeing the earlier results.

    When a step fails, the planner replans the rest, up to `max_replans` times. The flow fails if
    the plan has more than `max_steps` steps in total. It returns the last step's result.
    """

    def __init__(
        self,
        name: str,
        planner: str,
        solver: str,
        max_steps: int = 10,
        max_replans: int = 2,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(name, [planner, solver], {"planner": planner, "solver": solver}, options)
        self.planner, self.solver = planner, solver
        self.max_steps = whole_number(max_steps, 1, f"max_steps of {name!r}")
        self.max_replans = whole_number(max_replans, 0, f"max_replans of {name!r}")

    async def execute(self, ctx: Context, input: Any) -> Any:
        done: list[str] = []
        setback, result = "", None
        for _ in range(self.max_replans + 1):
            steps = await self._plan(ctx, text(input), done, setback)
            try:
                for step in steps:
                    request = _sections(task=text(input), done_so_far="\n".join(done), do_now=step)
                    result = await ctx.call(self.solver, request)
                    done.append(f"- {step}: {text(result)}")
            except CallError as error:
                if error.failure.fatal:
                    raise
                setback = f"{step}: {error.failure}"
            else:
                return result
        raise LimitError(
            f"{self.name!r} used up its max_replans of {self.max_replans}. Last to fail: {setback}"
        )

    async def _plan(self, ctx: Context, task: str, done: list[str], setback: str) -> list[str]:
        request = _sections(
            task=task,
            done_so_far="\n".join(done),
            this_step_failed=setback,
            do_now="List the steps that remain, one a line.",
        )
        lines = [text(line) for line in as_list(await ctx.call(self.planner, request), "A plan")]
        # Where some lines are a list, the others are the model's chatter around it.
        steps = _marked(lines, _NUMBERED) or _marked(lines, _BULLETED) or lines
        if not steps:
            raise OxyError(f"The planner of {self.name!r} gave no steps.")
        if len(done) + len(steps) > self.max_steps:
            raise LimitError(
                f"The plan has {len(done) + len(steps)} steps, past the max_steps of "
                f"{self.name!r}, which is {self.max_steps}."
            )
        return steps


class Reflexion(Pattern):
    """The `worker` answers, then revises with the `critic`'s remarks until the critic approves.

    The critic approves by returning True, "APPROVED", or a value whose `approved` is true. If none
    of `rounds` answers is approved, the last answer is returned.
    """

    def __init__(
        self, name: str, worker: str, critic: str, rounds: int = 3, **options: Unpack[Options]
    ) -> None:
        super().__init__(name, [worker, critic], {"worker": worker, "critic": critic}, options)
        self.worker, self.critic = worker, critic
        self.rounds = whole_number(rounds, 1, f"rounds of {name!r}")

    async def execute(self, ctx: Context, input: Any) -> Any:
        request, remarks = input, list[str]()
        for _ in range(self.rounds):
            answer = await ctx.call(self.worker, request)
            ask = "Reply APPROVED if the answer is good. Otherwise say what to change."
            review = _sections(task=text(input), answer=text(answer), do_now=ask)
            verdict = await ctx.call(self.critic, review)
            if _approves(verdict):
                return answer
            remarks.append(f"- {text(verdict)}")
            request = _sections(
                task=text(input),
                your_last_answer=text(answer),
                remarks="\n".join(remarks),
                do_now="Give a better answer.",
            )
        ctx.note(f"The critic approved none of {self.rounds} answers, so the last one stands.")
        return answer


class Vote(Pattern):
    """Ask each member in `uses` `rounds` times, and return the most common answer.

    A failed call does not vote.
    """

    def __init__(
        self, name: str, uses: Iterable[str], rounds: int = 1, **options: Unpack[Options]
    ) -> None:
        super().__init__(name, uses, {}, options)
        self.rounds = whole_number(rounds, 1, f"rounds of {name!r}")

    async def execute(self, ctx: Context, input: Any) -> Any:
        async def ballot(name: str) -> Any:
            try:
                return await ctx.call(name, input)
            except CallError as error:
                if error.failure.type == LimitError.__name__:
                    raise
                return error

        ballots = await ctx.gather(ballot(name) for name in ctx.expand(self.steps) * self.rounds)
        answers = [each for each in ballots if not isinstance(each, CallError)]
        if not answers:
            raise ballots[0]
        return _majority(ctx, answers)


class Debate(Pattern):
    """A flow in which the members in `uses` answer `rounds` times, reading all earlier answers.

    The `judge` decides the result. Without a judge, the majority of the last round decides.
    """

    def __init__(
        self,
        name: str,
        uses: Iterable[str],
        judge: str | None = None,
        rounds: int = 2,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(name, uses, {"judge": judge}, options)
        self.judge = judge
        self.rounds = whole_number(rounds, 1, f"rounds of {name!r}")

    async def execute(self, ctx: Context, input: Any) -> Any:
        request, said, names = input, list[str](), ctx.expand(self.steps)
        for number in range(1, self.rounds + 1):
            answers = await ctx.gather(ctx.call(name, request) for name in names)
            pairs = zip(names, answers, strict=True)
            said += [f"- {name}, round {number}: {text(answer)}" for name, answer in pairs]
            so_far = {"question": text(input), "the_debate_so_far": "\n".join(said)}
            request = _sections(**so_far, do_now="Weigh these, and give your own answer.")
        if self.judge is None:
            return _majority(ctx, answers)
        return await ctx.call(self.judge, _sections(**so_far, do_now="Give the final answer."))


def _marked(lines: list[str], mark: re.Pattern[str]) -> list[str]:
    return [line[found.end() :].strip("* ") for line in lines if (found := mark.match(line))]


def _approves(verdict: Any) -> bool:
    if isinstance(verdict, str):
        return _APPROVAL.search(verdict) is not None
    said = (
        verdict.get("approved")
        if isinstance(verdict, dict)
        else getattr(verdict, "approved", verdict)
    )
    return said is True


def _majority(ctx: Context, answers: list[Any]) -> Any:
    """Case, spacing and a final full stop do not make answers differ. A tie goes to the first."""
    keys = [
        " ".join(text(answer).casefold().split()).rstrip(".").removesuffix(".0")
        for answer in answers
    ]
    (winner, votes), *others = Counter(keys).most_common()
    tie = ", in a tie" if others and others[0][1] == votes else ""
    ctx.note(f"The answer had {votes} of {len(answers)} votes{tie}.")
    return answers[keys.index(winner)]
