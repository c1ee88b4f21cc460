"""What chat front ends and the Responses client ask of the server."""

import asyncio
import json

import httpx
import openai
import pytest
from matplotlib.figure import Figure
from openai.types.responses import Response

from oxynb import MAS, Agent, FunctionLLM, OpenAILLM, Tool, ToolCall, Workflow
from oxynb.serve import create_app
from tests.serve.test_serve import TOKEN, running
from tests.support.clients import ask_a2a, ask_mcp
from tests.support.model_server import ModelServer, delta, events, whole

TOOLS = [{"type": "function", "function": {"name": "search", "parameters": {}}}]
failures = []


def draw(messages, tools):
    return "Here." if messages[-1]["role"] == "tool" else ToolCall("chart")


@pytest.fixture(scope="module")
def upstream():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="module")
def url(upstream):
    mas = MAS(
        FunctionLLM("recite", lambda messages, tools: json.dumps([m["content"] for m in messages])),
        FunctionLLM("draw", draw),
        OpenAILLM("hosted", model="m", base_url=upstream.url),
        Tool(lambda: Figure(figsize=(1, 1)), name="chart"),
        Agent("team/memory", llm="recite"),
        Agent("artist", llm="draw", uses=["chart"]),
        Agent("brief", llm="hosted"),
        Workflow("bad", lambda ctx, input: failures.append(input) or 1 / 0),
    )
    with running(create_app(mas)) as url:
        yield url


@pytest.fixture(scope="module")
def client(url):
    return openai.OpenAI(base_url=f"{url}/v1", api_key="none")


def say(client, *messages, model="team/memory", **options):
    messages = [{"role": "user", "content": m} if isinstance(m, str) else m for m in messages]
    return client.chat.completions.create(model=model, messages=messages, **options).choices[0]


def heard(*given, **options):
    return json.loads(say(*given, **options).message.content)


def test_a_request_may_carry_tools_and_tool_turns(client):
    call = {"id": "1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
    asked = {"role": "assistant", "content": "Looking.", "tool_calls": [call]}
    result = {"role": "tool", "tool_call_id": "1", "content": "found"}
    assert heard(client, "a", asked, result, "b", tools=TOOLS) == ["a", "Looking.", "found", "b"]
    assert heard(client, "a", asked, result, tools=TOOLS) == ["a", "Looking.", "found"]
    assert heard(client, "a", asked, "b") == ["a", "Looking.", "b"]
    with pytest.raises(openai.BadRequestError, match="its own tools"):
        say(client, "a", tools=TOOLS, tool_choice="required")


def test_a_clients_id_keeps_a_session(client):
    own, webui = (
        {"extra_headers": {name: "7"}} for name in ("X-Session-Id", "X-OpenWebUI-Chat-Id")
    )
    assert heard(client, "a", **own) == ["a"]
    assert heard(client, "b", **own) == ["a", '["a"]', "b"]
    assert heard(client, "c") == ["c"]
    assert heard(client, "a", **webui) == heard(client, "a", **webui) == ["a"]


def test_one_model_is_found_and_health_needs_no_token(client):
    assert client.models.retrieve("team/memory").id == "team/memory"
    with pytest.raises(openai.NotFoundError):
        client.models.retrieve("nobody")
    with running(create_app(MAS(Agent("a")), token=TOKEN)) as locked:
        statuses = [httpx.get(locked + path).status_code for path in ("/health", "/v1/models/a")]
    assert statuses == [200, 401]


def test_responses_whole_streamed_and_continued(client):
    ask = {"model": "team/memory"}
    first = Response.model_validate(client.responses.create(**ask, input="a").to_dict())
    with client.responses.stream(**ask, input="b", previous_response_id=first.id) as stream:
        text = "".join(event.delta for event in stream if event.type.endswith("text.delta"))
        assert stream.get_final_response().output_text == text
    assert json.loads(text) == ["a", '["a"]', "b"]
    items = [{"role": "user", "content": "a"}, *first.output, {"role": "user", "content": "b"}]
    assert client.responses.create(**ask, input=items).output_text == text
    replies = [client.responses.create(**ask, input=each, conversation="c") for each in "ab"]
    assert replies[1].output_text == text
    with pytest.raises(openai.NotFoundError, match="not kept"):
        client.responses.create(**ask, input="b", previous_response_id="resp_0")


def test_a_chart_goes_with_the_answer_and_comes_back_as_two_words(client, url):
    answer = say(client, "?", model="artist").message.content
    assert answer.startswith("Here.\n\n![picture](data:image/png;base64,")
    with client.responses.stream(model="artist", input="?") as stream:
        assert "".join(e.delta for e in stream if e.type.endswith("text.delta")) == answer
    again = heard(client, "?", {"role": "assistant", "content": answer}, "!")
    assert again[1] == "Here.\n\n(a picture)"
    assert asyncio.run(ask_mcp(url, "artist", "?"))[1].content[1].mime_type == "image/png"
    assert (
        asyncio.run(ask_a2a(url, "artist", "?"))[-1].task.artifacts[1].parts[0].raw[1:4] == b"PNG"
    )


@pytest.mark.filterwarnings("ignore:A reply was cut off")
def test_an_answer_that_was_cut_off_says_so(client, upstream):
    upstream.responses += [whole("length", content="Half")] * 2
    assert say(client, "?", model="brief").finish_reason == "length"
    assert client.responses.create(model="brief", input="?").status == "incomplete"


def test_after_a_retry_the_answer_streams_once_more_and_apart(client, upstream):
    broken = events(delta(content="Hello "), done=False)
    upstream.responses += [broken, events(delta(content="Hello there"), delta("stop"))]
    with client.responses.stream(model="brief", input="?") as stream:
        text = "".join(event.delta for event in stream if event.type.endswith("text.delta"))
    assert text == "Hello \n\nHello there"


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize("stream", [True, False])
def test_our_own_client_does_not_repeat_a_failed_run(url, api, stream):
    failures.clear()
    model = OpenAILLM("m", model="bad", base_url=f"{url}/v1", api=api, stream=stream)
    assert ("ZeroDivisionError" in MAS(model).run("m", "x").error, failures) == (True, ["x"])
