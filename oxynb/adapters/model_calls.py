"""Another framework's call to a model, shown as a request and a reply like ours."""

from __future__ import annotations

import re
import uuid
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from oxynb.adapters.calls import ForeignCall, Original, steady
from oxynb.adapters.forms.form import Group, Json, Message, calls_in
from oxynb.adapters.watch import Place
from oxynb.base.errors import InvalidValue
from oxynb.llms.base import LLM
from oxynb.llms.content import parse_arguments
from oxynb.records.messages import (
    LLMRequest,
    Reply,
    ToolCall,
    canonical_json,
    digest,
    freeze,
    text_of,
)
from oxynb.records.node import UNKNOWN_SERVER
from oxynb.records.snapshots import snapshot
from oxynb.records.values import plain
from oxynb.runtime.context import Context
from oxynb.runtime.handover import Ended, Turn, output_may_change

NATIVE = "native"  # in a reply's state: all that the framework had of it, as JSON data


class ForeignModel(ForeignCall, LLM):
    """A subclass turns its framework's messages into chat messages, and back."""

    def __init__(
        self,
        place: Place,
        original: Original,
        *,
        model: str,
        server: str | None,
        groups: list[Group],
        instructions: str = "",
        tools: Iterable[Json] = (),
        schema: Any = None,
        settings: Mapping[str, Any],
    ) -> None:
        self.groups, self.instructions = groups, instructions
        messages = [{"role": "system", "content": instructions}] if instructions else []
        messages += [message for group in groups for message in group.chat]
        given = as_data({name: value for name, value in settings.items() if value is not None})
        request = LLMRequest(
            place.shared(messages), tuple(map(freeze, tools)), freeze(schema), freeze(given)
        )
        super().__init__(place, model, request, original)
        self.model, self.server = model, server or UNKNOWN_SERVER

    # For a subclass to write.

    def from_chat(self, message: Message) -> list[Any]:
        raise NotImplementedError

    def edited(self, instructions: str, history: list[Any], settings: Json) -> Original:
        """The call, with these in the framework's form. `settings` are those that changed."""
        raise NotImplementedError

    def reply_of(self, native: Any) -> tuple[Reply, Any]:
        """With the JSON data from which `revived` can make it again."""
        raise NotImplementedError

    def revived(self, data: Any) -> Any:
        raise NotImplementedError

    def rewritten(self, reply: Reply, native: Any | None) -> Any:
        """One that says this, and is like `native` in all else."""
        raise NotImplementedError

    # The request.

    def inside(self, turn: Turn) -> Place:
        self.may_change = output_may_change(turn.ctx)
        return super().inside(turn)

    def make(self, input: LLMRequest) -> Any:
        return self.as_asked(input)()

    def as_asked(self, request: LLMRequest) -> Original:
        if request is self.input:
            return self.original
        messages, instructions = request.messages.as_list(), ""
        if self.takes_as_instructions(messages[0]):
            instructions = text_of(messages.pop(0))
        before = self.input.settings
        changed = {k: v for k, v in plain(request.settings).items() if before.get(k) != v}
        removed = dict.fromkeys(before.keys() - request.settings.keys())
        return self.edited(instructions, self._history(messages), changed | removed)

    def takes_as_instructions(self, first: Message) -> bool:
        return bool(self.instructions) and first["role"] == "system"

    def _history(self, messages: Sequence[Message]) -> list[Any]:
        """What an edit left alone stays the framework's own, with all that we do not show."""
        unused, history, at = list(self.groups), list[Any](), 0
        while at < len(messages):
            same = (g for g in unused if g.chat and g.chat == messages[at : at + len(g.chat)])
            if group := next(same, None):
                unused.remove(group)
            history += group.native if group else self.from_chat(plain(messages[at]))
            at += len(group.chat) if group else 1
        return history

    def validate_input(self, input: LLMRequest) -> LLMRequest:
        given = self.input
        if (input.tools, input.output_schema) != (given.tools, given.output_schema):
            raise InvalidValue(
                "The tools and the schema of this request are its framework's own. "
                "Edit its messages or its settings."
            )
        return input

    def identity(self) -> Any:
        return [type(self).__name__, self.model, self.server]

    def cache_key(self, input: LLMRequest) -> str:
        return digest(canonical_json([self.identity(), _whole(input)]))

    def replay_key(self, given: Any) -> str:
        # A tool that is not watched runs again in a fork, and may give another result.
        said = (m for m in given.messages if m["role"] in ("user", "assistant", "tool"))
        turns = ["tool" if message["role"] == "tool" else _gist(message) for message in said]
        return digest(steady(canonical_json(turns)))

    def replay_hint(self, given: Any) -> str:
        # Parallel branches may differ only in their prompts, and come in another order.
        return digest(steady(canonical_json(_whole(given))))

    # The reply.

    async def execute(self, ctx: Context, input: Any) -> Any:
        reply = await super().execute(ctx, input)
        ctx.record.usage += reply.usage
        return reply

    def read(self, native: Any) -> Reply:
        try:
            reply, data = self.reply_of(native)
        except Exception as error:  # the framework may yet make sense of it
            self.place.ctx.warn(f"A reply of {self.name!r} could not be read: {error}")
            return Reply("(a reply that could not be read)")
        return reply.changed(state={NATIVE: data})

    def is_as_made(self, ended: Ended) -> bool:
        return self._made is not None and _say_the_same(self._made[0], ended.output)

    def write(self, output: Any) -> Any:
        reply = self.validate_output(output)
        native = self.revived(plain(reply.state[NATIVE])) if NATIVE in reply.state else None
        if native is not None and _say_the_same(self.reply_of(native)[0], reply):
            return native
        return self.rewritten(reply, native)

    def validate_output(self, output: Any) -> Reply:
        reply = super().validate_output(output)
        if all(call.id for call in reply.tool_calls):
            return reply
        calls = [c if c.id else ToolCall(c.name, c.arguments, _new_id()) for c in reply.tool_calls]
        return reply.changed(tool_calls=calls)

    def check(self, ended: Ended) -> None:
        self.place.watch.saw_a_model = True
        super().check(ended)
        assert ended.node is not None
        if isinstance(reply := ended.output, Reply):
            self.place.heard(reply, ended.strands, self.own_strand)
        if ended.node.reused and _results(ended.node.given) != _results(snapshot(self.input)):
            self.place.ctx.warn(
                f"The reply of node {ended.node.number} was reused, though a result in its request "
                "differs from the first run's. A tool that is not watched may have run again."
            )


def as_data(value: Any) -> Any:
    return to_jsonable_python(value, fallback=_name_of, bytes_mode="base64", inf_nan_mode="strings")


def _name_of(value: Any) -> str:
    return f"<{getattr(value, '__name__', type(value).__name__)}>"


def _say_the_same(reply: Reply, other: Any) -> bool:
    return isinstance(other, Reply) and reply == other and reply.tool_calls == other.tool_calls


def _new_id() -> str:
    return f"call_{uuid.uuid4().hex[:24]}"


def _whole(request: LLMRequest) -> Any:
    messages = list(map(_gist, request.messages))
    return [messages, request.tools, request.output_schema, request.settings]


def _gist(message: Message) -> Any:
    """What it says, without its ids or the spacing of its JSON."""
    calls = [[call.name, parse_arguments(str(call.arguments))] for call in calls_in(message)]
    content = message.get("content")
    parts = [p for p in content if "text" not in p] if isinstance(content, list) else []
    return [message["role"], message.get("name"), text_of(message), parts, calls]


def _results(request: LLMRequest) -> list[str]:
    return [steady(text_of(message)) for message in request.messages if message["role"] == "tool"]


def server_of(model: Any, *clients: str) -> str | None:
    """The URL of the first of these attributes that is a client."""
    urls = (getattr(getattr(model, name, None), "base_url", None) for name in clients)
    return next((without_login(str(url)) for url in urls if url), None)


def without_login(url: str) -> str:
    return re.sub(r"//[^/]*@", "//", url).rstrip("/")
