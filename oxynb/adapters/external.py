"""Code that was written for another framework, as a component."""

from __future__ import annotations

import asyncio
import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Unpack

from oxynb.adapters import patches
from oxynb.adapters.watch import Place, Watch
from oxynb.base import threads
from oxynb.base.errors import CallError, InvalidValue
from oxynb.base.main_loop import is_tied_to
from oxynb.records.node import UNKNOWN_SERVER
from oxynb.records.typed import Declared
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Options, Oxy, input_parameters
from oxynb.runtime.user_function import advise_main_thread, signature_of


class Watching(Oxy):
    """Runs code, and takes the model and tool calls of any framework in it through the pipeline."""

    kind = "agent"
    calls_any_name = True

    async def watch(
        self,
        ctx: Context,
        code: Callable[[], Any],
        *,
        is_async: bool,
        repeatable: Iterable[str],
        main_thread: bool,
        on_cells_loop: bool,
    ) -> Any:
        place = Place(watch := Watch(frozenset(repeatable)), ctx)
        try:
            work = (
                code
                if is_async
                else await threads.in_thread(functools.partial(_run, place, code), main=main_thread)
            )
            if is_async or inspect.iscoroutine(work):  # as a lambda may give
                there = threads.cells_loop() if on_cells_loop else None
                watched = _arun(place, work)
                work = await (
                    threads.on_cells_loop(watched, there)
                    if there
                    else threads.awaited_on(threads.guest_loop(), watched)
                )
        except asyncio.CancelledError:
            watch.is_stopped = True
            raise
        except Exception as error:
            await _conclude(ctx, watch)
            if (traced := watch.traced(error)) is not error:
                raise traced from error
            if not main_thread:
                advise_main_thread(error)
            raise
        await _conclude(ctx, watch)
        return work


# These two intercept on the code's own thread, so code that was stopped is held until it returns.


def _run(place: Place, code: Callable[[], Any]) -> Any:
    with patches.intercepting(), place.entered():
        return code()


async def _arun(place: Place, work: Any) -> Any:
    with patches.intercepting(), place.entered():
        return await (work if inspect.iscoroutine(work) else work())


async def _conclude(ctx: Context, watch: Watch) -> None:
    watch.is_over = True
    await watch.end_open_calls()
    for remark in patches.unseen():
        ctx.warn(remark)
    if not watch.saw_a_model:
        ctx.record.server = UNKNOWN_SERVER
        ctx.note(
            "No call to a model was seen, so its tokens are unknown. Those are seen in LangChain, "
            "the Agents SDK, pydantic-ai, smolagents, and the openai and anthropic clients, but "
            "not in a threading.Thread or another process."
        )
    if watch.limit:  # the framework may have taken it for a tool's error, and gone on
        raise CallError(watch.limit)


class External(Watching):
    """`function(input)`, sync or async, which runs an agent of any framework.

    Its model and tool calls become nodes, so they can be paused, edited, forked and counted.
    `repeatable_tools` names those of its tools that a fork may run again without asking. With
    `main_thread=True` it runs on the notebook's own thread or event loop.
    """

    def __init__(
        self,
        name: str,
        function: Callable[[Any], Any],
        *,
        repeatable_tools: Iterable[str] = (),
        main_thread: bool = False,
        **options: Unpack[Options],
    ) -> None:
        if not callable(function):
            raise InvalidValue(
                f"External({name!r}, ...) takes a function that runs the agent, such as "
                f"lambda text: agent.invoke(text), not a {type(function).__name__}."
            )
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise InvalidValue(f"The function of {name!r} yields. Have it return its answer.")
        if inspect.isroutine(function):
            options.setdefault("description", inspect.cleandoc(function.__doc__ or ""))
        super().__init__(name, **options)
        signature = signature_of(function, name)
        try:
            (first,) = signature.bind(None).arguments
        except TypeError:
            raise InvalidValue(
                f"The function of {name!r} must take one argument, its input, not {signature}."
            ) from None
        self.function, self.main_thread = function, main_thread
        is_one = isinstance(repeatable_tools, str)
        self.repeatable_tools = (str(repeatable_tools),) if is_one else tuple(repeatable_tools)
        self._takes = Declared(signature.parameters[first].annotation)
        self._returns = Declared(signature.return_annotation)

    async def execute(self, ctx: Context, input: Any) -> Any:
        there = threads.cells_loop()
        return await self.watch(
            ctx,
            lambda: self.function(input),
            is_async=inspect.iscoroutinefunction(self.function),
            repeatable=self.repeatable_tools,
            main_thread=self.main_thread,
            on_cells_loop=bool(there and (self.main_thread or is_tied_to(there, self.function))),
        )

    @property
    def parameters(self) -> Mapping[str, Any]:
        return input_parameters(self._takes.schema() or {"type": "string"})

    def validate_input(self, input: Any) -> Any:
        return self._takes.validate(input, f"input for {self.name!r}")

    def validate_output(self, output: Any) -> Any:
        return self._returns.validate(output, f"output for {self.name!r}")

    def revive_output(self, kept: Any) -> Any:
        return self._returns.revive(kept)

    def details(self) -> dict[str, str]:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return {"watches": name, "repeatable tools": ", ".join(self.repeatable_tools)}
