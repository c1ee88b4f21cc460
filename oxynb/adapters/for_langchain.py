"""LangChain's chat models and tools. Its callbacks can only look on, so these are wrapped."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from langchain_core import messages as lc
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools.base import _format_output
from langchain_core.utils.function_calling import convert_to_openai_tool

from oxynb.adapters.calls import ForeignTool, Original
from oxynb.adapters.forms.form import (
    Group,
    Json,
    Message,
    arguments_text,
    assistant_turn,
    content_of,
    described_tool,
    other_part,
    picture_part,
    text_part,
)
from oxynb.adapters.model_calls import as_data, server_of
from oxynb.adapters.streams import StreamedModel
from oxynb.adapters.watch import Place
from oxynb.base.libraries import is_a
from oxynb.records.messages import NO_USAGE, LLMRequest, Reply, ToolCall, Usage
from oxynb.records.values import json_in, plain
from oxynb.runtime.handover import Ended

_ROLES = {"human": "user", "system": "system"}
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
_RUNTIME = "langgraph.prebuilt.tool_node.ToolRuntime"
_NO_SETTINGS = ("model", "model_name", "_type", "stream", "run_manager", "tools")


def generate(place: Place, original: Original) -> Callable[[], Any]:
    return _Generation(place, original).generate


def agenerate(place: Place, original: Original) -> Callable[[], Any]:
    return _Generation(place, original).agenerate


def stream(place: Place, original: Original) -> Callable[[], Any]:
    return _Stream(place, original).stream


def astream(place: Place, original: Original) -> Callable[[], Any]:
    return _Stream(place, original).astream


def run_tool(place: Place, original: Original) -> Callable[[], Any]:
    return _ToolRun(place, original).call


def arun_tool(place: Place, original: Original) -> Callable[[], Any]:
    return _ToolRun(place, original).acall


class _Generation(StreamedModel):
    """Its native reply is a `ChatResult`."""

    history_argument = "messages"

    def __init__(self, place: Place, original: Original) -> None:
        model = original.instance
        history = model._convert_input(original.argument(0, self.history_argument)).to_messages()
        given = {
            k: v for k, v in original.kwargs.items() if k not in (self.history_argument, "config")
        }
        settings = model._get_invocation_params(**given)
        self._tools = as_data(given.get("tools") or ())
        super().__init__(
            place,
            original,
            model=model._get_ls_params(**given).get("ls_model_name") or type(model).__name__,
            server=server_of(model, "root_client", "_client"),
            groups=[Group([message], [as_chat(message)]) for message in history],
            tools=map(described_tool, self._tools),
            settings={
                k: v for k, v in settings.items() if k not in _NO_SETTINGS and k[:3] != "ls_"
            },
        )

    def identity(self) -> Any:
        return [*super().identity(), type(self.original.instance).__name__, self._tools]

    def generate(self) -> ChatResult:
        result: ChatResult = self.call()
        for manager, chunk in self._unsent(result, is_async=False):
            manager.on_llm_new_token(chunk.text, chunk=chunk)
        return result

    async def agenerate(self) -> ChatResult:
        result: ChatResult = await self.acall()
        for manager, chunk in self._unsent(result, is_async=True):
            await manager.on_llm_new_token(chunk.text, chunk=chunk)
        return result

    def _unsent(self, result: ChatResult, *, is_async: bool) -> list[tuple[Any, Any]]:
        """A graph's stream gets a reply's tokens from callbacks, which a held one has not made."""
        given = self.original.kwargs
        was_sent = self._made is not None and not self.may_change
        if was_sent or not given.get("run_manager"):
            return []
        if not self.original.instance._should_stream(async_api=is_async, **given):
            return []
        return [(given["run_manager"], ChatGenerationChunk(message=_as_chunk(result)))]

    def outcome(self, ended: Ended) -> ChatResult:
        result: ChatResult = super().outcome(ended)
        # With its old id, a cached reply would take the place of the first one in a graph's state.
        for each in result.generations:
            if each.message.id is None or (ended.node and ended.node.cached):
                each.message.id = f"lc_run--{uuid.uuid4()}"
        return result

    def as_asked(self, request: LLMRequest) -> Original:
        asked = super().as_asked(request)
        if self.may_change and "run_manager" in asked.kwargs:  # which would pass its tokens on
            return asked.given(run_manager=None)
        return asked

    def from_chat(self, message: Message) -> list[Any]:
        return lc.convert_to_messages([{**message, "content": message.get("content") or ""}])

    def edited(self, instructions: str, history: list[Any], settings: Json) -> Original:
        asked = self.original.replacing(0, self.history_argument, history)
        return asked.given(**settings)

    def reply_of(self, native: ChatResult) -> tuple[Reply, Any]:
        said = [lc.message_chunk_to_message(each.message) for each in native.generations]
        data = [as_data(lc.message_to_dict(each)) for each in said]
        return _reply(said[0]), data

    def revived(self, data: Any) -> ChatResult:
        return _result(*lc.messages_from_dict(data))

    def rewritten(self, reply: Reply, native: ChatResult | None) -> ChatResult:
        was: Any = native.generations[0].message if native else lc.AIMessage("")
        blocks = [] if isinstance(was.content, str) else was.content
        thoughts = [b for b in blocks if isinstance(b, dict) and b.get("type") in _THOUGHTS]
        said = [text_part(str(reply))] if reply else []
        calls = [{"name": c.name, "args": plain(c.arguments), "id": c.id} for c in reply.tool_calls]
        extra = {
            k: v for k, v in was.additional_kwargs.items() if k not in ("tool_calls", "parsed")
        }
        message = lc.AIMessage(
            [*thoughts, *said] if thoughts else str(reply),
            tool_calls=[call for call in calls if isinstance(call["args"], dict)],
            invalid_tool_calls=[{**c, "error": None} for c in calls if isinstance(c["args"], str)],
            id=was.id,
            additional_kwargs=extra | _parsed(reply, was),
            response_metadata=was.response_metadata,
            usage_metadata=was.usage_metadata,
        )
        return _result(message)


def _parsed(reply: Reply, was: Any) -> Json:
    """`with_structured_output` reads the answer from here, and not from the text."""
    return {"parsed": json_in(reply)} if was.additional_kwargs.get("parsed") else {}


class _Stream(_Generation):
    history_argument = "input"

    def text_in(self, piece: Any) -> str:
        return str(piece.text)

    def join(self, pieces: list[Any]) -> ChatResult:
        return _result(pieces[0] + pieces[1:] if pieces[1:] else pieces[0])

    def split(self, native: ChatResult) -> Iterable[Any]:
        return [_as_chunk(native)]


def _as_chunk(native: ChatResult) -> Any:
    message: Any = native.generations[0].message
    calls = [*message.tool_calls, *message.invalid_tool_calls]
    chunks: list[Any] = [
        {
            "name": call["name"],
            "args": arguments_text(call["args"]),
            "id": call["id"],
            "index": at,
        }
        for at, call in enumerate(calls)
    ]
    fields = message.model_dump(exclude={"type", "tool_calls", "invalid_tool_calls"})
    return lc.AIMessageChunk(**fields, tool_call_chunks=chunks, chunk_position="last")


def _result(*messages: Any) -> ChatResult:
    return ChatResult(generations=[ChatGeneration(message=message) for message in messages])


def _reply(message: Any) -> Reply:
    usage = NO_USAGE
    if counted := getattr(message, "usage_metadata", None):
        read, written = (counted.get(f"{side}_token_details", {}) for side in ("input", "output"))
        cached, kept = read.get("cache_read") or 0, read.get("cache_creation") or 0
        totals = counted["input_tokens"], counted["output_tokens"]
        usage = Usage(*totals, cached, kept, written.get("reasoning") or 0)
    thoughts = (b.get("reasoning", "") for b in message.content_blocks if b["type"] == "reasoning")
    return Reply(str(message.text), _calls(message), usage, "".join(thoughts))


def _calls(message: Any) -> list[ToolCall]:
    calls = [*getattr(message, "tool_calls", ()), *getattr(message, "invalid_tool_calls", ())]
    return [ToolCall(call["name"] or "", call["args"] or {}, call["id"] or "") for call in calls]


def as_chat(message: Any) -> Json:
    if isinstance(message, lc.AIMessage):
        return assistant_turn(str(message.text), _calls(message))
    content = message.content
    if not isinstance(content, str):
        content = content_of([_part(block) for block in message.content_blocks])
    if isinstance(message, lc.ToolMessage):
        return {"role": "tool", "tool_call_id": message.tool_call_id, "content": content}
    return {
        "role": _ROLES.get(message.type) or getattr(message, "role", "user"),
        "content": content,
    }


def _part(block: Json) -> Json:
    if block["type"] == "text":
        return text_part(block["text"])
    if block["type"] == "image" and "base64" in block:
        return picture_part(f"data:{block.get('mime_type')};base64,{block['base64']}")
    if block["type"] == "image" and "url" in block:
        return picture_part(block["url"])
    return other_part(block["type"], as_data({**block, "id": None}))


class _ToolRun(ForeignTool):
    """Its output is what its model is told, unless it has an artifact too or gives a command."""

    def __init__(self, place: Place, original: Original) -> None:
        self._tool = tool = original.instance
        self._given = given = original.argument(0, "tool_input")
        shown = tool._filter_injected_args(given) if isinstance(given, dict) else given
        super().__init__(
            place, tool.name, shown, original, original.kwargs.get("tool_call_id") or ""
        )
        injected = given.values() if isinstance(given, dict) else ()
        self.context = next((each.context for each in injected if is_a(each, _RUNTIME)), None)
        self._has_artifact = bool(self.call_id) and tool.response_format == "content_and_artifact"

    def schema(self) -> Mapping[str, Any]:
        return convert_to_openai_tool(self._tool)["function"]["parameters"]  # type: ignore[no-any-return]

    def make(self, input: Any) -> Any:
        if input is self.input:
            return self.original()
        if isinstance(self._given, dict):
            input = {k: v for k, v in self._given.items() if k not in self.input} | input
        return self.original.replacing(0, "tool_input", input)()

    def read(self, native: Any) -> Any:
        if not (self.call_id and isinstance(native, lc.ToolMessage)):
            return native
        if self._has_artifact:
            return {"content": native.content, "artifact": native.artifact}
        return native.content

    def write(self, output: Any) -> Any:
        artifact = None
        if (
            self._has_artifact
            and isinstance(output, dict)
            and output.keys() == {"content", "artifact"}
        ):
            output, artifact = output["content"], output["artifact"]
        return _format_output(output, artifact, self.call_id or None, self.name, "success")
