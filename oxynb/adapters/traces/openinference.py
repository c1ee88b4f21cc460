"""OpenInference's conventions, which spread a list over keys such as llm.input_messages.0.…"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from oxynb.adapters.forms.form import Json, picture_part, text_part
from oxynb.adapters.traces.convention import Convention, Turn, data_in
from oxynb.records.messages import Usage, text_of

KIND = "openinference.span.kind"

_KINDS = {"LLM": "llm", "TOOL": "tool", "RETRIEVER": "tool", "AGENT": "agent", "CHAIN": "chain"}
_NAMES = {"llm": "llm.model_name", "tool": "tool.name", "agent": "agent.name"}
_COUNTS = (
    "prompt",
    "completion",
    "prompt_details.cache_read",
    "prompt_details.cache_write",
    "completion_details.reasoning",
)
_NO_SETTINGS = ("model", "model_name", "tools", "messages")


class OpenInference(Convention):
    def kind(self) -> str:
        kind = _KINDS.get(str(self.take(KIND)).upper(), "")
        # Any node of a LangGraph with "agent" in its name is marked as one.
        is_guess = kind == "agent" and "langgraph_node" in str(self.attributes.get("metadata"))
        return "chain" if is_guess else kind

    def name(self, kind: str) -> Any:
        return self.take(_NAMES.get(kind, ""))

    def usage(self) -> Usage:
        self.take("llm.token_count.total")
        return Usage(*(self.take_count(f"llm.token_count.{name}") for name in _COUNTS))

    def turn(self) -> Turn:
        asked, said = (
            _listed(self.attributes, f"llm.{end}_messages") for end in ("input", "output")
        )
        reasoning = [each for message in said for each in _thoughts(message)]
        raw_input, raw_output = self._raw("input"), self._raw("output")
        if not asked and (prompt := self.take("llm.prompts") or raw_input):
            asked = [{"message.content": prompt[0] if isinstance(prompt, list) else prompt}]
        if not said and raw_output:
            said = [{"message.content": raw_output}]
        settings = self.take_json("llm.invocation_parameters") or {}
        tools = [
            data_in(each["tool.json_schema"]) for each in _listed(self.attributes, "llm.tools")
        ]
        return Turn(
            _turns([_message(each, "user") for each in asked]),
            _turns([_message(each, "assistant") for each in said]),
            tools or settings.get("tools") or [],
            {k: v for k, v in settings.items() if k not in _NO_SETTINGS and v is not None},
            "\n\n".join(reasoning),
        )

    def values(self, kind: str) -> tuple[Any, Any]:
        input, output = data_in(self._raw("input")), data_in(self._raw("output"))
        if documents := _listed(self.attributes, "retrieval.documents"):
            output = [{k.removeprefix("document."): v for k, v in d.items()} for d in documents]
        if kind != "tool":
            return input, output
        if isinstance(input, dict) and input.get("args") == [] and "kwargs" in input:  # smolagents'
            input = input["kwargs"]
        if isinstance(output, dict) and output.get("type") == "tool":  # LangChain's ToolMessage
            message = output.get("data", output)
            self.attributes.setdefault("tool.id", message.get("tool_call_id"))
            output = message.get("content")
        return input, output

    def _raw(self, end: str) -> Any:
        self.take(f"{end}.mime_type")
        return self.take(f"{end}.value")


def _listed(flat: Json, prefix: str) -> list[Json]:
    """Take the keys PREFIX.N.REST out, as one dict of RESTs for each N."""
    items = defaultdict[int, Json](dict)
    for key in [key for key in flat if key.startswith(f"{prefix}.")]:
        index, _, rest = key[len(prefix) + 1 :].partition(".")
        if index.isdecimal():
            items[int(index)][rest] = flat.pop(key)
    return [items[index] for index in sorted(items)]


def _thoughts(message: Json) -> list[str]:
    parts = _listed(dict(message), "message.contents")
    thoughts = (p for p in parts if p.get("message_content.type") == "reasoning")
    return [str(text) for part in thoughts if (text := part.get("message_content.text"))]


def _message(flat: Json, usual_role: str) -> Json:
    """A sender that ran out of room for attributes may have dropped any of a message's."""
    content = []
    for part in _listed(flat, "message.contents"):
        kind = part.get("message_content.type", "text")
        if url := part.get("message_content.image.image.url"):
            content.append(picture_part(url))
        elif kind not in ("reasoning", "tool_use"):
            text = part.get("message_content.text")
            content.append({**part, "type": kind} if text is None else text_part(str(text)))
    # Some instrumentors give the text both whole and in parts.
    if (text := flat.get("message.content")) and text != text_of({"content": content}):
        content.insert(0, text_part(str(text)))
    calls = [
        {
            "id": call.get("tool_call.id"),
            "name": call.get("tool_call.function.name", "tool"),
            "arguments": call.get("tool_call.function.arguments"),
        }
        for call in _listed(flat, "message.tool_calls")
    ]
    message = {key: flat.get(f"message.{key}") for key in ("name", "tool_call_id")}
    role = "tool" if message["tool_call_id"] else "assistant" if calls else usual_role
    return message | {
        "role": flat.get("message.role", role),
        "content": content,
        "tool_calls": calls,
    }


def _turns(messages: list[Json]) -> list[Json]:
    """Of the Responses API, each item is listed as a message, though several make one turn."""
    turns: list[Json] = []
    for message in messages:
        last = turns[-1] if turns else {}
        is_one = last.get("role") == message["role"] == "assistant"
        if is_one and not (last["content"] and message["content"]):
            last["content"] += message["content"]
            last["tool_calls"] += message["tool_calls"]
        else:
            turns.append(message)
    return turns
