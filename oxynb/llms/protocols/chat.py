"""Chat completions: a request as one provider takes it, and a reply as real servers send it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from oxynb.llms.protocols.asking import Asking, Message, with_pictures_apart
from oxynb.llms.protocols.call_pieces import Call, Piece
from oxynb.llms.protocols.names import short_id, wire_name
from oxynb.llms.protocols.reading import Json, Reader, field, objects
from oxynb.records.messages import STATE, text_of

_REASONING_FIELDS = ("reasoning_content", "reasoning")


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
    calls = turn["tool_calls"] = [
        {**call, "function": {**call["function"], "name": wire_name(call["function"]["name"])}}
        for call in turn["tool_calls"]
    ]
    for call, extra in zip(calls, state.get("calls", ()), strict=False):
        call |= extra
    if provider.short_call_ids:
        for call in calls:
            call["id"] = short_id(call["id"])
    if provider.foreign_signature:
        signature = {"google": {"thought_signature": provider.foreign_signature}}
        calls[0].setdefault("extra_content", signature)
    return turn


class ChatReader(Reader):
    def __init__(self) -> None:
        super().__init__()
        self._returned = defaultdict[str, list[str]](list)  # its reasoning, by field
        self._details: list[tuple[dict[str, Any], list[str]]] = []
        self._extra: dict[str, Any] = {}
        self._thinking: list[str] = []
        self._signature = ""
        self._has_deltas = False

    def _read(self, payload: Json) -> str:
        if usage := field(payload, "usage", dict):
            self._count(usage, "prompt", "completion")
        # With n=2, the second reply's pieces would be mixed into the first.
        choice = next((each for each in objects(payload, "choices") if not each.get("index")), {})
        delta, message = field(choice, "delta", dict), field(choice, "message", dict)
        is_whole = bool(message) and not delta
        self.ending = field(choice, "finish_reason", str) or self.ending
        self.complete |= bool(payload.get("done") or is_whole or self.ending)
        self.answered |= bool(choice)
        said = delta or message
        # A stream may end with all that it has said.
        if is_whole and said.get("tool_calls"):
            self._pieces.clear()
        if is_whole and self._has_deltas and said.get("content") == self.text:
            said = {key: said[key] for key in said.keys() & {"tool_calls"}}
        self._has_deltas |= bool(delta)
        for call in objects(said, "tool_calls"):
            (self._add_whole if is_whole else self._pieces.append)(self._piece(call))
        self._add_reasoning(said)
        if refusal := field(said, "refusal", str):
            self.refusal = refusal
        return self._content(said) or refusal

    def _piece(self, call: Json) -> Piece:
        function = field(call, "function", dict)
        return Piece(
            None if call.get("index") is None else field(call, "index", int),
            str(call.get("id") or ""),
            field(function, "name", str),
            self._as_json_text(function.get("arguments")),
            {"extra_content": call["extra_content"]} if call.get("extra_content") else None,
        )

    def _content(self, said: Json) -> str:
        if not isinstance(said.get("content"), list):
            return field(said, "content", str)
        parts = objects(said, "content")
        for part in parts:  # Mistral's reasoning
            is_text = isinstance(part.get("thinking"), str)
            inner = [{"text": part["thinking"]}] if is_text else objects(part, "thinking")
            thoughts = [field(each, "text", str) for each in inner]
            self._thinking += thoughts
            self._thoughts += thoughts
            self._signature = field(part, "signature", str) or self._signature
        return "\n".join(field(part, "text", str) for part in parts if "text" in part)

    def _add_reasoning(self, said: Json) -> None:
        names = [name for name in _REASONING_FIELDS if isinstance(said.get(name), str)]
        self._thoughts.append(next(filter(None, map(said.get, names)), ""))
        for name in filter(said.get, names):
            self._returned[name].append(said[name])
        for detail in objects(said, "reasoning_details"):  # OpenRouter's
            last = self._details[-1][0] if self._details else {}
            if last.get("type") == detail.get("type") == "reasoning.text":
                last |= {key: value for key, value in detail.items() if value}
            else:
                self._details.append((dict(detail), []))
            self._details[-1][1].append(field(detail, "text", str))
        if said.get("extra_content"):  # Gemini's
            self._extra["extra_content"] = said["extra_content"]

    def state(self, calls: list[Call]) -> dict[str, Any]:
        message = {name: "".join(texts) for name, texts in self._returned.items()} | self._extra
        if self._details:
            message["reasoning_details"] = [
                detail | {"text": "".join(texts)} if any(texts) else detail
                for detail, texts in self._details
            ]
        extras = [call.extra for call in calls]
        state = {"message": message, "calls": extras} if message or any(extras) else {}
        if self._thinking:
            thinking = [{"type": "text", "text": "".join(self._thinking)}]
            signed = {"signature": self._signature} if self._signature else {}
            return {**state, "thinking": {"type": "thinking", "thinking": thinking, **signed}}
        return state
