"""OpenAI's chat completions, which are oxynb's own form too."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from oxynb.adapters.forms.form import Form, Group, Json, Message, assistant_turn, call_entry
from oxynb.llms.protocols.chat import ChatReader
from oxynb.records.messages import Reply, ToolCall


class ChatForm(Form):
    reader = ChatReader
    last_event = b"data: [DONE]\n\n"

    def groups(self, history: Sequence[Json]) -> list[Group]:
        return [Group([message], [_without_blanks(message)]) for message in history]

    def from_chat(self, message: Message) -> list[Json]:
        return [dict(message)]

    def write(self, reply: Reply, original: Message) -> Json:
        choice: Json = next(iter(original.get("choices") or ()), {})
        said = {key: value for key, value in choice.get("message", {}).items() if key != "refusal"}
        was = {call.get("id"): call for call in said.pop("tool_calls", None) or ()}
        said |= assistant_turn(str(reply), reply.tool_calls)
        for call in said.get("tool_calls", ()):  # a server may have signed it
            call.update(was.get(call["id"], {}) | call)
        ending = "tool_calls" if reply.tool_calls else "stop"
        choices = [{"index": 0, "message": said, "finish_reason": ending}]
        return {"id": "", "object": "chat.completion", "created": 0, **original, "choices": choices}

    def join(self, events: Sequence[Json]) -> Json:
        reader, response = ChatReader(), Json()
        for event in events:
            reader.add(event)
            response |= {key: value for key, value in event.items() if value is not None}
        calls = reader.calls()
        said = assistant_turn(reader.text, ()) | reader.state(calls).get("message", {})
        if calls:
            entries = [
                call_entry(ToolCall(c.name, c.arguments, c.id)) | dict(c.extra) for c in calls
            ]
            said["tool_calls"] = entries
        choice = {"index": 0, "message": said, "finish_reason": reader.ending or None}
        return response | {"object": "chat.completion", "choices": [choice]}

    def split(self, response: Json) -> Iterator[Json]:
        head = {**response, "object": "chat.completion.chunk", "usage": None}
        choice = response["choices"][0]
        delta = _without_blanks(choice["message"])
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [{**call, "index": index} for index, call in enumerate(calls)]
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        ending = {"index": 0, "delta": {}, "finish_reason": choice.get("finish_reason")}
        # Usage comes with the last choice, since not every reader expects a chunk without one.
        yield head | {"choices": [ending], "usage": response.get("usage")}


def _without_blanks(message: Json) -> Json:
    return {key: value for key, value in message.items() if value is not None or key == "content"}
