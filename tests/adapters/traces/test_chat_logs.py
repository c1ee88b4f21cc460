import json

import pytest

from oxynb import ToolCall
from oxynb.records.node import UNKNOWN_SERVER
from tests.adapters.traces.sources import KEY, assistant, chat, only_run, outline, user, write

SCHEMA = {"type": "object", "properties": {"item": {"type": "string"}}}
LOOKUP = {"name": "lookup", "description": "", "parameters": SCHEMA}
TOOLS = [{"type": "function", "function": LOOKUP}]
USE = {"type": "tool_use", "id": "c1", "name": "lookup", "input": {"item": "tea"}}
RESULT = {"type": "tool_result", "tool_use_id": "c1", "content": "sku_tea"}
ITEMS = [
    {"role": "user", "content": [{"type": "input_text", "text": "I want tea"}]},
    {"type": "function_call", "call_id": "c1", "name": "lookup", "arguments": '{"item": "tea"}'},
    {"type": "function_call_output", "call_id": "c1", "output": "sku_tea"},
]
SAID = {"role": "assistant", "type": "message"}
FORMS = {
    "chat": {"messages": chat(), "tools": TOOLS},
    "another key": {"traj": chat(), "functions": [LOOKUP]},
    "request and response": {
        "request": {"messages": chat()[:-1], "tools": TOOLS},
        "response": {"choices": [{"message": chat()[-1]}]},
    },
    "anthropic": {
        "system": [{"type": "text", "text": "You run a shop."}],
        "tools": [{"name": "lookup", "input_schema": SCHEMA}],
        "messages": [user("I want tea"), assistant([USE]), user([RESULT])],
        "response": SAID | {"content": [{"type": "text", "text": "It is in stock."}]},
    },
    "responses": {
        "instructions": "You run a shop.",
        "tools": [{"type": "function", **LOOKUP}],
        "input": ITEMS,
        "output": [SAID | {"content": [{"type": "output_text", "text": "It is in stock."}]}],
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_run(form, imported, local):
    run = only_run(local, report := imported(FORMS[form]))
    assert outline(run) == ["agent shop", "  llm model", "  tool lookup", "  llm model"]
    _, first, tool, last = run.nodes
    assert (run.input, run.output, run.status) == ("I want tea", "It is in stock.", "done")
    assert first.output.tool_calls == (ToolCall("lookup", {"item": "tea"}),)
    assert (tool.input, tool.output) == ({"item": "tea"}, "sku_tea")
    assert (last.input.messages, list(last.input.tools)) == (chat()[:-1], TOOLS)
    assert (last.usage.total_tokens, last.server) == (0, UNKNOWN_SERVER)
    assert all(node.started == node.ended for node in run.nodes)
    assert (local.tags(run), report.left_out) == (["imported"], {})


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 9, "completion_tokens": 2, "prompt_tokens_details": {"cached_tokens": 4}},
        {"input_tokens": 9, "output_tokens": 2, "input_tokens_details": {"cached_tokens": 4}},
        {"input_tokens": 5, "output_tokens": 2, "cache_read_input_tokens": 4},
    ],
)
def test_a_response_gives_its_turn_a_model_and_tokens(usage, imported, local):
    said = assistant("Yes.") | {"reasoning_content": "Hm."}
    response = {"choices": [{"message": said}], "usage": usage, "model": "small"}
    run = only_run(local, imported({"messages": chat()[:-1], "response": response}))
    last = run.nodes[-1]
    assert (last.model, last.output.reasoning, run.node(1).model) == ("small", "Hm.", None)
    assert (run.usage.input_tokens, run.usage.output_tokens, run.usage.cached_tokens) == (9, 2, 4)


def test_results_find_their_calls_by_id_or_else_by_name(imported, local):
    calls = [{"function": {"name": name, "arguments": {}}} for name in ("a", "b", "c")]
    results = [{"role": "tool", "name": name, "content": name.upper()} for name in "ba"]
    again = [*chat()[2:4], *chat()[2:3], {**chat()[3], "content": "sku_2"}]  # with the same id
    run = only_run(
        local, imported([user("Go"), {**assistant(""), "tool_calls": calls}, *results, *again])
    )
    tools = [(n.name, n.output, n.status) for n in run.nodes if n.kind == "tool"]
    assert tools[:3] == [("a", "A", "done"), ("b", "B", "done"), ("c", None, "interrupted")]
    assert [output for _, output, _ in tools[3:]] == ["sku_tea", "sku_2"]


def test_a_result_that_is_marked_as_an_error_fails_its_node(imported, local):
    messages = [user("Go"), assistant([USE]), user([RESULT | {"is_error": True}]), assistant("No.")]
    run = only_run(local, imported(messages))
    assert (run.status, run.node("lookup").error) == ("done", "Error: sku_tea")


def test_what_a_reply_has_no_place_for_is_named(imported):
    searched = {"input": "Go", "output": [{"type": "web_search_call"}, SAID | {"content": "Done."}]}
    fetched = [user("Go"), assistant([{"type": "server_tool_use"}, USE])]
    twice = {"messages": [user("Go")], "choices": [{"message": assistant(text)} for text in "ab"]}
    named = ["a reply's web_search_call", "a reply's server_tool_use", "further choices"]
    assert list(imported(searched, fetched, twice).left_out) == named


def test_a_long_conversation_keeps_every_message(imported, local):
    run = only_run(local, imported([*chat(), user("Yes"), assistant("Ordered."), user("Thanks!")]))
    assert (run.input, run.output) == ([*chat()[1:], user("Yes")], "Ordered.")
    assert run.nodes[0].notes == ("No reply follows this user message: Thanks!",)
    assert run.summary()["input"] == "I want tea"


def test_other_fields_become_tags_and_scores_or_are_named(imported, local):
    fields = {"reward": 0.5, "task": 7.0, "label": 1, "tags": ["vip"], "metadata": {"lang": "en"}}
    fields |= {"session_id": "s1", "created": "2025-01-01T00:00:00Z", "info": {}, "why": "x" * 200}
    messages = [{**each, "sent": 1} for each in chat()]
    run = only_run(local, report := imported({"messages": messages, "cost": [1], **fields}))
    assert local.tags(run) == ["imported", "label:1", "lang:en", "task:7", "vip"]
    assert (run.score, run.session, run.started) == (0.5, "s1", 1735689600)
    assert repr(report) == "Added 1 run.\nLeft out: cost (1), why (1), messages.sent (1)."


def test_a_score_may_be_named_but_must_always_be_from_0_to_1(imported, local):
    run = only_run(local, imported({"messages": chat(), "rating": 0.25}, score="rating", name="a"))
    assert (run.name, run.score) == ("a", 0.25)
    report = imported(*({"messages": chat(f"{n} stars"), "score": n} for n in (1, 5)))
    worst, best = map(local.load, report.added)
    assert (worst.score, best.score, local.tags(worst)) == (None, None, ["imported", "score:1"])
    assert "score as a score, since it is not always from 0 to 1" in repr(report)


def test_lone_messages_are_parted_by_chat_and_put_in_order(imported, local):
    said = [user("Hi"), assistant("Hello."), user("Tea?"), assistant("Yes.")]
    lines = [
        {**message, "chatId": who, "created_at": f"2026-01-01T10:00:0{n // 2}Z"}
        for n, message in enumerate(said)
        for who in "ab"
    ]
    runs = list(map(local.load, imported(*reversed(lines)).added))
    assert [(run.session, run.input, run.output) for run in runs] == [
        (who, said[:3], "Yes.") for who in "ba"
    ]


def test_a_record_with_an_error_for_a_reply_is_a_failed_run(imported, local):
    asked = {"messages": [user("Hi"), assistant("Hello."), user("Tea?")]}
    run = only_run(local, imported({"request": asked, "response": {"error": {"message": "Busy."}}}))
    assert (run.status, run.error.message, run.input) == ("failed", "Busy.", asked["messages"])


def test_no_key_reaches_the_bank_or_the_report(imported, local, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "canary-from-the-environment")
    use = USE | {"name": KEY, "input": {"password": "canary-word", KEY: 1}}
    thought = {"type": "thinking", "thinking": KEY}
    result = RESULT | {"content": "canary-from-the-environment", "is_error": True}
    record = {
        "messages": [user(KEY), assistant([thought, use]), user([result]), user(KEY)],
        "tools": [{"name": "t", "input_schema": {"default": KEY}}],
        **dict.fromkeys(("model", "note", "session_id", KEY), KEY),
        "metadata": {"api_key": "canary-field", "refresh_token": "canary-field"},
    }
    report = imported(record, [{"role": KEY}], {KEY: 1})
    assert (len(report.added), len(report.problems)) == (1, 2) and "canary" not in repr(report)
    assert not [file for file in local.path.parent.iterdir() if b"canary" in file.read_bytes()]


def test_importing_twice_adds_nothing(bank, tmp_path):
    records = [{"messages": chat(), "trial": trial, "reward": trial} for trial in (0, 1)]
    first = bank.import_traces(write(tmp_path / "a.jsonl", *records))
    (moved := tmp_path / "b.json").write_text(json.dumps(records, indent=1, sort_keys=True))
    again = bank.import_traces(moved)
    assert (again.added, again.already_there) == ([], first.added)
    assert (bank.count(), bank.count(min_score=1)) == (2, 1)
    assert repr(again) == "Added 0 runs. 2 were already there."


def test_rules_collect_imported_runs_with_low_scores_first(imported, local):
    local.samples.collect()
    local.samples.collect("lookup")
    imported({"messages": chat("good"), "reward": 1}, {"messages": chat("bad"), "reward": 0})
    assert [each.input for each in local.samples.list()] == ["bad", {"item": "tea"}, "good"]


@pytest.mark.parametrize("format", ["sft", "openai-sft", "kto", "dpo", "openai-dpo"])
def test_an_export_is_imported_and_exported_again_unchanged(format, imported, local, tmp_path):
    def exported(name):
        assert local.export(tmp_path / name, format).count == 1
        return json.loads((tmp_path / name).read_text().replace("call_3_0", "c1"))

    run = only_run(local, imported({"messages": chat(), "tools": TOOLS}))
    local.annotate(run, **({"correction": "Sold out."} if "dpo" in format else {"score": 1}))
    line = exported("first.jsonl")
    local.delete(run)
    runs = [local.load(each) for each in local.import_traces(tmp_path / "first.jsonl").added]
    scores = {"kto": [1], "dpo": [1, 0]}.get(format.removeprefix("openai-"), [None])
    assert [each.score for each in runs] == scores
    if "dpo" in format:
        local.prefer(*runs)
    else:
        local.annotate(runs[0], score=1)
    assert exported("second.jsonl") == line


def test_a_conversation_that_ends_in_a_call_is_exported_with_that_call(imported, local, tmp_path):
    local.annotate(only_run(local, imported(chat()[:-1])), score=1)
    line = json.loads(local.export(tmp_path / "out.jsonl", "openai-sft").path.read_text())
    assert line["messages"][-1]["tool_calls"] == chat()[2]["tool_calls"]
