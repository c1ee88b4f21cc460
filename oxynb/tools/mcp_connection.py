"""One connection to an MCP server, opened and closed by one task, as the SDK requires."""

from __future__ import annotations

import asyncio
import atexit
import concurrent.futures
import contextlib
import contextvars
import http
import os
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING, Any, TypeVar

from oxynb.base import threads
from oxynb.base.errors import OxyError
from oxynb.base.secrets import redact

if TYPE_CHECKING:
    from mcp import Client

T = TypeVar("T")
CLOSING_SECONDS = 10
STDERR_TAIL = 1_500

_open: set[Connection] = set()


class MCPError(OxyError):
    """An MCP server could not be used, or reported a failure."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))  # MCP() raises it outside any run, which would mask it


@dataclass(eq=False)
class Connection:
    name: str
    command: Sequence[str]
    url: str | None
    sse: bool
    env: Mapping[str, str]
    headers: Mapping[str, str]
    start_seconds: float
    folder: str = field(default_factory=os.getcwd)
    _link: _Link | None = None
    _users: int = 0
    _retired: bool = False

    async def request(self, ask: Callable[[Client], Awaitable[T]]) -> T:
        """Connects if need be, so a server that has died is started again by the next call."""
        import mcp

        if self._link is None or self._link.task.done():
            self._link = _Link(self)
        link = self._link
        self._users += 1
        try:
            return await ask(await link.client())
        except mcp.ConnectionClosedError as error:
            await link.close()
            raise link.failure("closed the connection", error) from None
        except mcp.SessionNotFoundError as error:
            await link.close()
            raise link.failure("was restarted", error) from None
        except mcp.MCPError as error:
            if link.denial:
                raise link.failure("refused") from None
            raise MCPError(f"The MCP server {self.name!r} says: {error}") from None
        finally:
            self._users -= 1
            if self._retired and not self._users:
                await link.close()

    async def _close(self, now: bool) -> None:
        self._retired = True  # a run that began before may still call it, and then closes it
        if self._link is not None and (now or not self._users):
            await self._link.close()

    def close(self, *, now: bool = False) -> None:
        closing = asyncio.run_coroutine_threadsafe(self._close(now), threads.loop())
        if not threads.on_loop():
            concurrent.futures.wait([closing], CLOSING_SECONDS)


@atexit.register
def _close_all() -> None:
    for connection in list(_open):
        connection.close(now=True)


def _missing(program: str) -> OxyError | None:
    """Windows does not say which file it could not find. macOS has no `python`, only `python3`."""
    if shutil.which(program):
        return None
    is_python = program in ("python", "python3", "py")
    advice = f"this Python is {sys.executable}" if is_python else "install it, or give its path"
    return OxyError(f"there is no program {program}: {advice}")


class _Link:
    def __init__(self, settings: Connection) -> None:
        self._settings = settings
        self._client: Client | None = None
        self._error: BaseException | None = None
        self._stderr = ""
        self.denial: int | None = None  # the status, if the last request was not let in
        self._settled, self._closing = asyncio.Event(), asyncio.Event()
        # In a context of its own, since it outlives the cell and the run that started it.
        self.task = asyncio.create_task(self._hold(), context=contextvars.Context())

    async def client(self) -> Client:
        await self._settled.wait()
        if self._client is None:
            raise self.failure("did not start" if self._settings.command else "cannot be reached")
        return self._client

    async def close(self) -> None:
        self._closing.set()
        if not self._settled.is_set():
            self.task.cancel()
        await asyncio.wait([self.task], timeout=CLOSING_SECONDS)

    def failure(self, what: str, error: BaseException | None = None) -> MCPError:
        if self.denial:
            return MCPError(
                f"The MCP server {self._settings.name!r} at {self._settings.url} answered "
                f"{self.denial} {http.HTTPStatus(self.denial).phrase}. Give it a valid token, with "
                "--header-env, or headers= in Python."
            )
        cause = self._error or error
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        if isinstance(cause, TimeoutError):
            cause = OxyError(f"no answer in {self._settings.start_seconds:g} s")
        if isinstance(cause, FileNotFoundError) and self._settings.command:
            cause = _missing(self._settings.command[0]) or cause
        reason = f" ({str(cause) or type(cause).__name__})" if cause else ""
        where = f" at {self._settings.url}" if self._settings.url else ""
        tail = f" The end of its stderr:\n{self._stderr}" if self._stderr else ""
        return MCPError(f"The MCP server {self._settings.name!r}{where} {what}{reason}.{tail}")

    async def _hold(self) -> None:
        from mcp import Client

        _open.add(self._settings)
        # A kernel's own stderr may have no file behind it for a child to write to.
        with tempfile.TemporaryFile() as stderr:
            try:
                async with (
                    asyncio.timeout(self._settings.start_seconds) as starting,
                    self._transport(stderr) as transport,
                    Client(transport) as self._client,
                ):
                    starting.reschedule(None)
                    self._settled.set()
                    await self._closing.wait()
            except Exception as error:
                self._error = error
            finally:
                # More is read than is kept, so that the cut leaves no half of a key unmasked.
                stderr.seek(max(0, stderr.seek(0, os.SEEK_END) - 10 * STDERR_TAIL))
                self._stderr = redact(stderr.read().decode(errors="replace"))[-STDERR_TAIL:].strip()
                self._client = None
                self._settled.set()
                _open.discard(self._settings)

    @contextlib.asynccontextmanager
    async def _transport(self, stderr: IO[bytes]) -> AsyncIterator[Any]:
        import httpx2
        from mcp.client import sse, stdio, streamable_http

        async def note_status(response: httpx2.Response) -> None:
            if response.request.method == "POST" or not self._settled.is_set():
                self.denial = response.status_code if response.status_code in (401, 403) else None

        def client(*_: Any, **options: Any) -> httpx2.AsyncClient:
            return httpx2.AsyncClient(**options, event_hooks={"response": [note_status]})

        settings, headers = self._settings, dict(self._settings.headers)
        if settings.url is None:
            program, *args = settings.command
            server = stdio.StdioServerParameters(
                command=program, args=args, env=dict(settings.env), cwd=settings.folder
            )
            yield stdio.stdio_client(server, stderr)  # type: ignore[arg-type]
        elif settings.sse:
            yield sse.sse_client(
                settings.url, headers, sse_read_timeout=24 * 3600, httpx_client_factory=client
            )
        else:
            timeout = httpx2.Timeout(30, read=None)
            async with client(headers=headers, timeout=timeout) as session:
                yield streamable_http.streamable_http_client(settings.url, http_client=session)
