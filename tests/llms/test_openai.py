import itertools
import json

import pytest
from pydantic import BaseModel

from oxynb import MAS, Agent, OpenAILLM, Tool, Usage
from tests.support.model_server import ModelServer, call, delta, events, refusal, whole
from tests.support.needs import free_port
from tests.support.parts import add

ANSWER = events(delta(content="ok"), delta("stop"))
NO_TOOLS = refusal(400, "registry.ollama.ai/library/x does not support tools")


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


def ask(server, *responses, tools=(add,), text="?", **options):
    server.responses += responses
    tools = [tool if isinstance(tool, Tool) else Tool(tool) for tool in tools]
    model = OpenAILLM("default", model="m", base_url=server.url, **{"retries": 0, **options})
    return MAS(model, *tools, Agent("a", uses=[tool.name for tool in tools])).run("a", text)


def tool_inputs(run):
    return [node.input for node in run.nodes if node.kind == "tool" and node.status == "done"]


def test_a_stream_gives_its_text_and_tokens_whatever_else_is_in_it(server):
    usage = {"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 2}}
    pieces = [{"choices": []}, delta(content="a\u2028"), {"choices": [{}]}, delta(content="b")]
    run = ask(server, events(*pieces, delta("stop"), usage), temperature=0)
    assert (run.output, run.usage) == ("a\u2028b", Usage(5, 2))
    sent = server.requests[0]
    assert (sent["temperature"], sent["stream_options"]) == (0, {"include_usage": True})
    assert sent["tools"][0]["function"]["name"] == "add"


@pytest.mark.parametrize("label", [{}, {"Content-Type": "application/json"}])
@pytest.mark.parametrize("between", ["\n\n", "\r\n\r\n", "\n", "\n\n: ping\n\n"])
def test_a_stream_is_read_however_it_is_labelled_and_its_events_are_parted(server, label, between):
    lines = [f"data: {json.dumps(each)}" for each in (delta(content="ok"), delta("stop"))]
    assert ask(server, (200, label, [between.join(lines)])).output == "ok"


@pytest.mark.parametrize("start", [": ping\n\n", 'data: {"choi'])
def test_a_stream_that_ends_before_its_first_event_is_asked_for_again(server, start):
    assert ask(server, (200, ANSWER[1], [start]), ANSWER, retries=1).output == "ok"


@pytest.mark.parametrize("stream", [True, False])
def test_plain_json_is_read_as_the_answer(server, stream):
    run = ask(server, whole(content="hi"), stream=stream)
    assert (run.output, run.usage.total_tokens) == ("hi", 10)
    assert server.requests[0].get("stream", False) is stream


ONE, TWO = '{"a": 1, "b": 1}', '{"a": 2, "b": 2}'
TWO_CALLS = {
    "in pieces": [
        call("add", "", index=0, id="x"),
        call("add", TWO[:4], index=1, id="y"),
        call(None, ONE, index=0),
        call(None, TWO[4:], index=1),
    ],
    "no index": [call("add", ONE[:4], id="x"), call(None, ONE[4:]), call("add", TWO, id="y")],
    "both at 0": [call("add", ONE, index=0, id="x"), call("add", TWO, index=0, id="y")],
    "blank ids": [call("add", ONE, index=0, id=""), call("add", TWO, index=0, id="")],
    "repeated ids": [call("add", ONE, index=0, id="x"), call("add", TWO, index=1, id="x")],
    "object, and encoded twice": [
        call("add", json.loads(ONE), index=0, id="x"),
        call("add", json.dumps(TWO), index=1, id="y"),
    ],
}


@pytest.mark.parametrize("deltas", TWO_CALLS.values(), ids=TWO_CALLS)
def test_tool_calls_are_put_together(server, deltas):
    run = ask(server, events(*(delta(tool_calls=[d]) for d in deltas), delta("stop")), ANSWER)
    assert tool_inputs(run) == [json.loads(ONE), json.loads(TWO)]
    _, asked, *results = server.requests[1]["messages"]
    assert [each["function"]["arguments"] for each in asked["tool_calls"]] == [ONE, TWO]
    assert len({result["tool_call_id"] for result in results}) == 2


def test_a_name_that_the_server_would_refuse_is_translated(server):
    def responses():
        name = server.requests[0]["tools"][0]["function"]["name"]
        yield from whole(tool_calls=[call(name, ONE, id="x")])[2]

    run = ask(server, (200, {}, responses()), ANSWER, tools=[Tool(add, name="Sums & more")])
    assert run.node("Sums & more").output == 2
    assert "Sums & more" not in json.dumps(server.requests)


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (whole("length", content=""), "Raise its max_tokens"),
        (refusal(404, "no such model"), "404: no such model"),
    ],
)
def test_a_broken_response_fails_the_run_and_names_the_cause(server, response, cause):
    assert cause in ask(server, response).error


def test_a_server_that_is_down_fails_the_run_with_its_url():
    url = f"http://127.0.0.1:{free_port()}/v1"
    run = MAS(OpenAILLM("default", model="m", base_url=url, retries=0), Agent("a")).run("a", "?")
    assert (run.status, f"Cannot reach {url}" in run.error) == ("failed", True)


def test_a_server_without_tools_gets_them_in_the_prompt_and_that_is_said_once(server):
    calling = whole(content='<tool_call>{"name": "add", "arguments": {"a": 1, "b": 2}}</tool_call>')
    answering = events(*(delta(content=c) for c in 'it is "3"'), delta("stop"))
    run = ask(server, NO_TOOLS, calling, answering)
    assert (run.output, tool_inputs(run)) == ('it is "3"', [{"a": 1, "b": 2}])
    assert sum(len(node.notes) for node in run.nodes) == 1
    last = server.requests[-1]
    assert "tools" not in last and '"name": "add"' in last["messages"][0]["content"]
    assert [m["role"] for m in last["messages"]] == ["system", "user", "assistant", "user"]


def test_native_mode_does_not_fall_back(server):
    assert "does not support tools" in ask(server, NO_TOOLS, tool_mode="native").error


def test_endless_whitespace_after_the_json_is_not_waited_for(server):
    start, padding = (events(delta(content=text), done=False)[2] for text in ('{"value": 4}', "\n"))
    endless = (200, {}, itertools.chain(start, itertools.cycle(padding)))
    server.responses.append(endless)
    model = OpenAILLM("default", model="m", base_url=server.url, tool_mode="schema", timeout=20)
    assert MAS(model, Agent("a", output=int)).run("a", "?").output == 4


def test_a_nested_type_keeps_its_definition_in_the_schema(server):
    class Place(BaseModel):
        city: str

    def visit(place: Place): ...

    ask(server, ANSWER, tools=[visit], tool_mode="schema", tool_choice="required")
    schema = server.requests[0]["response_format"]["json_schema"]["schema"]
    arguments = schema["items"]["anyOf"][0]["properties"]["arguments"]
    reference = arguments["properties"]["place"]["$ref"]
    assert schema["$defs"][reference.removeprefix("#/$defs/")]["required"] == ["city"]


def test_openais_key_goes_to_no_other_server(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "canary-for-openai-only")
    assert ask(server, ANSWER).output == "ok"
    assert "canary" not in str(server.headers[0])


def test_a_key_is_sent_but_masked_in_the_error_that_echoes_it(server, monkeypatch):
    assert "MINE is not set" in ask(server, api_key_env="MINE").error
    monkeypatch.setenv("MINE", "canary-of-mine")
    error = ask(server, refusal(401, "bad key canary-of-mine"), api_key_env="MINE").error
    assert server.headers[0]["Authorization"] == "Bearer canary-of-mine"
    assert "bad key [redacted]" in error


def test_the_default_model_follows_the_environment(server, monkeypatch):
    monkeypatch.setenv("OXYNB_MODEL", "chosen")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.responses.append(ANSWER)
    run = MAS(Agent("a")).run("a", "?")
    assert (run.output, run.practice, server.requests[0]["model"]) == ("ok", False, "chosen")
