"""What a component or an aspect is given to work with. Those that ship use nothing else."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
from collections.abc import (
    Awaitable,
    Callable,
    Coroutine,
    Iterable,
    Iterator,
    Mapping,
    MutableMapping,
    Sequence,
)
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from oxynb.base import strands, threads
from oxynb.base.errors import CallError, Denied, InvalidValue
from oxynb.base.secrets import redact
from oxynb.records.messages import Messages, ToolCall
from oxynb.records.node import Node
from oxynb.records.tool_result import ToolResult
from oxynb.records.values import excerpt
from oxynb.runtime import late, streaming, timeouts
from oxynb.runtime.call_scopes import scopes_of
from oxynb.runtime.conversation import conversation_of
from oxynb.runtime.events import warn
from oxynb.runtime.frame import Frame
from oxynb.runtime.gather import gather

if TYPE_CHECKING:
    from oxynb.runtime.oxy import Aspect, Oxy
    from oxynb.runtime.run import Run

T = TypeVar("T")
_NOTHING: Any = object()
_NO_HISTORY = Messages()


class Context:
    """One call's view of its run: it calls other components, and holds the scopes."""

    __slots__ = ("_frame",)

    def __init__(self, frame: Frame) -> None:
        self._frame = frame

    # Calling. The async methods may be awaited on any thread's event loop.

    async def call(self, name: str, value: Any = _NOTHING, /, **arguments: Any) -> Any:
        """Call the component `name` with one `value`, or with `arguments`. Raises `CallError`."""
        if not threads.on_loop():
            return await asyncio.wrap_future(self._hand_over(self.call(name, value, **arguments)))
        frame = self._frame
        if value is _NOTHING:
            callee = await frame.execution.call(frame, name, arguments, named=True)
        elif arguments:
            raise InvalidValue(f"Call {name!r} with one value or with named arguments, not both.")
        else:
            callee = await frame.execution.call(frame, name, value)
        return callee.result()

    def call_sync(self, name: str, value: Any = _NOTHING, /, **arguments: Any) -> Any:
        """`call`, for a plain `def` tool or flow."""
        threads.refuse_on_loop("ctx.call_sync", "`await ctx.call(...)` in async code")
        done = self._hand_over(self.call(name, value, **arguments))
        done.add_done_callback(lambda _: threads.announce())
        if threads.is_main():  # the callee may need this thread too
            threads.wait_until(done.done)
        return done.result()

    async def call_tool(self, call: ToolCall) -> ToolResult:
        """Make a tool call that a model asked for. A name that is not among `tools` is denied.

        A failure is returned in the result, for the model to read. `CallError` is raised only for a
        failure that the model should not work around, such as a limit or another model being down.
        """
        if not threads.on_loop():
            return await asyncio.wrap_future(self._hand_over(self.call_tool(call)))
        frame, name, arguments = self._frame, call.name, call.arguments
        refusal: Exception | None = None
        if name not in frame.namespace.offer(frame.principal).names:
            refusal = frame.namespace.denial(frame.principal, name)
        elif isinstance(arguments, str):
            shown = excerpt(arguments, 80)
            refusal = InvalidValue(f"The arguments for {name!r} are not a JSON object: {shown}")
        callee = await frame.execution.call(
            frame, name, arguments, named=True, refusal=refusal, for_model=True
        )
        node = callee.node
        if node.error is not None and node.error.fatal:
            raise CallError(node.error)
        if node.input_edited:
            arguments = callee.oxy.to_arguments(node.input)
        return ToolResult(call.id, name, arguments, callee.output, node.error)

    async def gather(self, *calls: Awaitable[T] | Iterable[Awaitable[T]]) -> list[T]:
        """Await `calls` at once, and return their outputs in order. A failure cancels the rest."""
        if not threads.on_loop():
            return await asyncio.wrap_future(self._hand_over(self.gather(*calls)))
        flat = [
            call for each in calls for call in ([each] if isinstance(each, Awaitable) else each)
        ]
        return await gather(self._frame, flat)

    def _hand_over(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """Have the runs' loop do this for another thread."""
        execution, context = self._frame.execution, contextvars.copy_context()
        if not strands.is_of(execution.next_tick):  # a thread that inherited nothing, so no masks
            context = execution.context.copy()
            context.run(strands.begin, execution.next_tick, self._frame.strand)
            context.run(threads.inside_thread.set, True)
        return context.run(asyncio.run_coroutine_threadsafe, work, execution.loop)

    async def ask_person(self, question: Any) -> Any:
        """Show `question`, pause until a person supplies this call's output, and return that."""
        frame = self._frame
        if not frame.execution.attended:
            raise Denied(
                f"{frame.node.name!r} needs a person to answer, and nobody can be asked under "
                "run() or arun(). Use a run cell, or mas.start()."
            )
        return (await frame.execution.debugger.pause(frame, "answer", question)).result()

    # What there is to call.

    @property
    def tools(self) -> tuple[Mapping[str, Any], ...]:
        """Descriptions of the components that this one uses or was granted, for an `LLMRequest`."""
        return self._frame.namespace.offer(self._frame.principal).tools

    @property
    def components(self) -> Mapping[str, Oxy]:
        """All the components of this run, by name. To use a component, `call` it."""
        return self._frame.namespace.definitions

    def expand(self, names: Iterable[str]) -> list[str]:
        """`names`, with each toolset's name replaced by the names of its tools."""
        definitions = self._frame.namespace.definitions
        return [each for name in names for each in definitions.expand([name])]

    def add(self, *components: Oxy) -> None:
        """Define components for the rest of this run. They may call only what this one may."""
        frame = self._frame
        frame.namespace.add(frame.oxy, components)
        frame.node.extends = True

    def grant(self, to: str, *names: str) -> None:
        """Let the component `to` call `names` for the rest of this run, if this one may."""
        frame = self._frame
        frame.namespace.grant(frame.oxy, to, names)
        frame.node.extends = True

    # Scopes and the conversation.

    @property
    def app(self) -> MutableMapping[Any, Any]:
        """Shared by all runs of this MAS."""
        return scopes_of(self._frame).scope("app")

    @property
    def session(self) -> MutableMapping[Any, Any]:
        """Shared by the runs that have the same session id."""
        return scopes_of(self._frame).scope("session")

    @property
    def request(self) -> MutableMapping[Any, Any]:
        """Shared by the calls of this run."""
        return scopes_of(self._frame).scope("request")

    @property
    def node(self) -> MutableMapping[Any, Any]:
        """Private to this call."""
        return scopes_of(self._frame).scope("node")

    @property
    def history(self) -> Messages:
        """This component's earlier turns in the run's session, as chat messages."""
        conversation = self._frame.conversation
        return (conversation and conversation.history) or _NO_HISTORY

    def continue_from(self, messages: Sequence[Mapping[str, Any]]) -> None:
        """Use `messages` as `history`. This is for a caller that keeps the conversation itself."""
        if messages:
            earlier = messages if isinstance(messages, Messages) else Messages(messages)
            conversation_of(self._frame).continue_from(earlier)

    def remember(self, turns: Sequence[Mapping[str, Any]], *, typed: bool = False) -> None:
        """Add the messages `turns` to `history` if this call succeeds. The last is the answer.

        If a person or an aspect changes the output, the stored answer changes too, unless `typed`
        is true.
        """
        if self._frame.conversation is not None:
            self._frame.conversation.remember(turns, typed=typed)

    # This call, and what it shows.

    @property
    def run(self) -> Run:
        """The run that this call is part of."""
        return self._frame.execution.run

    @property
    def record(self) -> Node:
        """This call's node in the run."""
        return self._frame.node

    @property
    def bank(self) -> Any:
        """The MAS's bank, or None."""
        return self._frame.execution.mas.bank

    @property
    def for_model(self) -> bool:
        """Whether a model asked for this call, and so will read its output."""
        return self._frame.is_for_a_model

    def stream(self, text: str) -> None:
        """Show `text` as the next piece of this call's output, before the call ends."""
        streaming.stream(self._frame, text)

    def restart_stream(self) -> None:
        """Discard the text streamed so far, for example before a retry."""
        streaming.restart_stream(self._frame)

    def note(self, text: str) -> None:
        """Add `text` to this call's record, as a remark."""
        self._frame.note(text)

    def warn(self, text: str) -> None:
        """Add `text` to the whole run as a warning, once. It is shown with the answer."""
        warn(self.run, text)

    def record_prompt(self, text: str) -> None:
        """Record the exact text that a model was given, where that differs from the request."""
        self._frame.node.prompts += (redact(text),)
        self._frame.execution.emit("updated", self._frame.node)

    # Time.

    async def within(self, seconds: float, work: Awaitable[T], late: Callable[[], Exception]) -> T:
        """Await `work`, and raise `late()` if it takes over `seconds`. Pauses do not count."""
        return await timeouts.within(self._frame, seconds, work, late)

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        """A context manager for a wait in a queue.

        The call is shown as waiting, and the wait does not count towards its timeout.
        """
        with timeouts.waiting(self._frame), timeouts.clocks_stopped(self._frame):
            yield

    def remote_effect(self) -> contextlib.AbstractContextManager[None]:
        """A context manager for a request to a server that may have side effects.

        If the call is cancelled inside it, oxynb records that the request may have taken effect.
        """
        return late.on_a_server(self._frame)


def frame_of(ctx: Context) -> Frame:
    """For the runtime's own modules."""
    return ctx._frame  # noqa: SLF001


@dataclass(slots=True)
class Call:
    """What an aspect sees of a call. Set `input` before `proceed()` to change it."""

    name: str
    kind: str
    input: Any
    ctx: Context

    def is_under(self, aspect: Aspect) -> bool:
        """Whether this call inherits `aspect` from a caller that used `extend`."""
        return aspect in frame_of(self.ctx).inherited

    @contextlib.contextmanager
    def extend(self, aspect: Aspect) -> Iterator[None]:
        """A context manager for `proceed()`. It applies `aspect` to all calls under this one."""
        frame = frame_of(self.ctx)
        before = frame.inherited
        frame.inherited += (aspect,) * (aspect not in before)
        try:
            yield
        finally:
            frame.inherited = before
