"""An agent on another server, over the A2A protocol."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Unpack
from urllib.parse import urlsplit

from oxynb.base import credentials, extras, secrets, threads
from oxynb.base.errors import InvalidValue, OxyError
from oxynb.records.for_model import text_for_model
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Options, Oxy

if TYPE_CHECKING:
    from a2a.client import Client
    from a2a.types import AgentCard, Part, TaskStatus

CARD_SECONDS = 20


class RemoteError(OxyError):
    """A remote agent could not be reached, or did not do its task."""


class RemoteAgent(Oxy):
    """An agent on another server, called over the A2A protocol.

    The constructor reads its agent card. Runs of one session share one conversation on the server.
    """

    kind = "agent"

    def __init__(
        self,
        name: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        **options: Unpack[Options],
    ) -> None:
        extras.require("a2a", "A remote agent")
        if not url.startswith(("http://", "https://")):
            raise InvalidValue(f"The URL of {name!r} must start with http:// or https://.")
        options.setdefault("timeout", 600)
        super().__init__(name, **options)
        self._url, self._headers = url.rstrip("/"), dict(headers or {})
        credentials.register(self._headers, url=self._url)
        self._card = threads.run_on_loop(self._read_card(), "RemoteAgent()")
        self.description = self.description or self._card.description

    @contextlib.asynccontextmanager
    async def _http(self, timeout: float | None) -> AsyncIterator[Any]:
        import httpx
        from a2a.utils.errors import A2AError

        try:
            async with httpx.AsyncClient(headers=self._headers, timeout=timeout) as http:
                yield http
        except (A2AError, httpx.HTTPError) as error:
            message = f"The A2A agent at {self._url} cannot be used: {error}"
            raise RemoteError(secrets.redact(message)) from None

    async def _read_card(self) -> AgentCard:
        from a2a.client import A2ACardResolver

        async with self._http(CARD_SECONDS) as http:
            card = await A2ACardResolver(http, self._url).get_agent_card()
        # Requests, and their headers, go to the server that the user named and to no other.
        named = urlsplit(self._url)
        for interface in card.supported_interfaces:
            parts = urlsplit(interface.url)
            interface.url = parts._replace(scheme=named.scheme, netloc=named.netloc).geturl()
        return card

    async def execute(self, ctx: Context, input: Any) -> Any:
        from a2a.client import ClientConfig, create_client
        from a2a.helpers import new_text_message
        from a2a.types import CancelTaskRequest, Role

        key = f"a2a:{self.name}"
        text = input if isinstance(input, str) else text_for_model(input)
        # A waiting task takes one reply, whether or not that goes well.
        ids = ctx.session.get(key, {})
        ctx.session[key] = {"context_id": ids.get("context_id")}
        message = new_text_message(text, role=Role.ROLE_USER, **ids)
        task = _Task()
        async with self._http(None) as http:
            bindings = ["JSONRPC", "HTTP+JSON"]
            config = ClientConfig(httpx_client=http, supported_protocol_bindings=bindings)
            client = await create_client(self._card, config)
            try:
                await task.follow(client, message, ctx)
            except asyncio.CancelledError:
                with contextlib.suppress(Exception):
                    if task.id:
                        await asyncio.wait_for(client.cancel_task(CancelTaskRequest(id=task.id)), 1)
                raise
        # If it asks a question, the next message of this session is the reply.
        waits = {"task_id": task.id} if task.state == "INPUT_REQUIRED" else {}
        ctx.session[key] = {"context_id": task.context or None, **waits}
        if task.state not in ("COMPLETED", "INPUT_REQUIRED"):
            state = task.state.lower().replace("_", " ") or "unanswered"
            raise RemoteError(f"The task of {self.name!r} ended as {state}. {task.remark}".strip())
        return task.remark if waits else task.result()

    def details(self) -> dict[str, str]:
        skills = ", ".join(skill.name for skill in self._card.skills)
        return {"server": secrets.redact(self._url), "skills": skills}


class _Task:
    """What the server has told of one request so far."""

    def __init__(self) -> None:
        self.id = self.context = self.state = self.remark = ""
        self._artifacts: dict[str, list[Part]] = {}

    async def follow(self, client: Client, message: Any, ctx: Context) -> None:
        from a2a.types import SendMessageRequest

        async for event in client.send_message(SendMessageRequest(message=message)):
            if event.HasField("message"):
                self.context, self.state = event.message.context_id, "COMPLETED"
                self._artifacts[""] = list(event.message.parts)
            elif event.HasField("task"):
                self.id, self.context = event.task.id, event.task.context_id
                self._artifacts |= {a.artifact_id: list(a.parts) for a in event.task.artifacts}
                self._take(event.task.status)
            elif event.HasField("status_update"):
                self.id, self.context = event.status_update.task_id, event.status_update.context_id
                self._take(event.status_update.status)
            else:
                artifact, append = event.artifact_update.artifact, event.artifact_update.append
                earlier = self._artifacts.get(artifact.artifact_id, []) if append else []
                self._artifacts[artifact.artifact_id] = [*earlier, *artifact.parts]
                ctx.stream(_text(artifact.parts))

    def _take(self, status: TaskStatus) -> None:
        from a2a.types import TaskState

        self.state = TaskState.Name(status.state).removeprefix("TASK_STATE_")
        self.remark = _text(status.message.parts)

    def result(self) -> Any:
        from a2a.helpers import get_data_parts

        text = "\n\n".join(filter(None, map(_text, self._artifacts.values())))
        data = [value for parts in self._artifacts.values() for value in get_data_parts(parts)]
        values = [text] * bool(text) + data
        return values[0] if len(values) == 1 else values or self.remark


def _text(parts: Iterable[Part]) -> str:
    return "".join(part.text or part.url for part in parts)
