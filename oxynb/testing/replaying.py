"""A run whose models say what they once said, and whose tools are today's."""

from __future__ import annotations

import copy
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from oxynb.base.errors import LimitError
from oxynb.records.messages import LLMRequest, text_of
from oxynb.records.node import Node
from oxynb.records.values import excerpt
from oxynb.runtime.context import Call
from oxynb.runtime.mas import MAS
from oxynb.runtime.options import Approver, RunOptions
from oxynb.runtime.run import Run
from oxynb.testing.conditions import caller_of


@dataclass(frozen=True, eq=False)
class Turn:
    """A recorded model reply to `caller`: text, a `ToolCall`, a list of them, or a `Reply`.

    `asked` is the request's last user message, which distinguishes one caller's parallel calls.
    """

    caller: str
    reply: Any
    asked: str = ""


def last_question(node: Node) -> str:
    messages = node.given.messages if isinstance(node.given, LLMRequest) else ()
    return next((text_of(each) for each in reversed(messages) if each["role"] == "user"), "")


def replay(
    mas: MAS,
    name: str,
    input: Any,
    turns: Iterable[Turn],
    *,
    scopes: Mapping[str, Mapping[Any, Any]] | None = None,
    approver: Approver | None = None,
) -> Run:
    """Run `name` of `mas` on `input`, answering every model call from `turns`. Nothing is stored.

    Raises AssertionError if a model is asked for a turn that is not in `turns`, or if a turn is
    left unused. `scopes` holds the initial "app" and "session" scopes. `approver` decides the calls
    that need approval.
    """
    __tracebackhide__ = True
    unused, unexpected = list(turns), list[str]()

    async def answer(call: Call, proceed: Callable[[], Awaitable[Any]]) -> Any:
        if call.kind != "llm":
            return await proceed()
        caller, asked = caller_of(call.ctx.record, call.ctx.run), last_question(call.ctx.record)
        own = [turn for turn in unused if turn.caller == caller]
        if not own:
            unexpected.append(
                f"{caller or name!r} asked for one turn more, on: {excerpt(asked, 80)}"
            )
            raise LimitError(unexpected[-1])
        unused.remove(turn := next((each for each in own if each.asked == asked), own[0]))
        return call.ctx.components[call.name].validate_output(turn.reply)

    options = RunOptions(
        scopes=copy.deepcopy(scopes),
        isolated=True,
        approver=approver,
        cache=False,
        aspects=[answer, *mas.aspects],
        subscribers=(),
        store=False,
    )
    run = mas.run(name, input, options=options)
    if unexpected:
        raise AssertionError(unexpected[0])
    if unused:
        ending = f" The run failed: {run.error}" if run.error else ""
        raise AssertionError(
            f"{unused[0].caller!r} left a turn unused: {unused[0].reply!r}.{ending}"
        )
    return run
