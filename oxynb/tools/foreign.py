"""Another framework's tool, as a function with a schema. That framework checks its arguments."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from oxynb.base.errors import InvalidValue
from oxynb.base.libraries import is_a
from oxynb.records.snapshots import snapshot
from oxynb.records.values import plain

Described = tuple[Callable[..., Any], dict[str, Any]]


def from_framework(tool: Any) -> Described | None:
    for kind, convert in _KINDS.items():
        if is_a(tool, kind):
            function, schema = convert(tool)
            function.__name__, function.__doc__ = tool.name, tool.description
            return function, schema
    return None


def _needs_its_framework(tool: Any, what: str) -> InvalidValue:
    return InvalidValue(
        f"The tool {tool.name!r} takes {what}, which only its own framework can give it. "
        "Watch its whole agent with External, or wrap it in a function that supplies that."
    )


def _langchain(tool: Any) -> Described:
    from langchain_core.utils.function_calling import convert_to_openai_tool

    schema = convert_to_openai_tool(tool)["function"]["parameters"]
    if injected := sorted(getattr(tool, "_injected_args_keys", ())):
        raise _needs_its_framework(tool, ", ".join(injected))

    async def call(**arguments: Any) -> Any:
        return await tool.ainvoke(arguments)

    return call, schema


def _openai_agents(tool: Any) -> Described:
    from agents.tool_context import ToolContext

    # Its own handler would turn a failure into a result that apologises.
    invoke = getattr(tool.on_invoke_tool, "_invoke_tool_impl", tool.on_invoke_tool)

    async def call(**arguments: Any) -> Any:
        text = json.dumps(plain(snapshot(arguments, mask=False)))
        context = ToolContext(None, tool_name=tool.name, tool_call_id="call", tool_arguments=text)
        return await invoke(context, text)

    return call, tool.params_json_schema


def _pydantic_ai(tool: Any) -> Described:
    if tool.takes_ctx:
        raise _needs_its_framework(tool, "a RunContext")
    described = tool.function_schema

    async def call(**arguments: Any) -> Any:
        return await described.call(described.validator.validate_python(arguments), None)

    return call, described.json_schema


def _smolagents(tool: Any) -> Described:
    from smolagents.models import get_tool_json_schema
    from smolagents.tools import validate_tool_arguments

    def call(**arguments: Any) -> Any:
        validate_tool_arguments(tool, arguments)
        return tool(**arguments)

    return call, get_tool_json_schema(tool)["function"]["parameters"]


_KINDS: dict[str, Callable[[Any], Described]] = {
    "langchain_core.tools.base.BaseTool": _langchain,
    "agents.tool.FunctionTool": _openai_agents,
    "pydantic_ai.tools.Tool": _pydantic_ai,
    "smolagents.tools.Tool": _smolagents,
}
