import itertools
import json

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from oxynb import MAS, Agent, Bank, OpenAILLM, OxyWarning, Sequence, Tool
from oxynb.adapters.traces import tree
from oxynb.bank import importing
from oxynb.records.values import plain
from oxynb.share import OTelExporter
from tests.adapters.traces.sources import (
    KEY,
    START,
    agent_span,
    model_span,
    only_run,
    outline,
    request,
    span,
    tool_span,
    write,
)
from tests.support.banks import sql
from tests.support.model_server import ModelServer, call, whole

SPANS = [agent_span(1), agent_span(2, 1, "buyer"), tool_span(3, 2), model_span(4, 1)]
TREE = ["agent clerk", "  agent buyer", "    tool lookup", "  llm small"]


def marked(kind, number, parent, name, **more):
    return span(number, parent, name, attributes={"openinference.span.kind": kind}, **more)


def test_a_trace_becomes_a_run(imported, local):
    about = {"reward": 0.5, "user.id": "u1", "gen_ai.conversation.id": "s1"}
    about["gen_ai.usage.input_tokens"] = 7  # a sum, which must not count twice
    failed = tool_span(2, 1, status={"code": 2, "message": "sold out"})
    run = only_run(local, imported(request(agent_span(1, attributes=about), failed, SPANS[3])))
    assert (run.input, run.output, run.usage.total_tokens) == ("I want tea", "In stock.", 10)
    assert (run.score, run.session, local.tags(run)) == (0.5, "s1", ["imported", "user.id:u1"])
    assert (run.node(1).error, run.node(1).input) == ("Error: sold out", {"item": "tea"})
    assert (run.node(2).started, run.node(2).ended) == (START + 4, START + 5)


def test_spans_give_one_tree_in_any_order_and_any_lots(imported, local, monkeypatch):
    monkeypatch.setattr(importing, "SPANS_AT_ONCE", 1)
    local.samples.collect()
    for order in itertools.permutations(SPANS):
        run = only_run(local, imported(*map(request, order)))
        assert (outline(run), local.tags(run)) == (TREE, ["imported"])
        assert [sample.output for sample in local.samples.list()] == ["In stock."]
        local.delete(run)
    assert sql(local, "SELECT count(*) FROM blobs") == [(0,)]


def test_later_spans_join_their_run_and_repeated_ones_add_nothing(bank, tmp_path):
    def imported(*spans):
        return bank.import_traces(write(tmp_path / "spans.json", request(*spans)), name="shop")

    run = only_run(bank, imported(*SPANS[2:], SPANS[3]))
    assert outline(run) == ["agent shop", "  tool lookup", "  llm small"]
    assert run.node(1).notes == ("Its parent span, 0000000000000002, is missing.",)
    assert bank.tags(run) == ["imported", "incomplete"]
    bank.tag(run, "mine")
    assert repr(imported(*SPANS)) == "Added 0 runs. Added spans to 1 run."
    assert (outline(bank.load(run.id)), bank.tags(run)) == (TREE, ["imported", "mine"])
    assert (imported(*SPANS).already_there, bank.count(text="buyer")) == ([run.id], 1)
    bank.check(runs=True)


def test_late_spans_do_not_move_what_was_annotated(imported, local):
    run = only_run(local, imported(request(SPANS[0], SPANS[3])))
    local.annotate(run, 1, score=0)
    late = imported(request(*SPANS))
    assert outline(local.load(run.id)) == ["agent clerk", "  llm small"]
    assert outline(local.load(late.added[0])) == ["agent buyer", "  tool lookup"]
    assert f"came after run {run.id[:8]} was sampled" in late.problems[0]
    assert (imported(request(*SPANS)).added, local.count()) == ([], 2)


def test_a_merge_takes_the_fuller_trace_and_never_mixes_two(imported, local, tmp_path):
    run = only_run(local, imported(request(SPANS[3])))
    early, judged = Bank(tmp_path / "early"), Bank(tmp_path / "judged")
    early.merge(local), judged.merge(local), judged.annotate(run, score=1)
    imported(request(*SPANS))
    early.merge(local)
    with pytest.warns(OxyWarning, match="has other spans, and is left out"):
        judged.merge(local)
    assert (outline(early.load(run.id)), outline(judged.load(run.id))) == (TREE, outline(run))


def test_a_cycle_is_cut_and_every_span_is_kept(imported, local):
    spans = [span(1, 3, "a"), span(2, 1, "b"), span(3, 2, "c"), span(4, 4, "d")]
    run = only_run(local, imported(request(*spans)))
    assert outline(run) == ["agent trace", "  flow a", "    flow b", "      flow c", "  flow d"]
    assert (
        run.node("a").notes == run.node("d").notes == ("Its span's parents lead back to itself.",)
    )


def test_a_frameworks_wrapping_is_left_out_unless_it_says_something(imported, local):
    spans = [marked("CHAIN", 1, None, "graph"), marked("CHAIN", 2, 1, "node"), model_span(3, 2)]
    spans += [model_span(4, 3)]  # the client's own span, inside the framework's
    spans += [marked("CHAIN", 5, 1, "writer"), model_span(6, 5), model_span(7, 5)]
    spans += [marked("CHAIN", 8, 1, "parse", status={"code": 2}), model_span(9, 8)]
    run = only_run(local, imported(request(*spans)))
    assert [line.strip() for line in outline(run)] == [
        *("agent graph", "llm small"),
        *("agent writer", "llm small", "llm small"),
        *("agent parse", "llm small"),
    ]
    assert run.nodes[0].notes == ("Spans that only wrap a call are left out: node.",)
    assert run.usage.total_tokens == 40


def test_a_bad_span_is_named_and_the_rest_is_kept(imported, local):
    cut = model_span(2, 1, attributes={"gen_ai.input.messages": '[{"role": "us'})
    bad = [span(3, 1, spanId="xyz"), span(4, 1, startTimeUnixNano="0")]
    report = imported(request(SPANS[0], cut, *bad, tool_span(5, 1, droppedAttributesCount=9)))
    run = local.load(report.added[0])
    assert outline(run) == ["agent clerk", "  llm small", "  tool lookup"]
    assert run.usage.total_tokens == 10 and "is not JSON" in run.node(1).notes[0]
    causes = ["is not JSON", "spanId must be 16 hex", "Unix nanoseconds", "dropped 9 attributes"]
    for number, (problem, cause) in enumerate(zip(report.problems, causes, strict=True), 2):
        assert problem.startswith(f"shop.jsonl, line 1, span {number}: ") and cause in problem


def test_a_trace_beyond_the_limits_is_refused(imported, monkeypatch):
    deep = imported(request(*(span(number + 1, number) for number in range(1_500))))
    assert (deep.added, deep.refused_spans) == ([], 1_500) and "over 200 deep" in repr(deep)
    monkeypatch.setattr(tree, "MOST_CALLS", 3)
    assert "over 3 calls" in repr(imported(request(*SPANS)))


def test_no_key_in_a_span_is_stored(imported, local):
    secrets = {"note": KEY, "http.request.header.authorization": "Basic canary", "session.id": KEY}
    secrets["metadata"] = json.dumps({"api_key": "canary-field"})
    raised = [
        {"key": f"exception.{key}", "value": {"stringValue": KEY}} for key in ("type", "stacktrace")
    ]
    failure = {
        "status": {"code": 2, "message": KEY},
        "events": [{"name": "exception", "attributes": raised}],
    }
    tool = tool_span(2, 1, KEY, '{"password": "canary-word"}', **failure)
    model = model_span(3, 1, KEY, KEY, secrets | {"gen_ai.request.user": KEY})
    report = imported(request(agent_span(1, attributes=secrets), tool, model))
    assert len(only_run(local, report).nodes) == 3 and "canary" not in repr(report)
    assert not [file for file in local.path.parent.iterdir() if b"canary" in file.read_bytes()]


def test_a_trace_without_messages_says_so_and_is_not_trained_on(imported, local, tmp_path):
    run = only_run(local, imported(request(span(1, attributes={"gen_ai.operation.name": "chat"}))))
    assert "holds no messages" in run.node(1).notes[0]
    local.annotate(run, score=1), local.annotate(run, 1, correction="Yes.")
    left_out = local.export(tmp_path / "out.jsonl").left_out
    assert left_out == {"its trace was recorded without the messages": 2}


def find(city: str) -> dict:
    """Look up the weather."""
    return {"Paris": {"sky": "sunny"}}[city]


def described(node):
    fields = ("parent_number", "name", "kind", "status", "error", "usage", "model", "server")
    values = plain(node.input), plain(node.output), getattr(node.output, "reasoning", None)
    return *(getattr(node, field) for field in fields), node.labels, *values


@pytest.mark.parametrize("framed", [False, True], ids=["one request", "each after its length"])
def test_our_own_spans_come_back_equal(framed, local, tmp_path):
    calls = [call("find", json.dumps({"city": city}), id=city) for city in ("Paris", "Atlantis")]
    with ModelServer() as server:
        server.responses += [whole(tool_calls=calls), whole(content="Sunny.", reasoning="Hm.")]
        mas = MAS(
            OpenAILLM("default", model="small", base_url=server.url, api_key="none"),
            Tool(find),
            Agent("guide", prompt="Be brief.", uses=["find"]),
            Sequence("trip", uses=["guide"]),
            bank=Bank(tmp_path / "first"),
        )
        run = mas.run("trip", {"to": ["Paris", "Atlantis"]}, session="s1")
    provider, spans = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(spans))
    for _ in range(2):  # each export is a trace with ids of its own
        OTelExporter(provider=provider, content=True).export(run)
    lots = (
        [[each] for each in spans.get_finished_spans()] if framed else [spans.get_finished_spans()]
    )
    bodies = [encode_spans(lot).SerializeToString() for lot in lots]
    (file := tmp_path / "own.pb").write_bytes(
        b"".join(len(body).to_bytes(4) * framed + body for body in bodies)
    )
    back = only_run(local, local.import_traces(file))
    assert (back.id, back.session, len(back.nodes)) == (run.id, "s1", 6)
    for got, wanted in zip(back.nodes, run.nodes, strict=True):
        assert described(got) == described(wanted)
        assert abs(got.started - wanted.started) + abs(got.ended - wanted.ended) < 1e-6
    assert mas.bank.import_traces(file).already_there == [run.id]
