"""What every request passes before a protocol sees it."""

from __future__ import annotations

import asyncio
import hmac
import ipaddress
import re
from collections.abc import Iterable

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from oxynb.base import secrets
from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue, NotFound
from oxynb.views.markup import printable

SHORTEST_TOKEN = 16
HEALTH = "/health"  # it tells nothing, so a probe needs no token
HANGUP = "oxynb.hangup"  # in a request's scope: a future, resolved if its client leaves early

_HOST = re.compile(r"(?:\[([\da-f:.]+)\]|([\w.-]+))(?::\d+)?")


class Refusal(Exception):
    """An error in OpenAI's form, which the other clients show as it is."""

    def __init__(self, status: int, message: str) -> None:
        kind = "server_error" if status >= 500 else "invalid_request_error"
        # A failed run must not be tried again, and inside a stream no header can say so.
        error = {"message": message, "type": kind, "should_retry": False}
        self.status, self.body = status, {"error": error}

    def response(self) -> JSONResponse:
        # The openai client would try a failed run again, and so repeat what its tools did.
        headers = {"x-should-retry": "false"}
        if self.status == 401:
            headers["www-authenticate"] = "Bearer"
        return JSONResponse(self.body, self.status, headers)


async def refuse(request: Request, error: Exception) -> JSONResponse:
    """The response to a request at which an endpoint raised `NotFound` or `InvalidValue`."""
    return Refusal(404 if isinstance(error, NotFound) else 400, printable(str(error))).response()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return host == "localhost"


class Guard:
    def __init__(
        self, app: ASGIApp, token: str | None, hosts: Iterable[str], max_bytes: int
    ) -> None:
        self._hosts = {_name_in(host) for host in ([hosts] if isinstance(hosts, str) else hosts)}
        if "" in self._hosts:
            raise InvalidValue("A host is a name such as agents.example.org, with no http://.")
        if token is not None and not re.fullmatch(rf"[!-~]{{{SHORTEST_TOKEN},}}", token):
            raise InvalidValue(f"A token is at least {SHORTEST_TOKEN} ASCII characters, no spaces.")
        if self._hosts and token is None:
            raise InvalidValue("A server that goes by another name needs a token.")
        secrets.register(token)
        self._app, self._token = app, token
        self._max_bytes = whole_number(max_bytes, 1, "limit on a request's bytes")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            self._admit(scope, Headers(scope=scope))
            body = await self._read(receive)
        except Refusal as refusal:
            return await refusal.response()(scope, receive, send)
        return await self._pass_on(scope, body, receive, send)

    def _admit(self, scope: Scope, headers: Headers) -> None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        own_address, client = ((scope.get(end) or [""])[0] for end in ("server", "client"))
        name = _name_in(host)
        # Any other name may be a web page's own, pointed at this machine.
        if not name or not (is_loopback(name) or name == own_address or name in self._hosts):
            raise Refusal(403, "This server does not go by that Host. See --allow-host.")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise Refusal(403, "Requests from web pages of another Origin are refused.")
        if self._token is None:
            if not is_loopback(client):
                raise Refusal(403, "This server has no token, so it answers only its own machine.")
        elif scope["path"] != HEALTH:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if not hmac.compare_digest(
                f"{scheme.lower()} {given}".encode(), f"bearer {self._token}".encode()
            ):
                raise Refusal(401, "Send this server's token, as Authorization: Bearer TOKEN.")
        if (length := headers.get("content-length", "")).isdecimal():
            self._check_size(int(length))

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise Refusal(413, f"A request may have {self._max_bytes:,} bytes. See --max-bytes.")

    async def _read(self, receive: Receive) -> bytes:
        body = bytearray()
        while (message := await receive())["type"] == "http.request":
            body += message.get("body", b"")
            self._check_size(len(body))
            if not message.get("more_body"):
                return bytes(body)
        raise Refusal(400, "The request was cut off.")

    async def _pass_on(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        """Listen for a hang-up here, since only some of the protocols' libraries do."""
        hangup: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        unread, has_begun, is_answered = [body], False, False

        async def listen() -> Message:
            message = await receive()
            if not is_answered:
                hangup.set_result(None)
            return message

        async def receive_again() -> Message:
            if unread:
                return {"type": "http.request", "body": unread.pop()}
            return await asyncio.shield(listener)

        async def send_and_note(message: Message) -> None:
            nonlocal has_begun, is_answered
            has_begun = True
            is_answered = message["type"] == "http.response.body" and not message.get("more_body")
            await send(message)

        listener = asyncio.create_task(listen())
        try:
            await self._app({**scope, HANGUP: hangup}, receive_again, send_and_note)
        except asyncio.CancelledError:  # the server is stopping, and would log this as a crash
            if not has_begun:
                await Refusal(503, "The server has stopped.").response()(scope, receive, send)
        finally:
            listener.cancel()
            if not is_answered and not hangup.done():
                hangup.set_result(None)


def _name_in(host: str) -> str:
    """Without its port; "" if it is not a host."""
    match = _HOST.fullmatch(host.lower())
    return (match[1] or match[2]) if match else ""
