"""OTLP over HTTP: traces come in, and become runs in a bank."""

from __future__ import annotations

import asyncio
import contextlib
import gzip
import io
import json
import zlib
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from oxynb.adapters.traces.report import MOST_SHOWN, Imported
from oxynb.adapters.traces.spans import spans_in
from oxynb.bank.bank import Bank
from oxynb.bank.intake import Intake
from oxynb.base.errors import Failure, InvalidValue
from oxynb.serve.guard import HEALTH, Guard
from oxynb.store.catalog import find_run, run_line
from oxynb.store.database import BankError
from oxynb.views.markup import printable

PATH = "/v1/traces"
INCOMPLETE_SECONDS = 600.0  # a root's span comes last, and a run may be silent for minutes
PROTOBUF, JSON = "application/x-protobuf", "application/json"


class _Refused(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Listener:
    """A run is closed after `wait` seconds with no span. `log` is told of runs and faults."""

    def __init__(
        self,
        bank: Bank,
        log: Callable[[str], None],
        *,
        wait: float,
        max_bytes: int,
        name: str | None = None,
        score: str | None = None,
    ) -> None:
        self._bank, self._log, self._wait, self._max_bytes = bank, log, wait, max_bytes
        self._name, self._score = name, score
        self._left_out: set[str] = set()  # each is told once
        self._last_fault = ""
        self._turn = asyncio.Lock()  # one request is unpacked at a time, which bounds the memory

    def app(self, token: str | None, hosts: Iterable[str]) -> ASGIApp:
        routes = [
            Route(HEALTH, lambda request: JSONResponse({"status": "ok"})),
            Route(PATH, self._export, methods=["POST"]),
        ]
        app = Starlette(routes=routes, lifespan=self._running)
        return Guard(app, token, hosts, self._max_bytes)

    def _intake(self) -> Intake:
        return Intake(self._bank.database, self._bank.samples, self._name, self._score)

    async def _export(self, request: Request) -> Response:
        """The answer comes after the commit, so a sender never forgets what is not stored."""
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        encoding = request.headers.get("content-encoding", "identity").lower()
        try:
            async with self._turn:
                report = await asyncio.to_thread(self._store, await request.body(), kind, encoding)
        except _Refused as refused:
            self._log(f"A request was refused. {refused}")
            return _answer(Status(message=printable(str(refused))), kind, refused.status)
        answer = ExportTraceServiceResponse()
        if report.problems:
            answer.partial_success.rejected_spans = report.refused_spans
            answer.partial_success.error_message = printable(
                "\n".join(report.problems[:MOST_SHOWN])
            )
        return _answer(answer, kind, 200)

    def _store(self, body: bytes, kind: str, encoding: str) -> Imported:
        if kind not in (PROTOBUF, JSON):
            raise _Refused(415, f"Send {PROTOBUF} or {JSON}. gRPC is not served.")
        body, intake, spans = self._unpacked(body, encoding), self._intake(), None
        report = intake.report
        with report.reading("The request"):
            spans = spans_in(body if kind == PROTOBUF else _parsed(body), "The request", report)
        if spans is None:
            raise _Refused(400, report.problems[-1])
        try:
            intake.add_spans(spans)
        except BankError as error:  # on a 503, a sender tries again
            raise _Refused(503, str(error)) from None
        for problem in report.problems:
            self._log(problem)
        if new := sorted(report.left_out.keys() - self._left_out):
            self._left_out.update(new)
            self._log(f"Left out: {', '.join(new)}.")
        return report

    def _unpacked(self, body: bytes, encoding: str) -> bytes:
        if encoding == "identity":
            return body
        if encoding != "gzip":
            raise _Refused(415, "Compress with gzip, or not at all.")
        try:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(self._max_bytes + 1)
        except (OSError, EOFError, zlib.error):
            raise _Refused(400, "The request is not in gzip, as it says, or is cut off.") from None
        if len(body) > self._max_bytes:
            raise _Refused(
                413, f"A request may unpack to {self._max_bytes:,} bytes. See --max-bytes."
            )
        return body

    @contextlib.asynccontextmanager
    async def _running(self, app: Starlette) -> AsyncIterator[None]:
        closing = asyncio.create_task(self._keep_closing())
        yield
        closing.cancel()
        await asyncio.to_thread(
            self._close, 0
        )  # an incomplete run stays open, for the next listener

    async def _keep_closing(self) -> None:
        while True:
            await asyncio.to_thread(self._close, self._wait)
            await asyncio.sleep(min(1.0, max(0.05, self._wait)))

    def _close(self, quiet_seconds: float) -> None:
        intake = self._intake()
        try:
            quiet = intake.quiet_runs(quiet_seconds, max(self._wait, INCOMPLETE_SECONDS))
            for run_id in intake.close(quiet):
                self._log(run_line(find_run(self._bank.database, run_id)))
        except Exception as error:  # the listener goes on, and what is still open is tried again
            if self._last_fault != (fault := f"Runs cannot be closed. {Failure.of(error, '')}"):
                self._log(fault)
            self._last_fault = fault


def _parsed(body: bytes) -> dict[str, Any]:
    try:
        data = json.loads(body)
    except ValueError:
        raise InvalidValue("It is not JSON.") from None
    if not isinstance(data, dict) or (data and "resourceSpans" not in data):
        raise InvalidValue("It holds no resourceSpans, so it is not an OTLP export of traces.")
    return data


def _answer(message: Any, kind: str, status: int) -> Response:
    if kind == PROTOBUF:
        return Response(message.SerializeToString(), status, media_type=PROTOBUF)
    return JSONResponse(MessageToDict(message), status)
