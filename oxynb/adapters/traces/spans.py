"""One span as a node, by whichever convention it follows."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from oxynb.adapters.forms.form import Json
from oxynb.adapters.traces import openinference, own_spans
from oxynb.adapters.traces.convention import Convention, data_in
from oxynb.adapters.traces.fields import may_be_secret
from oxynb.adapters.traces.genai import GenAI
from oxynb.adapters.traces.messages import chat_messages, offered, reply_of
from oxynb.adapters.traces.otlp import SCOPE, RawSpan, listed_spans, raw_span
from oxynb.adapters.traces.report import Imported
from oxynb.adapters.traces.tree import new_node
from oxynb.base.errors import Failure
from oxynb.base.secrets import redact, shown_key
from oxynb.records.messages import LLMRequest, Messages, Reply, freeze
from oxynb.records.node import UNKNOWN_SERVER, Node
from oxynb.records.snapshots import snapshot
from oxynb.store.tagging import LONGEST_TAG

_NO_MESSAGES = "Its span holds no messages. Its instrumentor may have a setting to capture them."
_CONVENTIONS = ("gen_ai.", "llm.", "tool.", "graph.", "oxynb.")  # what is unread there is no tag
_OF_THE_SERVICE = ("service.name", "service.version", "deployment.environment.name")


@dataclass
class Span:
    """It holds no secret. Its node's kind may still be "chain" or "", as `Convention.kind` says."""

    trace: str
    id: str
    parent: str  # "" for a root
    node: Node
    call_id: str = ""  # of the model's call that a tool's span answers
    session: str | None = None
    fields: Json = field(default_factory=dict)  # what a root says about its run
    scope: str = ""  # its instrumentor
    is_own: bool = False  # oxynb exported it: `trace` is then a run's id, and `id` a node's number


def spans_in(request: bytes | Json, where: str, report: Imported) -> list[Span]:
    """A bad span is one of the report's problems. A bad request raises."""
    spans, given = list[Span](), list(listed_spans(request))
    for number, (span, resource) in enumerate(given, 1):
        with report.reading(place := f"{where}, span {number}"):
            spans.append(_span(raw_span(span, resource), place, report))
    report.refused_spans += len(given) - len(spans)
    return spans


def _convention(attributes: Json) -> Convention:
    if own_spans.KIND in attributes:
        return own_spans.OwnSpan(attributes)
    is_openinference = openinference.KIND in attributes
    return openinference.OpenInference(attributes) if is_openinference else GenAI(attributes)


def _span(raw: RawSpan, where: str, report: Imported) -> Span:
    details = raw.events.pop("gen_ai.client.inference.operation.details", {})
    read = _convention(details | raw.attributes)
    kind = read.kind()
    name = read.name(kind)
    input, output, notes = _content(read, kind, where, report)
    node = new_node(str(name or raw.name), kind, input, output, raw.started)
    if raw.dropped:
        notes.append(
            f"Its sender dropped {raw.dropped:,} attributes, so messages may be missing. "
            "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT raises the limit."
        )
        report.complain(where, notes[-1])
    node.ended, node.notes = raw.ended, tuple(notes)
    usage, server = read.usage(), _server(read)
    if kind == "llm":  # other spans' counts are the sums of those below them
        node.usage, node.model, node.server = usage, node.name if name else None, server
        node.output = node.output.changed(usage=usage)
    _note_failure(node, raw, read)

    span = Span(raw.trace, raw.id, raw.parent, node, scope=redact(str(raw.resource[SCOPE])))
    span.call_id = redact(str(read.take("gen_ai.tool.call.id", "tool.id") or ""))
    if (session := read.take("gen_ai.conversation.id", "session.id")) is not None:
        span.session = shown_key(str(session))
    if isinstance(read, own_spans.OwnSpan):
        read.restore(node)
        span.trace, span.id, span.parent = read.place()
        span.is_own, node.number, node.usage = True, int(span.id), usage
    span.fields = _fields(raw, read, report)
    return span


def _content(
    read: Convention, kind: str, where: str, report: Imported
) -> tuple[Any, Any, list[str]]:
    """Its input, its output and notes. If they cannot be read, the call is kept without them."""
    with report.reading(where):
        if kind != "llm":
            return *read.values(kind), []
        turn = read.turn()
        said = [{**each, "role": "assistant"} for each in turn.said] or [{"role": "assistant"}]
        *asked, answer = chat_messages([*turn.asked, said[0]])
        if said[1:]:
            report.leave_out("further choices")
        request = LLMRequest(Messages(asked), offered(turn.tools), None, freeze(turn.settings))
        reply = reply_of(answer).changed(reasoning=turn.reasoning)
        return request, reply, [] if asked else [_NO_MESSAGES]
    cause = report.problems[-1].removeprefix(redact(f"{where}: "))
    notes = [f"Its input and output could not be read. {cause}"]
    return (LLMRequest(Messages()), Reply(), notes) if kind == "llm" else (None, None, notes)


def _server(read: Convention) -> str:
    host, port = read.take("server.address"), str(read.take("server.port") or 443)
    if not (isinstance(host, str) and re.fullmatch(r"[\w.-]+", host) and port.isdecimal()):
        return UNKNOWN_SERVER
    return f"https://{host}" if port == "443" else f"http://{host}:{port}"


def _note_failure(node: Node, raw: RawSpan, read: Convention) -> None:
    named, raised = read.take("error.type"), raw.events.pop("exception", {})
    if raw.error is not None:
        kind = named or raised.get("exception.type") or "Error"
        message = raised.get("exception.message") or raw.error
        trace = raised.get("exception.stacktrace") or ""
        kind, message, trace = (redact(str(each)) for each in (kind, message, trace))
        node.error = Failure(kind, message, trace, component=node.name)
        node.status, node.output = "failed", None


def _fields(raw: RawSpan, read: Convention, report: Imported) -> Json:
    """Only the top of a trace speaks for its run, and a span with a parent may prove to be that."""
    fields = {key: raw.resource[key] for key in _OF_THE_SERVICE if key in raw.resource}
    if str(fields.get("service.name")).startswith("unknown_service"):  # the SDK's default
        del fields["service.name"]
    if tags := read.take("tag.tags"):
        fields["tags"] = tags
    if isinstance(metadata := data_in(read.take("metadata")), dict):
        read.attributes.update(metadata)
    for key, value in read.attributes.items():
        if key.startswith(_CONVENTIONS) or may_be_secret(key) or not _is_short(key, value):
            report.leave_out(key)
        else:
            fields[key] = value
    for name in raw.events:
        report.leave_out(f"the event {name}")
    return dict(snapshot(fields))


def _is_short(key: str, value: Any) -> bool:
    """Whether it could be a tag or a score. No more is kept, since it would never be shown."""
    return key == "tags" or (data_in(value) is value and len(str(value)) <= LONGEST_TAG)
