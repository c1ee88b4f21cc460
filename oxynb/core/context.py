"""What a component is given to work with."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Iterable, MutableMapping
from typing import TYPE_CHECKING, Any, TypeVar

from oxynb.core import threads
from oxynb.core.errors import InvalidValue
from oxynb.core.frame import Frame
from oxynb.core.gather import gather

if TYPE_CHECKING:
    from oxynb.core.oxy import Oxy
    from oxynb.core.run import Run

T = TypeVar("T")
_NOTHING: Any = object()


class Context:
    """One call's view of its run: it calls other components, and holds the scopes."""

    __slots__ = ("_frame",)

    def __init__(self, frame: Frame) -> None:
        self._frame = frame

    async def call(self, name: str, value: Any = _NOTHING, /, **arguments: Any) -> Any:
        """Call a component with one value, or with named arguments. Raises `CallError`."""
        if not threads.on_loop():
            return await threads.awaited_on(threads.loop(), self.call(name, value, **arguments))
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
        call = self.call(name, value, **arguments)
        done = asyncio.run_coroutine_threadsafe(call, threads.loop())
        done.add_done_callback(lambda _: threads.announce())
        if threads.is_main():  # the callee may need this thread too
            threads.wait_until(done.done)
        return done.result()

    async def gather(self, *calls: Awaitable[T] | Iterable[Awaitable[T]]) -> list[T]:
        """Await calls at once, and give their outputs in order. A failure cancels the rest."""
        if not threads.on_loop():
            return await threads.awaited_on(threads.loop(), self.gather(*calls))
        flat = [
            call for each in calls for call in ([each] if isinstance(each, Awaitable) else each)
        ]
        return await gather(self._frame, flat)

    @property
    def app(self) -> MutableMapping[Any, Any]:
        """Shared by all runs of this MAS."""
        return self._frame.scope("app")

    @property
    def session(self) -> MutableMapping[Any, Any]:
        """Shared by the runs that have the same session id."""
        return self._frame.scope("session")

    @property
    def request(self) -> MutableMapping[Any, Any]:
        """Shared by the calls of this run."""
        return self._frame.scope("request")

    @property
    def node(self) -> MutableMapping[Any, Any]:
        """Private to this call."""
        return self._frame.scope("node")

    @property
    def run(self) -> Run:
        return self._frame.execution.run

    def add(self, *components: Oxy) -> None:
        """Define components for the rest of this run. They may call only what this one may."""
        frame = self._frame
        frame.namespace.add(frame.oxy, components)
        frame.node.extends = True

    def grant(self, to: str, *names: str) -> None:
        """Let another component call these for the rest of this run, if this one may."""
        frame = self._frame
        frame.namespace.grant(frame.oxy, to, names)
        frame.node.extends = True

    def stream(self, text: str) -> None:
        """Show a piece of this call's output before the call ends."""
        self._frame.stream(text)

    def note(self, text: str) -> None:
        """Add a remark to this call's record."""
        self._frame.note(text)
