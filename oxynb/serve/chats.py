"""A client's messages, as the input and the earlier turns of a run."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel
from starlette.requests import Request

from oxynb.base.errors import InvalidValue
from oxynb.records.conversations import read_conversation
from oxynb.records.images import from_url
from oxynb.records.messages import images_of, text_of
from oxynb.records.typed import Declared
from oxynb.records.values import PICTURE
from oxynb.runtime.oxy import Oxy
from oxynb.serve.exchange import Exchange
from oxynb.serve.gateway import Gateway
from oxynb.serve.guard import HANGUP
from oxynb.serve.inputs import input_from_text

Message = Mapping[str, Any]

LONGEST_ID = 200
SESSION_HEADER = "x-session-id"
OPEN_WEBUI_HEADER = "x-openwebui-chat-id"

_OUR_PICTURE = re.compile(r"!\[[^\]]{0,99}\]\(data:image/[^)]*\)")


class ChatRequest(BaseModel):
    """What a request holds in both of OpenAI's protocols."""

    model: str
    stream: bool | None = None
    tools: Any = None
    tool_choice: Any = None


Form = TypeVar("Form", bound=ChatRequest)
_declared = functools.cache(Declared)


async def read_request(gateway: Gateway, request: Request, form: type[Form]) -> tuple[Oxy, Form]:
    """The component that a request is for, and its body."""
    try:
        body = await request.json()
    except (ValueError, RecursionError):
        raise InvalidValue("The request is not JSON.") from None
    asked: Form = _declared(form).validate(body, "request")
    oxy = gateway.find(asked.model)
    # A client's tools are passed over, but one that insists on a call would wait in vain.
    if asked.tools and asked.tool_choice not in (None, "auto", "none"):
        raise InvalidValue("An agent calls only its own tools. Leave out tool_choice.")
    return oxy, asked


def start_turn(
    gateway: Gateway,
    oxy: Oxy,
    messages: Sequence[Message],
    request: Request,
    named: str | None = None,
) -> Exchange:
    """Run the last turn, in the session that is `named`. System messages are left out."""
    answered = {message.get("tool_call_id") for message in messages}
    _, earlier, current = read_conversation([_checked(each, answered) for each in messages])
    text, pictures = text_of(current[0]), images_of(current[0])
    if len(current) > 1:
        if oxy.kind != "agent":
            raise InvalidValue(f"{oxy.name!r} is no agent, so the last message must be the user's.")
        input: Any = current
    elif pictures:
        parts = current[0]["content"]
        input = [from_url(p["image_url"]["url"]) if p in pictures else p["text"] for p in parts]
    else:
        input = input_from_text(oxy, text)
    # Open WebUI sends the whole chat each time, so no turns means that there are none.
    keeps_turns = OPEN_WEBUI_HEADER in request.headers
    given = named or request.headers.get(SESSION_HEADER) or request.headers.get(OPEN_WEBUI_HEADER)
    if given and len(given) > LONGEST_ID:
        raise InvalidValue(f"A session's id may have {LONGEST_ID} characters.")
    history = earlier if earlier or keeps_turns else None  # None leaves it to the session
    session = given and f"client-{given}"
    return gateway.start(oxy, input, request.scope[HANGUP], session=session, history=history)


def _checked(message: Message, answered: set[Any]) -> Message:
    if calls := message.get("tool_calls"):  # a front end may keep a call, and not its result
        message = {**message, "tool_calls": [c for c in calls if str(c.get("id")) in answered]}
    for picture in images_of(message):
        from_url(picture["image_url"]["url"])  # a model's server would fetch any other address
    if message["role"] == "assistant" and "data:image/" in (text := text_of(message)):
        return {**message, "content": _OUR_PICTURE.sub(PICTURE, text)}
    return message
