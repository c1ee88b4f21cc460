"""A run whose models say what they once said, and whose tools are today's."""

from __future__ import annotations

import copy
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from oxynb.core.approval import Approver
from oxynb.core.errors import LimitError
from oxynb.core.mas import MAS
from oxynb.core.messages import LLMRequest, text_of
from oxynb.core.node import Node
from oxynb.core.oxy import Call
from oxynb.core.run import Run
from oxynb.core.values import excerpt
from oxynb.testing.conditions import caller_of


@dataclass(frozen=True, eq=False)
class Turn:
    """What a model replied to `caller`: text, a `ToolCall`, a list of them, or a `Reply`.

    `asked` is the request's last user message. It tells one caller's parallel calls apart.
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
    """Run with these turns in place of every model, and store nothing.

    Raises AssertionError if a model is asked for another turn, or one is left unused. `scopes`
    holds what "app" and "session" start with.
    """
    __tracebackhide__ = True
    unused, unexpected = list(turns), list[str]()

    async def answer(call: Call, proceed: Callable[[], Awaitable[Any]]) -> Any:
        frame = call.ctx._frame
        if frame.parent is None:
            for scope, values in (scopes or {}).items():
                frame.scope(scope).update(copy.deepcopy(values))
        if call.kind != "llm":
            return await proceed()
        caller, asked = caller_of(frame.node, call.ctx.run), last_question(frame.node)
        own = [turn for turn in unused if turn.caller == caller]
        if not own:
            unexpected.append(
                f"{caller or name!r} asked for one turn more, on: {excerpt(asked, 80)}"
            )
            raise LimitError(unexpected[-1])
        unused.remove(turn := next((each for each in own if each.asked == asked), own[0]))
        return frame.oxy.validate_output(turn.reply)

    twin = MAS(
        *mas,
        aspects=[answer, *mas.aspects],
        approver=approver or mas.approver,
        max_depth=mas.max_depth,
        max_calls=mas.max_calls,
    )
    twin.app.update(mas.app)
    run = twin.run(name, input)
    if unexpected:
        raise AssertionError(unexpected[0])
    if unused:
        ending = f" The run failed: {run.error}" if run.error else ""
        raise AssertionError(
            f"{unused[0].caller!r} left a turn unused: {unused[0].reply!r}.{ending}"
        )
    return run
