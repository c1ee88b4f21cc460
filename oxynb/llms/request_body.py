"""A request, in the form that one provider takes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from oxynb.core.messages import STATE, LLMRequest, digest, images_of, text_of
from oxynb.llms import schema_mode
from oxynb.llms.providers import Provider
from oxynb.llms.tool_names import renamed

Message = Mapping[str, Any]


def request_body(
    request: LLMRequest,
    settings: Mapping[str, Any],
    provider: Provider,
    server: str,
    *,
    is_prompted: bool = False,
) -> dict[str, Any]:
    """With `is_prompted`, the messages already say all that is wanted of the reply."""
    body = dict(settings)
    for name in ("max_tokens", "max_completion_tokens"):
        if name in body:
            body[provider.token_limit] = body.pop(name)
    if body.get("stream") and provider.stream_options:
        body["stream_options"] = {"include_usage": True}

    messages = list(_adapted(request.messages, provider, server))
    schema, native_tools = request.output_schema, bool(request.tools)
    # A grammar alone would not show the model what its choices mean.
    if schema is not None and not is_prompted:
        messages = schema_mode.with_instruction(messages, schema_mode.answer_instruction(schema))
    body["messages"] = messages

    if native_tools:
        body["tools"] = renamed(request.tools)
    else:
        body.pop("tool_choice", None)
        body.pop("parallel_tool_calls", None)
        if provider.needs_tools and (used := _tools_used(messages)):
            body |= {"tools": used, "tool_choice": "none"}
    allowed = ("always",) if native_tools else ("always", "alone")
    if schema is not None and provider.reply_schema in allowed:
        described = {"name": "reply", "schema": schema}
        body["response_format"] = {"type": "json_schema", "json_schema": described}
    return body


def _tools_used(messages: Sequence[Message]) -> list[Message]:
    names = {c["function"]["name"]: None for m in messages for c in m.get("tool_calls") or ()}
    anything = {"type": "object", "properties": {}}
    return [{"type": "function", "function": {"name": n, "parameters": anything}} for n in names]


def _adapted(messages: Sequence[Message], provider: Provider, server: str) -> Iterator[Message]:
    images: list[Message] = []
    last_role = ""
    for message in (*messages, None):
        role = message and message["role"]
        # Few servers take pictures in a tool's result, so they follow in a turn of the user's.
        if last_role == "tool" and role != "tool":
            if (images or role == "user") and not provider.user_may_follow_tool:
                yield {"role": "assistant", "content": "OK."}
            if images:
                lead = {"type": "text", "text": "The pictures from those results:"}
                yield {"role": "user", "content": [lead, *images]}
                images = []
        if message is None:
            return
        last_role = message["role"]
        if last_role == "tool":
            if type(message.get("content")) is not str and (pictures := images_of(message)):
                images += pictures
                message = {**message, "content": text_of(message) or "(See the pictures below.)"}
            if provider.short_call_ids:
                message = {**message, "tool_call_id": _short(message["tool_call_id"])}
        elif last_role == "assistant":
            message = _assistant_turn(message, provider, server)
        yield message


def _assistant_turn(message: Message, provider: Provider, server: str) -> Message:
    adds = provider.needs_reasoning or provider.short_call_ids or provider.foreign_signature
    if STATE not in message and not adds:
        calls = message.get("tool_calls")
        return {**message, "tool_calls": renamed(calls)} if calls else message
    turn = dict(message)
    state = turn.pop(STATE, {})
    if state.get("server") != server or not provider.returns_state:
        state = {}
    turn |= state.get("message", {})
    if provider.needs_reasoning:
        turn.setdefault("reasoning_content", "")
    if not turn.get("tool_calls"):
        return turn
    calls = turn["tool_calls"] = [dict(call) for call in renamed(turn["tool_calls"])]
    for call, extra in zip(calls, state.get("calls", ()), strict=False):
        call |= extra
    if provider.short_call_ids:
        for call in calls:
            call["id"] = _short(call["id"])
    if provider.foreign_signature:
        signature = {"google": {"thought_signature": provider.foreign_signature}}
        calls[0].setdefault("extra_content", signature)
    return turn


def _short(call_id: str) -> str:
    return call_id if len(call_id) == 9 and call_id.isalnum() else digest(call_id)[:9]
