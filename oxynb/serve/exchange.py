"""A run, as the client that waits for it is told of it."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from oxynb.agents.agent import Agent
from oxynb.agents.core import AgentCore
from oxynb.llms.prompted import CUT_OFF
from oxynb.records.messages import CAVEAT, Reply
from oxynb.records.values import as_text
from oxynb.runtime.events import Event
from oxynb.runtime.oxy import Oxy
from oxynb.runtime.run import Run
from oxynb.views.markup import printable
from oxynb.views.pictures import answer_pictures


class Exchange:
    """It lives on the server's event loop, which is not the one that runs share."""

    def __init__(self, run: Run, oxy: Oxy) -> None:
        self.run, self.ended = run, asyncio.Event()
        self._is_typed = isinstance(oxy, AgentCore) and oxy.output is not None
        # The parent of the calls whose streamed text is the answer.
        self._speaker = 0 if isinstance(oxy, Agent) else None
        self._events: asyncio.Queue[list[Event]] = asyncio.Queue()

    @property
    def text(self) -> str:
        """The answer as it was recorded, so with any secret masked."""
        return printable(as_text(self.run.nodes[0].output))

    @property
    def pictures(self) -> list[str]:
        return answer_pictures(self.run)[0]

    @property
    def markdown(self) -> str:
        """For a chat, with the pictures in it."""
        return self.text + self._pictures_in_markdown()

    def _pictures_in_markdown(self) -> str:
        urls, more = answer_pictures(self.run)
        if self._is_typed:  # a program reads that answer
            return ""
        return "".join(f"\n\n![picture]({url})" for url in urls) + (more and f"\n\n{more}")

    @property
    def is_cut(self) -> bool:
        """Whether the answer is a reply that a token limit ended."""
        root, nodes = self.run.nodes[0], reversed(self.run.nodes)
        last = next((node.output for node in nodes if isinstance(node.output, Reply)), Reply())
        return last.state.get(CAVEAT) == CUT_OFF and str(last).strip() in as_text(root.output)

    @property
    def problem(self) -> str | None:
        run = self.run
        if run.status == "done":
            return None
        return printable(
            f"Run {run.id} {f'failed. {run.error}' if run.error else 'was cancelled.'}"
        )

    @property
    def labels(self) -> dict[str, Any]:
        return {"run": self.run.id, "practice_model": self.run.practice}

    def hear(self, events: list[Event]) -> None:
        self._events.put_nowait(list(filter(self._is_answer, events)))

    def end(self) -> None:
        self.ended.set()
        self._events.put_nowait([])

    def _is_answer(self, event: Event) -> bool:
        node = event.node
        is_own = node.parent_number == self._speaker and (node.kind == "llm" or not node.number)
        return event.type == "streamed" and is_own

    async def markdown_pieces(self) -> AsyncIterator[str]:
        async for piece in self.pieces():
            yield piece
        if self.problem is None and (pictures := self._pictures_in_markdown()):
            yield pictures

    async def pieces(self) -> AsyncIterator[str]:
        """Text as it comes, which ends with the whole answer if there is one.

        Before that may come what a model said ahead of a tool call, or in a failed attempt.
        """
        said, turn = "", None
        while not (self.ended.is_set() and self._events.empty()):
            piece = ""
            for event in await self._events.get():
                if event.node is not turn or not event.text:
                    piece, said, turn = piece + "\n\n" * bool(said), "", event.node
                text = printable(event.text if said else event.text.lstrip())
                piece, said = piece + text, said + text
            if piece:
                yield piece
        if self.problem is None:
            answer = self.text
            if said.rstrip() != answer.strip():
                yield answer[len(said) :] if answer.startswith(said) else f"\n\n{answer}"
