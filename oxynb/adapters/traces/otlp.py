"""OTLP's export requests, in JSON or protobuf, as plain spans."""

from __future__ import annotations

import base64
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from oxynb.adapters.forms.form import Json
from oxynb.base import extras
from oxynb.base.errors import InvalidValue
from oxynb.store.rows import LATEST_START

SCOPE = "otel.scope.name"  # among a resource's attributes: the instrumentor that made a span


@dataclass
class RawSpan:
    trace: str
    id: str
    parent: str  # "" for a root
    name: str
    started: float
    ended: float
    attributes: Json
    resource: Json
    events: dict[str, Json]  # by name, the attributes of the last such event
    error: str | None  # its status's message, if it failed
    dropped: int  # the attributes that its sender had no room for


def is_otlp(data: Any) -> bool:
    return isinstance(data, bytes) or (isinstance(data, dict) and "resourceSpans" in data)


def listed_spans(request: bytes | Json) -> Iterator[tuple[Json, Json]]:
    """Each with the attributes of its resource."""
    data = _parsed(request) if isinstance(request, bytes) else request
    for group in data.get("resourceSpans") or ():
        resource = _pairs((group.get("resource") or {}).get("attributes"))
        for scope in group.get("scopeSpans") or ():
            source = {**resource, SCOPE: (scope.get("scope") or {}).get("name", "")}
            yield from ((span, source) for span in scope.get("spans") or ())


def _parsed(request: bytes) -> Json:
    extras.require("otel", "Reading protobuf")
    from google.protobuf.json_format import MessageToDict
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    try:
        return dict(MessageToDict(ExportTraceServiceRequest.FromString(request)))
    except DecodeError:
        raise InvalidValue("It is not an OTLP export of traces, in protobuf.") from None


def raw_span(span: Json, resource: Json) -> RawSpan:
    started, ended = (int(span.get(f"{end}TimeUnixNano") or 0) / 10**9 for end in ("start", "end"))
    if not 0 < started < LATEST_START or ended >= LATEST_START:
        raise InvalidValue("Its start and its end must be in Unix nanoseconds.")
    status = span.get("status") or {}
    has_failed = status.get("code") in (2, "STATUS_CODE_ERROR")
    parent = _id(span, "parentSpanId", 8) if span.get("parentSpanId") else ""
    return RawSpan(
        _id(span, "traceId", 16),
        _id(span, "spanId", 8),
        parent if parent.strip("0") else "",
        str(span.get("name") or "span"),
        started,
        max(started, ended),
        _pairs(span.get("attributes")),
        resource,
        {str(e.get("name")): _pairs(e.get("attributes")) for e in span.get("events") or ()},
        str(status.get("message") or "") if has_failed else None,
        int(span.get("droppedAttributesCount") or 0),
    )


def _id(span: Json, key: str, size: int) -> str:
    """OTLP's JSON has ids in hex, though protobuf's own JSON has base64."""
    for decode in (bytes.fromhex, base64.b64decode):
        with contextlib.suppress(ValueError, TypeError):
            if len(found := decode(span[key])) == size:
                return found.hex()
    raise InvalidValue(f"Its {key} must be {2 * size} hex digits.")


def _pairs(pairs: list[Json] | None) -> Json:
    return {str(pair["key"]): _value(pair.get("value") or {}) for pair in pairs or ()}


def _value(typed: Json) -> Any:
    match typed:
        case {"intValue": number}:
            return int(number)
        case {"doubleValue": number}:
            return float(number)
        case {"arrayValue": array}:
            return [_value(each) for each in array.get("values") or ()]
        case {"kvlistValue": mapping}:
            return _pairs(mapping.get("values"))
    return next(iter(typed.values()), None)
