"""Old turns as a summary. Writing it is a call of its own, so it is traced, edited and replayed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from oxynb.agents.history import History
from oxynb.records.messages import Messages, text_of
from oxynb.records.tokens import tokens_in
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Oxy

Message = Mapping[str, Any]

HEADING = "What was said earlier in this conversation:"
_REQUEST = (
    "{text}\n\nSummarise the conversation above in a few short lines. Keep every name, number and "
    "decision, and all that the user said about themselves."
)
_SPEAKERS = {"user": "User", "assistant": "Assistant", "tool": "Tool result"}


class Summariser(Oxy):
    fatal = True

    def __init__(self, agent: str, llm: str) -> None:
        super().__init__(f"{agent}.summary", uses=[llm], description="Summarises old turns.")

    async def execute(self, ctx: Context, input: Any) -> str:
        return str(await ctx.call(self.uses[0], _REQUEST.format(text=input))).strip()


class Summary:
    """What stands for the turns that have left the history of one call of an agent."""

    def __init__(self, ctx: Context, writer: Summariser, conversation: Messages) -> None:
        self._ctx, self._name, self._conversation = ctx, writer.name, conversation
        kept = ctx.session.get(self._name) if ctx.run.session is not None else None
        if not kept or conversation.prefix(kept["messages"]).digest() != kept["digest"]:
            kept = {"text": "", "messages": 0}
        self._text, self._covered = kept["text"], kept["messages"]
        self._prompt = ""

    @property
    def uncovered(self) -> Messages:
        return Messages(self._conversation[self._covered :])

    def added_to(self, prompt: str) -> str:
        self._prompt = prompt
        return f"{prompt}\n\n{HEADING}\n{self._text}".strip() if self._text else prompt

    async def take_in(self, dropped: Sequence[Message], history: History) -> None:
        earlier = {id(message) for message in self._conversation}
        own = {id(message) for message in history.own}
        turns = [m for m in dropped if id(m) in earlier or id(m) in own]  # and not examples
        if not turns:
            return
        for part in _parts(turns, history.budget):
            self._text = str(await self._ctx.call(self._name, f"{self._text}\n\n{part}".strip()))
        history.set_prompt(self.added_to(self._prompt))
        self._covered += sum(id(message) in earlier for message in turns)
        if self._covered:
            digest = self._conversation.prefix(self._covered).digest()
            kept = {"text": self._text, "messages": self._covered, "digest": digest}
            self._ctx.session[self._name] = kept


def _parts(messages: Sequence[Message], room: int) -> Iterator[str]:
    lines = []
    for message in messages:
        calls = (call["function"] for call in message.get("tool_calls") or ())
        said = [text_of(message), *(f"{call['name']}({call['arguments']})" for call in calls)]
        lines.append(f"{_SPEAKERS.get(message['role'], 'Note')}: {' '.join(said).strip()}")
    text = "\n".join(lines)
    length = len(text) // (tokens_in(text) // room + 1) + 1
    return (text[start : start + length] for start in range(0, len(text), length))
