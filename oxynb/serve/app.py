"""The three protocols as one ASGI application."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator, Iterable
from typing import TYPE_CHECKING

from oxynb.base import extras
from oxynb.base.errors import InvalidValue, NotFound
from oxynb.runtime.mas import MAS

if TYPE_CHECKING:
    from starlette.types import ASGIApp

MAX_BYTES = 4_000_000


def create_app(
    mas: MAS,
    *,
    only: Iterable[str] | None = None,
    token: str | None = None,
    hosts: Iterable[str] = (),
    max_bytes: int = MAX_BYTES,
) -> ASGIApp:
    """The ASGI app that `oxynb serve` runs. It serves the agents and flows of `mas`.

    `only` names the components to serve instead. Without a `token`, it answers only requests from
    this machine. `hosts` are further host names for the server. A request larger than `max_bytes`
    is refused.
    """
    for extra in ("serve", "mcp", "a2a"):
        extras.require(extra, "Serving")
    from starlette.applications import Starlette
    from starlette.responses import JSONResponse
    from starlette.routing import Route

    from oxynb.serve import over_a2a, over_mcp, over_openai, over_responses
    from oxynb.serve.gateway import Gateway
    from oxynb.serve.guard import HEALTH, Guard, refuse

    gateway = Gateway(mas, only)
    tools, agents = over_mcp.Tools(gateway, max_bytes), over_a2a.Agents(gateway, bool(token))

    @contextlib.asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        async with tools.running(), contextlib.aclosing(agents), contextlib.aclosing(gateway):
            yield

    routes = [
        Route(HEALTH, lambda request: JSONResponse({"status": "ok"})),
        *over_openai.Chat(gateway).routes,
        *over_responses.Responses(gateway).routes,
        *agents.routes,
        *tools.routes,
    ]
    handlers = {NotFound: refuse, InvalidValue: refuse}
    app = Starlette(routes=routes, lifespan=lifespan, exception_handlers=handlers)
    return Guard(app, token, hosts, max_bytes)
