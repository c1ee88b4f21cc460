"""Each component as an A2A agent. The messages of one context share a session."""

from __future__ import annotations

import base64
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from a2a import types
from a2a.helpers import get_data_parts, new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.context import ServerCallContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.request_handlers.response_helpers import agent_card_to_dict
from a2a.server.routes import DefaultServerCallContextBuilder, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from oxynb.base.errors import InvalidValue, OxyError
from oxynb.records.images import media_of
from oxynb.runtime.oxy import Oxy
from oxynb.serve.chats import LONGEST_ID
from oxynb.serve.exchange import Exchange
from oxynb.serve.gateway import Gateway, description, keep
from oxynb.serve.guard import HANGUP
from oxynb.serve.inputs import input_from_text

MOST_TASKS = 1_000
_PATH = "/a2a/{name:path}"


class Agents:
    def __init__(self, gateway: Gateway, has_token: bool) -> None:
        self._gateway, self._has_token = gateway, has_token
        # One handler serves all, and reads only the capabilities from its card.
        card = self._card(next(iter(gateway.offered.values())), "/")
        handler = DefaultRequestHandler(_Executor(gateway), _RecentTasks(), card)
        self.aclose = handler.aclose
        self.routes = [
            Route(_PATH + AGENT_CARD_WELL_KNOWN_PATH, self._show_card),
            *create_jsonrpc_routes(handler, _PATH, _WithScope(), enable_v0_3_compat=True),
        ]

    async def _show_card(self, request: Request) -> Response:
        oxy = self._gateway.find(request.path_params["name"])
        return JSONResponse(agent_card_to_dict(self._card(oxy, str(request.base_url))))

    def _card(self, oxy: Oxy, server: str) -> types.AgentCard:
        url, about = f"{server}a2a/{quote(oxy.name)}", description(oxy)
        card = types.AgentCard(
            name=oxy.name,
            description=about,
            version=version("oxynb"),
            supported_interfaces=[
                types.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=each)
                for each in ("1.0", "0.3")
            ],
            capabilities=types.AgentCapabilities(streaming=True),
            default_input_modes=["text/plain", "application/json"],
            default_output_modes=["text/plain"],
            skills=[
                types.AgentSkill(id=oxy.name, name=oxy.name, description=about, tags=[oxy.kind])
            ],
        )
        if self._has_token:
            card.security_schemes["token"].http_auth_security_scheme.scheme = "Bearer"
            card.security_requirements.add().schemes["token"].Clear()
        return card


class _WithScope(DefaultServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        context = super().build(request)
        context.state.update(name=request.path_params["name"], hangup=request.scope[HANGUP])
        return context


class _RecentTasks(InMemoryTaskStore):
    def __init__(self) -> None:
        super().__init__()
        self._ids: dict[str, None] = {}  # the least recently changed first

    async def save(self, task: types.Task, context: ServerCallContext) -> None:
        await super().save(task, context)
        if oldest := keep(self._ids, task.id, MOST_TASKS):
            await self.delete(oldest, context)


class _Executor(AgentExecutor):
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message is not None
        task = context.current_task or new_task_from_user_message(context.message)
        if context.current_task is None:
            await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        state = context.call_context.state
        try:
            oxy = self._gateway.find(state["name"])
            input = _input(oxy, context)
        except OxyError as error:
            return await updater.reject(updater.new_agent_message([new_text_part(str(error))]))
        session = f"a2a-{task.context_id}"
        exchange = self._gateway.start(oxy, input, state["hangup"], session=session)
        try:
            await updater.start_work()
            return await _relay(exchange, updater)
        finally:
            exchange.run.cancel()  # CancelTask arrives as this coroutine's cancellation

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await TaskUpdater(event_queue, context.task_id or "", context.context_id or "").cancel()


def _input(oxy: Oxy, context: RequestContext) -> Any:
    parts = context.message.parts if context.message else ()
    if len(context.context_id or "") > LONGEST_ID:
        raise InvalidValue(f"A context's id may have {LONGEST_ID} characters.")
    if all(part.HasField("text") for part in parts):
        return input_from_text(oxy, context.get_user_input())
    if len(parts) == 1 and (data := get_data_parts(parts)):
        return data[0]
    raise InvalidValue("Send text, or one part of data.")


async def _relay(exchange: Exchange, updater: TaskUpdater) -> None:
    async def send(text: str, *, append: bool) -> None:
        parts = [new_text_part(text)]
        await updater.add_artifact(
            parts, "answer", metadata={"oxynb": exchange.labels}, append=append
        )

    sent = ""
    async for piece in exchange.pieces():
        await send(piece, append=bool(sent))
        sent += piece
    if exchange.problem:
        end = updater.cancel if exchange.run.status == "cancelled" else updater.failed
        return await end(updater.new_agent_message([new_text_part(exchange.problem)]))
    if not sent or sent != exchange.text:  # unlike a chat's text, an artifact can be replaced
        await send(exchange.text, append=False)
    for number, (kind, data) in enumerate(map(media_of, exchange.pictures), 1):
        part = types.Part(raw=base64.b64decode(data), media_type=kind)
        await updater.add_artifact([part], f"picture-{number}")
    return await updater.complete()
