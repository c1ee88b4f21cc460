"""A conversation that outgrows its model's window."""

import pytest

from oxynb import MAS, Agent, Bank, FunctionLLM, OpenAILLM, Tool
from oxynb.base.errors import OxyWarning
from oxynb.llms.faults import is_overflow, size_in
from oxynb.records.messages import text_of
from tests.support.kernels import execute
from tests.support.kernels import text_of as shown
from tests.support.model_server import ModelServer, call, refusal, whole

FILLER = "The quick brown fox jumps over the lazy dog. "


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


def chat(server, *tools, **options):
    model = OpenAILLM("default", model="m", base_url=server.url, retries=0, **options)
    return MAS(model, *tools, Agent("a", prompt="Be kind.", uses=[tool.name for tool in tools]))


def test_on_real_ollama_the_latest_question_stays_and_the_node_says_what_went(real_model):
    mas = MAS(FunctionLLM("default", lambda messages, tools: "ok"), Agent("a"))
    for number in range(4):
        if number == 3:  # the real model is slow to read so much
            mas.add(OpenAILLM("default", **{**real_model, "max_tokens": 4}))
        run = mas.run("a", f"Question {number}. {FILLER * 125}", session="s")
    node, texts = run.nodes[1], [text_of(m) for m in run.nodes[1].input.messages]
    assert texts[-1].startswith("Question 3.") and not any("Question 0" in t for t in texts)
    assert (
        "left out, to fit the model's window of 4,096 tokens: from “Question 0." in node.notes[-1]
    )
    # So Ollama read all that the debugger shows.
    assert sum(text.count("fox") for text in texts) * 10 <= node.usage.input_tokens < 4_096


@pytest.mark.parametrize(
    ("message", "size"),
    [
        ("This model's maximum context length is 8192 tokens. However, you requested 9000", 8192),
        ("request (5000 tokens) exceeds the available context size (4096 tokens)", 4096),
        ("prompt is too long: 210000 tokens > 200000 maximum", 200_000),
        (
            "The input token count exceeds the maximum number of tokens allowed (1048576)",
            1_048_576,
        ),
        ("Your input exceeds the context window of this model.", None),
    ],
)
def test_a_refusal_is_read_for_the_window(message, size):
    assert (is_overflow(message), size_in(message)) == (True, size)


@pytest.mark.parametrize(
    "message", ["maximum context length is 1000 tokens", "over the context window"]
)
def test_an_overflow_is_trimmed_and_asked_again_and_later_turns_work(server, message):
    mas, ok = chat(server), whole(content="ok")
    server.responses += [ok, ok, ok, refusal(400, message), ok, ok]
    runs = [mas.run("a", f"Q{n} {FILLER * 22}", session="s") for n in range(5)]
    assert [run.output for run in runs] == ["ok"] * 5
    for run, sent in zip(runs[3:], server.requests[4:], strict=True):
        assert sent["messages"][0]["content"] == "Be kind."
        assert sent["messages"][-1]["content"] == run.input and "Q0" not in str(sent)
        assert run.nodes[1].input.messages[:] == sent["messages"]
        assert "older messages were left out" in run.nodes[1].notes[0]


def test_a_result_too_long_for_the_window_is_cut_and_both_are_told(server):
    server.responses += [whole(tool_calls=[call("read", "{}", id="c")]), whole(content="ok")]
    run = chat(server, Tool(lambda: FILLER * 400, name="read"), context_window=2_000).run("a", "?")
    assert "[truncated: these are the first" in server.requests[1]["messages"][-1]["content"]
    assert "characters of the latest results were left out" in run.nodes[-1].notes[0]


def test_a_question_too_long_for_the_window_is_refused_and_not_cut(server):
    run = chat(server, context_window=1_000).run("a", FILLER * 200)
    assert "window is 1,000. Shorten" in run.error and server.requests == []


def test_a_count_far_below_what_was_sent_is_a_warning(server):
    server.responses.append(whole(content="ok"))  # it counts 7 tokens
    with pytest.warns(OxyWarning, match="server counted 7"):
        run = chat(server, context_window=50_000).run("a", FILLER * 400)
    assert "probably dropped some of the input" in run.nodes[1].notes[0]


def test_old_turns_become_a_summary_that_is_a_node_and_outlasts_the_kernel(tmp_path):
    def model(messages, tools):
        text = messages[-1]["content"]
        if "Summarise the conversation" in text:
            return "The user is Kim." if "Kim" in text else "Nothing."
        return messages[0]["content"] if text == "Who am I?" else "ok"

    def afresh():
        agent = Agent("a", prompt="Be kind.", max_history=300, summarise=True)
        return MAS(FunctionLLM("default", model), agent, bank=Bank(tmp_path))

    texts = [f"I am Kim. {FILLER * 10}", *[FILLER * 10] * 2, "Who am I?"]
    runs = [afresh().run("a", text, session="s") for text in texts]
    assert [sum(node.name == "a.summary" for node in run.nodes) for run in runs] == [0, 0, 1, 0]
    assert runs[-1].output.startswith("Be kind.") and runs[-1].output.endswith("The user is Kim.")
    assert "I am Kim" not in str(runs[-1].nodes[-1].input.messages[:])


def test_the_magics_take_a_window_and_a_summary(server, tmp_path):
    server.responses += [whole(content=text) for text in ("one", "IN SHORT", "two")]
    line = f"%oxy llm default --model m --base-url {server.url} --context 1000"
    asking = f"%oxy run a {FILLER * 25} --session s"
    cells = execute(["%load_ext oxynb", line, "%oxy agent a --summarise", asking, asking], tmp_path)
    assert "a.summary" in shown(cells[-1])
    assert server.requests[-1]["messages"][0]["content"].endswith("IN SHORT")
