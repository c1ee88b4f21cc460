"""Flows that pass one input along, fan it out, or choose where it goes."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Unpack

from pydantic import BaseModel

from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue, LimitError, OxyError
from oxynb.records.for_model import text_for_model
from oxynb.records.messages import LLMRequest, Messages
from oxynb.records.values import excerpt, json_in
from oxynb.runtime.components import DEFAULT_MODEL
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Options, Oxy


class Pattern(Oxy):
    """A flow over the members in `uses`. Components in other roles are permitted implicitly."""

    def __init__(
        self, name: str, uses: Iterable[str], roles: Mapping[str, str | None], options: Options
    ) -> None:
        self.steps = (uses,) if isinstance(uses, str) else tuple(uses)  # with any repeats
        super().__init__(name, uses=self.steps, **options)
        if not self.steps:
            raise InvalidValue(f"{type(self).__name__} {name!r} needs something to call.")
        self._roles = {role: used for role, used in roles.items() if used is not None}

    @cached_property
    def permitted(self) -> Mapping[str, None]:
        return dict.fromkeys((*self.uses, *self._roles.values()))

    def details(self) -> dict[str, str]:
        return {"pattern": type(self).__name__, **self._roles}


class Sequence(Pattern):
    """Give each member in `uses` the output of the one before it."""

    def __init__(self, name: str, uses: Iterable[str], **options: Unpack[Options]) -> None:
        super().__init__(name, uses, {}, options)

    async def execute(self, ctx: Context, input: Any) -> Any:
        for name in ctx.expand(self.steps):
            input = await ctx.call(name, input)
        return input


class Parallel(Pattern):
    """Give one input to every member in `uses` at once, and return their outputs by name.

    With a `merger`, return that component's output for `{"input": ..., "outputs": ...}` instead.
    """

    def __init__(
        self, name: str, uses: Iterable[str], merger: str | None = None, **options: Unpack[Options]
    ) -> None:
        super().__init__(name, uses, {"merger": merger}, options)
        self.merger = merger

    async def execute(self, ctx: Context, input: Any) -> Any:
        names = ctx.expand(self.uses)
        results = await ctx.gather(ctx.call(name, input) for name in names)
        outputs = dict(zip(names, results, strict=True))
        if self.merger is None:
            return outputs
        return await ctx.call(self.merger, {"input": input, "outputs": outputs})


class Map(Pattern):
    """Call the one member in `uses` for each item of a list, all at once.

    A text input is read as a JSON list, or as lines. A list longer than `max_items` is refused.
    """

    def __init__(
        self, name: str, uses: Iterable[str], max_items: int = 1_000, **options: Unpack[Options]
    ) -> None:
        super().__init__(name, uses, {}, options)
        if len(self.steps) != 1:
            raise InvalidValue(f"Map {name!r} uses one component. Put several in a Sequence.")
        self.max_items = whole_number(max_items, 1, f"max_items of {name!r}")

    async def execute(self, ctx: Context, input: Any) -> list[Any]:
        items = as_list(input, f"The input of {self.name!r}")
        if len(items) > self.max_items:
            raise LimitError(
                f"{self.name!r} got {len(items):,} items, past its max_items of {self.max_items:,}."
            )
        name, *others = ctx.expand(self.steps)
        if others:
            raise InvalidValue(f"Map {self.name!r} uses one component, not a set of several.")
        return await ctx.gather(ctx.call(name, item) for item in items)


class Router(Pattern):
    """A flow that passes its input, unchanged, to one of the members in `uses`.

    The model `llm` chooses from the members' descriptions, and `prompt` instructs it. A `chooser`
    replaces the model: a Classifier, or any component that returns a member's name. If no member is
    chosen, `fallback` gets the input.
    """

    def __init__(
        self,
        name: str,
        uses: Iterable[str],
        llm: str = DEFAULT_MODEL,
        fallback: str | None = None,
        prompt: str = "Pass the request to the one best suited to it.",
        chooser: str | None = None,
        **options: Unpack[Options],
    ) -> None:
        if chooser is not None and not isinstance(chooser, str):
            raise InvalidValue(f"The chooser of {name!r} must be a name, not {chooser!r}.")
        roles = {"model": None if chooser else llm, "chooser": chooser, "fallback": fallback}
        super().__init__(name, uses, roles, options)
        self.llm, self.fallback, self.prompt, self.chooser = llm, fallback, prompt, chooser

    async def execute(self, ctx: Context, input: Any) -> Any:
        offered = [tool["function"]["name"] for tool in ctx.tools]
        reply = await (ctx.call(self.chooser, input) if self.chooser else self._ask(ctx, input))
        named = [*(call.name for call in getattr(reply, "tool_calls", ())), str(reply).strip()]
        chosen = next((name for name in named if name in offered), self.fallback)
        if chosen is None:
            raise OxyError(
                f"The {'chooser' if self.chooser else 'model'} of {self.name!r} chose none of "
                f"{', '.join(offered)}. "
                f"Give {self.name!r} a fallback of its own. It said: {excerpt(repr(reply), 200)}"
            )
        return await ctx.call(chosen, input)

    async def _ask(self, ctx: Context, input: Any) -> Any:
        turns = [("system", self.prompt), ("user", text_for_model(input))]
        messages = Messages({"role": role, "content": text} for role, text in turns)
        settings = {} if self.fallback else {"tool_choice": "required"}
        return await ctx.call(self.llm, LLMRequest(messages, ctx.tools, None, settings))


def as_list(value: Any, what: str) -> list[Any]:
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            if isinstance(parsed := json_in(value), list):
                return parsed
        return [line.rstrip() for line in value.splitlines() if line.strip()]
    if isinstance(value, (BaseModel, dict)):  # such as Plan(steps=[...])
        lists = [field for field in dict(value).values() if isinstance(field, list)]
        value = lists[0] if len(lists) == 1 else value
    if not isinstance(value, (list, tuple, range)):
        raise InvalidValue(f"{what} must be a list, not a {type(value).__name__}.")
    return list(value)
