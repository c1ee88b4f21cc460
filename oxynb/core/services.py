"""What the components that ship with oxynb can ask of a context, beyond its public methods."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Container, Iterable, Mapping, Sequence
from typing import Any

from oxynb.core.context import Context
from oxynb.core.conversations import Conversation, read_conversation
from oxynb.core.definitions import System
from oxynb.core.errors import CallError, InvalidValue
from oxynb.core.events import warn
from oxynb.core.messages import CAVEAT, Messages, Reply, ToolCall, freeze
from oxynb.core.namespace import Namespace
from oxynb.core.node import Node
from oxynb.core.oxy import Oxy
from oxynb.core.secrets import redact
from oxynb.core.values import excerpt

# Of a model's call: its record, its real output, and its arguments if a person changed them.
Outcome = tuple[Node, Any, Any]


def offered_tools(ctx: Context) -> dict[str, Mapping[str, Any]]:
    namespace = ctx._frame.namespace
    return {n: namespace.definitions[n].as_tool for n in namespace.offered_to(ctx._frame.oxy)}


def permissions_version(ctx: Context) -> int:
    return ctx._frame.namespace.version


async def call_inside(ctx: Context, system: System, entry: str, input: Any) -> Any:
    """Call into a mounted system. From here down, its own names and aspects apply too."""
    frame = ctx._frame
    outside = frame.namespace
    aspects = (*outside.outer, *outside.inner, *system.aspects)
    frame.namespace = Namespace(system.definitions, aspects, f"{outside.path}/{frame.oxy.name}")
    try:
        return (await frame.execution.call(frame, entry, input, permitted=True)).result()
    finally:
        frame.namespace = outside


async def call_for_model(ctx: Context, call: ToolCall, offered: Container[str]) -> Outcome:
    """Make a call that a model asked for. Its failure is an outcome, unless it is fatal."""
    frame = ctx._frame
    refusal: Exception | None = None
    if call.name not in offered:
        refusal = frame.namespace.denial(frame.oxy, call.name)
    elif isinstance(call.arguments, str):
        shown = excerpt(call.arguments, 80)
        refusal = InvalidValue(f"The arguments for {call.name!r} are not a JSON object: {shown}")
    callee = await frame.execution.call(
        frame, call.name, call.arguments, named=True, refusal=refusal, for_model=True
    )
    node = callee.node
    # A model that is down, or a limit, is not for the model to talk its way around.
    if node.error is not None and node.error.fatal:
        raise CallError(node.error)
    return node, callee.output, callee.oxy.to_arguments(node.input) if node.input_edited else None


def conversation(ctx: Context) -> Messages:
    """What this component had said and heard in the run's session when it was called."""
    return ctx._frame.heard or Messages()


def take_up(ctx: Context, messages: Sequence[Mapping[str, Any]]) -> Conversation:
    """Go on from a conversation that the caller gave. Its earlier turns stand for the session's."""
    given, frame = read_conversation(messages), ctx._frame
    if given.earlier:
        frame.unheard = frame.unheard if frame.heard else given.earlier
        frame.heard = given.earlier
    return given


def remember(ctx: Context, turns: Sequence[Mapping[str, Any]], *, typed: bool) -> None:
    frame = ctx._frame
    if ctx.run.session is not None:
        frame.said, frame.answers_in_text = [*frame.unheard, *turns], not typed


def members(ctx: Context, names: Iterable[str]) -> list[str]:
    """The names, with each set's replaced by those of its tools."""
    return [each for name in names for each in ctx._frame.namespace.definitions.expand([name])]


def restart_stream(ctx: Context) -> None:
    ctx._frame.end_stream(discard=True)


def record_of(ctx: Context) -> Node:
    return ctx._frame.node


def with_caveat(ctx: Context, reply: Reply, remark: str) -> Reply:
    """Warn of what is wrong with a reply, now and whenever the cache gives it again."""
    ctx.note(remark)
    warn(ctx.run, remark)
    return reply.changed(state=freeze({**reply.state, CAVEAT: remark}))


def record_prompt(ctx: Context, text: str) -> None:
    """Keep the very text that a model was given, where that is not the request's messages."""
    frame = ctx._frame
    frame.node.prompts += (redact(text),)
    frame.execution.emit("updated", frame.node)


@contextlib.asynccontextmanager
async def queued(ctx: Context, lock: asyncio.Lock) -> AsyncIterator[None]:
    """Hold a lock. A wait for it shows as one, and does not count against this call's timeout."""
    frame = ctx._frame
    with contextlib.ExitStack() as waiting:
        if lock.locked():
            waiting.enter_context(frame.waiting())
            waiting.enter_context(frame.clocks_stopped(paused=False, callers=False))
        await lock.acquire()
    try:
        yield
    finally:
        lock.release()


def component(ctx: Context, name: str) -> Oxy:
    return ctx._frame.namespace.definitions[name]


def bank_of(ctx: Context) -> Any:
    """The bank in which a name that a component was given is looked up, if there is one."""
    return ctx._frame.execution.mas.bank
