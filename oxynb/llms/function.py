"""A Python function as a model."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable
from typing import Any, Unpack

from oxynb.base.errors import InvalidValue
from oxynb.llms.base import LLM
from oxynb.records.messages import LLMRequest
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Options
from oxynb.runtime.user_function import UserFunction, fingerprint


class FunctionLLM(LLM):
    """A model made from a function, `script(messages, tools)`, which may be sync or async.

    The function returns text, a `ToolCall` or a list of them. If it declares a third parameter, it
    also receives the whole `LLMRequest`.
    """

    def __init__(self, name: str, script: Callable[..., Any], **options: Unpack[Options]) -> None:
        super().__init__(name, **options)
        try:
            signature = inspect.signature(script)
        except (TypeError, ValueError):
            raise InvalidValue(f"The script of {name!r} must be a function.") from None
        self._wants_request = _declares_request(signature)
        try:
            signature.bind(*range(2 + self._wants_request))
        except TypeError:
            raise InvalidValue(
                f"The script of {name!r} must take (messages, tools), not {signature}."
            ) from None
        self.script = script
        self._call = UserFunction(script)
        self._bound = _bound_values(script)

    async def complete(self, ctx: Context, request: LLMRequest) -> Any:
        messages, tools = request.messages.as_list(), list(request.tools)
        if self._wants_request:
            return await self._call(ctx, messages, tools, request)
        return await self._call(ctx, messages, tools)

    def identity(self) -> Any:
        stated = [self._owner.identity()] if hasattr(self._owner, "identity") else []
        return [*super().identity(), fingerprint(self.script), *self._bound, *stated]

    @property
    def _owner(self) -> Any:
        return getattr(self.script, "__self__", self.script)

    def _states_identity(self) -> bool:
        # An object, unlike a function, may hold weights that its code does not show.
        return inspect.isfunction(self.script) or hasattr(self._owner, "identity")

    def details(self) -> dict[str, str]:
        return {"script": getattr(self.script, "__name__", type(self.script).__name__)}


def _bound_values(script: Callable[..., Any]) -> list[Any]:
    """The texts and numbers that a function was made with, as `make_model("v2")` gives one."""
    values = [*(getattr(script, "__defaults__", None) or ())]
    for cell in getattr(script, "__closure__", None) or ():
        with contextlib.suppress(ValueError):  # it has no value yet
            values.append(cell.cell_contents)
    return [value for value in values if isinstance(value, (str, int, float))]


def _declares_request(signature: inspect.Signature) -> bool:
    positional = [p for p in signature.parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    # Any other default is a bound value, as in `lambda messages, tools, i=i: ...`.
    return len(positional) > 2 and any(
        positional[2].default is default for default in (inspect.Parameter.empty, None)
    )
