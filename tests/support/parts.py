"""Small components that many tests share."""

import base64
import time

from oxynb import MAS, Agent, FunctionLLM, Tool, ToolCall, Workflow

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def mul(a: int, b: int) -> int:
    """Multiply two numbers."""
    return a * b


def echo(text: str):
    if "fail" in text:
        raise ValueError("Out of paper")
    return text.upper()


def asks_for(*calls):
    """A model that makes these calls, then answers with their results."""

    def script(messages, tools):
        if messages[-1]["role"] == "tool":
            return " | ".join(message["content"] for message in messages[-len(calls) :])
        return list(calls)

    return script


def calculator(*calls, tools=(add, mul), **options):
    tools = [tool if isinstance(tool, Tool) else Tool(tool) for tool in tools]
    return MAS(
        FunctionLLM("fake", asks_for(*(calls or [ToolCall("add", {"a": 2, "b": 3})]))),
        *tools,
        Agent("calc", llm="fake", uses=[tool.name for tool in tools], prompt="Do sums."),
        **options,
    )


def with_flow(function, *parts, flow_options=None, **options):
    """A MAS whose flow "main" may call all of the parts."""
    parts = [Tool(part) if callable(part) else part for part in parts]
    uses = [part.name for part in parts]
    return MAS(Workflow("main", function, uses=uses, **(flow_options or {})), *parts, **options)


def until(condition, timeout=10):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return value
