"""OpenTelemetry's GenAI semantic conventions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from oxynb.adapters.forms.form import Json, arguments_text, picture_part, text_part
from oxynb.adapters.traces.convention import Convention, Turn, data_in
from oxynb.adapters.traces.messages import answer_in, chat_messages, reply_of, request_in
from oxynb.records.messages import Usage

_KINDS = {
    **dict.fromkeys(("chat", "text_completion", "generate_content"), "llm"),
    **dict.fromkeys(("execute_tool", "retrieval"), "tool"),
    "invoke_agent": "agent",
    "invoke_workflow": "flow",
}
_NAMES = {
    "llm": ("gen_ai.request.model", "gen_ai.response.model"),
    "tool": ("gen_ai.tool.name",),
    "agent": ("gen_ai.agent.name",),
    "flow": ("gen_ai.workflow.name",),
}
_COUNTS = (
    ("input", "prompt"),
    ("output", "completion"),
    ("cache_read.input",),
    ("cache_creation.input",),
    ("reasoning.output",),
)
_REQUEST = "gen_ai.request."


class GenAI(Convention):
    def kind(self) -> str:
        operation = self.take("gen_ai.operation.name")
        is_unnamed_chat = operation is None and "gen_ai.request.model" in self.attributes
        return "llm" if is_unnamed_chat else _KINDS.get(str(operation), "")

    def name(self, kind: str) -> Any:
        return self.take(*_NAMES.get(kind, ()))

    def usage(self) -> Usage:
        keys = ([f"gen_ai.usage.{word}_tokens" for word in words] for words in _COUNTS)
        return Usage(*(self.take_count(*each) for each in keys))

    def turn(self) -> Turn:
        asked = self.take_json("gen_ai.input.messages") or []
        said = self.take_json("gen_ai.output.messages") or []
        if prompt := data_in(self.take("gen_ai.system_instructions")):
            parts = [{"type": "text", "content": prompt}] if isinstance(prompt, str) else prompt
            asked = [{"role": "system", "parts": parts}, *asked]
        thoughts = (p for each in said[:1] for p in each["parts"] if p["type"] == "reasoning")
        settings = [key for key in self.attributes if key.startswith(_REQUEST)]
        return Turn(
            list(_as_chat(asked)),
            list(_as_chat(said)),
            self.take_json("gen_ai.tool.definitions") or [],
            {key.removeprefix(_REQUEST): self.take(key) for key in settings},
            "\n\n".join(str(part.get("content") or "") for part in thoughts),
        )

    def values(self, kind: str) -> tuple[Any, Any]:
        if kind == "tool":
            arguments = data_in(self.take("gen_ai.tool.call.arguments"))
            return arguments, data_in(self.take("gen_ai.tool.call.result"))
        turn = self.turn()
        said = chat_messages(turn.said)
        answer = answer_in(reply_of(said[-1])) if said else None
        return request_in(chat_messages(turn.asked)), answer


def _as_chat(messages: Iterable[Json]) -> Iterator[Json]:
    for message in messages:
        calls, results, content = [], [], []
        for part in message["parts"]:
            if part["type"] == "tool_call":
                calls.append(part)
            elif part["type"] == "tool_call_response":
                result = part.get("response", part.get("result", ""))
                answer = {"tool_call_id": part.get("id"), "content": arguments_text(result)}
                results.append({"role": "tool", "name": part.get("name"), **answer})
            elif part["type"] != "reasoning":
                content.append(_part(part))
        yield from results
        if calls or content or not results:
            yield {**message, "content": content, "tool_calls": calls}


def _part(part: Json) -> Json:
    if part["type"] == "text":
        return text_part(str(part.get("content") or ""))
    if part.get("modality") == "image" and part["type"] == "uri":
        return picture_part(part["uri"])
    if part.get("modality") == "image" and part["type"] == "blob":
        return picture_part(f"data:{part.get('mime_type')};base64,{part['content']}")
    return part
