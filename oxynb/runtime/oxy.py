"""The one abstraction behind agents, tools, models and flows."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any, ClassVar, Never, TypedDict

from oxynb.base import registry
from oxynb.base.checks import positive, whole_number
from oxynb.base.errors import InvalidValue, OxyError, did_you_mean
from oxynb.base.secrets import redact
from oxynb.records.answers import wrapped
from oxynb.records.messages import FrozenDict, canonical_json, freeze
from oxynb.records.recipe import Recipe
from oxynb.records.values import plain, revive
from oxynb.runtime.slots import Slots

if TYPE_CHECKING:
    from oxynb.runtime.context import Call, Context
    from oxynb.runtime.definitions import System


Aspect = Callable[["Call", Callable[[], Awaitable[Any]]], Awaitable[Any]]


class Options(TypedDict, total=False):
    """The settings that every component takes."""

    description: str
    timeout: float | None
    retries: int
    max_concurrency: int | None
    per_minute: float | None
    confirm: bool
    aspects: Iterable[Aspect]


class ToolOptions(Options, total=False):
    """The settings that every tool takes."""

    repeatable: bool


def _noting_recipe(init: Callable[..., None]) -> Callable[..., None]:
    """Only once the outermost constructor returns can later changes be told from its own work.

    A metaclass could note that too, but would clash with those of the user's other base classes.
    """

    @wraps(init)
    def __init__(self: Oxy, /, *args: Any, **kwargs: Any) -> None:
        init(self, *args, **kwargs)
        if type(self).__init__ is __init__:
            self.remember_recipe(type(self), args, kwargs)

    return __init__


class Oxy:
    """The base class of components. Subclass it and write `execute`; oxynb does the rest."""

    kind: ClassVar[str] = "flow"
    fatal: ClassVar[bool] = False  # whether its failure should end an agent that called it
    practice: ClassVar[bool] = False
    always_runs: ClassVar[bool] = False  # no record can answer for it, so a fork enters it
    calls_any_name: ClassVar[bool] = False  # its calls have names that are known only as it runs
    members: tuple[Oxy, ...] = ()  # components that are defined along with it
    system: System | None = None  # a MAS that is mounted as this component
    repeatable = False  # of a tool: running it again is harmless
    model: str | None = None
    server: str | None = None  # with `model`, what its tokens are priced by
    gives_text = False  # so that a person who supplies its output need not write JSON
    why_uncached = ""  # if a person would expect it to be cached, and it has no cache key
    _recipe: Recipe | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "__init__" in vars(cls) or not hasattr(cls.__init__, "__wrapped__"):
            cls.__init__ = _noting_recipe(cls.__init__)  # type: ignore[method-assign]

    @_noting_recipe
    def __init__(
        self,
        name: str,
        *,
        uses: Iterable[str] = (),
        description: str = "",
        timeout: float | None = None,
        retries: int = 0,
        max_concurrency: int | None = None,
        per_minute: float | None = None,
        confirm: bool = False,
        aspects: Iterable[Aspect] = (),
        **unknown: Never,
    ) -> None:
        for option in unknown:
            meant = "uses" if option in ("tools", "agents", "sub_agents") else option
            known = {*Options.__annotations__, *inspect.signature(type(self)).parameters}
            hint = did_you_mean(meant, known)
            raise InvalidValue(f"{type(self).__name__} takes no {option}=.{hint}")
        if not isinstance(name, str) or not name.strip():
            raise InvalidValue(f"A {type(self).__name__} needs a name as text, not {name!r}.")
        self.name = name
        names = (uses,) if isinstance(uses, str) else tuple(uses)
        for used in names:
            if not isinstance(used, str):
                raise InvalidValue(f"The `uses` of {name!r} must be names, as in uses=['add'].")
        self.uses = tuple(dict.fromkeys(names)) if names else ()
        self.description = description
        self.timeout = None if timeout is None else positive(timeout, "timeout", name)
        self.per_minute = None if per_minute is None else positive(per_minute, "per_minute", name)
        self.next_turn = 0.0  # on the loop's clock, under `per_minute`
        self.confirm = confirm
        self.retries = whole_number(retries, 0, "retries", name)
        if max_concurrency is not None:
            whole_number(max_concurrency, 1, "max_concurrency", name)
        self.max_concurrency = max_concurrency
        self.slots = None if max_concurrency is None else Slots(max_concurrency)
        self.aspects = tuple(aspects)

    async def execute(self, ctx: Context, input: Any) -> Any:
        """Do the work on the validated `input`, and return the output.

        Call other components through `ctx`, so that each call is traced and can be paused and
        forked. An exception fails this call.
        """
        raise NotImplementedError(f"{type(self).__name__} must define `async def execute`.")

    @property
    def permitted(self) -> Mapping[str, None]:
        """The components that it may call, in order: `uses`, and those that it needs implicitly."""
        return dict.fromkeys(self.uses)

    # How its values look. The defaults suit a component that takes and gives any one value.

    @property
    def parameters(self) -> Mapping[str, Any]:
        """The JSON schema of the arguments that a model calls it with."""
        return input_parameters({"type": "string"})

    def from_arguments(self, arguments: Mapping[str, Any]) -> Any:
        """Its input, given named arguments."""
        if arguments.keys() != {"input"}:
            raise InvalidValue(
                f"{self.name!r} takes one argument, 'input', but was given {list(arguments)}."
            )
        return arguments["input"]

    def to_arguments(self, input: Any) -> Any:
        return {"input": input}

    def shape_input(self, input: Any) -> Any:
        """The input in the form that its node records."""
        return input

    def validate_input(self, input: Any) -> Any:
        """Check an input, from a caller or from a person's edit, and give the value to run with."""
        return input

    def validate_output(self, output: Any) -> Any:
        """Check an output that a person supplied."""
        return output

    def carry_over(self, edited: Any, original: Any) -> Any:
        """An edited output, with whatever of the original must go on with it unseen."""
        return edited

    def revive_output(self, kept: Any) -> Any:
        return revive(kept)

    def replay_key(self, given: Any) -> str:
        """Equal for two recorded inputs that a fork should take for the same."""
        return canonical_json(plain(given))

    def replay_hint(self, given: Any) -> str:
        """Of the records that have an input's key, a fork prefers one with its hint too."""
        return ""

    def cache_key(self, input: Any) -> str | None:
        """Equal for two inputs that may share an output; None if none may."""
        return None

    def retry_delay(self, error: Exception, attempt: int) -> float | None:
        """The seconds to wait before a retry, or None if a retry cannot help.

        `error` is what the failed attempt raised, and `attempt` is its number, counting from 0.
        """
        return min(0.1 * 2.0**attempt, 5.0) if attempt else 0.0

    def details(self) -> dict[str, str]:
        """Extra settings to show on its card, besides those that all components have."""
        return {}

    def close(self) -> None:
        """Release its resources. A MAS calls this when the component is replaced or removed."""

    # Used by the pipeline.

    @cached_property
    def as_tool(self) -> Mapping[str, Any]:
        parameters = self.parameters
        parameters = _TAKES_TEXT if parameters == _TAKES_TEXT else freeze(parameters)
        description = redact(self.description)
        function = FrozenDict(name=self.name, description=description, parameters=parameters)
        return FrozenDict(type="function", function=function)

    # Its configuration, which export, Dask workers and evaluations read.

    def remember_recipe(
        self, maker: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        def kept(value: Any) -> Any:  # a loop may go on to change its list
            return value.copy() if type(value) is list else value

        named = {name: kept(value) for name, value in kwargs.items()}
        self._recipe = Recipe(maker, (*map(kept, args),), named, vars(self).copy())

    def __recipe__(self) -> Recipe | None:
        return self._recipe

    def changed_settings(self) -> dict[str, Any]:
        """The settings that were assigned after it was made, and so are not in its recipe."""
        return {
            name: now
            for name, first in (self._recipe.attributes if self._recipe else {}).items()
            if (now := getattr(self, name, first)) is not first and _is_setting(type(self), name)
        }

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"

    def _repr_html_(self) -> str:
        return str(registry.find("component card")(self, full=True))


class Undefined(Oxy):
    """Holds the place of a name that was called but never defined."""

    kind = "tool"

    def __init__(self) -> None:
        super().__init__("undefined")

    def from_arguments(self, arguments: Mapping[str, Any]) -> Any:
        return arguments

    async def execute(self, ctx: Context, input: Any) -> Any:
        raise OxyError("This component is not defined.")


def input_parameters(schema: Mapping[str, Any]) -> dict[str, Any]:
    return wrapped(schema, "input")


_TAKES_TEXT = freeze(input_parameters({"type": "string"}))  # which thousands of agents may share


def _is_setting(kind: type, name: str) -> bool:
    bases = (base for base in kind.__mro__ if issubclass(base, Oxy) and base is not Oxy)
    return name in ToolOptions.__annotations__ or any(
        name in inspect.signature(base).parameters for base in bases
    )
