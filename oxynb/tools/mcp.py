"""An MCP server's tools, resources and prompts, as a set of tools."""

from __future__ import annotations

import base64
import contextlib
import importlib
import json
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Unpack
from urllib.parse import urlsplit

from oxynb.base import credentials, extras, secrets, threads
from oxynb.base.errors import InvalidValue, NotFound, did_you_mean
from oxynb.base.processes import join_command, split_command
from oxynb.base.schemas import first_problem
from oxynb.records.for_model import text_for_model
from oxynb.records.images import Image
from oxynb.records.values import excerpt
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Oxy, ToolOptions
from oxynb.runtime.toolset import Toolset
from oxynb.tools.function import NamedArguments
from oxynb.tools.mcp_connection import Connection, MCPError

if TYPE_CHECKING:
    from mcp import Client

MOST_PAGES = 1_000
Request = Callable[["Client", dict[str, Any]], Awaitable[Any]]


class MCP(Toolset):
    """The tools of an MCP server, as a toolset. Each tool is called `NAME_tool`.

    The constructor starts `command`, or connects to `url`. The server has `start_timeout` seconds
    to answer. `env` goes to the command, and `headers` to the URL. `transport` defaults to "sse" if
    the URL ends in /sse. `only` keeps just the tools listed.

    A tool needs a person's approval unless its server marks it as read-only, which also makes it
    repeatable. `confirm=` and `repeatable=` override that for all the tools.
    """

    def __init__(
        self,
        name: str,
        command: Sequence[str | os.PathLike[str]] | str | None = None,
        *,
        url: str | None = None,
        transport: Literal["http", "sse"] | None = None,
        env: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        only: Iterable[str] | None = None,
        start_timeout: float = 60,
        **options: Unpack[ToolOptions],
    ) -> None:
        extras.require("mcp", "An MCP server")
        if bool(command) == bool(url):
            raise InvalidValue(f"The MCP server {name!r} needs a command or a URL, and not both.")
        if url and not url.startswith(("http://", "https://")):
            raise InvalidValue(f"The URL of {name!r} must start with http:// or https://.")
        super().__init__(name, (), description=options.pop("description", ""))
        words = split_command(command) if isinstance(command, str) else [*map(str, command or ())]
        credentials.register(headers, env, url=url, command=words)
        sse = transport == "sse" or (not transport and urlsplit(url or "").path.endswith("/sse"))
        self._connection = Connection(
            name, words, url, sse, env or {}, headers or {}, start_timeout
        )
        self._options: ToolOptions = {"timeout": 120, **options}
        importlib.import_module("mcp")  # here, since that would hold up the loop for a second
        try:
            found = threads.run_on_loop(self._connection.request(self._discover), "MCP()")
            self.members = tuple(self._choose(found, only))
        except BaseException:
            self._connection.close(now=True)
            raise

    def _choose(self, found: dict[str, Oxy], only: Iterable[str] | None) -> Iterable[Oxy]:
        for wanted in found if only is None else only:
            if wanted not in found:
                raise NotFound(
                    f"{self.name!r} has no tool {wanted!r}.{did_you_mean(wanted, found)}"
                )
            yield found[wanted]

    async def _discover(self, client: Client) -> dict[str, Oxy]:
        offers, found = client.server_capabilities, dict[str, Oxy]()

        def member(
            name: str, about: str, schema: Any, request: Request, asks: bool = False
        ) -> None:
            name += "_" * (name in found)  # ours yields to the server's own tool of that name
            usual = ToolOptions(confirm=asks, repeatable=not asks)
            options: ToolOptions = {**usual, **self._options, "description": about}
            made = _Member(f"{self.name}_{name}", schema, self._connection, request, options)
            found[name] = made

        for tool in await _all(client.list_tools, "tools") if offers.tools else ():
            about = tool.description or tool.title or ""
            changes = not (tool.annotations and tool.annotations.read_only_hint)
            member(tool.name, about, tool.input_schema, partial(_call_tool, tool.name), changes)
        if offers.resources:
            listed = [
                *await _all(client.list_resources, "resources"),
                *await _all(client.list_resource_templates, "resource_templates"),
            ]
            places = [getattr(each, "uri", None) or each.uri_template for each in listed]
            if places:
                about = f"Read a resource, such as: {', '.join(places[:20])}"
                member("read_resource", about, _strings({"uri": True}), _read_resource)
                member("list_resources", "List the resources.", _strings({}), _list_resources)
        for prompt in await _all(client.list_prompts, "prompts") if offers.prompts else ():
            schema = _strings({each.name: bool(each.required) for each in prompt.arguments or ()})
            about = f"Get a prompt. {prompt.description or ''}".strip()
            member(f"prompt_{prompt.name}", about, schema, partial(_get_prompt, prompt.name))
        return found

    def close(self) -> None:
        self._connection.close()

    def details(self) -> dict[str, str]:
        server = self._connection.url or join_command(self._connection.command)
        return {"server": secrets.redact(server), **super().details()}


class _Member(NamedArguments):
    def __init__(
        self,
        name: str,
        schema: Mapping[str, Any],
        connection: Connection,
        request: Request,
        options: ToolOptions,
    ) -> None:
        super().__init__(name, **options)
        self._schema, self._connection, self._request = schema, connection, request

    @property
    def parameters(self) -> Mapping[str, Any]:
        return {"type": "object", "properties": {}, **self._schema}

    def validate_input(self, input: Any) -> Any:
        if problem := first_problem(self._schema, input):
            place = "".join(f"{part}: " for part in problem.path)
            message = excerpt(problem.message, 300)
            raise InvalidValue(f"Invalid arguments for {self.name!r}: {place}{message}.")
        return input

    async def execute(self, ctx: Context, input: Any) -> Any:
        with ctx.remote_effect():
            result = await self._connection.request(lambda client: self._request(client, input))
        if not isinstance(result, _Both):
            return result
        content, data = result
        if ctx.for_model:
            return [*content, data] if isinstance(content, list) else [content, data]
        given, other = (data, content) if isinstance(content, str) else (content, data)
        ctx.note(f"With this result came: {text_for_model(other)}")
        return given


class _Both(NamedTuple):
    """A result whose content says more than its structured content, or something else."""

    content: Any
    data: Any


async def _all(list_page: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    import mcp

    items, cursor, seen = list[Any](), None, set[str]()
    for _ in range(MOST_PAGES):
        try:
            page = await list_page(cursor=cursor)
        except mcp.MCPError as error:
            if error.code == mcp.types.METHOD_NOT_FOUND:  # many have resources but no templates
                break
            raise
        items += [item for item in getattr(page, field) if cursor is None or item not in items]
        if not (cursor := page.next_cursor) or cursor in seen:
            break
        seen.add(cursor)
    return items


def _strings(required: Mapping[str, bool]) -> dict[str, Any]:
    properties = {name: {"type": "string"} for name in required}
    return {"properties": properties, "required": [name for name in required if required[name]]}


def _value(blocks: Iterable[Any]) -> Any:
    """Text, or a picture, or a list of them."""
    parts: list[Any] = []
    for block in (getattr(each, "resource", each) for each in blocks):
        data = getattr(block, "data", None) or getattr(block, "blob", None)
        part = getattr(block, "text", None)
        if part is None:
            part = f"[{block.mime_type or 'data'} {getattr(block, 'uri', 'that cannot be shown')}]"
            with contextlib.suppress(ValueError):
                part = Image(base64.b64decode(data or ""))
        parts.append(part)
    if all(isinstance(part, str) for part in parts):
        return "\n".join(parts)
    return parts[0] if len(parts) == 1 else parts


async def _call_tool(name: str, client: Client, arguments: dict[str, Any]) -> Any:
    result = await client.call_tool(name, arguments)
    value, data = _value(result.content), result.structured_content
    if result.is_error:
        raise MCPError(text_for_model(value) or "The tool failed, and gave no reason.")
    if data is None or (data == {} and value):
        return value
    # The SDK's servers wrap any value that is not an object, and repeat it as text.
    inner = data["result"] if isinstance(data, dict) and data.keys() == {"result"} else data
    texts = [getattr(block, "text", None) for block in result.content]
    said = [_json_or_text(text) for text in texts if text is not None]
    is_repeat = value in ("", inner) or said in ([data], [inner], inner) or texts == inner
    return inner if is_repeat and isinstance(value, str) else _Both(value, inner)


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


async def _get_prompt(name: str, client: Client, arguments: dict[str, Any]) -> Any:
    prompt = await client.get_prompt(name, arguments)
    return _value(message.content for message in prompt.messages)


async def _read_resource(client: Client, arguments: dict[str, Any]) -> Any:
    return _value((await client.read_resource(arguments["uri"])).contents)


async def _list_resources(client: Client, arguments: dict[str, Any]) -> list[dict[str, Any]]:
    listed = await _all(client.list_resources, "resources")
    return [{"uri": each.uri, "about": each.description or each.name} for each in listed]
