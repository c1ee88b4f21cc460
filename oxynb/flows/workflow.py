"""A flow written as a Python function."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from typing import Any, Unpack

from oxynb.base.errors import InvalidValue
from oxynb.records.typed import Declared
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Options
from oxynb.runtime.typed_function import TypedFunction
from oxynb.runtime.user_function import UserFunction, signature_of


class Workflow(TypedFunction):
    """A flow made from `function(ctx, input)`, sync or async.

    It may call the components in `uses`.
    """

    def __init__(
        self,
        name: str,
        function: Callable[[Context, Any], Any],
        *,
        uses: Iterable[str] = (),
        **options: Unpack[Options],
    ) -> None:
        options.setdefault("description", inspect.cleandoc(function.__doc__ or ""))
        super().__init__(name, uses=uses, **options)
        signature = signature_of(function, name)
        try:
            bound = signature.bind(None, None)
        except TypeError:
            raise InvalidValue(
                f"The function of flow {name!r} must take (ctx, input), not {signature}."
            ) from None
        self.function = function
        self._call = UserFunction(function)
        self._takes = Declared(signature.parameters[list(bound.arguments)[-1]].annotation)
        self._returns = Declared(signature.return_annotation)

    async def execute(self, ctx: Context, input: Any) -> Any:
        return await self._call(ctx, ctx, input)
