"""Takes components and runs elsewhere: to a module, a page, a test or a tracing backend."""

from oxynb.share.module import export
from oxynb.share.otel import OTelExporter
from oxynb.share.regression import write_test

__all__ = ["OTelExporter", "export", "write_test"]
