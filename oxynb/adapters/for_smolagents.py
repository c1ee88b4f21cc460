"""smolagents. Its callbacks come only after a step, so its agents, models and tools are wrapped."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from smolagents import models as smol
from smolagents.memory import FinalAnswerStep
from smolagents.monitoring import TokenUsage

from oxynb.adapters import patches
from oxynb.adapters.agent_calls import ForeignAgent
from oxynb.adapters.calls import ForeignTool, Original
from oxynb.adapters.forms.form import (
    Group,
    Json,
    Message,
    arguments_text,
    call_entry,
    content_of,
    described_tool,
    picture_part,
    text_part,
)
from oxynb.adapters.model_calls import server_of
from oxynb.adapters.streams import StreamedModel
from oxynb.adapters.watch import Place
from oxynb.llms.content import parse_arguments
from oxynb.records.images import Image
from oxynb.records.messages import NO_USAGE, Reply, ToolCall, Usage, images_of, text_of

_ROLES = {"tool-call": "assistant", "tool-response": "user"}  # as its models are sent them


def run(place: Place, original: Original) -> Callable[[], Any]:
    agent = original.instance
    for name in ("generate", "generate_stream"):
        if hasattr(type(agent.model), name):
            patches.patch(type(agent.model), name, f"for_smolagents.{name}")
    return _Agent(place, agent.name or "agent", original.argument(0, "task"), original).stream


def generate(place: Place, original: Original) -> Callable[[], Any]:
    return _Generation(place, original).call


def generate_stream(place: Place, original: Original) -> Callable[[], Any]:
    return _Generation(place, original).stream


def call_tool(place: Place, original: Original) -> Callable[[], Any] | None:
    is_the_answer = original.instance.name == "final_answer"
    return None if is_the_answer else _ToolRun(place, original).call


class _Agent(ForeignAgent):
    def saw(self, piece: Any) -> None:
        if isinstance(piece, FinalAnswerStep):
            self.answer = piece.output


class _Generation(StreamedModel):
    """Its native reply is a `ChatMessage`."""

    def __init__(self, place: Place, original: Original) -> None:
        model, tools = original.instance, original.argument(3, "tools_to_call_from") or ()
        given = {
            k: v for k, v in original.kwargs.items() if k not in ("messages", "tools_to_call_from")
        }
        super().__init__(
            place,
            original,
            model=getattr(model, "model_id", None) or type(model).__name__,
            server=server_of(model, "client"),
            groups=[Group([each], [_as_chat(each)]) for each in original.argument(0, "messages")],
            tools=[described_tool(smol.get_tool_json_schema(tool)) for tool in tools],
            settings=getattr(model, "kwargs", {}) | given,
        )

    def from_chat(self, message: Message) -> list[Any]:
        parts = [text_part(text_of(message)), *images_of(message)]
        return [smol.ChatMessage(smol.MessageRole(message["role"]), parts)]

    def edited(self, instructions: str, history: list[Any], settings: Json) -> Original:
        asked = self.original.replacing(0, "messages", history)
        return asked.given(**settings)

    def reply_of(self, native: Any) -> tuple[Reply, Any]:
        counted = native.token_usage
        usage = Usage(counted.input_tokens, counted.output_tokens) if counted else NO_USAGE
        calls = [
            ToolCall(c.function.name, parse_arguments(arguments_text(c.function.arguments)), c.id)
            for c in native.tool_calls or ()
        ]
        reply = Reply(text_of({"content": native.content}), calls, usage)
        said = {"content": native.content, "tool_calls": list(map(call_entry, calls))}
        return reply, said | {"tokens": [usage.input_tokens, usage.output_tokens]}

    def revived(self, data: Json) -> Any:
        usage = TokenUsage(*data["tokens"])
        return smol.ChatMessage.from_dict({"role": "assistant", **data}, token_usage=usage)

    def rewritten(self, reply: Reply, native: Any | None) -> Any:
        was = self.reply_of(native)[1] if native else {"tokens": [0, 0]}
        calls = list(map(call_entry, reply.tool_calls))
        return self.revived(was | {"content": str(reply), "tool_calls": calls})

    def text_in(self, piece: Any) -> str:
        return piece.content or ""

    def join(self, pieces: list[Any]) -> Any:
        return smol.agglomerate_stream_deltas(pieces)

    def split(self, native: Any) -> Iterable[Any]:
        calls = [
            smol.ChatMessageToolCallStreamDelta(index, call.id, call.type, call.function)
            for index, call in enumerate(native.tool_calls or ())
        ]
        return [smol.ChatMessageStreamDelta(native.content, calls, native.token_usage)]


def _as_chat(message: Any) -> Json:
    fields = message if isinstance(message, dict) else vars(message)
    role, content = getattr(fields["role"], "value", fields["role"]), fields.get("content") or ""
    if not isinstance(content, str):
        parts = [picture_part(Image(p["image"]).url) if "image" in p else p for p in content]
        content = content_of(parts)
    return {"role": _ROLES.get(str(role), role), "content": content}


class _ToolRun(ForeignTool):
    def __init__(self, place: Place, original: Original) -> None:
        tool, args, named = original.instance, list(original.args), dict(original.kwargs)
        self._own = {key: named.pop(key) for key in named.keys() & {"sanitize_inputs_outputs"}}
        is_one_dict = len(args) == 1 and not named and isinstance(args[0], dict)
        if is_one_dict and args[0].keys() <= tool.inputs.keys():
            args, named = [], args[0]
        super().__init__(
            place, tool.name, dict(zip(tool.inputs, args, strict=False)) | named, original
        )

    def schema(self) -> Mapping[str, Any]:
        return smol.get_tool_json_schema(self.original.instance)["function"]["parameters"]  # type: ignore[no-any-return]

    def make(self, input: Any) -> Any:
        return (
            self.original() if input is self.input else self.original.function(**input, **self._own)
        )
