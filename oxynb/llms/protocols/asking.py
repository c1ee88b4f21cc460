"""What writing a request comes to, in any protocol."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from oxynb.llms import schema_mode
from oxynb.llms.protocols.names import wire_name
from oxynb.llms.protocols.portable import portable
from oxynb.llms.providers import Provider
from oxynb.records.messages import STATE, LLMRequest, images_of, text_of
from oxynb.records.values import to_json

Message = Mapping[str, Any]

_NO_PARAMETERS = {"type": "object", "properties": {}}


@dataclass(frozen=True)
class Asking:
    """A request as chat completions have it, with all that is the same for every protocol done."""

    messages: Sequence[Message]
    functions: Sequence[Message]
    schema: Message | None  # that the server is to hold the reply to
    settings: dict[str, Any]
    provider: Provider
    server: str

    def state_of(self, message: Message) -> Message:
        """What this server, and no other, gave with that turn."""
        state = message.get(STATE, {})
        return state if self.provider.returns_state and state.get("server") == self.server else {}


def asking(
    request: LLMRequest,
    given: Mapping[str, Any],
    provider: Provider,
    server: str,
    *,
    is_prompted: bool,
) -> Asking:
    """With `is_prompted`, the messages already say all that is wanted of the reply."""
    settings, schema = dict(given), request.output_schema
    messages: Sequence[Message] = request.messages.as_list()
    # A grammar alone would not show the model what its choices mean.
    if schema is not None and not is_prompted:
        instruction = f"Give your answer as JSON that fits this schema: {to_json(schema)}"
        messages = schema_mode.with_instruction(messages, instruction)
    if provider.reply_schema not in (("always",) if request.tools else ("always", "alone")):
        schema = None
    if schema is not None and provider.key_variable:  # a local server's grammar reads any
        schema = portable(schema)

    functions = [_function(tool["function"]) for tool in request.tools]
    if not functions:
        settings.pop("tool_choice", None)
        settings.pop("parallel_tool_calls", None)
        if provider.needs_tools and (functions := _functions_used(messages)):
            settings["tool_choice"] = "none"
    elif (wish := _forced(settings.get("tool_choice"))) and not _can_force(provider, settings):
        del settings["tool_choice"]
        messages = schema_mode.with_instruction(messages, f"Reply with a call to {wish}.")
    return Asking(messages, functions, schema, settings, provider, server)


def _function(function: Message) -> Message:
    parameters = portable(function.get("parameters") or _NO_PARAMETERS)
    return {**function, "name": wire_name(function["name"]), "parameters": parameters}


def _functions_used(messages: Sequence[Message]) -> list[Message]:
    names = {c["function"]["name"]: None for m in messages for c in m.get("tool_calls") or ()}
    return [_function({"name": name}) for name in names]


def chosen_tool(choice: Any) -> str | None:
    """The one that a `tool_choice` names, in the form of chat completions."""
    return choice.get("function", {}).get("name") if isinstance(choice, Mapping) else None


def _forced(choice: Any) -> str | None:
    return "one of the tools" if choice == "required" else chosen_tool(choice)


def _can_force(provider: Provider, settings: Mapping[str, Any]) -> bool:
    if provider.forces_calls == "unless it thinks":
        return bool(settings.get("thinking") == {"type": "disabled"})
    return provider.forces_calls == "always"


def with_pictures_apart(messages: Sequence[Message]) -> Iterator[Message]:
    """Few servers take pictures in a tool's result, so they follow in a turn of the user's."""
    pictures: list[Message] = []
    for message in (*messages, None):
        if pictures and (message is None or message["role"] != "tool"):
            lead = {"type": "text", "text": "The pictures from those results:"}
            yield {"role": "user", "content": [lead, *pictures]}
            pictures = []
        if message is None:
            return
        if message["role"] == "tool" and type(message.get("content")) is not str:
            pictures += (own := images_of(message))
            text = text_of(message) or "(See the pictures below.)" * bool(own)
            message = {**message, "content": text}
        yield message


def in_order(message: Message, layout: Sequence[Message]) -> Iterator[tuple[Message, Any]]:
    """A turn's text and calls, among its reasoning, in the order in which its model wrote them.

    In a layout, {"characters": N} and {"call": True} hold their places, since a person may edit
    them. Each entry comes with the text or the call that fills it, or None if it is reasoning.
    """
    text, calls = text_of(message), list(message.get("tool_calls") or ())
    lengths = [entry["characters"] for entry in layout if "characters" in entry]
    if sum(lengths) != len(text):
        lengths = [*[0] * (len(lengths) - 1), len(text)]
    if not any("characters" in entry for entry in layout):
        first_call = next((n for n, entry in enumerate(layout) if "call" in entry), len(layout))
        layout = [*layout[:first_call], {"characters": len(text)}, *layout[first_call:]]
    for entry in layout:
        if "characters" in entry:
            length = lengths.pop(0) if lengths else 0
            part, text = text[:length], text[length:]
            if part.strip():
                yield entry, part
        elif "call" not in entry:
            yield entry, None
        elif calls:
            yield entry, calls.pop(0)
    for call in calls:
        yield {"call": True}, call
