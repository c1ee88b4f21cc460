"""OpenAI's Agents SDK. Its hooks can only look on, so its runner's own steps are wrapped."""

from __future__ import annotations

import contextvars
import copy
import dataclasses
import functools
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from agents import FunctionTool, ModelResponse
from agents import Usage as NativeUsage
from openai._models import construct_type
from openai.types.responses import Response, ResponseStreamEvent

from oxynb.adapters import patches
from oxynb.adapters.agent_calls import ForeignAgent
from oxynb.adapters.calls import ForeignTool, Original
from oxynb.adapters.forms.form import Json, Message, arguments_text, described
from oxynb.adapters.forms.responses import ResponsesForm
from oxynb.adapters.model_calls import as_data, server_of
from oxynb.adapters.streams import StreamedModel
from oxynb.adapters.watch import Place
from oxynb.llms.content import parse_arguments
from oxynb.records.conversations import last_request
from oxynb.records.messages import Reply, text_of

_FORM = ResponsesForm()
_COUNTS: tuple[str, ...] = ("input_tokens", "output_tokens", "total_tokens")
_COUNTS += ("input_tokens_details", "output_tokens_details")
_SERVER_SIDE = ("previous_response_id", "conversation_id", "prompt")


# Agents. One has a node from its first turn until it answers or hands off.


@dataclasses.dataclass
class _Run:
    place: Place
    input: Any
    agent: ForeignAgent | None = None
    inside: Place | None = None

    async def end_agent(self, error: BaseException | None = None) -> None:
        agent, self.agent = self.agent, None
        if agent is not None:
            await agent.aend(error)


_run = contextvars.ContextVar[_Run | None]("oxynb_agents_run", default=None)


def run(place: Place, original: Original) -> Callable[[], Any]:
    given = original.kwargs.get("starting_input") or original.argument(1, "input")
    if isinstance(given, list):
        given = text_of(last_request(_FORM.to_chat(_items(given))))
    state = _Run(place, given if isinstance(given, str) else "(a run that is resumed)")

    async def whole() -> Any:
        token = _run.set(state)
        try:
            result = await original()
        except BaseException as error:
            await state.end_agent(error)
            raise
        finally:
            _run.reset(token)
        await state.end_agent()
        return result

    return whole


def turn(place: Place, original: Original) -> Callable[[], Any] | None:
    if (state := _run.get()) is None:
        return None
    name = original.argument(1, "bindings").public_agent.name

    async def take() -> Any:
        if state.agent is None:
            agent = ForeignAgent(state.place, name, state.input, original)
            state.inside, state.agent = await agent.abegin(), agent
        assert state.inside is not None
        with state.inside.entered():
            result = await original()
        step = result.next_step
        if hasattr(step, "output") or hasattr(step, "new_agent"):
            handed = hasattr(step, "new_agent")
            state.agent.answer = f"Handed off to {step.new_agent.name}." if handed else step.output
            await state.end_agent()
        return result

    return take


# Models.


def get_model(place: Place, original: Original) -> Callable[[], Any]:
    def find() -> Any:
        model = original()
        patches.patch(type(model), "get_response", "for_openai_agents.get_response")
        patches.patch(type(model), "stream_response", "for_openai_agents.stream_response")
        return model

    return find


def get_response(place: Place, original: Original) -> Callable[[], Any]:
    return _ModelTurn(place, original).acall


def stream_response(place: Place, original: Original) -> Callable[[], Any]:
    return _StreamedTurn(place, original).astream


class _ModelTurn(StreamedModel):
    """Its native reply is a `ModelResponse`."""

    def __init__(self, place: Place, original: Original) -> None:
        model, given = original.instance, original.argument(1, "input")
        self._settings = original.argument(2, "model_settings")
        schema = original.argument(4, "output_schema")
        handoffs = [
            described(each.tool_name, each.tool_description, each.input_json_schema)
            for each in original.argument(5, "handoffs")
        ]
        settings = self._settings.to_json_dict() | {
            key: original.kwargs.get(key) for key in _SERVER_SIDE
        }
        super().__init__(
            place,
            original,
            model=str(getattr(model, "model", None) or type(model).__name__),
            server=server_of(model, "_client"),
            groups=_FORM.groups(_items(given)),
            instructions=original.argument(0, "system_instructions") or "",
            tools=[*map(_described, original.argument(3, "tools")), *handoffs],
            schema=None if schema is None or schema.is_plain_text() else schema.json_schema(),
            settings={key: value for key, value in settings.items() if key != "extra_headers"},
        )

    def from_chat(self, message: Message) -> list[Any]:
        return _FORM.from_chat(message)

    def edited(self, instructions: str, history: list[Any], settings: Json) -> Original:
        asked = self.original.replacing(0, "system_instructions", instructions or None)
        apart = {key: settings.pop(key) for key in _SERVER_SIDE if key in settings}
        asked = asked.replacing(
            2, "model_settings", dataclasses.replace(self._settings, **settings)
        )
        return asked.given(**apart).replacing(1, "input", history)

    def reply_of(self, native: Any) -> tuple[Reply, Any]:
        body = self.body_of(native)
        return _FORM.read(body), body

    def rewritten(self, reply: Reply, native: Any | None) -> Any:
        return self.revived(_FORM.write(reply, self.body_of(native) if native else {}))

    def body_of(self, native: Any) -> Json:
        usage = {name: as_data(getattr(native.usage, name)) for name in _COUNTS}
        return {"id": native.response_id or "", "output": _items(native.output), "usage": usage}

    def revived(self, data: Json) -> Any:
        response: Any = construct_type(type_=Response, value=data)
        counts = {name: getattr(response.usage, name) for name in _COUNTS if response.usage}
        return ModelResponse(response.output, NativeUsage(1, **counts), data["id"] or None)


class _StreamedTurn(_ModelTurn):
    """Its native reply is a response's body."""

    def text_in(self, piece: Any) -> str:
        return piece.delta if piece.type == "response.output_text.delta" else ""

    def join(self, pieces: list[Any]) -> Json:
        body = _FORM.join(_items(pieces))
        return {key: body.get(key) for key in ("id", "output", "usage")}

    def split(self, native: Json) -> Iterable[Any]:
        events = _FORM.split({"object": "response", "status": "completed", **native})
        return [construct_type(type_=ResponseStreamEvent, value=event) for event in events]

    def body_of(self, native: Json) -> Json:
        return native

    def revived(self, data: Json) -> Json:
        return data


def _items(given: Any) -> list[Json]:
    if isinstance(given, str):
        return [{"role": "user", "content": given}]
    dumped = (each if isinstance(each, dict) else each.to_dict(warnings=False) for each in given)
    return [as_data(each) for each in dumped]


def _described(tool: Any) -> Json:
    if isinstance(tool, FunctionTool):
        return described(tool.name, tool.description, tool.params_json_schema)
    return described(tool.name, "", {})


# Tools.


def invoke_function(place: Place, original: Original) -> Callable[[], Any]:
    """Inside the SDK's handler of failures, so that a failure is seen as one."""
    invoker = copy.copy(original.instance)
    invoker._invoke_tool_impl = _watching(place, invoker._function_tool, invoker._invoke_tool_impl)
    return functools.partial(original.function.__func__, invoker, *original.args, **original.kwargs)  # type: ignore[attr-defined]


def invoke_other(place: Place, original: Original) -> Callable[[], Any] | None:
    """For a FunctionTool that was put together by hand."""
    tool, context = original.kwargs["function_tool"], original.kwargs["context"]
    if hasattr(tool.on_invoke_tool, "_invoke_tool_impl"):
        return None
    own = copy.copy(tool)
    invoke = _watching(place, tool, tool.on_invoke_tool)
    own.on_invoke_tool = lambda _, arguments: invoke(context, arguments)
    return original.given(function_tool=own)


def _watching(place: Place, tool: Any, invoke: Any) -> Callable[[Any, str], Awaitable[Any]]:
    def call(context: Any, arguments: str) -> Awaitable[Any]:
        return _ToolRun(place, Original(invoke, tool, (context, arguments), {})).acall()

    return call


class _ToolRun(ForeignTool):
    def __init__(self, place: Place, original: Original) -> None:
        context, text = original.args
        call_id = getattr(context, "tool_call_id", "")
        super().__init__(place, original.instance.name, parse_arguments(text), original, call_id)
        self.context = context.context

    def schema(self) -> Mapping[str, Any]:
        return self.original.instance.params_json_schema  # type: ignore[no-any-return]

    def make(self, input: Any) -> Any:
        if input is self.input:
            return self.original()
        context = self.original.args[0]
        context._function_tool_arguments = None  # what it had worked out from the model's own
        return self.original.function(context, arguments_text(as_data(input)))
