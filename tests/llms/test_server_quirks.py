"""What real servers do, each over HTTP, streaming and not."""

import json
from typing import Literal

import pytest

from oxynb import MAS, Agent, Bank, Image, OpenAILLM, OxyError, OxyWarning, Tool, ToolCall
from oxynb.llms.providers import PROVIDERS
from tests.support.model_server import ModelServer, call, delta, events, refusal, whole
from tests.support.parts import PNG, add

ONE = '{"a": 1, "b": 1}'
SIGNED = {"extra_content": {"google": {"thought_signature": "abc"}}}


class Scene:
    def __init__(self, server, stream):
        self.server, self.stream, self.sent = server, stream, server.requests

    def says(self, finish="stop", **message):
        """One reply: whole, or with its text in pieces of three characters."""
        if not self.stream:
            return whole(finish, **message)
        pieces = [
            delta(**{field: value[start : start + 3]})
            for field, value in message.items()
            if isinstance(value, str)
            for start in range(0, len(value), 3)
        ]
        pieces += [delta(tool_calls=[each]) for each in message.get("tool_calls", ())]
        return events(*pieces, delta(finish))

    def system(self, *responses, tools=(add,), agent=None, **options):
        self.server.responses += responses
        tools = [tool if isinstance(tool, Tool) else Tool(tool) for tool in tools]
        settings = {"base_url": self.server.url, "stream": self.stream, "retries": 0, **options}
        uses = [tool.name for tool in tools]
        return MAS(
            OpenAILLM("default", model="m", **settings),
            *tools,
            Agent("a", uses=uses, **agent or {}),
        )

    def ask(self, *responses, text="?", **options):
        return self.system(*responses, **options).run("a", text)


@pytest.fixture(params=[True, False], ids=["streaming", "whole"])
def scene(request):
    with ModelServer() as server:
        yield Scene(server, request.param)


def ran(run):
    return [node.input for node in run.nodes if node.kind == "tool" and node.status == "done"]


def test_a_refusal_of_tools_leads_to_prompts_and_padding_after_the_call_is_accepted(scene):
    written = f'<tool_call>{{"name": "add", "arguments": {ONE}}}</tool_call>'
    calling = scene.says("length", content=written + "\n" * 99)
    run = scene.ask(refusal(400, "m does not support tools"), calling, scene.says(content="2"))
    assert (run.output, len(ran(run)), sum(len(node.notes) for node in run.nodes)) == ("2", 1, 1)


@pytest.mark.parametrize("ids", [("x", "y"), ("", ""), ("x", "x")])
@pytest.mark.parametrize("index", [{}, {"index": 0}], ids=["no index", "both at 0"])
def test_calls_run_with_finish_reason_stop_and_get_unique_ids(scene, ids, index):
    texts = ONE, '{"a": 2, "b": 2}'
    calls = [call("add", text, id=each, **index) for each, text in zip(ids, texts, strict=True)]
    run = scene.ask(*[scene.says(tool_calls=calls)] * 2, scene.says(content="ok"))
    results = [m["tool_call_id"] for m in scene.sent[2]["messages"] if m["role"] == "tool"]
    assert (len(ran(run)), len(set(filter(None, results)))) == (4, 4)


@pytest.mark.parametrize(
    ("arguments", "sent", "noted"),
    [({"a": 1}, '{"a": 1}', 1), ('"{\\"a\\": 1}"', '{"a": 1}', 1), ("", "{}", 0)],
)
def test_arguments_are_normalised_and_a_repair_is_noted(scene, arguments, sent, noted):
    tool = Tool(lambda a=0: a, name="t")
    run = scene.ask(
        scene.says(tool_calls=[call("t", arguments, id="x")]),
        scene.says(content="ok"),
        tools=[tool],
    )
    assert (ran(run), len(run.nodes[1].notes)) == ([json.loads(sent)], noted)
    assert scene.sent[1]["messages"][1]["tool_calls"][0]["function"]["arguments"] == sent


@pytest.mark.parametrize("arguments", ['{"amount": 12', ""])
def test_arguments_cut_off_by_the_token_limit_never_run(scene, arguments):
    pay = Tool(lambda amount=1: amount, name="pay")
    cut = scene.says("length", tool_calls=[call("pay", arguments, id="x")])
    with pytest.warns(OxyWarning, match="cut off"):
        assert ran(scene.ask(cut, scene.says(content="ok"), tools=[pay])) == []


@pytest.mark.parametrize(
    "form", ["<tool_call>%s</tool_call>", "```json\n%s\n```", "[TOOL_CALLS][%s]"]
)
def test_a_call_written_as_text_warns_or_is_recovered(scene, form):
    written = scene.says(content=form % f'{{"name": "add", "arguments": {ONE}}}')
    with pytest.warns(OxyWarning, match="tool parser"):
        assert ran(scene.ask(written)) == []
    run = scene.ask(written, scene.says(content="ok"), recover_calls=True)
    assert (len(ran(run)), "recovered" in run.nodes[1].notes[0]) == (1, True)


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        ((200, {}, ['{"error": "model is loading"}']), "model is loading"),
        ((200, {}, ["<html>Sign in</html>"]), "a web page"),
        (events(delta(content="a"), {"error": {"message": "out of memory"}}), "out of memory"),
        (events(delta(content="half"), done=False), "stopped before its end"),
        ((200, {"Content-Length": "999"}, ['{"choices": ']), "broke off"),
        (events(delta(content="par"), delta("error")), "finish_reason: error"),
        (whole("content_filter", content="par"), "content_filter"),
        ((200, {}, ['{"choices": []}']), "no reply in it"),
    ],
)
def test_a_broken_response_is_never_an_empty_success(scene, response, cause):
    assert cause in scene.ask(response).error


@pytest.mark.parametrize("text", ["<think>hm, so</think>\n\nYes", "hm, so</think>Yes"])
def test_thinking_is_kept_out_of_the_answer(scene, text):
    reply = scene.ask(scene.says(content=text)).nodes[1].output
    assert (reply, reply.reasoning) == ("Yes", "hm, so")


def test_mistrals_thinking_parts_are_read(scene):
    parts = [
        {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]},
        {"type": "text", "text": "Yes"},
    ]
    response = events(delta("stop", content=parts)) if scene.stream else whole(content=parts)
    reply = scene.ask(response).nodes[1].output
    assert (reply, reply.reasoning) == ("Yes", "hm")


def test_reasoning_goes_back_to_its_own_server_in_forks_and_edited_calls_too(scene, tmp_path):
    thinking = scene.says(
        reasoning_content="let me add", tool_calls=[call("add", ONE, id="x", **SIGNED)]
    )
    mas = scene.system(thinking, *[scene.says(content="ok")] * 3)
    mas.bank = Bank(tmp_path)
    stored = mas.bank.load(mas.run("a", "?").id)
    assert stored.nodes[1].output.reasoning == "let me add"
    mas.fork(stored, "add", input={"a": 5, "b": 5}).wait(9)
    mas.fork(stored, "default#1", output=ToolCall("add", {"a": 7, "b": 7})).wait(9)
    for request in scene.sent[1:]:
        turn = request["messages"][1]
        assert set(turn) == {"role", "content", "tool_calls", "reasoning_content"}
        assert turn["tool_calls"][0]["extra_content"] == SIGNED["extra_content"]
    assert len(scene.sent) == 4

    with ModelServer() as other:
        elsewhere = Scene(other, scene.stream).system(scene.says(content="ok"))
        assert elsewhere.fork(stored, "add").wait(9).output == "ok"
        assert ("let me add" in str(other.requests), "abc" in str(other.requests)) == (False, False)


def second_request(scene, provider, **message):
    first = scene.says(tool_calls=[call("add", ONE, id="call_long_id")], **message)
    scene.ask(
        first, scene.says(content="ok"), provider=provider, api_key="k", agent={"max_turns": 2}
    )
    return scene.sent[-1]


def test_each_provider_gets_the_history_that_it_insists_on(scene):
    mistral = second_request(scene, "mistral", reasoning_content="hm")
    _, turn, result = mistral["messages"]
    assert ("reasoning_content" in turn, "stream_options" in mistral) == (False, False)
    assert len(turn["tool_calls"][0]["id"]) == 9
    assert turn["tool_calls"][0]["id"] == result["tool_call_id"]
    assert second_request(scene, "deepseek")["messages"][1]["reasoning_content"] == ""
    assert "skip_thought_signature_validator" in str(second_request(scene, "gemini"))
    last = second_request(scene, "openrouter")
    assert (last["tools"][0]["function"]["name"], last["tool_choice"]) == ("add", "none")


@pytest.mark.parametrize(
    ("provider", "given", "sent"),
    [
        ("openai", "max_tokens", "max_completion_tokens"),
        ("ollama", "max_completion_tokens", "max_tokens"),
    ],
)
def test_the_token_limit_has_the_name_that_the_server_honours(scene, provider, given, sent):
    scene.ask(scene.says(content="ok"), provider=provider, api_key="k", **{given: 9})
    assert (scene.sent[0][sent], given in scene.sent[0]) == (9, False)


def test_an_unknown_server_teaches_its_ways_by_refusing_but_not_for_ever(scene):
    limit = refusal(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    schema = refusal(400, "This response_format type is unavailable now")
    typed = {"agent": {"output": Literal["x"]}, "tools": ()}
    assert scene.ask(limit, schema, scene.says(content="x"), max_tokens=9, **typed).output == "x"
    assert [sorted({"max_tokens", "response_format"} & set(body)) for body in scene.sent] == [
        ["max_tokens", "response_format"],
        ["response_format"],
        [],
    ]
    assert '"const": "x"' in scene.sent[-1]["messages"][0]["content"]
    assert "not supported" in scene.ask(limit, limit, max_tokens=9).error


def test_a_reply_schema_does_not_rule_out_tool_calls_on_a_local_server(scene):
    replies = [scene.says(content=text) for text in ("maybe", '{"value": "x"}')]
    assert scene.ask(*replies, agent={"output": Literal["x"]}).output == "x"
    forms = [("tools" in body, "response_format" in body) for body in scene.sent]
    assert forms == [(True, False), (False, True)]


def test_a_rate_limit_is_waited_out_visibly_but_an_empty_account_fails_at_once(scene):
    limited = refusal(429, "slow down", {"Retry-After": "0.05"})
    node = scene.ask(limited, scene.says(content="ok"), retries=2).nodes[1]
    assert (node.output, node.delays[0].reason, "slow down" in node.notes[0]) == (
        "ok",
        "waiting",
        True,
    )
    assert (
        "no credit"
        in scene.ask(refusal(429, "no credit", code="insufficient_quota"), retries=2).error
    )


def test_no_key_and_a_lone_surrogate_both_work(scene):
    assert scene.ask(scene.says(content="ok"), text="a\ud800", provider="ollama").output == "ok"
    assert scene.sent[0]["messages"][0]["content"] == "a\ud800"


def test_a_history_over_the_limit_is_sent_in_whole_groups(scene):
    page = Tool(lambda: "x" * 400, name="page")
    calls = [scene.says(tool_calls=[call("page", "{}", id=f"c{n}")]) for n in range(5)]
    scene.ask(
        *calls, scene.says(content="ok"), text="read", tools=[page], agent={"max_history": 150}
    )
    request, turn, result = scene.sent[-1]["messages"]
    assert (request["content"], turn["tool_calls"][0]["id"], result["tool_call_id"]) == (
        "read",
        "c4",
        "c4",
    )


def test_pictures_go_in_requests_and_follow_tool_results(scene):
    look = Tool(lambda: ["a dot", Image(PNG)], name="look")
    replies = scene.says(tool_calls=[call("look", "{}", id="x")]), scene.says(content="ok")
    scene.ask(*replies, text=["What is this?", Image(PNG)], tools=[look])
    request, _, result, pictures = scene.sent[1]["messages"]
    part = {"type": "image_url", "image_url": {"url": Image(PNG).url}}
    assert request["content"] == [{"type": "text", "text": "What is this?"}, part]
    assert (result["content"], pictures["role"], pictures["content"][1]) == ("a dot", "user", part)


def test_a_provider_gives_its_url_and_its_key_variable(monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://mine.example/")
    found = {
        name: (endpoint.server, endpoint.key_variable)
        for name in ("Azure OpenAI", "LM Studio", "deepseek")
        for endpoint in [OpenAILLM("m", model="x", provider=name).endpoint]
    }
    assert found == {
        "Azure OpenAI": ("https://mine.example/openai/v1", "AZURE_OPENAI_API_KEY"),
        "LM Studio": ("http://localhost:1234/v1", None),
        "deepseek": ("https://api.deepseek.com", "DEEPSEEK_API_KEY"),
    }
    monkeypatch.delenv("AZURE_OPENAI_ENDPOINT")
    with pytest.raises(OxyError, match="resource's URL"):
        OpenAILLM("m", model="x", provider="azure")


@pytest.mark.parametrize("provider", PROVIDERS)
def test_every_provider_gets_a_tool_round_and_a_typed_answer(scene, provider):
    replies = scene.says(tool_calls=[call("add", ONE, id="x")]), scene.says(content='{"value": 2}')
    run = scene.ask(*replies, provider=provider, api_key="k", agent={"output": int, "max_turns": 2})
    refuses_schemas = provider in ("deepseek", "anthropic")
    assert (run.output, "response_format" not in scene.sent[1]) == (2, refuses_schemas)
