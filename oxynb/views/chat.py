"""A conversation with one component, in a widget."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from oxynb.core.breakpoints import Breakpoint
from oxynb.core.mas import MAS
from oxynb.core.run import Run
from oxynb.views import display
from oxynb.views.rows import readable
from oxynb.views.requests import request
from oxynb.views.service import Service


class Chat(Service):
    """Each message is one run, and all share a session. `runs_made` lists them."""

    def __init__(
        self, mas: MAS, name: str, session: str | None, breakpoints: Iterable[str | Breakpoint]
    ) -> None:
        super().__init__(mas, mas.bank)
        mas._definitions().check(name)
        self._mas, self.name = mas, name
        self.session = session or f"chat-{os.urandom(4).hex()}"
        self._breakpoints = Breakpoint.read_all(breakpoints, mas._definitions())
        self.runs_made: list[Run] = []

    @request
    def say(self, text: str) -> str:
        run = self._mas.start(self.name, text, session=self.session, breakpoints=self._breakpoints)
        self.runs_made.append(run)
        return self.watch(run).run.id

    @request
    def history(self) -> list[dict[str, Any]]:
        return [
            {"run": self.watch(run).run.id, "text": readable(run.input)} for run in self.runs_made
        ]

    def _ipython_display_(self) -> None:
        fallback = f"A chat with {self.name}. Run the cell to talk."
        display.show(self, display.text_bundle(fallback), mode="chat", name=self.name)


def chat(
    mas: MAS,
    name: str,
    *,
    session: str | None = None,
    breakpoints: Iterable[str | Breakpoint] = (),
) -> Chat:
    """A chat with a component. Display it to talk."""
    return Chat(mas, name, session, breakpoints)
