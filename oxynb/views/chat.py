"""A conversation with one component, in a widget."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from oxynb.base import registry
from oxynb.base.errors import OxyError
from oxynb.base.secrets import redact, shown_key
from oxynb.records.messages import text_of
from oxynb.records.node import CONVERSATION
from oxynb.runtime.debug.breakpoints import Breakpoint
from oxynb.runtime.events import warn
from oxynb.runtime.mas import MAS
from oxynb.runtime.run import Run
from oxynb.store.catalog import turns
from oxynb.views import saved
from oxynb.views.markup import escape, markdown
from oxynb.views.requests import Json, Payload, request
from oxynb.views.rows import answer_html, readable
from oxynb.views.service import Service

MOST_EARLIER = 50  # turns from before the chat was opened


@dataclass
class Recalled(Payload):
    """What the agent remembers of a turn whose run is not at hand."""

    mine: bool
    text: str
    html: str


@dataclass
class ChatTurn(Payload):
    run: str
    text: str


@dataclass
class ChatHistory(Payload):
    recalled: list[Recalled]
    turns: list[ChatTurn]
    cut: bool


class Chat(Service, registry.HasView):
    """Each message is one run, and all share a session. `runs_made` lists them."""

    def __init__(
        self, mas: MAS, name: str, session: str | None, breakpoints: Iterable[str | Breakpoint]
    ) -> None:
        super().__init__(mas, mas.bank)
        mas.definitions().check(name)
        self._mas, self.name = mas, name
        self.session = session or f"chat-{os.urandom(4).hex()}"
        self._breakpoints = mas.definitions().breakpoints(name, breakpoints)
        self.runs_made: list[Run] = []
        self._turns: list[Run] = []
        self._recalled: list[tuple[str, str]] = []  # who said what, where no run is at hand
        self._is_cut = False
        if session is not None:
            self._look_back(shown_key(str(session)))

    def _look_back(self, session: str) -> None:
        said = self._conversation()
        remembers = self._mas[self.name].kind == "agent"
        if self.bank is not None and (said or not remembers):
            with contextlib.suppress(OxyError):  # the next run's warning tells of a broken bank
                found = turns(self.bank.database, self.name, session, MOST_EARLIER + 1)
                self._is_cut = len(found) > MOST_EARLIER
                for run in found[-MOST_EARLIER:]:
                    if remembers and not run.forked_from and not _had_history(run):
                        # The session was forgotten here, so the agent knows nothing earlier.
                        self._turns = []
                    self._take(run)
        if not self._turns:
            spoken = [m for m in said if m["role"] in ("user", "assistant") and text_of(m)]
            self._recalled = [(m["role"], redact(text_of(m))) for m in spoken[-2 * MOST_EARLIER :]]
            self._is_cut = len(spoken) > len(self._recalled)

    def _take(self, run: Run) -> None:
        """A turn that is carried on moves to the end, which is where the agent has it."""
        self._turns = [*(turn for turn in self._turns if turn.id != run.forked_from), run]

    def _conversation(self) -> Sequence[Any]:
        stores = self._mas.shared.of_session(self._mas.bank, shown_key(str(self.session)))
        return cast(Sequence[Any], stores[CONVERSATION].values.get(self.name, ()))

    @request
    def say(self, text: str) -> str:
        last = next((turn for turn in reversed(self._turns) if turn.status == "done"), None)
        is_forgotten = last is not None and _spoke(last) and not self._conversation()
        run = self._mas.start(self.name, text, session=self.session, breakpoints=self._breakpoints)
        if is_forgotten:
            warn(run, "The session was forgotten, so this turn knows nothing of those above.")
        self.runs_made.append(run)
        self._take(run)
        return self.adopt(run)

    @request
    def fork(self, run: str, number: int | None, edit: Json) -> str:
        branch = super().fork(run, number, edit)
        if number is None and any(turn.id == self._run(branch).forked_from for turn in self._turns):
            self._take(self._run(branch))
        return branch

    @request
    def history(self) -> ChatHistory:
        recalled = [Recalled(role == "user", text, markdown(text)) for role, text in self._recalled]
        turns = [ChatTurn(self.watch(run).run.id, _asked(run)) for run in self._turns]
        return ChatHistory(recalled, turns, self._is_cut)

    def picture(self) -> saved.Bundle:
        session = redact(self.session)
        way_on = f"To go on: %oxy chat {self.name} --session {session}"
        parts = [saved.heading(f"Chat with {self.name}", f"Session {session}. {way_on}")]
        parts += [saved.heading("…", "Earlier turns are not shown.")] * self._is_cut
        for role, text in self._recalled:
            parts.append(saved.heading("You" if role == "user" else self.name, *text.splitlines()))
        for run in list(self._turns):
            parts += [saved.heading("You", *_asked(run).splitlines()), self._answer(run)]
        return saved.joined(*parts)

    def _answer(self, run: Run) -> saved.Bundle:
        who = self.name + " (practice model)" * run.practice
        if run.status != "done":
            return saved.heading(who, f"The run is {run.status}. {run.error or ''}".strip())
        return {
            "text/plain": f"{who}\n{readable(run.nodes[0].output)}",
            "text/html": f"<div><b>{escape(who)}</b>{answer_html(run)}</div>",
        }

    def _ipython_display_(self) -> None:
        registry.find("widget")(self, mode="chat", name=self.name, session=redact(self.session))


def _asked(run: Run) -> str:
    # A run that has just been started has no node yet.
    return readable(run.input) if run.nodes else redact(str(run.originals.input))


def _spoke(run: Run) -> bool:
    return any(change.scope == CONVERSATION for change in run.nodes[0].changes)


def _had_history(run: Run) -> bool:
    return bool(run.nodes and run.starting_scopes.get(CONVERSATION, {}).get(run.name))


def chat(
    mas: MAS,
    name: str,
    *,
    session: str | None = None,
    breakpoints: Iterable[str | Breakpoint] = (),
) -> Chat:
    """A chat widget for the component `name`. Display it to start talking.

    With a `session`, it shows that session's earlier turns. Each turn pauses at `breakpoints`.
    """
    return Chat(mas, name, session, breakpoints)
