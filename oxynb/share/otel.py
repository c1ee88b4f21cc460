"""Runs as OpenTelemetry traces."""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from oxynb.base import credentials, extras, secrets
from oxynb.base.errors import InvalidValue
from oxynb.records.node import ACTIVE
from oxynb.runtime.events import Event
from oxynb.runtime.run import Run
from oxynb.share import otel_attributes
from oxynb.views.markup import printable

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.trace import Span

MOST_QUEUED = 200_000  # spans: two runs of the largest size that a MAS allows by default


class OTelExporter:
    """Exports each finished run as an OpenTelemetry trace, with one span for each call.

    Pass it to `mas.subscribe`. `endpoint` is an OTLP/HTTP collector, by default
    $OTEL_EXPORTER_OTLP_ENDPOINT, and `headers` are sent with each request. With `provider`, spans
    go to that TracerProvider instead. Inputs, outputs and the text of errors are left out unless
    `content=True`.
    """

    def __init__(
        self,
        endpoint: str | None = None,
        *,
        headers: Mapping[str, str] | None = None,
        content: bool = False,
        provider: TracerProvider | None = None,
    ) -> None:
        extras.require("otel", "Exporting to OpenTelemetry")
        if provider is not None and (endpoint or headers):
            raise InvalidValue("Give an endpoint or a provider, not both.")
        self._provider = provider or _provider_for(endpoint, headers)
        self._tracer = self._provider.get_tracer("oxynb")
        self._content = content

    def __call__(self, event: Event) -> None:
        if event.type == "ended":
            self.export(event.run)

    def export(self, run: Run) -> None:
        """Queue a run that has ended, such as a stored one. Its spans keep their own times."""
        from opentelemetry import trace
        from opentelemetry.context import Context

        if run.status in ACTIVE:
            raise InvalidValue(f"The run is still {run.status}. run.wait() waits for its end.")
        spans: dict[int | None, Span] = {None: trace.INVALID_SPAN}
        for node in run.nodes:
            spans[node.number] = span = self._tracer.start_span(
                otel_attributes.span_name(node),
                trace.set_span_in_context(spans[node.parent_number], Context()),
                trace.SpanKind.CLIENT if node.server else trace.SpanKind.INTERNAL,
                {
                    **otel_attributes.attributes(node, run),
                    **(otel_attributes.content(node) if self._content else {}),
                },
                start_time=int(node.started * 1e9),
            )
            if node.status != "done":
                said = printable(node.error.message) if node.error and self._content else None
                span.set_status(trace.StatusCode.ERROR, said)
            span.end(int((node.ended or node.started) * 1e9))

    def flush(self) -> None:
        """Send what is queued. That also happens every few seconds, and when Python exits."""
        self._provider.force_flush()


def _provider_for(endpoint: str | None, headers: Mapping[str, str] | None) -> TracerProvider:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    if endpoint is None:
        if not any(os.getenv(f"OTEL_EXPORTER_OTLP_{part}ENDPOINT") for part in ("", "TRACES_")):
            raise InvalidValue("Give a collector's URL, or set OTEL_EXPORTER_OTLP_ENDPOINT.")
    elif not endpoint.startswith(("http://", "https://")):
        raise InvalidValue("The collector's URL must start with http:// or https://.")
    elif not urlsplit(endpoint).path.strip("/"):
        endpoint = f"{endpoint.rstrip('/')}/v1/traces"
    credentials.register(headers, url=endpoint)
    logging.getLogger(OTLPSpanExporter.__module__).addFilter(_mask)
    resource = Resource.create()
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": "oxynb"}))
    provider = TracerProvider(resource=resource)
    exporter = OTLPSpanExporter(endpoint, headers=dict(headers) if headers else None)
    provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=MOST_QUEUED))
    return provider


def _mask(record: logging.LogRecord) -> bool:
    """The SDK warns of a failed export, and quotes the URL or the collector's answer."""
    record.msg, record.args = secrets.redact(record.getMessage()), None
    return True
