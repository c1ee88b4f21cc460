"""What all models share."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from oxynb.base.errors import InvalidValue
from oxynb.base.errors import ModelError as ModelError  # where exported modules may import it
from oxynb.records.for_model import content_for_model
from oxynb.records.images import Image, is_picture
from oxynb.records.messages import (
    CAVEAT,
    NO_USAGE,
    ROLES,
    LLMRequest,
    Messages,
    Reply,
    ToolCall,
    canonical_json,
    digest,
    freeze,
)
from oxynb.records.snapshots import snapshot
from oxynb.records.values import excerpt
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Oxy


class LLM(Oxy):
    """A model. Subclass it and write `complete`."""

    kind = "llm"
    fatal = True
    is_small = False  # if so, a step agent puts each step to it as one plain question
    why_uncached = (
        "its class does not say what sets it apart from another model of that name. Give it an "
        "identity() method that returns, say, the path of its weights."
    )

    async def complete(self, ctx: Context, request: LLMRequest) -> Any:
        """Reply to the `request` with text, a `ToolCall`, a list of them, or a `Reply`.

        `ctx` is this call's `Context`, through which text can be streamed as it comes.
        """
        raise NotImplementedError(f"{type(self).__name__} must define `async def complete`.")

    def identity(self) -> Any:
        """The settings, besides the request, that decide the reply. Define it to allow caching."""
        return [type(self).__name__, self.name]

    def _states_identity(self) -> bool:
        # A name alone would give one model's replies to the next that is defined under it.
        return type(self).identity is not LLM.identity

    async def context_window(self) -> int | None:
        """How many tokens a request and its reply may take together, if that is known."""
        return None

    async def execute(self, ctx: Context, input: LLMRequest) -> Reply:
        reply = self.validate_output(await self.complete(ctx, input))
        if reply.usage is not NO_USAGE:
            ctx.record.usage += reply.usage
        return reply

    def shape_input(self, input: Any) -> LLMRequest:
        if type(input) is LLMRequest and type(input.messages) is Messages:
            return input
        if isinstance(input, LLMRequest):
            input = {field.name: getattr(input, field.name) for field in dataclasses.fields(input)}
        elif isinstance(input, str) or _is_text_and_images(input):
            content = str(input) if isinstance(input, str) else content_for_model(input)
            input = {"messages": [{"role": "user", "content": content}]}
        elif not isinstance(input, Mapping):
            input = {"messages": input}
        messages = input.get("messages")
        if not isinstance(messages, (list, tuple, Messages)) or not messages:
            raise InvalidValue(f"The model {self.name!r} takes text, or a list of messages.")
        for number, message in enumerate(messages, 1):
            if not isinstance(message, (dict, Mapping)) or message.get("role") not in ROLES:
                raise InvalidValue(f"Message {number} needs a role: {', '.join(ROLES)}.")
        return LLMRequest(
            Messages(messages),
            tuple(freeze(input.get("tools") or ())),
            freeze(input.get("output_schema")),
            freeze(input.get("settings") or {}),
        )

    def from_arguments(self, arguments: Mapping[str, Any]) -> Any:
        return arguments if "messages" in arguments else super().from_arguments(arguments)

    def validate_output(self, output: Any) -> Reply:
        if isinstance(output, str):
            return output if isinstance(output, Reply) else Reply(output)
        if isinstance(output, ToolCall):
            return Reply("", (output,))
        if isinstance(output, Mapping) and output.keys() == {"text", "tool_calls"}:
            calls = [
                ToolCall(call["name"], call["arguments"], call.get("id", ""))
                for call in output["tool_calls"]
            ]
            return Reply(output["text"], calls)
        calls = list(output) if isinstance(output, (list, tuple)) else []
        if not calls or not all(isinstance(call, ToolCall) for call in calls):
            raise InvalidValue(
                f"The model {self.name!r} must give text, a ToolCall or a list of them, "
                f"not {excerpt(repr(snapshot(output)), 60)}."
            )
        return Reply("", calls)

    def carry_over(self, edited: Any, original: Any) -> Any:
        # Some servers refuse a turn that comes back without the reasoning that they gave it.
        if isinstance(original, Reply) and not edited.state:
            return edited.changed(state=original.state)
        return edited

    def replay_key(self, given: Any) -> str:
        # The prompt, the tools and the settings may have changed since; the dialogue may not.
        if not isinstance(given, LLMRequest):
            return super().replay_key(given)
        messages = given.messages
        start = 1 if messages and messages[0]["role"] in ("system", "developer") else 0
        return digest(canonical_json(messages[start:]))

    def cache_key(self, input: LLMRequest) -> str | None:
        if not self._states_identity():
            return None
        request = [input.messages.digest(), input.tools, input.output_schema, input.settings]
        return digest(canonical_json([self.identity(), *request]))


def with_caveat(ctx: Context, reply: Reply, remark: str) -> Reply:
    """Warn of what is wrong with a reply, now and whenever the cache gives it again."""
    ctx.note(remark)
    ctx.warn(remark)
    return reply.changed(state=freeze({**reply.state, CAVEAT: remark}))


def _is_text_and_images(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return any(isinstance(item, Image) or is_picture(item) for item in items)
