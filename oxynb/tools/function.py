"""A Python function as a tool."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Annotated, Any, NotRequired, Optional, Unpack

import docstring_parser
from pydantic import ConfigDict
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict

from oxynb.base.errors import InvalidValue
from oxynb.records.annotations import checkable
from oxynb.records.snapshots import snapshot
from oxynb.records.typed import Declared
from oxynb.records.values import plain
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Options, Oxy, ToolOptions
from oxynb.runtime.user_function import UserFunction, signature_of, unwrapped
from oxynb.tools.foreign import from_framework

_Kind = inspect.Parameter


class NamedArguments(Oxy):
    """A tool: its input is a dict of the arguments that `parameters` describes."""

    kind = "tool"

    def __init__(
        self,
        name: str,
        *,
        uses: Iterable[str] = (),
        repeatable: bool = False,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(name, uses=uses, **options)
        self.repeatable = repeatable

    def from_arguments(self, arguments: Mapping[str, Any]) -> Any:
        return arguments

    def to_arguments(self, input: Any) -> Any:
        return input

    def shape_input(self, input: Any) -> Any:
        if type(input) is dict:
            return input
        if isinstance(input, Mapping):
            return dict(input)
        if input is None:
            return {}
        names = list(self.parameters["properties"])
        required = self.parameters.get("required") or names[:1]
        if len(required) != 1:
            listed = ", ".join(names) or "none"
            raise InvalidValue(f"{self.name!r} takes named arguments ({listed}), not one value.")
        return {required[0]: input}


class Tool(NamedArguments):
    """A sync or async function. Its signature and docstring tell a model how to call it.

    It may also be a tool of LangChain, the OpenAI Agents SDK, pydantic-ai or smolagents.

    A parameter annotated `Context` receives the context. A keyword that `functools.partial` binds
    is hidden from the model. With `main_thread=True` the function runs on the notebook's own thread
    or event loop, for objects tied to it such as a sqlite3 connection.

    A tool is assumed to change the world, so a fork asks before it would run one a second time.
    `repeatable=True` says that running it again is harmless.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        name: str | None = None,
        uses: Iterable[str] = (),
        main_thread: bool = False,
        **options: Unpack[ToolOptions],
    ) -> None:
        self._stated_schema: dict[str, Any] | None
        function, self._stated_schema = from_framework(function) or (function, None)
        inner, self._fixed = unwrapped(function)
        inner = getattr(inner, "func", inner)
        name = name or getattr(inner, "__name__", type(inner).__name__)
        if name == "<lambda>":
            raise InvalidValue("A lambda has no name. Give it one: Tool(function, name='...').")
        self._signature = signature = signature_of(function, name)
        self._doc = docstring_parser.parse(inspect.getdoc(inner) or "")
        options.setdefault("description", (self._doc.description or "").strip())
        super().__init__(name, uses=uses, **options)
        self.function = function
        self._call = UserFunction(function, main_thread=main_thread, is_tool=True)
        self.gives_text = signature.return_annotation in (str, str | None)

        every = list(signature.parameters.values())
        named = [p for p in every if p.kind not in (_Kind.VAR_POSITIONAL, _Kind.VAR_KEYWORD)]
        self._contexts = [p.name for p in named if _is_context(p.annotation)]
        self._positional = [p for p in named if p.kind is _Kind.POSITIONAL_ONLY]
        self._fields = [p for p in named if p.name not in self._contexts]
        self._takes_any = any(p.kind is _Kind.VAR_KEYWORD for p in every)

    @cached_property
    def _arguments(self) -> Declared:
        # A TypedDict, unlike a model, has no names of its own for an argument to clash with.
        arguments = TypedDict("Arguments", {p.name: _field(p) for p in self._fields})  # type: ignore[misc]
        arguments.__pydantic_config__ = ConfigDict(  # type: ignore[attr-defined]
            extra="allow" if self._takes_any else "forbid", arbitrary_types_allowed=True
        )
        return Declared(arguments)

    @cached_property
    def _returns(self) -> Declared:
        return Declared(self._signature.return_annotation)

    async def execute(self, ctx: Context, input: Any) -> Any:
        if not self._contexts and not self._positional:
            return await self._call(ctx, **input)
        arguments = {**input, **dict.fromkeys(self._contexts, ctx)}
        positional = [arguments.pop(p.name, p.default) for p in self._positional]
        return await self._call(ctx, *positional, **arguments)

    @cached_property
    def parameters(self) -> Mapping[str, Any]:
        if self._stated_schema is not None:
            return {"properties": {}, **self._stated_schema}
        schema = self._arguments.schema()
        schema.pop("title", None)
        properties = schema["properties"]
        for documented in self._doc.params:
            if documented.arg_name in properties and documented.description:
                properties[documented.arg_name].setdefault("description", documented.description)
        for p in self._fields:
            if p.name in properties and isinstance(p.default, (str, int, float, bool, list)):
                properties[p.name]["default"] = plain(snapshot({p.name: p.default}))[p.name]
        return schema

    def validate_input(self, input: Any) -> Any:
        if self._fixed and (fixed := self._fixed & input.keys()):
            raise InvalidValue(f"Invalid arguments for {self.name!r}: there is no {min(fixed)!r}.")
        return self._arguments.validate(input, f"arguments for {self.name!r}")

    def validate_output(self, output: Any) -> Any:
        return self._returns.validate(output, f"output for {self.name!r}")

    def revive_output(self, kept: Any) -> Any:
        return self._returns.revive(kept)

    def details(self) -> dict[str, str]:
        shown = ", ".join(f"{p.name}{_annotation(': ', p.annotation)}" for p in self._fields)
        if self._stated_schema is not None:
            shown = ", ".join(self.parameters["properties"])
        return {"signature": f"({shown}){_annotation(' → ', self._signature.return_annotation)}"}


def _field(parameter: inspect.Parameter) -> Any:
    annotation = checkable(parameter.annotation)
    if isinstance(parameter.default, FieldInfo):
        return Annotated[annotation, parameter.default]
    if parameter.default is None:  # as in `limit: int = None`
        annotation = Optional[annotation]  # noqa: UP045
    return annotation if parameter.default is parameter.empty else NotRequired[annotation]


def _is_context(annotation: Any) -> bool:
    return annotation is Context or set(typing.get_args(annotation)) == {Context, type(None)}


def _annotation(lead: str, annotation: Any) -> str:
    if annotation is inspect.Parameter.empty:
        return ""
    if typing.get_origin(annotation) is Annotated:
        annotation = typing.get_args(annotation)[0]
    return lead + inspect.formatannotation(annotation).replace("__main__.", "")
