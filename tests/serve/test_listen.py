import contextlib
import gzip
import json
import os
import re
import subprocess
import sys

import pytest
from starlette.testclient import TestClient

from oxynb import Bank
from oxynb.cli.main import main
from oxynb.serve import over_otlp
from tests.adapters.traces.sources import agent_span, model_span, outline, request, span, tool_span
from tests.support.needs import ROOT
from tests.support.parts import until

TOKEN = "a-token-for-this-listener"
JSON = {"content-type": "application/json"}
TURNS = ["llm gpt-4o-mini", "tool lookup", "llm gpt-4o-mini", "tool order", "llm gpt-4o-mini"]


@contextlib.contextmanager
def listening(bank, *flags):
    command = [sys.executable, "-m", "oxynb", "listen", "--port", "0", "--bank", bank.path, *flags]
    environment = {**os.environ, "OXYNB_TOKEN": TOKEN}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            banner = process.stderr.readline() + process.stderr.readline()
            yield re.search(r"http://\S+", banner)[0]
        finally:
            process.terminate()
            process.communicate(timeout=20)


@pytest.fixture(scope="module")
def received(tmp_path_factory):
    bank = Bank(tmp_path_factory.mktemp("listened"))
    bank.samples.collect()
    environment = {**os.environ, "OTEL_EXPORTER_OTLP_HEADERS": f"authorization=Bearer%20{TOKEN}"}
    with listening(bank, "--wait", "600") as url:  # so it is stopping that closes the runs
        sender = [sys.executable, "-m", "tests.serve.instrumented", url]
        subprocess.run(sender, cwd=ROOT, env=environment, check=True)
    return bank


def test_real_instrumentors_give_the_right_trees_and_feed_the_queue(received, tmp_path):
    for service in ("genai", "chat", "responses", "langgraph", "both", "agents"):
        (run,) = received.runs(tag=f"service.name:{service}")
        sku = f"sku_{service}"
        tree = ["agent clerk", *(f"  {line}" for line in TURNS)]
        if outer := {"agents": "Agent workflow", "both": "clerk"}.get(service):
            tree = [f"agent {outer}", *(f"  {line}" for line in tree)]
        assert outline(run) == tree
        assert (run.input, run.output) == (f"I want {service}", f"Done: ordered {sku} x1.")
        assert (run.usage.input_tokens, run.usage.output_tokens) == (330, 18)
        assert [(node.input, node.output) for node in run.nodes if node.kind == "tool"] == [
            ({"item": service}, sku),
            ({"sku": sku, "count": 1}, f"ordered {sku} x1"),
        ]
        *_, asked, result = run.nodes[-1].input.messages
        assert asked["tool_calls"][0]["id"] == result["tool_call_id"]
    assert [sample.count for sample in received.samples.list("pending")] == [1] * 6

    (run,) = received.runs(tag="service.name:langgraph")
    received.annotate(run, score=1)
    line = json.loads(received.export(tmp_path / "out.jsonl").path.read_text())
    roles = ["system", "user", "assistant", "tool", "assistant", "tool", "assistant"]
    assert [message["role"] for message in line["messages"]] == roles
    assert [tool["function"]["name"] for tool in line["tools"]] == ["lookup", "order"]


def client_of(bank, log=None, token=None, wait=0.0):
    tell = [].append if log is None else log.append
    app = over_otlp.Listener(bank, tell, wait=wait, max_bytes=10_000).app(token, ())
    return TestClient(app, "http://127.0.0.1", client=("127.0.0.1", 1))


def send(client, *spans):
    return client.post("/v1/traces", json=request(*spans))


def test_a_trace_outlasts_a_restart_and_is_collected_once(open_bank):
    bank, log = open_bank(), []
    bank.samples.collect()
    with client_of(open_bank()) as client:
        assert send(client, tool_span(2, 1)).json() == {}
    (run,) = bank.runs()
    assert bank.tags(run) == ["imported", "incomplete", "oxynb:receiving"]
    with client_of(open_bank(), log) as client:
        send(client, tool_span(2, 1), model_span(3, 1))  # as a sender does, if it got no answer
        assert bank.samples.list() == []
        send(client, agent_span(1))
        until(lambda: log)
    assert outline(bank.load(run.id)) == ["agent clerk", "  tool lookup", "  llm small"]
    assert [(sample.name, sample.count) for sample in bank.samples.list()] == [("clerk", 1)]
    assert bank.tags(run) == ["imported"] and log[0].endswith("clerk: I want tea")


def test_a_run_is_collected_only_once_it_is_quiet(tmp_path, monkeypatch):
    (bank := Bank(tmp_path)).samples.collect()
    with client_of(bank, wait=600) as client:
        send(client, agent_span(1), tool_span(9, 8, trace=2))
        send(client, model_span(2, 1))  # from another service, after the root
        assert bank.samples.list() == []
    assert [sample.output for sample in bank.samples.list()] == ["In stock."]
    monkeypatch.setattr(over_otlp, "INCOMPLETE_SECONDS", 0)
    with client_of(bank):  # the other's root never comes
        until(lambda: len(bank.samples.list()) == 2)


def test_a_bad_span_is_rejected_alone(tmp_path):
    with client_of(bank := Bank(tmp_path), log := []) as client:
        answer = send(client, agent_span(1), span(2, 1, spanId="")).json()["partialSuccess"]
    assert (answer["rejectedSpans"], bank.count()) == ("1", 1)
    assert (
        answer["errorMessage"] == log[0] == "The request, span 2: Its spanId must be 16 hex digits."
    )


def test_bad_requests_and_strangers_are_refused(tmp_path):
    good, zipped = json.dumps(request(agent_span(1))), JSON | {"content-encoding": "gzip"}
    refused = [
        (401, good, JSON | {"authorization": "Bearer wrong"}),
        (403, good, JSON | {"origin": "http://elsewhere.example"}),
        (403, good, JSON | {"host": "elsewhere.example"}),
        (413, good + " " * 10_000, JSON),
        (413, gzip.compress(good.encode() + b" " * 10_000), zipped),
        (415, good, {"content-type": "text/plain"}),
        (415, good, JSON | {"content-encoding": "zstd"}),
        (400, good, zipped),
        (400, good[:-1], JSON),
        (400, '{"resourceLogs": []}', JSON),
        (400, '{"resourceSpans": [7]}', JSON),
        (400, good, {"content-type": "application/x-protobuf"}),
    ]
    with client_of(bank := Bank(tmp_path), token=TOKEN) as client:
        client.headers["authorization"] = f"Bearer {TOKEN}"
        for status, body, headers in refused:
            assert client.post("/v1/traces", content=body, headers=headers).status_code == status
        assert bank.count() == 0
        client.post("/v1/traces", content=gzip.compress(good.encode()), headers=zipped)
        assert bank.count() == 1


def test_a_bank_that_takes_no_writes_asks_the_sender_to_try_again(tmp_path):
    (file := tmp_path / "bank.sqlite").write_text("not a database" * 100)
    with client_of(Bank(file)) as client:
        assert send(client, agent_span(1)).status_code == 503


def test_another_name_needs_a_token(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("OXYNB_TOKEN", raising=False)
    assert main(["listen", "--bank", str(tmp_path), "--allow-host", "traces.example"]) == 2
    assert "needs a token" in capsys.readouterr().err
