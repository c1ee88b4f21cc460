"""Each component as a tool of an MCP server."""

from __future__ import annotations

from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.routing import Route

from oxynb.base.errors import OxyError
from oxynb.records.images import media_of
from oxynb.serve.gateway import Gateway, description
from oxynb.serve.guard import HANGUP
from oxynb.views.markup import printable


class Tools:
    def __init__(self, gateway: Gateway, max_bytes: int) -> None:
        self._gateway = gateway
        server: Server[Any] = Server(
            "oxynb", version=version("oxynb"), on_list_tools=self._list, on_call_tool=self._call
        )
        # Stateless, so that a client leaves nothing behind.
        manager = StreamableHTTPSessionManager(
            server, stateless=True, max_request_body_size=max_bytes
        )
        self.running = manager.run
        self.routes = [Route("/mcp", StreamableHTTPASGIApp(manager))]

    async def _list(self, ctx: object, params: object) -> types.ListToolsResult:
        tools = [
            types.Tool(name=name, description=description(oxy), input_schema=dict(oxy.parameters))
            for name, oxy in self._gateway.offered.items()
        ]
        return types.ListToolsResult(tools=tools)

    async def _call(
        self, ctx: ServerRequestContext[Any, Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            oxy = self._gateway.find(params.name)
            input = oxy.from_arguments(params.arguments or {})
        except OxyError as error:
            return types.CallToolResult(content=[_text(str(error))], is_error=True)
        assert ctx.request is not None
        exchange = self._gateway.start(oxy, input, ctx.request.scope[HANGUP])
        await exchange.ended.wait()
        pictures = [] if exchange.problem else map(_picture, exchange.pictures)
        return types.CallToolResult(
            content=[_text(exchange.problem or exchange.text), *pictures],
            is_error=exchange.problem is not None,
            _meta={"oxynb": exchange.labels},
        )


def _picture(url: str) -> types.ImageContent:
    kind, data = media_of(url)
    return types.ImageContent(type="image", data=data, mime_type=kind)


def _text(text: str) -> types.TextContent:
    return types.TextContent(type="text", text=printable(text))
