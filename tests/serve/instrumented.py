"""Runs the shop's agent under each real instrumentor, in a process that may stay patched.

Run: python -m tests.serve.instrumented URL_OF_A_LISTENER
"""

import contextlib
import importlib
import os
import sys

import agents
from openinference.instrumentation.openai import OpenAIInstrumentor
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from tests.support.frameworks import Shop, agent_of
from tests.support.shop_server import ShopServer

# By the name of the service: its instrumentor, and its agent.
SERVICES = {
    "genai": ("opentelemetry.instrumentation.openai_v2:OpenAI", "openai_chat"),
    "chat": ("openinference.instrumentation.openai:OpenAI", "openai_chat"),
    "responses": ("openinference.instrumentation.openai:OpenAI", "openai_responses"),
    "langgraph": ("openinference.instrumentation.langchain:LangChain", "langgraph"),
    "both": ("openinference.instrumentation.langchain:LangChain", "langgraph"),
    "agents": ("openinference.instrumentation.openai_agents:OpenAIAgents", "openai_agents"),
}


def main(url):
    os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = "gen_ai_latest_experimental"
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "span_only"
    agents.set_trace_processors([])  # the SDK's own would upload each trace
    with ShopServer() as server:
        for service, (path, framework) in SERVICES.items():
            module, name = path.split(":")
            instrumentor = getattr(importlib.import_module(module), f"{name}Instrumentor")()
            provider = TracerProvider(resource=Resource({"service.name": service}))
            exporter = OTLPSpanExporter(url, compression=Compression.Gzip)
            provider.add_span_processor(SimpleSpanProcessor(exporter))  # a request for each span
            instrumentor.instrument(tracer_provider=provider)
            if service == "both":
                (second := OpenAIInstrumentor()).instrument(tracer_provider=provider)
            ask = agent_of(f"{framework}-sync", server.url, Shop().tools)
            agents.set_tracing_disabled(False)
            # A plain client's calls are one trace only inside a span of the user's.
            own_span = provider.get_tracer("shop").start_as_current_span("clerk")
            with contextlib.nullcontext() if service in ("langgraph", "agents") else own_span:
                ask(f"I want {service}")  # equal runs would share one sample
            instrumentor.uninstrument()
            if service == "both":
                second.uninstrument()
            provider.shutdown()


if __name__ == "__main__":
    main(sys.argv[1])
