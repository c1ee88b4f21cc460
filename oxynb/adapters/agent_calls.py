"""One of another framework's agents, as the node that its calls go under."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Iterator, Sequence
from typing import Any

from oxynb.adapters.calls import ForeignCall, is_same, steady
from oxynb.adapters.watch import Place
from oxynb.base import threads
from oxynb.base.errors import InvalidValue
from oxynb.runtime.handover import Ended, Turn

_END: Any = object()


class ForeignAgent(ForeignCall):
    """It may span a block, a stream or several turns, so it is begun and ended in two steps."""

    kind = "agent"
    always_runs = True
    answer: Any = None  # its node's output. Without one, that is what its model last said.
    _shown: Sequence[Any] = ()

    def is_failure(self, error: Exception) -> bool:
        """A framework may also raise to steer."""
        return True

    def saw(self, piece: Any) -> None:
        """A piece of its stream."""

    def begin(self) -> Place:
        with self.opened():
            return self._begun(self.handover.next())

    async def abegin(self) -> Place:
        with self.opened():
            return self._begun(await self.handover.anext())

    def end(self, error: BaseException | None = None) -> None:
        if self._give(error) and not threads.on_loop():  # where Python may collect a stream
            while isinstance(news := self.handover.next(), Turn):
                self._refuse_retry()
            self._ended(news)

    async def aend(self, error: BaseException | None = None) -> None:
        if self._give(error):
            while isinstance(news := await self.handover.anext(), Turn):
                self._refuse_retry()
            self._ended(news)

    @contextlib.contextmanager
    def running(self) -> Iterator[Place]:
        inside = self.begin()
        try:
            yield inside
        except BaseException as error:
            self.end(error)
            raise
        self.end()

    @contextlib.asynccontextmanager
    async def arunning(self) -> AsyncIterator[Place]:
        inside = await self.abegin()
        try:
            yield inside
        except BaseException as error:
            await self.aend(error)
            raise
        await self.aend()

    def stream(self) -> Generator[Any]:
        """Its caller's own code, between two pieces, is not inside it."""
        with self.running() as inside:
            source = self.original()
            try:
                while True:
                    with inside.entered():
                        piece = next(source, _END)
                    if piece is _END:
                        return
                    self.saw(piece)
                    yield piece
            finally:
                with inside.entered():
                    source.close()

    async def astream(self) -> AsyncGenerator[Any]:
        async with self.arunning() as inside:
            source = self.original()
            try:
                while True:
                    with inside.entered():
                        piece = await anext(source, _END)
                    if piece is _END:
                        return
                    self.saw(piece)
                    yield piece
            finally:
                with inside.entered():
                    await source.aclose()

    def _begun(self, news: Turn | Ended) -> Place:
        if isinstance(news, Ended):
            self.check(news)
            raise self._refusal()
        if news.ctx.record.input_edited:  # by a fork
            self.fail(refusal := self._refusal())
            raise refusal
        self._inside = self.inside(news)
        self.place.watch.at_the_end[self.handover] = self._give
        return self._inside

    def _give(self, error: BaseException | None = None) -> bool:
        """Whether its end is to be waited for."""
        if self.place.watch.at_the_end.pop(self.handover, None) is None:
            return False
        if isinstance(error, Exception) and self.is_failure(error):
            self.fail(error)
        elif error is None or isinstance(error, (Exception, GeneratorExit)):
            said = self._inside.last_reply
            self.place.last_reply = said or self.place.last_reply
            self.succeed(str(said) if self.answer is None and said else self.answer)
        else:
            self.handover.abandon()
            return False
        return True

    def _refuse_retry(self) -> None:
        self.fail(InvalidValue(f"{self.name!r} cannot be tried again in its place. Fork at it."))

    def _ended(self, ended: Ended) -> None:
        self.check(ended)
        if not (self._made and is_same(ended.output, self._made[0])):
            self.place.ctx.warn(str(self._refusal()))

    def _refusal(self) -> InvalidValue:
        return InvalidValue(
            f"The input and output of {self.name!r} are its framework's own, and cannot be "
            "replaced. Edit one of its model or tool calls."
        )

    def validate_input(self, input: Any) -> Any:
        # What an aspect makes of it comes first, and is only for show. A person's edit comes later.
        self._shown = self._shown or [input]
        if not is_same(input, self._shown[0]):
            raise self._refusal()
        return input

    def validate_output(self, output: Any) -> Any:
        raise self._refusal()

    def replay_key(self, given: Any) -> str:
        return steady(super().replay_key(given))
