"""OpenAI's Responses API. The server keeps nothing between requests, since forks edit history."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from oxynb.llms.protocols.asking import Asking, Message, chosen_tool, in_order, with_pictures_apart
from oxynb.llms.protocols.call_pieces import UNCLEAR, Call, Piece
from oxynb.llms.protocols.names import wire_name
from oxynb.llms.protocols.reading import Json, Reader, field, objects
from oxynb.records.messages import images_of, text_of

FEWEST_TOKENS = 16  # that it may be asked for
_LAYOUT = "responses"  # in a reply's state


def responses_request(asked: Asking) -> dict[str, Any]:
    body = {"store": False, **asked.settings}
    if asked.provider.returns_state:
        body.setdefault("include", ["reasoning.encrypted_content"])

    def put(outer: str, inner: str, value: Any) -> None:
        if value is not None:
            body[outer] = {**body.get(outer, {}), inner: value}

    # Settings may have the names that chat completions give them.
    for name in ("max_tokens", "max_completion_tokens"):
        if limit := body.pop(name, None):
            body["max_output_tokens"] = max(limit, FEWEST_TOKENS)
    put("reasoning", "effort", body.pop("reasoning_effort", None))
    put("text", "verbosity", body.pop("verbosity", None))
    if form := body.pop("response_format", None):
        put("text", "format", {"type": form.get("type"), **form.get("json_schema", {})})
    if chosen := chosen_tool(body.get("tool_choice")):
        body["tool_choice"] = {"type": "function", "name": wire_name(chosen)}
    body.pop("stream_options", None)

    body["input"] = [i for m in with_pictures_apart(asked.messages) for i in _items(m, asked)]
    # Strict schemas, which are the default here, would make every optional argument required.
    if asked.functions:
        body["tools"] = [{"type": "function", "strict": False, **each} for each in asked.functions]
    if asked.schema is not None:
        described = {"name": "reply", "schema": asked.schema, "strict": False}
        put("text", "format", {"type": "json_schema", **described})
    return body


def _items(message: Message, asked: Asking) -> Iterator[Message]:
    role, text = message["role"], text_of(message)
    if role == "assistant":
        yield from _assistant_items(message, asked)
    elif role == "tool":
        call_id = wire_name(message["tool_call_id"])
        yield {"type": "function_call_output", "call_id": call_id, "output": text}
    elif pictures := images_of(message):
        parts = [{"type": "input_text", "text": text}] if text else []
        for picture in (each["image_url"] for each in pictures):
            detail = picture.get("detail", "auto")
            parts.append({"type": "input_image", "image_url": picture["url"], "detail": detail})
        yield {"type": "message", "role": role, "content": parts}
    else:
        yield {"type": "message", "role": role, "content": text}


def _assistant_items(message: Message, asked: Asking) -> Iterator[Message]:
    thoughts: list[Message] = []  # one is refused without what followed it, which an edit may cut
    for entry, filling in in_order(message, asked.state_of(message).get(_LAYOUT, ())):
        if filling is None:
            thoughts.append(entry)
            continue
        labels = {key: entry[key] for key in ("id", "phase") if key in entry}
        if "id" in labels:
            yield from thoughts
        thoughts = []
        if "call" in entry:
            yield {
                "type": "function_call",
                "call_id": wire_name(filling["id"]),
                "name": wire_name(filling["function"]["name"]),
                "arguments": filling["function"]["arguments"],
                **labels,
            }
        elif "id" in labels:
            content = [{"type": "output_text", "text": filling.lstrip("\n"), "annotations": []}]
            rest = {"content": content, "status": "completed", **labels}
            yield {"type": "message", "role": "assistant", **rest}
        else:
            yield {"type": "message", "role": "assistant", "content": filling, **labels}


class ResponsesReader(Reader):
    """Deltas are only shown. The reply is made from the finished items."""

    def __init__(self) -> None:
        super().__init__()
        self._items: dict[str, Json] = {}
        self._arguments = defaultdict[str, list[str]](list)  # by item
        self._speaking: Any = None  # the item that the last text belonged to
        self._layout: list[Json] = []
        self._final_text = ""

    def _read(self, payload: Json) -> str:
        kind = field(payload, "type", str).removeprefix("response.")
        self.answered |= bool(kind)
        if kind in ("output_text.delta", "refusal.delta"):
            last, self._speaking = self._speaking, payload.get("item_id")
            return "\n\n" * (last not in (None, self._speaking)) + field(payload, "delta", str)
        if kind == "function_call_arguments.delta":
            self._arguments[field(payload, "item_id", str)].append(field(payload, "delta", str))
        elif kind == "output_item.done":
            self._keep(field(payload, "item", dict))
        elif kind in ("completed", "incomplete", "failed"):
            self._finish(field(payload, "response", dict), kind)
        elif not kind and "output" in payload:
            self.answered = True
            self._finish(payload, "completed")
            return self._final_text
        return ""

    def _keep(self, item: Json) -> None:
        self._items[field(item, "id", str) + field(item, "call_id", str) or str(item)] = item

    def _finish(self, response: Json, kind: str) -> None:
        if self.complete:
            return
        self.complete = True
        self._count(field(response, "usage", dict), "input", "output")
        reason = field(field(response, "incomplete_details", dict), "reason", str)
        self.ending = reason or field(response, "status", str) or kind
        for item in objects(response, "output") or self._items.values():
            self._take(item)

    def _take(self, item: Json) -> None:
        labels = {key: item[key] for key in ("id", "phase") if field(item, key, str)}
        if item.get("type") == "message":
            parts = objects(item, "content")
            self.refusal += "".join(field(part, "refusal", str) for part in parts)
            text = "".join(field(p, "text", str) or field(p, "refusal", str) for p in parts)
            text = "\n\n" * bool(text and self._final_text) + text
            self._final_text += text
            self._layout.append({"characters": len(text), **labels})
        elif item.get("type") == "function_call":
            self._take_call(item, labels)
        elif item.get("type") == "reasoning":
            parts = objects(item, "content") or objects(item, "summary")
            for part in parts:
                self._thoughts.append("\n\n" * bool(self._thoughts) + field(part, "text", str))
            if item.get("encrypted_content") or item.get("content"):  # else it cannot be sent back
                keys = ("type", "id", "summary", "content", "encrypted_content")
                self._layout.append({"summary": [], **{k: item[k] for k in keys if item.get(k)}})

    def _take_call(self, item: Json, labels: Json) -> None:
        text = self._as_json_text(item.get("arguments"))
        if text.strip() in ("", "{}"):
            text = "".join(self._arguments[labels.get("id", "")])
        self._add_whole(Piece(None, field(item, "call_id", str), field(item, "name", str), text))
        *earlier, call = self._whole_calls
        if not call.id or call not in earlier:
            self._layout.append({"call": True, **labels})
        elif {"call": True, **labels} in self._layout:
            self._whole_calls.pop()
            self.notes[f"The server listed the call to {call.name} twice. It counts once."] = None
        else:  # its item's id says that it is another call, and its own that it is not
            self._whole_calls = [each._replace(arguments=UNCLEAR) for each in earlier]

    @property
    def text(self) -> str:
        return self._final_text or super().text

    def state(self, calls: list[Call]) -> dict[str, Any]:
        matters = any("summary" in entry or "phase" in entry for entry in self._layout)
        return {_LAYOUT: self._layout} if matters else {}
