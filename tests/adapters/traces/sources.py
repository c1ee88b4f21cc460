"""Small chat logs and OTLP requests, and a short way to say what a run holds."""

import json

KEY = "sk-canary0123456789abcdefghij"
START = 1_750_000_000


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def chat(question="I want tea"):
    call = {"name": "lookup", "arguments": '{"item": "tea"}'}
    return [
        {"role": "system", "content": "You run a shop."},
        user(question),
        {**assistant(None), "tool_calls": [{"id": "c1", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": "c1", "content": "sku_tea"},
        assistant("It is in stock."),
    ]


def write(file, *records):
    file.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return file


def span(number, parent=None, name="step", *, trace=1, attributes=(), **more):
    """It starts as many seconds in as its number."""
    kinds = {str: "stringValue", int: "intValue", float: "doubleValue"}
    pairs = [{"key": k, "value": {kinds[type(v)]: v}} for k, v in dict(attributes).items()]
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": str((START + number) * 10**9),
        "endTimeUnixNano": str((START + number + 1) * 10**9),
        "attributes": pairs,
        **more,
    }


def agent_span(number, parent=None, name="clerk", attributes=(), **more):
    named = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
    return span(number, parent, attributes=named | dict(attributes), **more)


def tool_span(number, parent, name="lookup", arguments='{"item": "tea"}', **more):
    named = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    values = {"gen_ai.tool.call.arguments": arguments, "gen_ai.tool.call.result": "sku_tea"}
    return span(number, parent, attributes=named | values, **more)


def model_span(number, parent, asked="I want tea", said="In stock.", attributes=(), **more):
    def message(role, text):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])

    known = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "small"}
    known |= {"gen_ai.usage.input_tokens": 7, "gen_ai.usage.output_tokens": 3}
    known["gen_ai.input.messages"] = message("user", asked)
    known["gen_ai.output.messages"] = message("assistant", said)
    return span(number, parent, attributes=known | dict(attributes), **more)


def request(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def outline(run):
    return ["  " * depth + f"{node.kind} {node.name}" for node, depth in run.walk()]


def only_run(bank, report):
    assert report.problems == []
    (run_id,) = report.added
    return bank.load(run_id)
