"""One call's part in its session's conversation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from oxynb.records.messages import Messages
from oxynb.records.node import CONVERSATION, Change
from oxynb.records.snapshots import snapshot
from oxynb.runtime.call_scopes import scopes_of
from oxynb.runtime.frame import Frame

Turns = Sequence[Mapping[str, Any]]


class Conversation:
    """Each component has a conversation of its own in a session."""

    def __init__(self, frame: Frame) -> None:
        path = frame.namespace.path
        self._speaker = f"{path}/{frame.oxy.name}" if path else frame.oxy.name
        # As it stood when the call was made, so that parallel calls do not hear each other.
        self.history: Messages | None = frame.execution.stores[CONVERSATION].values.get(
            self._speaker
        )
        self._opening: Turns = ()  # turns that the caller gave, with which a session begins
        self._added: Turns = ()
        self._answers_in_text = True

    def continue_from(self, earlier: Messages) -> None:
        self._opening = self._opening if self.history else earlier
        self.history = earlier

    def remember(self, turns: Turns, *, typed: bool) -> None:
        self._added, self._answers_in_text = [*self._opening, *turns], not typed

    def commit(self, frame: Frame) -> None:
        """Add the call's turns, with the answer as its caller got it, after any aspect or edit."""
        if not self._added or frame.execution.run.session is None:
            return
        *turns, answer = self._added
        if isinstance(frame.output, str) and self._answers_in_text:
            answer = {**answer, "content": str(frame.output)}
        added, path = Messages([*turns, answer]), (self._speaker,)
        change = Change(0, CONVERSATION, "extend", path, None)
        frame.execution.stores[CONVERSATION].apply(change, added)
        scopes_of(frame).record(CONVERSATION, "extend", path, snapshot(added))


def conversation_of(frame: Frame) -> Conversation:
    if frame.conversation is None:
        frame.conversation = Conversation(frame)
    return frame.conversation
