"""Spans over OTLP/HTTP, decoded by the protocol's own definitions."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from oxynb import MAS, Agent, Bank, OpenAILLM, OxyError, Sequence, Tool
from oxynb.share import OTelExporter
from tests.support.model_server import ModelServer, call, whole
from tests.support.parts import until

KEY = "canary-key-0123456789"


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        if self.path == "/v1/traces":
            self.server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def receiver():
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.bodies, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def received(receiver, exporter):
    def arrived():
        exporter.flush()
        return receiver.bodies

    request = ExportTraceServiceRequest.FromString(b"".join(until(arrived)))
    return [span for each in request.resource_spans for span in each.scope_spans[0].spans]


def attributes(span):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in span.attributes}


def find(city: str) -> str:
    if city != "Paris":
        raise LookupError(f"no {city} for {KEY}")
    return "sunny"


@pytest.fixture
def mas(tmp_path):
    calls = [call("find", json.dumps({"city": city}), id=city) for city in ("Paris", "Atlantis")]
    with ModelServer() as server:
        server.responses += [whole(tool_calls=calls), whole(content="It is sunny.")]
        yield MAS(
            OpenAILLM("default", model="small", base_url=server.url, api_key=KEY),
            Tool(find),
            Agent("guide", uses=["find"]),
            Sequence("trip", uses=["guide"]),
            bank=Bank(tmp_path),
        )


def test_spans_arrive_with_their_parents_and_attributes_and_no_content(mas, receiver):
    mas.subscribe(exporter := OTelExporter(receiver.url))
    run = mas.run("trip", "Paris or Atlantis?", session="s1")
    flow, agent, chat, found, failed, _ = spans = received(receiver, exporter)
    names = {span.span_id: span.name for span in spans}
    assert [(names.get(span.parent_span_id), span.name) for span in spans] == [
        (None, "invoke_workflow trip"),
        ("invoke_workflow trip", "invoke_agent guide"),
        ("invoke_agent guide", "chat small"),
        ("invoke_agent guide", "execute_tool find"),
        ("invoke_agent guide", "execute_tool find"),
        ("invoke_agent guide", "chat small"),
    ]
    assert len({span.trace_id for span in spans}) == 1
    assert flow.start_time_unix_nano == int(run.nodes[0].started * 1e9)
    assert attributes(chat).items() >= {
        ("gen_ai.operation.name", "chat"),
        ("gen_ai.provider.name", "openai_compatible"),
        ("gen_ai.request.model", "small"),
        ("gen_ai.usage.input_tokens", 7),
        ("gen_ai.usage.output_tokens", 3),
        ("gen_ai.conversation.id", "s1"),
        ("server.address", "127.0.0.1"),
        ("oxynb.run.id", run.id),
    }
    assert (chat.kind, found.kind) == (chat.SPAN_KIND_CLIENT, chat.SPAN_KIND_INTERNAL)
    assert attributes(agent)["gen_ai.agent.name"] == "guide"
    assert attributes(found)["gen_ai.tool.name"] == "find"
    assert attributes(failed)["error.type"] == "LookupError"
    assert [span.status.code == span.status.STATUS_CODE_ERROR for span in (found, failed)] == [0, 1]
    used = {key for span in spans for key in attributes(span) if key.startswith("gen_ai")}
    assert used <= {value for value in vars(gen_ai_attributes).values() if isinstance(value, str)}
    assert not [w for w in (b"Paris", b"Atlantis", b"sunny") if w in b"".join(receiver.bodies)]


def test_a_stored_run_is_sent_with_content_if_asked_but_with_no_secret(mas, receiver):
    exporter = OTelExporter(receiver.url, content=True)
    exporter.export(mas.bank.load(mas.run("trip", "Paris or Atlantis?").id))
    *_, found, failed, last = received(receiver, exporter)
    assert json.loads(attributes(found)["gen_ai.tool.call.arguments"]) == {"city": "Paris"}
    assert failed.status.message == "no Atlantis for [redacted]"
    asked, calls, result, _ = json.loads(attributes(last)["gen_ai.input.messages"])
    assert asked == {"role": "user", "parts": [{"type": "text", "content": "Paris or Atlantis?"}]}
    assert calls["parts"][0]["arguments"] == {"city": "Paris"}
    assert result["parts"] == [{"type": "tool_call_response", "id": "Paris", "response": "sunny"}]
    (answer,) = json.loads(attributes(last)["gen_ai.output.messages"])
    assert answer["parts"] == [{"type": "text", "content": "It is sunny."}]
    assert KEY.encode() not in b"".join(receiver.bodies)


def test_there_is_no_default_collector(monkeypatch):
    for name in ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(OxyError, match="Give a collector's URL"):
        OTelExporter()
