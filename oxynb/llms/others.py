"""Models that are no server: a person, a list of turns, and a chain of other models."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self, Unpack

from oxynb.base.errors import CallError, InvalidValue, ModelError, is_final
from oxynb.llms.base import LLM
from oxynb.records.messages import LLMRequest, Reply, text_of
from oxynb.records.values import excerpt
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Options


class _Uncached(LLM):
    why_uncached = ""

    def cache_key(self, input: LLMRequest) -> None:
        return None


class HumanLLM(_Uncached):
    """You are the model: the run pauses, shows all that a model would get, and takes your reply."""

    def __init__(self, name: str = "default", **options: Unpack[Options]) -> None:
        options.setdefault("description", "A person plays the model.")
        super().__init__(name, **options)

    async def complete(self, ctx: Context, request: LLMRequest) -> Any:
        return await ctx.ask_person(request)


class ScriptedLLM(_Uncached):
    """A model for tests, which returns its `turns` in order.

    A turn is text, a `ToolCall`, a list of them, or an exception. A request after the last turn
    fails. Used as a context manager, it also fails if a turn is left unused.
    """

    def __init__(self, name: str, turns: Iterable[Any], **options: Unpack[Options]) -> None:
        super().__init__(name, **options)
        self.turns = [
            turn if isinstance(turn, Exception) else self.validate_output(turn)
            for turn in ([turns] if isinstance(turns, str) else turns)
        ]
        self.requests: list[LLMRequest] = []

    async def complete(self, ctx: Context, request: LLMRequest) -> Reply:
        self.requests.append(request)
        if len(self.requests) > len(self.turns):
            raise ModelError(
                f"The script of {self.name!r} has {len(self.turns)} turns, and was asked for "
                f"another, after: {excerpt(text_of(request.messages[-1]), 80)}"
            )
        turn = self.turns[len(self.requests) - 1]
        if isinstance(turn, Exception):
            raise turn
        return turn

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if error is None and (unused := self.turns[len(self.requests) :]):
            raise AssertionError(f"The script of {self.name!r} has unused turns: {unused}")

    def details(self) -> dict[str, str]:
        return {"script": f"{len(self.turns)} turns"}


class Fallback(_Uncached):
    """Asks each model in `uses` in turn, until one answers."""

    def __init__(self, name: str, uses: Iterable[str], **options: Unpack[Options]) -> None:
        super().__init__(name, uses=uses, **options)
        if not self.uses:
            raise InvalidValue(f"The fallback chain {name!r} needs the names of models.")

    async def execute(self, ctx: Context, input: LLMRequest) -> Reply:
        failures = []
        for name in self.uses:
            try:
                return self.validate_output(await ctx.call(name, input))
            except CallError as error:
                if is_final(error):
                    raise
                failures.append(f"{name}: {error.failure}")
        raise ModelError("Every model failed.\n" + "\n".join(failures))
