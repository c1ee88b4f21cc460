"""Which faults are tried again, and which replies are marked."""

import json
import random
from types import SimpleNamespace

import pytest

from oxynb import MAS, Agent, AnthropicLLM, Bank, Embedder, Image, OpenAILLM, OxyWarning, Tool
from oxynb.llms import content
from tests.support.model_server import ModelServer, delta, events, refusal, whole
from tests.support.parts import PNG
from tests.support.protocols import body, message, response, said, text_block

OK = {"chat": whole(content="ok"), "responses": response(said("ok"))}
OK["messages"] = message(text_block("ok"))


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


def system(server, *responses, api="chat", **options):
    def tide(port: str, days: int = 1):
        return f"{port!r} {days!r}"

    server.responses += responses
    kind, named = (AnthropicLLM, {}) if api == "messages" else (OpenAILLM, {"api": api})
    model = kind("default", model="m", base_url=server.url, **named, **options)
    return MAS(model, Tool(tide), Agent("a", uses=["tide"]))


OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
FAILED = {"type": "response.failed", "response": {"error": {"code": "server_error"}}}
PASSING = {
    "in a stream": ("chat", events(delta(content="ha"), {"error": {"message": "x", "code": 502}})),
    "empty": ("chat", events(delta(role="assistant"), delta("stop"))),
    "Groq's": ("chat", refusal(400, "Failed to call a function.", code="tool_use_failed")),
    "Gemini's": ("chat", whole("function_call_filter: MALFORMED_FUNCTION_CALL")),
    "DeepSeek's": ("chat", whole("insufficient_system_resource", content="ha")),
    "overloaded": ("messages", events(OVERLOADED, done=False)),
    "failed": ("responses", events(FAILED, done=False)),
    "unfinished": ("responses", events({"type": "response.created"}, done=False)),
}


@pytest.mark.parametrize(("api", "fault"), PASSING.values(), ids=PASSING)
def test_a_passing_fault_is_retried(server, api, fault):
    node = system(server, fault, OK[api], api=api).run("a", "?").nodes[1]
    assert (node.output, node.notes[0][:12]) == ("ok", "Retry 1 of 2")


@pytest.mark.parametrize(
    "fault",
    [
        events({"error": {"message": "no", "type": "invalid_request_error"}}),
        events({"error": {"message": "no", "code": 402}}),
        events({"error": {"message": "no", "type": "server_error", "should_retry": False}}),
        refusal(500, "no", {"x-should-retry": "false"}),
        whole("length", content=""),
    ],
)
def test_a_lasting_fault_is_not(server, fault):
    assert system(server, fault, OK["chat"]).run("a", "?").status == "failed"


@pytest.mark.parametrize(
    ("headers", "fields", "seconds"),
    [
        ({"retry-after-ms": "1500", "retry-after": "2"}, {}, 1.5),
        ({}, {"details": [{"@type": "RetryInfo", "retryDelay": "37s"}]}, 37),
    ],
)
def test_the_wait_that_a_server_asks_for_is_kept(server, headers, fields, seconds):
    mas = system(server, refusal(429, "slow", headers, **fields), retries=0)
    with pytest.raises(Exception, match="slow") as raised:
        _ = mas.run("a", "?").output
    error = raised.value.__cause__.__cause__
    assert mas["default"].retry_delay(error, 0) == seconds


@pytest.mark.parametrize("word", ["length", "model_length", "MAX_TOKENS", "time_limit", "novel"])
def test_a_reply_that_may_not_be_whole_warns_also_from_the_cache(server, tmp_path, word):
    mas = system(server, whole(word, content="The total is 12"))
    mas.bank, mas.cache = Bank(tmp_path), True
    for is_cached in (False, True):
        with pytest.warns(OxyWarning, match="not be whole" if word == "novel" else "cut off"):
            assert mas.run("a", "?").nodes[1].cached is is_cached


@pytest.mark.parametrize(
    ("api", "payload"),
    [
        ("chat", {"choices": [None]}),
        ("chat", {"choices": "hi"}),
        ("chat", {"choices": [{"message": "hi"}]}),
        ("chat", {"choices": [{"message": {"content": 5}}]}),
        ("chat", {"choices": [{"message": {"tool_calls": [{"function": {"name": 5}}]}}]}),
        ("responses", {"output": [{"type": "message", "content": "hi"}]}),
        ("messages", {"type": "message", "content": ["hi"]}),
    ],
)
def test_a_reply_of_the_wrong_shape_is_named_as_such(server, api, payload):
    error = system(server, body(payload), api=api).run("a", "?").error
    assert (error.type, "wrong shape" in error) == ("ModelError", True)


@pytest.mark.parametrize("count", ["5", 2**64, -1, [5]])
def test_a_count_that_is_no_count_costs_no_answer(server, count):
    node = system(server, whole(content="ok", usage={"prompt_tokens": count})).run("a").nodes[1]
    assert (node.output, bool(node.usage), "unknown" in node.notes[0]) == ("ok", False, True)


ARGUMENTS = '{"port": "7", "days": 2}'
CALL = f'{{"name": "tide", "arguments": {ARGUMENTS}}}'
WRITTEN = [
    "<tool_call>\n<function=tide>\n<parameter=port>\n7\n</parameter>\n<parameter=days>\n2\n"
    "</parameter>\n</function>\n</tool_call>",
    '<invoke name="tide"><parameter name="port">7</parameter><parameter name="days">2</parameter>'
    "</invoke>",
    "<tool_call>tide\n<arg_key>port</arg_key>\n<arg_value>7</arg_value>\n<arg_key>days</arg_key>"
    "<arg_value>2</arg_value>\n</tool_call>",
    f"Let me see.\n```json\n{CALL}\n```",
    '[tide(port="7", days=2)]',
    f"[TOOL_CALLS]tide[ARGS]{ARGUMENTS}",
    f"<function=tide>{ARGUMENTS}</function>",
    f"<｜tool▁call▁begin｜>function<｜tool▁sep｜>tide\n```json\n{ARGUMENTS}\n```",
    f"<|tool_call_begin|>functions.tide:0<|tool_call_argument_begin|>{ARGUMENTS}",
    f"Action: tide\nAction Input: {ARGUMENTS}",
]


@pytest.mark.parametrize("text", WRITTEN)
def test_a_call_written_as_text_warns_and_can_be_recovered(server, text):
    with pytest.warns(OxyWarning, match="as text"):
        assert len(system(server, whole(content=text)).run("a", "?").nodes) == 2
    run = system(server, whole(content=text), OK["chat"], recover_calls=True).run("a", "?")
    assert run.node("tide").output == "'7' 2"


@pytest.mark.parametrize(
    "text",
    [
        "You could use tide(port) for that.",
        '{"name": "Kim", "arguments": 3}',
        'Split it at "</think>" first.',
        "The tag </think> ends it.",
        '{"code": "a</think>b"}',
        "```\nhm\n</think>\n```",
    ],
)
def test_an_answer_that_only_looks_like_a_call_or_a_thought_stays_as_it_is(server, text):
    run = system(server, events(*(delta(content=c) for c in text), delta("stop"))).run("a", "?")
    assert (run.output, run.warnings) == (text, [])


@pytest.mark.parametrize(
    "text", ["<think>a</think>\n b </think> c", "a\n</think>\nb", " <thing> </think>", "a <t b"]
)
def test_what_streams_is_the_answer_wherever_the_text_is_cut(text):
    chance, shown = random.Random(text), []
    ctx = SimpleNamespace(stream=shown.append, restart_stream=shown.clear)
    for _ in range(50):
        shown.clear()
        stream, rest = content.AnswerStream(ctx), text
        while rest:
            length = chance.randint(1, 12)
            stream.show(rest[:length])
            rest = rest[length:]
        assert "".join(shown) == content.split_thinking(text)[1]


def test_a_long_stream_that_fails_keeps_all_that_came(server):
    pieces = [delta(content=f"{n} ") for n in range(8_000)]
    node = system(server, events(*pieces, done=False), retries=0).run("a", "?").nodes[1]
    assert node.streamed.split() == [str(n) for n in range(8_000)]


@pytest.mark.parametrize(
    "refused",
    [
        refusal(400, "this model does not support image input"),
        refusal(400, "messages[0]: unknown variant `image_url`, expected `text`"),
        refusal(404, "No endpoints found that support image input"),
    ],
)
def test_a_model_that_takes_no_pictures_is_told_of_them(server, refused):
    node = system(server, refused, OK["chat"]).run("a", ["Look.", Image(PNG)]).nodes[1]
    assert node.input.messages == server.requests[1]["messages"]
    assert node.input.messages[0]["content"].startswith("Look.\n[A picture")


def test_mistral_gets_its_thinking_back_as_it_gave_it(server):
    thought = {"type": "thinking", "thinking": [text_block("hm")], "signature": "s"}
    first = whole(content=[thought, text_block("Yes")])
    mas = system(server, first, OK["chat"], provider="mistral", api_key="k")
    assert [mas.run("a", "?", session="s").output for _ in range(2)] == ["Yes", "ok"]
    assert server.requests[1]["messages"][1]["content"] == [thought, text_block("Yes")]


def test_an_embedder_learns_how_many_texts_its_server_takes(server, monkeypatch):
    class Limited(list):
        def pop(self, _):
            texts = server.requests[-1]["input"]
            vectors = [{"index": n, "embedding": [float(text)]} for n, text in enumerate(texts)]
            return body({"data": vectors}) if len(texts) <= 10 else refusal(400, "too many")

    monkeypatch.setenv("OPENAI_ORG_ID", "canary")
    server.responses = Limited()
    vectors = Embedder("m", base_url=server.url).embed([*map(json.dumps, range(100))])
    assert (vectors, len(server.requests)) == ([[n] for n in range(100)], 3 + 13)
    assert "canary" not in str(server.headers[0])
