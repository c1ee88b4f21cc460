"""Keeping a request within a model's context window, and saying what was left out."""

from __future__ import annotations

import dataclasses
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from oxynb.base.errors import ModelError
from oxynb.records.messages import LLMRequest, Messages, Reply, images_of, text_of
from oxynb.records.snapshots import snapshot
from oxynb.records.tokens import estimate, tokens_in, without_oldest
from oxynb.records.values import excerpt, to_json
from oxynb.runtime.context import Context

Message = Mapping[str, Any]

SMALLEST_WINDOW = 2_048  # of any server in use
FORMAT_TOKENS = 250  # for the words in which tools or a schema are put to a model
FAIR_SAMPLE = 300  # tokens; in a shorter request, the chat template would skew the count
SHORTEST_RESULT = 200  # characters
ATTEMPTS = 5


class Overflow(ModelError):
    """A request did not fit. `window` is in tokens, if the server said."""

    def __init__(self, message: str, window: int | None = None) -> None:
        super().__init__(message)
        self.window = window


class Window:
    """What is known of one model's window, and of how its tokens compare with our estimate."""

    def __init__(self, size: int | None, advice: str) -> None:
        self.size, self._advice = size, advice
        self.ratio = 1.0

    def tokens(self, request: LLMRequest) -> int:
        return round(self.ratio * (estimate(request.messages) + _beside_messages(request)))

    def counted(self, ctx: Context, sent: LLMRequest, tokens: int) -> None:
        """Learn from the server's own count of a request."""
        guess = estimate(sent.messages) + (tokens_in(to_json(sent.tools)) if sent.tools else 0)
        if not tokens or guess < FAIR_SAMPLE or any(map(images_of, sent.messages)):
            return
        expected = round(guess * self.ratio)
        if tokens >= expected / 2:
            self.ratio = tokens / guess
        elif expected > SMALLEST_WINDOW:
            ctx.note(
                remark := f"About {expected:,} tokens were sent, but the server counted "
                f"{tokens:,}. It has probably dropped some of the input. {self._advice}"
            )
            ctx.warn(remark)

    async def ask(
        self,
        ctx: Context,
        request: LLMRequest,
        reply_tokens: int | None,
        send: Callable[[LLMRequest], Awaitable[Reply]],
    ) -> Reply:
        """Send as much of a request as fits. If the server still finds it too long, send less."""
        node, attempts = ctx.record, 0
        while True:
            fitted, notes = self._fit(request, reply_tokens)
            if fitted is not node.input:  # the debugger shows what the model got
                node.input = snapshot(fitted)
            tokens = self.tokens(fitted) if self.size else 0
            if self.size and tokens > self.size:
                raise ModelError(
                    f"The prompt, the tools and the latest request take about {tokens:,} tokens, "
                    f"and the model's window is {self.size:,}. Shorten them. {self._advice}"
                )
            try:
                return await send(fitted)
            except Overflow as overflow:
                if (attempts := attempts + 1) == ATTEMPTS:
                    raise
                notes = []
                self._overflowed(fitted, overflow.window)
                ctx.restart_stream()
            finally:
                for note in notes:
                    ctx.note(note)

    def _overflowed(self, sent: LLMRequest, window: int | None) -> None:
        tokens = self.tokens(sent)
        self.size = window or tokens * 3 // 4
        if tokens <= self.size:  # so the estimate was too low
            self.ratio *= 1.1 * self.size / max(tokens, 1)

    def _fit(self, request: LLMRequest, reply_tokens: int | None) -> tuple[LLMRequest, list[str]]:
        if self.size is None:
            return request, []
        for_reply = min(reply_tokens or self.size // 8, self.size // 4)
        room = int((self.size - for_reply) / self.ratio) - _beside_messages(request)
        if (excess := estimate(request.messages) - room) <= 0:
            return request, []
        # Cutting in large steps lets the next turns share a start, which the server has cached.
        step = max(self.size // 4, 1)
        kept, dropped = without_oldest(request.messages[:], -(-excess // step) * step)
        kept, cut = _with_results_cut(kept, estimate(kept) - room)
        reason = f"to fit the model's window of {self.size:,} tokens"
        notes = [f"{cut:,} characters of the latest results were left out, {reason}."] * bool(cut)
        if dropped:
            first, last = (excerpt(text_of(dropped[end]), 40) for end in (0, -1))
            notes.append(
                f"{len(dropped)} older messages were left out, {reason}: from “{first}” to "
                f"“{last}”. An agent with --summarise keeps a summary of its old turns."
            )
        return dataclasses.replace(request, messages=Messages(kept)), notes


def _beside_messages(request: LLMRequest) -> int:
    if not (request.tools or request.output_schema):
        return 0
    return FORMAT_TOKENS + tokens_in(to_json([request.tools, request.output_schema]))


def truncated(text: str, length: int) -> str:
    note = f"[truncated: these are the first {length:,} of {len(text):,} characters]"
    return f"{text[:length]}\n{note}"


def _with_results_cut(messages: list[Message], excess: int) -> tuple[list[Message], int]:
    """Each long result loses the same share of its end. Also gives the characters lost."""
    long = [m for m in messages if m["role"] == "tool" and len(text_of(m)) > SHORTEST_RESULT]
    if excess <= 0 or not long:
        return messages, 0
    share, lost, kept = 0.95 * (1 - excess / estimate(long)), 0, []
    for message in messages:
        if message in long:
            text = text_of(message)
            length = max(SHORTEST_RESULT, int(len(text) * share))
            lost += len(text) - length
            message = {**message, "content": truncated(text, length)}
        kept.append(message)
    return kept, lost
