"""The Responses and Messages APIs, and requests against the SDKs' own types."""

import enum
import json
from collections.abc import Iterator

import pytest
from anthropic.types.message_create_params import MessageCreateParams
from openai.types.chat.completion_create_params import CompletionCreateParams
from openai.types.responses.response_create_params import ResponseCreateParams
from pydantic import BaseModel, TypeAdapter, ValidationError

from oxynb import MAS, Agent, AnthropicLLM, Bank, Image, OpenAILLM, Router, Tool, ToolCall, Usage
from oxynb.llms.providers import PROVIDERS
from oxynb.records.prices import cost
from tests.support.kernels import execute, text_of
from tests.support.model_server import ModelServer, call, refusal, whole
from tests.support.parts import PNG, add
from tests.support.protocols import (
    function_call,
    message,
    reasoning,
    response,
    said,
    text_block,
    thinking,
    tool_use,
)

ONE, TWO = {"a": 1, "b": 1}, {"a": 2, "b": 2}
both_ways = pytest.mark.parametrize("stream", [True, False], ids=["streaming", "whole"])


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


def system(server, api, *responses, tools=(add,), agent=None, **options):
    server.responses += responses
    options = {"model": "m", "base_url": server.url, "retries": 0, **options}
    if api == "messages":
        model = AnthropicLLM("default", **options)
    else:
        model = OpenAILLM("default", api=api, **options)
    tools = [Tool(each) for each in tools]
    return MAS(model, *tools, Agent("a", uses=[tool.name for tool in tools], **agent or {}))


def ran(run):
    return [node.input for node in run.nodes if node.kind == "tool" and node.status == "done"]


@both_ways
def test_reasoning_items_go_back_in_their_order_also_from_the_bank(server, stream, tmp_path):
    first = [reasoning("a"), said("Adding.", phase="commentary"), reasoning("b")]
    first += [function_call("add", json.dumps(each), str(n)) for n, each in enumerate((ONE, TWO))]
    answers = [response(said("ok"), stream=stream)] * 3
    mas = system(server, "responses", response(*first, stream=stream), *answers, stream=stream)
    mas.bank = Bank(tmp_path)
    run = mas.bank.load(mas.run("a", "?").id)
    assert (run.output, ran(run)) == ("ok", [ONE, TWO])
    assert run.nodes[1].output.reasoning == "thought a\n\nthought b"
    assert mas.fork(run, "add#2", input={"a": 5, "b": 5}).wait().output == "ok"
    for request in server.requests[1:]:
        items = request["input"][1:]
        assert [item.get("id") for item in items[:5]] == ["rs_a", "msg_1", "rs_b", "fc_0", "fc_1"]
        assert (items[0]["encrypted_content"], items[1]["phase"]) == ("aaa", "commentary")
        assert (request["store"], "previous_response_id" in request) == (False, False)
    assert (items[4]["arguments"], items[6]["output"]) == ('{"a": 5, "b": 5}', "10")

    mas.fork(run, "default#1", output=ToolCall("add", ONE)).wait()
    kinds = [item["type"] for item in server.requests[-1]["input"][1:]]
    assert kinds[-3:] == ["reasoning", "function_call", "function_call_output"]


@both_ways
def test_thinking_blocks_go_back_in_their_order(server, stream):
    hidden = {"type": "redacted_thinking", "data": "xyz"}
    blocks = [thinking("one"), text_block("Adding."), tool_use("add", ONE), hidden]
    blocks.append(tool_use("add", TWO, "toolu_2"))
    replies = [message(*each, stream=stream) for each in (blocks, [text_block("ok")])]
    run = system(server, "messages", *replies, stream=stream, agent={"prompt": "Add."}).run(
        "a", "?"
    )
    assert (run.output, ran(run), run.nodes[1].output.reasoning) == ("ok", [ONE, TWO], "one")
    assert run.nodes[1].notes == ()
    request = server.requests[1]
    _, turn, results = request["messages"]
    assert turn["content"] == blocks
    assert [each["content"] for each in results["content"]] == ["2", "4"]
    assert "cache_control" in request["system"][0] and "cache_control" in results["content"][1]
    assert json.dumps(request).count("cache_control") == 2


def test_thinking_that_a_fork_has_outdated_is_left_out_of_that_request_alone(server):
    calling, answer = message(thinking("one"), tool_use("add", ONE)), message(text_block("ok"))
    stale = refusal(400, "messages.1.content.0: Invalid `signature` in `thinking` block.")
    mas = system(server, "messages", calling, stale, answer, calling, answer)
    assert "earlier reasoning" in mas.run("a", "?").nodes[-1].notes[0]
    assert mas.run("a", "?").output == "ok"
    assert ["signed one" in str(each) for each in server.requests] == [0, 1, 0, 0, 1]


def test_a_conversation_moves_between_protocols_without_its_reasoning(server):
    calling = response(reasoning("a"), function_call("add", json.dumps(ONE), "x.y:0"))
    run = system(server, "responses", calling, response(said("ok"))).run("a", "?")
    for api, answer in (("messages", message(text_block("2"))), ("chat", whole(content="2"))):
        assert system(server, api, answer).fork(run, "add").wait().output == "2"
        assert "aaa" not in str(server.requests[-1])
    assert "x.y:0" not in str(server.requests[-2])


@both_ways
def test_a_call_that_was_cut_off_never_runs_though_its_json_is_closed(server, stream):
    cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    for api, *replies in (
        ("responses", response(function_call("add", json.dumps(ONE)), stream=stream, **cut)),
        ("messages", message(tool_use("add", ONE), stop="max_tokens", stream=stream)),
        ("chat", whole("model_length", tool_calls=[call("add", json.dumps(ONE), id="x")])),
    ):
        with pytest.warns(UserWarning, match="cut off"):
            run = system(server, api, *replies, refusal(401, "enough"), stream=stream).run("a", "?")
        assert (ran(run), "cut off" in str(server.requests[-1])) == ([], True)


def test_refusals_are_marked(server):
    declined = said("") | {"content": [{"type": "refusal", "refusal": "I cannot."}]}
    for api, reply in (("responses", response(declined)), ("chat", whole(refusal="I cannot."))):
        with pytest.warns(UserWarning, match="refused the request"):
            assert system(server, api, reply).run("a", "?").output == "I cannot."
    stopped = message(text_block("Fir"), stop="refusal", stop_details={"explanation": "Unsafe."})
    assert "refused to give the reply" in (
        error := system(server, "messages", stopped).run("a").error
    )
    assert error.endswith("Unsafe.")


def test_cached_and_reasoning_tokens_are_counted_stored_and_priced(server, tmp_path):
    openai = {"input_tokens": 10_000, "output_tokens": 50}
    openai |= {"input_tokens_details": {"cached_tokens": 9_000}}
    openai |= {"output_tokens_details": {"reasoning_tokens": 40}}
    claude = {"input_tokens": 5, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 95}
    gemini = {"prompt_tokens": 15, "completion_tokens": 18, "total_tokens": 1_175}
    for api, reply, expected in (
        ("chat", whole(content="ok", usage=gemini), Usage(15, 1_160, reasoning_tokens=1_142)),
        (
            "messages",
            message(text_block("ok"), usage=claude | {"output_tokens": 2}),
            Usage(1_000, 2, 900, 95),
        ),
        ("responses", response(said("ok"), usage=openai), Usage(10_000, 50, 9_000, 0, 40)),
    ):
        mas = system(server, api, reply)
        mas.bank = Bank(tmp_path)
        node = mas.bank.load(mas.run("a", "?").id).nodes[1]
        assert node.usage == node.output.usage == expected
    node.model, node.server = "gpt-4.1", PROVIDERS["openai"].url
    assert cost(node) == pytest.approx((1_000 * 2 + 9_000 * 0.5 + 50 * 8) / 1e6)


class Size(enum.Enum):
    SMALL, LARGE = "small", "large"


class Parcel(BaseModel):
    size: Size
    corner: tuple[float, str]
    inside: "list[Parcel]" = []


def weigh(size: Size, corner: tuple[int, int], parcel: Parcel | None = None):
    return ["It is heavy.", Image(PNG)]


def test_a_schema_arrives_with_no_reference_that_can_be_avoided_and_no_tuple(server):
    system(server, "chat", whole(content="ok"), tools=[weigh]).run("a", "?")
    sent = server.requests[0]["tools"][0]["function"]["parameters"]
    size, corner, parcel = sent["properties"].values()
    assert (size["enum"], corner["items"]) == (["small", "large"], {"type": "integer"})
    inner = parcel["anyOf"][0]["properties"]
    assert inner["corner"]["description"] == "In this order: number, string."
    assert inner["inside"]["items"]["$ref"].removeprefix("#/$defs/") in sent["$defs"]
    assert "prefixItems" not in json.dumps(sent)


TYPES = {"chat": CompletionCreateParams, "responses": ResponseCreateParams}
TYPES["messages"] = MessageCreateParams


@pytest.fixture(scope="module")
def as_the_sdk_reads():
    """Gives a request without the fields that the SDK does not know. Raises for a wrong one."""
    adapters = {api: TypeAdapter(kind) for api, kind in TYPES.items()}

    def read(value):  # pydantic checks an Iterable only as it is read
        if isinstance(value, dict):
            return {key: read(item) for key, item in value.items()}
        return [*map(read, value)] if isinstance(value, (list, Iterator)) else value

    return lambda api, request: read(adapters[api].validate_python(request))


HOSTED = [(name, "chat") for name, each in PROVIDERS.items() if each.key_variable]
HOSTED += [("openai", "responses"), ("azure", "responses"), ("anthropic", "messages")]


@pytest.mark.parametrize(("provider", "api"), HOSTED)
def test_requests_validate_against_the_sdks_types(server, as_the_sdk_reads, provider, api):
    arguments, answer = {"size": "small", "corner": [1, 2]}, '{"value": 2}'
    text = json.dumps(arguments)
    replies = {
        "chat": [whole(tool_calls=[call("weigh", text, id="x")]), whole(content=answer)],
        "responses": [
            response(reasoning("a"), said("Hm."), function_call("weigh", text)),
            response(said(answer)),
        ],
        "messages": [
            message(thinking("hm"), tool_use("weigh", arguments)),
            message(text_block(answer)),
        ],
    }[api]
    agent = {"prompt": "Weigh.", "output": int, "max_turns": 2}
    settings = {"provider": provider, "api_key": "k", "max_tokens": 500, "tool_choice": "required"}
    mas = system(server, api, *replies, tools=[weigh], agent=agent, **settings)
    assert mas.run("a", ["This one?", Image(PNG)]).output == 2
    for request in server.requests:
        for turn in request["messages"] if api == "chat" else ():  # the providers' own additions
            turn.pop("reasoning_content", None)
            for each in turn.get("tool_calls", ()):
                each.pop("extra_content", None)
        assert as_the_sdk_reads(api, request) == request
    assert json.dumps(request).count(Image(PNG).url.partition(",")[2]) == 2
    with pytest.raises(ValidationError):
        as_the_sdk_reads(api, request | {"tools": [{"type": "function"}]})


@pytest.mark.parametrize(
    ("given", "server", "api"),
    [
        ({}, "https://api.openai.com/v1", "Responses"),
        ({"seed": 1}, "https://api.openai.com/v1", "chat completions"),
        ({"api": "chat"}, "https://api.openai.com/v1", "chat completions"),
        ({"base_url": "https://api.openai.com/v1/"}, "https://api.openai.com/v1", "Responses"),
        ({"provider": "openai", "base_url": "http://proxy.test/v1"}, None, "chat completions"),
        ({"base_url": "http://a.test/v1/responses"}, "http://a.test/v1", "Responses"),
        (
            {"provider": "azure", "base_url": "https://r.openai.azure.com/?api-version=2024-10-21"},
            "https://r.openai.azure.com/openai/v1",
            "Responses",
        ),
    ],
)
def test_the_preset_picks_the_api(given, server, api):
    details = OpenAILLM("m", model="x", **given).details()
    assert (details["server"], details["API"]) == (server or given["base_url"], api)


def test_settings_for_chat_completions_keep_their_meaning(server):
    settings = {"max_tokens": 5, "reasoning_effort": "low", "verbosity": "low"}
    settings["tool_choice"] = {"type": "function", "function": {"name": "add"}}
    system(server, "responses", response(said("ok")), **settings).run("a", "?")
    sent = server.requests[0]
    assert [sent[key] for key in ("max_output_tokens", "reasoning", "text", "tool_choice")] == [
        16,
        {"effort": "low"},
        {"verbosity": "low"},
        {"type": "function", "name": "add"},
    ]


def test_a_gateway_that_asks_for_responses_gets_them(server):
    asks = refusal(
        400, "Function tools are not supported in /v1/chat/completions. Use /v1/responses."
    )
    assert system(server, None, asks, response(said("ok"))).run("a", "?").output == "ok"
    assert server.paths == ["/v1/chat/completions", "/v1/responses"]


def test_an_azure_url_keeps_its_version(server):
    path = "/openai/deployments/d/chat/completions?api-version=2024-10-21"
    given = {"provider": "azure", "base_url": server.url.removesuffix("/v1") + path}
    assert system(server, None, whole(content="ok"), api_key="k1", **given).run("a").output == "ok"
    assert (server.paths, server.headers[0]["api-key"]) == ([path], "k1")


@pytest.mark.parametrize(("api", "maker"), [("chat", "openai"), ("messages", "anthropic")])
def test_a_makers_own_headers_go_to_it_alone(server, monkeypatch, api, maker):
    lines = "X-Team: canary\nAuthorization: Bearer canary\nx-api-key: canary\nX-Both: canary"
    monkeypatch.setenv(f"{maker.upper()}_CUSTOM_HEADERS", lines)
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "canary")
    reply = whole(content="ok") if api == "chat" else message(text_block("ok"))
    system(server, api, reply, api_key="mine", headers={"x-both": "mine"}).run("a", "?")
    system(server, api, reply, api_key="mine", provider=maker).run("a", "?")
    other, own = server.headers
    assert ("canary" in str(other), str(other).count("mine"), own["X-Team"]) == (False, 2, "canary")


def test_a_router_works_where_a_call_cannot_be_forced(server):
    chooses = whole(tool_calls=[call("a", '{"input": "?"}', id="x")]), whole(content="ok")
    refuses = refusal(400, "Thinking mode does not support this tool_choice")
    for options, first in (({"provider": "deepseek", "api_key": "k"}, []), ({}, [refuses])):
        mas = system(server, None, *first, *chooses, **options)
        mas.add(Router("r", ["a"]))
        assert mas.run("r", "?").output == "ok"
        assert "tool_choice" not in (asked := server.requests[-2])
        assert "Reply with a call" in asked["messages"][0]["content"]


def test_schema_mode_gives_openai_an_object_at_the_root(server):
    calls = response(said(json.dumps({"value": [{"name": "add", "arguments": ONE}]})))
    options = {"provider": "openai", "api_key": "k", "tool_mode": "schema"}
    options |= {"tool_choice": "required", "agent": {"max_turns": 2}}
    run = system(server, "responses", calls, response(said("2")), **options).run("a", "?")
    assert (ran(run), server.requests[0]["text"]["format"]["schema"]["type"]) == ([ONE], "object")


def test_the_magic_chooses_the_protocol(server, tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "k")
    server.responses += [message(text_block("Hello.")), response(said("Hi."))]
    cells = execute(
        [
            "%load_ext oxynb\nimport oxynb",
            "%oxy llm c --provider anthropic --model m\n%oxy llm s --provider anthropic --model m "
            "--set seed=1\n[oxynb.current()[name] for name in 'cs']",
            f"%oxy llm m --api messages --model m --base-url {server.url}\n%oxy run m Hi",
            f"%oxy llm r --api responses --model m --base-url {server.url}\n%oxy run r Hi",
        ],
        tmp_path,
    )
    assert "[<AnthropicLLM 'c'>, <OpenAILLM 's'>]" in text_of(cells[1])
    assert ("Hello." in text_of(cells[2]), "Hi." in text_of(cells[3])) == (True, True)
