"""A run that ends at its model's first reply, and how two such replies compare."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from oxynb.adapters.external import External
from oxynb.agents.agent import Agent
from oxynb.base.errors import InvalidValue
from oxynb.llms.base import LLM
from oxynb.records.messages import Reply, calls_by
from oxynb.runtime.context import Call
from oxynb.runtime.mas import MAS
from oxynb.runtime.oxy import Aspect, Oxy

# A team's or a flow's first reply is no answer to the conversation, and a remote agent's is unseen.
TAKE_TURNS = (Agent, External, LLM)


def check_takes_turns(oxy: Oxy) -> None:
    if not isinstance(oxy, TAKE_TURNS):
        raise InvalidValue(
            f"{oxy.name!r} is a {type(oxy).__name__}, which cannot be stopped at its first reply. "
            "Give a turn to an Agent, an External or a model."
        )


def until_first_reply(mas: MAS, note: str = "") -> list[Aspect]:
    """The aspects for one run, whose output becomes that reply. No call after it is let run."""
    return [_FirstReply(note), *mas.aspects]


class _FirstReply:
    _stop: asyncio.Timeout

    def __init__(self, note: str) -> None:
        self._note = note
        self._reply: Reply | None = None

    async def __call__(self, call: Call, proceed: Callable[[], Awaitable[Any]]) -> Any:
        ctx = call.ctx
        if (caller := ctx.record.parent_number) is None:
            if self._note:
                ctx.note(self._note)
            return await self._until_it_replies(proceed)
        if self._reply is not None:
            ctx.note("This did not run, since the run ends at the model's first reply.")
            # A framework could catch an error and go on, so the whole call is cancelled.
            if self._stop.when() is None:
                self._stop.reschedule(0)
            await asyncio.Event().wait()
        output = await proceed()
        # A model below anything but an agent is a helper, such as one that summarises.
        if call.kind == "llm" and ctx.run.nodes[caller].kind == "agent" and self._reply is None:
            self._reply = output if isinstance(output, Reply) else Reply(str(output))
        return output

    async def _until_it_replies(self, proceed: Callable[[], Awaitable[Any]]) -> Any:
        try:
            async with asyncio.timeout(None) as self._stop:
                output = await proceed()
        except TimeoutError:
            if not self._stop.expired():
                raise
        return output if self._reply is None else self._reply


def same_calls(first: Any, second: Any) -> bool:
    """In any order, and whatever text goes with them."""
    ours, theirs = calls_by(first), calls_by(second)
    return len(ours) == len(theirs) and all(ours.count(call) == theirs.count(call) for call in ours)
