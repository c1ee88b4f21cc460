"""Importing files of traces and chat logs, a part at a time."""

from __future__ import annotations

from pathlib import Path

from oxynb.adapters.traces.files import Entry, entries, files_at, stem
from oxynb.adapters.traces.log_run import run_of_log
from oxynb.adapters.traces.logs import logs_in, records
from oxynb.adapters.traces.otlp import is_otlp
from oxynb.adapters.traces.report import Imported
from oxynb.adapters.traces.spans import Span, spans_in
from oxynb.adapters.traces.tree import ImportedRun
from oxynb.bank.intake import RUNS_AT_ONCE, Intake
from oxynb.base.secrets import register_environment

SPANS_AT_ONCE = 2_000


def import_traces(intake: Intake, path: Path) -> Imported:
    register_environment()
    report, runs, spans = intake.report, list[ImportedRun](), list[Span]()
    for file in files_at(path, report):
        name = str(file.relative_to(path)) if path.is_dir() else file.name
        for entry in records(entries(file, name, report), report):
            with report.reading(entry.where):
                if is_otlp(entry.data):
                    spans += spans_in(entry.data, entry.where, report)
                else:
                    runs += _runs_in(entry, intake, stem(file))
            if len(runs) >= RUNS_AT_ONCE or len(spans) >= SPANS_AT_ONCE:
                intake.add_runs(runs)
                intake.add_spans(spans)
                runs, spans = [], []
    intake.add_runs(runs)
    intake.add_spans(spans)
    intake.take_back_ratings()
    intake.close(intake.touched)
    return report


def _runs_in(entry: Entry, intake: Intake, usual_name: str) -> list[ImportedRun]:
    name = intake.name or usual_name
    return [run_of_log(log, name, intake.score, intake.report) for log in logs_in(entry.data)]
