"""A call that another framework is about to make, taken through the pipeline."""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from oxynb.adapters.failures import exception_for, without_traceback
from oxynb.adapters.watch import Place
from oxynb.base import strands
from oxynb.base.errors import CallError, Failure, InvalidValue, LimitError
from oxynb.base.schemas import first_problem
from oxynb.base.strands import Strand
from oxynb.records.snapshots import has_changed, snapshot
from oxynb.runtime.context import Context
from oxynb.runtime.handover import Ended, Handover, Turn
from oxynb.runtime.oxy import Oxy

_NEW_EACH_TIME = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{32}\b"
    r"|\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?"
)


def steady(text: str) -> str:
    """Without the ids and timestamps that would keep a fork from knowing a call again."""
    return _NEW_EACH_TIME.sub("…", text)


def is_same(left: Any, right: Any) -> bool:
    try:
        return left is right or bool(left == right)
    except Exception:  # as arrays raise, when asked for one truth value
        return False


@dataclasses.dataclass(slots=True)
class Original:
    """The framework's own function, with what it was given."""

    function: Callable[..., Any]
    instance: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def __call__(self) -> Any:
        return self.function(*self.args, **self.kwargs)

    def argument(self, position: int, name: str, default: Any = None) -> Any:
        return self.args[position] if position < len(self.args) else self.kwargs.get(name, default)

    def replacing(self, position: int, name: str, value: Any) -> Original:
        if position >= len(self.args):
            return self.given(**{name: value})
        args = (*self.args[:position], value, *self.args[position + 1 :])
        return dataclasses.replace(self, args=args)

    def given(self, /, **more: Any) -> Original:
        return dataclasses.replace(self, kwargs=self.kwargs | more)


class ForeignCall(Oxy):
    """A component that lasts for one call. A subclass says how its framework's values look."""

    def __init__(self, place: Place, name: str, input: Any, original: Original) -> None:
        super().__init__(name)
        self.place, self.input, self.original = place, input, original
        self.own_strand: Strand = ()
        self._made: tuple[Any, Any] | None = None  # the last turn's output, and what it came from

    def make(self, input: Any) -> Any:
        """Do the real work, with an input that may have been edited. Async work is returned."""
        return self.original()

    def read(self, native: Any) -> Any:
        """The node's output, from what the framework returned."""
        return native

    def write(self, output: Any) -> Any:
        """What the framework would have returned, from an output that was edited or replayed."""
        return output

    async def execute(self, ctx: Context, input: Any) -> Any:
        return await self.handover.work(ctx, input)

    # The two ways to make it. Streams and agents take the same steps, spread over time.

    def call(self) -> Any:
        with self.opened():
            while isinstance(news := self.handover.next(), Turn):
                try:
                    with self.inside(news).entered():
                        self.succeed(self.make(news.input))
                except Exception as error:
                    self.fail(error)
        return self.outcome(news)

    async def acall(self) -> Any:
        with self.opened():
            while isinstance(news := await self.handover.anext(), Turn):
                try:
                    with self.inside(news).entered():
                        self.succeed(await self.make(news.input))
                except Exception as error:
                    self.fail(error)
        return self.outcome(news)

    def open(self) -> None:
        if self.place.watch.is_stopped:
            raise asyncio.CancelledError
        self.handover, self.own_strand = Handover(self.place.ctx, self), self.strand()
        self.handover.start(self.input, self.own_strand)

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        self.open()
        try:
            yield
        except BaseException:
            self.handover.abandon()
            raise

    def strand(self) -> Strand:
        return strands.current()

    def inside(self, turn: Turn) -> Place:
        return Place(self.place.watch, turn.ctx)

    def succeed(self, native: Any) -> None:
        self._made = self.read(native), native
        self.handover.give(self._made[0])

    def fail(self, error: Exception) -> None:
        self.handover.give(None, self.place.watch.traced(error))

    def is_as_made(self, ended: Ended) -> bool:
        return self._made is not None and ended.output is self._made[0]

    def outcome(self, ended: Ended) -> Any:
        """What the framework gets: the very object that it made, unless that was replaced."""
        if ended.node is None and self._made and self.place.watch.is_left_running:
            return self._made[1]
        self.check(ended)
        return self._made[1] if self._made and self.is_as_made(ended) else self.write(ended.output)

    def check(self, ended: Ended) -> None:
        watch = self.place.watch
        if ended.node is None or watch.is_stopped:
            raise asyncio.CancelledError
        if (failure := ended.node.error) is None:
            return
        error = ended.exception
        if error is None or isinstance(error, CallError):
            error = watch.untraced(failure) or self.exception_for(failure)
        elif isinstance(error, Exception):
            failure.raised = without_traceback(error)
        if failure.type == LimitError.__name__:
            watch.limit = failure
        watch.raised.append((error, failure))
        raise error

    def exception_for(self, failure: Failure) -> Exception:
        """For a failure that was replayed, or that a person supplied."""
        return exception_for(failure)


class ForeignTool(ForeignCall):
    """Its input is a dict of arguments, as its model gave them."""

    kind = "tool"
    context: Any = None  # the user's object that it is given besides, and may keep its state in

    def __init__(
        self, place: Place, name: str, arguments: Any, original: Original, call_id: str = ""
    ) -> None:
        super().__init__(place, name, arguments, original)
        self.call_id, self.repeatable = call_id, name in place.watch.repeatable

    def strand(self) -> Strand:
        return self.place.strand_for(self.name, self.input, self.call_id) or super().strand()

    def inside(self, turn: Turn) -> Place:
        self._node, self._before = turn.ctx.record, snapshot(_state_of(self.context))
        return super().inside(turn)

    def succeed(self, native: Any) -> None:
        # Its record would not bring that change back, so a fork must ask.
        self._node.mutates = has_changed(_state_of(self.context), self._before)
        super().succeed(native)

    def validate_input(self, input: Any) -> Any:
        if isinstance(self.input, Mapping) and not isinstance(input, Mapping):
            raise InvalidValue(f'{self.name!r} takes named arguments, such as {{"name": 1}}.')
        if is_same(input, self.input):  # an aspect may give a copy
            return self.input
        self.check_edit(input)
        return input

    def check_edit(self, arguments: Any) -> None:
        if isinstance(arguments, Mapping) and (problem := first_problem(self.schema(), arguments)):
            where = "".join(f"{part}: " for part in problem.path)
            raise InvalidValue(f"Invalid arguments for {self.name!r}: {where}{problem.message}.")

    def schema(self) -> Mapping[str, Any]:
        return {}

    def replay_key(self, given: Any) -> str:
        return steady(super().replay_key(given))


def _state_of(context: Any) -> Any:
    has_own = hasattr(context, "__dict__") and not isinstance(context, (dict, list, type))
    return vars(context) if has_own else context
