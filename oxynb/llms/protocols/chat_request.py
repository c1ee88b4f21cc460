"""A request for a chat completion, in the form that one provider takes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from oxynb.llms.protocols.asking import Asking, Message, with_pictures_apart
from oxynb.llms.protocols.names import renamed, short_id
from oxynb.records.messages import STATE, text_of


def chat_request(asked: Asking) -> dict[str, Any]:
    body, provider = dict(asked.settings), asked.provider
    for name in ("max_tokens", "max_completion_tokens"):
        if name in body:
            body[provider.token_limit] = body.pop(name)
    if body.get("stream") and provider.stream_options:
        body["stream_options"] = {"include_usage": True}
    body["messages"] = list(_messages(asked))
    if asked.functions:
        body["tools"] = [{"type": "function", "function": each} for each in asked.functions]
    if asked.schema is not None:
        described = {"name": "reply", "schema": asked.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": described}
    return body


def _messages(asked: Asking) -> Iterator[Message]:
    provider, last_role = asked.provider, ""
    for message in with_pictures_apart(asked.messages):
        if (last_role, message["role"]) == ("tool", "user") and not provider.user_may_follow_tool:
            yield {"role": "assistant", "content": "OK."}
        last_role = message["role"]
        if last_role == "tool" and provider.short_call_ids:
            message = {**message, "tool_call_id": short_id(message["tool_call_id"])}
        yield _assistant_turn(message, asked) if last_role == "assistant" else message


def _assistant_turn(message: Message, asked: Asking) -> Message:
    provider = asked.provider
    adds = provider.needs_reasoning or provider.short_call_ids or provider.foreign_signature
    if STATE not in message and not adds:
        calls = message.get("tool_calls")
        return {**message, "tool_calls": renamed(calls)} if calls else message
    turn = {key: value for key, value in message.items() if key != STATE}
    state = asked.state_of(message)
    if "thinking" in state:
        said = [{"type": "text", "text": text}] if (text := text_of(message)) else []
        turn["content"] = [state["thinking"], *said]
    if not provider.takes_further_fields:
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
            call["id"] = short_id(call["id"])
    if provider.foreign_signature:
        signature = {"google": {"thought_signature": provider.foreign_signature}}
        calls[0].setdefault("extra_content", signature)
    return turn
