"""pydantic-ai. Each run of an agent is given one more capability, its own kind of extension."""

from __future__ import annotations

import contextlib
import dataclasses
import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Mapping
from typing import Any

from pydantic_ai import exceptions
from pydantic_ai import messages as pai
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.models import CompletedStreamedResponse
from pydantic_ai.models.wrapper import WrapperModel

from oxynb.adapters.agent_calls import ForeignAgent
from oxynb.adapters.calls import ForeignTool, Original
from oxynb.adapters.forms.form import (
    Group,
    Json,
    Message,
    assistant_turn,
    calls_in,
    content_of,
    described,
    other_part,
    picture_part,
    text_part,
)
from oxynb.adapters.model_calls import as_data, without_login
from oxynb.adapters.patches import seen
from oxynb.adapters.streams import StreamedModel
from oxynb.adapters.watch import Place, here
from oxynb.base.errors import Failure
from oxynb.llms.content import parse_arguments
from oxynb.records.messages import Reply, ToolCall, Usage, images_of, text_of
from oxynb.records.values import plain

# What a tool raises, by the name of what that has become where we see it.
_RAISED_AS = {"ToolRetryError": "ModelRetry", "ToolFailedError": "ToolFailed"}


def iterate(place: Place, original: Original) -> Callable[[], Any]:
    capabilities = [*(original.kwargs.get("capabilities") or ()), _Watching()]
    prompt = original.argument(0, "user_prompt")
    shown = None if prompt is None else _content(prompt)
    agent = ForeignAgent(place, original.instance.name or "agent", shown, original)

    @contextlib.asynccontextmanager
    async def watched() -> AsyncIterator[Any]:
        async with agent.arunning() as inside:
            with inside.entered():
                async with original.given(capabilities=capabilities)() as run:
                    yield run
            agent.answer = run.result and run.result.output

    return watched


@dataclasses.dataclass
class _Watching(AbstractCapability[Any]):
    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_model(self, model: Any) -> Any:
        return _WatchedModel(model)

    async def wrap_tool_execute(
        self, ctx: Any, *, call: Any, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        if (place := here()) is None:
            return await handler(args)
        return await _ToolRun(place, Original(handler, ctx, (args,), {}), call, tool_def).acall()


class _WatchedModel(WrapperModel):
    async def request(self, *args: Any, **kwargs: Any) -> Any:
        original = Original(self.wrapped.request, self.wrapped, args, kwargs)
        return await (call.acall() if (call := seen(_Request, original)) else original())

    @contextlib.asynccontextmanager
    async def request_stream(self, *args: Any, **kwargs: Any) -> AsyncGenerator[Any]:
        original = Original(self.wrapped.request_stream, self.wrapped, args, kwargs)
        call = seen(_StreamedRequest, original)
        async with contextlib.asynccontextmanager(call.astream)() if call else original() as stream:
            yield stream


class _Request(StreamedModel):
    """Its native reply is a `ModelResponse`."""

    def __init__(self, place: Place, original: Original) -> None:
        model, self._messages = original.instance, original.argument(0, "messages")
        self._settings = original.argument(1, "model_settings") or {}
        self._parameters = parameters = original.argument(2, "model_request_parameters")
        parts = model._get_instruction_parts(self._messages, parameters) or ()
        tools = (*parameters.function_tools, *parameters.output_tools)
        settings = {**(model.settings or {}), **self._settings}
        super().__init__(
            place,
            original,
            model=model.model_name,
            server=model.base_url and without_login(model.base_url),
            groups=[Group([message], list(_as_chat(message))) for message in self._messages],
            instructions="\n\n".join(part.content for part in parts),
            tools=[described(t.name, t.description, t.parameters_json_schema) for t in tools],
            schema=parameters.output_object and parameters.output_object.json_schema,
            settings={key: value for key, value in settings.items() if key != "extra_headers"},
        )

    def from_chat(self, message: Message) -> list[Any]:
        role, text = message["role"], text_of(message)
        if role == "assistant":
            return [pai.ModelResponse(_parts(Reply(text, calls_in(message))))]
        part: Any = pai.SystemPromptPart(text)
        if role == "tool":
            calls = (call for each in self.input.messages for call in calls_in(each))
            name = next((c.name for c in calls if c.id == message["tool_call_id"]), "tool")
            part = pai.ToolReturnPart(name, text, message["tool_call_id"])
        elif role == "user":
            pictures = [_picture(each["image_url"]["url"]) for each in images_of(message)]
            part = pai.UserPromptPart([text, *pictures] if pictures else text)
        return [pai.ModelRequest([part], instructions=self.instructions or None)]

    def edited(self, instructions: str, history: list[Any], settings: Json) -> Original:
        merged = {k: v for k, v in {**self._settings, **settings}.items() if v is not None}
        asked = self.original.replacing(0, "messages", history).replacing(
            1, "model_settings", merged
        )
        if instructions == self.instructions:
            return asked
        parts = [pai.InstructionPart(instructions)] if instructions else []
        parameters = dataclasses.replace(self._parameters, instruction_parts=parts)
        return asked.replacing(2, "model_request_parameters", parameters)

    def reply_of(self, native: Any) -> tuple[Reply, Any]:
        counted = native.usage
        cache = counted.cache_read_tokens, counted.cache_write_tokens
        thought = getattr(counted, "output_reasoning_tokens", 0)
        usage = Usage(counted.input_tokens, counted.output_tokens, *cache, thought)
        reply = Reply(native.text or "", _calls(native), usage, native.thinking or "")
        return reply, pai.ModelMessagesTypeAdapter.dump_python([native], mode="json")[0]

    def revived(self, data: Any) -> Any:
        (response,) = pai.ModelMessagesTypeAdapter.validate_json(json.dumps([data]))
        return dataclasses.replace(response, run_id=None, conversation_id=None)

    def rewritten(self, reply: Reply, native: Any | None) -> Any:
        was = native or pai.ModelResponse([], model_name=self.model)
        kept = [
            part for part in was.parts if not isinstance(part, (pai.TextPart, pai.ToolCallPart))
        ]
        signed = {part.tool_call_id: part for part in was.tool_calls}
        parts = [
            dataclasses.replace(signed[part.tool_call_id], tool_name=part.tool_name, args=part.args)
            if getattr(part, "tool_call_id", None) in signed
            else part
            for part in _parts(reply)
        ]
        ending = "tool_call" if reply.tool_calls else "stop"
        return dataclasses.replace(was, parts=[*kept, *parts], finish_reason=ending)


class _StreamedRequest(_Request):
    """Its one piece is the framework's own stream."""

    async def amake(self, input: Any) -> Any:
        opened = contextlib.AsyncExitStack()
        stream = await opened.enter_async_context(self.make(input))

        async def once() -> AsyncIterator[Any]:
            async with opened:
                if not self.is_live:
                    async for _ in stream:
                        pass
                yield stream

        return once()

    def join(self, pieces: list[Any]) -> Any:
        return pieces[0].get()

    def split(self, native: Any) -> Iterable[Any]:
        parameters = self._parameters
        return [
            CompletedStreamedResponse(
                native, model_request_parameters=parameters, replay_events=True
            )
        ]

    def held_back(self, pieces: list[Any], native: Any) -> Iterable[Any]:
        return self.split(native)


class _ToolRun(ForeignTool):
    def __init__(self, place: Place, original: Original, call: Any, definition: Any) -> None:
        super().__init__(place, call.tool_name, _arguments(call), original, call.tool_call_id)
        self._definition, self.context = definition, original.instance.deps

    def schema(self) -> Mapping[str, Any]:
        return self._definition.parameters_json_schema  # type: ignore[no-any-return]

    def make(self, input: Any) -> Any:
        if input is self.input:
            return self.original()
        ctx = self.original.instance
        validator = ctx.tool_manager.tools[self.name].args_validator
        return self.original.function(
            validator.validate_python(input, context=ctx.validation_context)
        )

    def exception_for(self, failure: Failure) -> Exception:
        if failure.type in _RAISED_AS:
            return getattr(exceptions, _RAISED_AS[failure.type])(failure.message)  # type: ignore[no-any-return]
        return super().exception_for(failure)


def _as_chat(message: Any) -> Iterable[Json]:
    if isinstance(message, pai.ModelResponse):
        yield assistant_turn(message.text or "", _calls(message))
        return
    for part in message.parts:
        if isinstance(part, pai.SystemPromptPart):
            yield {"role": "system", "content": part.content}
        elif isinstance(part, pai.UserPromptPart):
            yield {"role": "user", "content": _content(part.content)}
        elif getattr(part, "tool_name", None):
            say = getattr(part, "model_response_str", None) or part.model_response
            yield {"role": "tool", "tool_call_id": part.tool_call_id, "content": say()}
        elif hasattr(part, "model_response"):  # what was wrong with its last answer
            yield {"role": "user", "content": part.model_response()}


def _content(given: Any) -> Any:
    return given if isinstance(given, str) else content_of([_part(each) for each in given])


def _part(given: Any) -> Json:
    if isinstance(text := getattr(given, "content", given), str):
        return text_part(text)
    if isinstance(given, pai.ImageUrl):
        return picture_part(given.url)
    if isinstance(given, pai.BinaryContent) and given.is_image:
        return picture_part(given.data_uri)
    return other_part(type(given).__name__, as_data(given))


def _picture(url: str) -> Any:
    return pai.BinaryContent.from_data_uri(url) if url.startswith("data:") else pai.ImageUrl(url)


def _arguments(call: Any) -> Any:
    return parse_arguments(call.args) if isinstance(call.args, str) else call.args or {}


def _calls(response: Any) -> list[ToolCall]:
    return [ToolCall(c.tool_name, _arguments(c), c.tool_call_id) for c in response.tool_calls]


def _parts(reply: Reply) -> list[Any]:
    calls = [pai.ToolCallPart(c.name, plain(c.arguments), c.id) for c in reply.tool_calls]
    return [pai.TextPart(str(reply)), *calls] if reply or not calls else calls
