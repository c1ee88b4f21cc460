"""The protocols by name."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from oxynb.llms.protocols.asking import Asking
from oxynb.llms.protocols.chat import ChatReader, chat_request
from oxynb.llms.protocols.messages import MessagesReader, messages_request
from oxynb.llms.protocols.reading import Reader
from oxynb.llms.protocols.responses import ResponsesReader, responses_request


class Protocol(NamedTuple):
    title: str
    path: str
    write: Callable[[Asking], dict[str, Any]]
    reader: type[Reader]


PROTOCOLS = {
    "chat": Protocol("chat completions", "/chat/completions", chat_request, ChatReader),
    "responses": Protocol("Responses", "/responses", responses_request, ResponsesReader),
    "messages": Protocol("Messages", "/messages", messages_request, MessagesReader),
}

# A definition that has one of these settings stays on chat completions, unless it names an api.
CHAT_SETTINGS = frozenset(
    {"seed", "stop", "n", "frequency_penalty", "presence_penalty", "logit_bias", "logprobs"}
    | {"audio", "modalities", "prediction", "web_search_options"}
)
