"""A model's reply that its framework takes piece by piece.

Pieces pass straight through, unless someone may yet change the reply. Then they are held back.
"""

from __future__ import annotations

import contextlib
from collections.abc import AsyncGenerator, Generator, Iterable
from typing import Any

from oxynb.adapters.model_calls import ForeignModel
from oxynb.base import threads
from oxynb.runtime.handover import Ended, Turn

BEGUN: Any = object()  # comes before the first piece, once the request has been taken
_END: Any = object()


class StreamedModel(ForeignModel):
    """When it is streamed, `make` gives an iterable of pieces."""

    is_live = False
    _has_begun = False

    def text_in(self, piece: Any) -> str:
        return ""

    def join(self, pieces: list[Any]) -> Any:
        """The framework's whole reply."""
        raise NotImplementedError

    def split(self, native: Any) -> Iterable[Any]:
        raise NotImplementedError

    def held_back(self, pieces: list[Any], native: Any) -> Iterable[Any]:
        """For a reply that nobody changed after all."""
        return pieces

    def stream(self) -> Generator[Any]:
        with contextlib.closing(self.pieces()) as pieces:
            yield from (piece for piece in pieces if piece is not BEGUN)

    async def astream(self) -> AsyncGenerator[Any]:
        async with contextlib.aclosing(self.apieces()) as pieces:
            async for piece in pieces:
                if piece is not BEGUN:
                    yield piece

    def pieces(self) -> Generator[Any]:
        with self.opened():
            while isinstance(news := self.handover.next(), Turn):
                inside, source = self._begin(news), None
                try:
                    with inside():
                        source = iter(self.make(news.input))
                    yield from self._announce()
                    while True:
                        with inside():
                            piece = next(source, _END)
                        if piece is _END:
                            break
                        yield from self._take(piece)
                    self._finish()
                except GeneratorExit:
                    if self._cut_short() and not threads.on_loop():  # where Python may collect it
                        self.handover.next()
                    raise
                except Exception as error:
                    self._finish(error)
                finally:
                    getattr(source, "close", int)()
        yield from self._rest(news)

    async def apieces(self) -> AsyncGenerator[Any]:
        with self.opened():
            while isinstance(news := await self.handover.anext(), Turn):
                inside, source = self._begin(news), None
                try:
                    with inside():
                        source = await self.amake(news.input)
                    for each in self._announce():
                        yield each
                    while True:
                        with inside():
                            piece = await anext(source, _END)
                        if piece is _END:
                            break
                        for each in self._take(piece):
                            yield each
                    self._finish()
                except GeneratorExit:
                    if self._cut_short():
                        await self.handover.anext()
                    raise
                except Exception as error:
                    self._finish(error)
                finally:
                    if hasattr(source, "aclose"):
                        await source.aclose()  # type: ignore[union-attr]
        for each in self._rest(news):
            yield each

    async def amake(self, input: Any) -> Any:
        return aiter(self.make(input))

    def _begin(self, turn: Turn) -> Any:
        self._ctx, self._pieces, inside = turn.ctx, list[Any](), self.inside(turn)
        self.is_live = not (self._has_begun or self.may_change)
        self.place.watch.at_the_end[self.handover] = self._cut_short
        return inside.entered

    def _announce(self) -> list[Any]:
        self._has_begun |= self.is_live
        return [BEGUN] if self.is_live else []

    def _take(self, piece: Any) -> list[Any]:
        self._pieces.append(piece)
        with contextlib.suppress(Exception):  # it is only for show
            if text := self.text_in(piece):
                threads.post(threads.loop(), self._ctx.stream, text)
        return [piece] if self.is_live else []

    def _finish(self, error: Exception | None = None) -> bool:
        """End this turn, unless that has been done."""
        if self.place.watch.at_the_end.pop(self.handover, None) is None:
            return False
        try:
            self.fail(error) if error else self.succeed(self.join(self._pieces))
        except Exception as problem:
            self.fail(problem)
        return True

    def _cut_short(self) -> bool:
        if self.handover in self.place.watch.at_the_end:
            note = "Its caller did not read it to the end."
            threads.post(threads.loop(), self._ctx.note, note)
        return self._finish()

    def _rest(self, ended: Ended) -> list[Any]:
        if self.place.watch.is_left_running and self.is_live:
            return []
        native = self.outcome(ended)
        if not self._has_begun:
            is_same = self.is_as_made(ended)
            return [
                BEGUN,
                *(self.held_back(self._pieces, native) if is_same else self.split(native)),
            ]
        if not (self.is_live and self.is_as_made(ended)):
            self.place.ctx.warn(
                f"The reply of {self.name!r} was changed after it had been streamed, so its caller "
                "has the first one. Fork there to go on with the new one."
            )
        return []
