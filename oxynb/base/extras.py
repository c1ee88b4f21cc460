"""Optional dependencies."""

from __future__ import annotations

import importlib.util

from oxynb.base.errors import OxyError

# By extra: a module that it brings, and what pip calls its parts.
_EXTRAS = {
    "mcp": ("mcp", "mcp>=2.4"),
    "a2a": ("a2a", "a2a-sdk>=1.4"),
    "postgres": ("psycopg", "psycopg[binary]>=3.2.11"),
    "embed": ("fastembed", "fastembed>=0.7"),
    "local": ("xllamacpp", "xllamacpp>=2026.10", "huggingface-hub>=1.0"),
    "local-torch": (
        "llguidance",
        "llguidance>=1.0",
        "transformers>=5.15",
        "torch>=2.7",
        "peft>=0.18",
    ),
    "finetune": (
        "trl",
        "trl>=0.29",
        "llguidance>=1.0",
        "transformers>=5.15",
        "torch>=2.7",
        "peft>=0.18",
    ),
    "learn": ("sklearn", "scikit-learn>=1.6"),
    "excel": ("openpyxl", "openpyxl>=3.1.3"),
    "pdf": ("pypdf", "pypdf>=5"),
    "docx": ("mammoth", "mammoth>=1.11"),
    "optimize": ("gepa", "gepa>=0.1.4,<0.2"),
    "dask": ("distributed", "dask[distributed]>=2025.1"),
    "serve": ("uvicorn", "uvicorn>=0.30", "a2a-sdk[http-server]>=1.4", "mcp>=2.4"),
    "otel": (
        "opentelemetry.exporter.otlp.proto.http",
        "opentelemetry-sdk>=1.30",
        "opentelemetry-exporter-otlp-proto-http>=1.30",
    ),
}


def has(extra: str) -> bool:
    try:
        return importlib.util.find_spec(_EXTRAS[extra][0]) is not None
    except ModuleNotFoundError:  # the package above it is missing
        return False


def require(extra: str, feature: str) -> None:
    if not has(extra):
        line = " ".join(f'"{requirement}"' for requirement in _EXTRAS[extra][1:])
        raise OxyError(f"{feature} needs the extra oxynb[{extra}]. Run: pip install {line}")
