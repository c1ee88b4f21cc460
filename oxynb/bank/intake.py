"""Putting imported runs in the bank.

A trace's run is made again whenever it gets more spans. It is open meanwhile, which a tag says, and
the standing rules see it once it is closed. So nothing waits in memory for the rest of a trace.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

import sqlalchemy as sa

from oxynb.adapters.traces.report import Imported
from oxynb.adapters.traces.span_run import INCOMPLETE, run_of_spans
from oxynb.adapters.traces.spans import Span
from oxynb.adapters.traces.tree import ImportedRun, run_id_for
from oxynb.bank.kept_spans import FROM_SOURCE, Kept, is_referred_to, keep, kept
from oxynb.bank.pruning import delete_runs
from oxynb.base.clock import timestamp
from oxynb.labelling.samples import Samples
from oxynb.labelling.status import rescore_runs
from oxynb.records.run import RunRecord
from oxynb.store import tables
from oxynb.store.catalog import tags_of
from oxynb.store.database import Database
from oxynb.store.sql import batches, insert_new
from oxynb.store.stored import read_run
from oxynb.store.tagging import IMPORTED, RECEIVING
from oxynb.store.writer import has_run, write_whole

RUNS_AT_ONCE = 50  # other writers get their turns between transactions

_runs, _tags = tables.runs, tables.tags


class Intake:
    """`name` and `score` are as for `Bank.import_traces`. All that happens goes in `report`."""

    def __init__(
        self, database: Database, samples: Samples, name: str | None, score: str | None
    ) -> None:
        self._database, self._samples, self.name, self.score = database, samples, name, score
        self.report = Imported()
        self.touched: set[str] = set()  # the runs that it was given spans of
        self._scored = defaultdict[str, dict[str, float]](dict)  # by field, and then by run
        self._off_scale: set[str] = set()

    def add_runs(self, runs: Sequence[ImportedRun]) -> None:
        for batch in batches(runs, RUNS_AT_ONCE):
            with self._database.writing() as connection:
                for run in batch:
                    if has_run(connection, run.id):
                        self.report.already_there.append(run.id)
                    else:
                        _write(connection, run, ())
                        self._samples.take_in(connection, [run])
                        self.report.added.append(run.id)
                        self._off_scale |= run.off_scale
                        for field, score in run.scores.items():
                            self._scored[field][run.id] = score

    def take_back_ratings(self) -> None:
        """A field that proves to go beyond 1 is on another scale, where 1 may be the worst."""
        for field in self._off_scale:
            scored, own = self._scored.pop(field, {}), tables.rewards.c
            with self._database.writing() as connection:
                for batch in batches(scored):
                    wrong = own.run_id.in_(batch), own.scorer == field, own.reason == FROM_SOURCE
                    connection.execute(tables.rewards.delete().where(*wrong))
                    rescore_runs(connection, batch)
                tags = [(run_id, f"{field}:{score:g}") for run_id, score in scored.items()]
                insert_new(connection, _tags, tags)

    def add_spans(self, spans: Iterable[Span]) -> None:
        """Their runs are open until `close`."""
        traces = defaultdict[str, dict[str, Span]](dict)
        for span in spans:
            traces[span.trace].setdefault(span.id, span)
        for batch in batches(traces.values(), RUNS_AT_ONCE):
            with self._database.writing() as connection:
                for trace in batch:
                    self._add_trace(connection, list(trace.values()))

    def close(self, run_ids: Iterable[str]) -> list[str]:
        """Let the standing rules collect those of these runs that are open. Returns their ids."""
        closed: list[str] = []
        for batch in batches(run_ids, RUNS_AT_ONCE):
            are_open = (_tags.c.tag == RECEIVING, _tags.c.run_id.in_(batch))
            with self._database.writing() as connection:
                ids = connection.scalars(sa.select(_tags.c.run_id).where(*are_open)).all()
                connection.execute(_tags.delete().where(*are_open))
                self._samples.take_in(connection, (read_run(connection, each) for each in ids))
            closed += ids
        return closed

    def quiet_runs(self, seconds: float, incomplete_seconds: float) -> list[str]:
        """The open runs that have had no span for so long."""
        is_open, is_incomplete = (
            _runs.c.id.in_(sa.select(_tags.c.run_id).where(_tags.c.tag == tag))
            for tag in (RECEIVING, INCOMPLETE)
        )
        patience = sa.case((is_incomplete, float(incomplete_seconds)), else_=float(seconds))
        query = sa.select(_runs.c.id).where(is_open, _runs.c.heartbeat + patience <= timestamp())
        return [row.id for row in self._database.fetch(query)]

    def _add_trace(self, connection: sa.Connection, given: list[Span]) -> None:
        trace = given[0].trace
        first = trace if given[0].is_own else run_id_for(trace)
        run_id, earlier, new = _destination(connection, first, given)
        if not new:
            self._count(run_id, self.report.already_there)
            return
        run, spans = None, [*earlier.spans, *new]
        with self.report.reading(f"Trace {trace}"):
            run = run_of_spans(run_id, spans, self.name, self.score, self.report)
        if run is None:
            self.report.refused_spans += len(new)
            return
        if run_id != first:
            self._say_late(run, first, trace)
        given_later = set(tags_of(connection, [run_id]).get(run_id, ())) - set(earlier.tags)
        if earlier.spans:
            delete_runs(connection, [run_id])
        _write(connection, run, [RECEIVING, *given_later])
        keep(connection, run_id, spans, run.tags)
        self._count(run_id, self.report.updated if earlier.spans else self.report.added)

    def _count(self, run_id: str, outcome: list[str]) -> None:
        """Once, though a large file gives a trace's spans in several lots."""
        if run_id not in self.touched:
            self.touched.add(run_id)
            outcome.append(run_id)
        elif outcome is self.report.updated and run_id in self.report.already_there:
            self.report.already_there.remove(run_id)
            outcome.append(run_id)

    def _say_late(self, run: RunRecord, first: str, trace: str) -> None:
        said = f"came after run {first[:8]} was sampled, judged or forked"
        run.nodes[0].notes += (f"These spans {said}, and belong to its trace.",)
        self.report.complain(f"Trace {trace}", f"Some spans {said}. They are run {run.id[:8]}.")


def _destination(
    connection: sa.Connection, run_id: str, spans: list[Span]
) -> tuple[str, Kept, list[Span]]:
    """The run that these spans go to, what it has so far, and those of them that are new.

    A run that something refers to stays as it is, so later spans go to a run of their own.
    """
    nothing = Kept([], [])
    while has_run(connection, run_id):
        if (earlier := kept(connection, run_id)) is None:  # it was exported from this bank
            return run_id, nothing, []
        known = {span.id for span in earlier.spans}
        spans = [span for span in spans if span.id not in known]
        if not spans or not is_referred_to(connection, run_id):
            return run_id, earlier, spans
        run_id = run_id_for(run_id)
    return run_id, nothing, spans


def _write(connection: sa.Connection, run: ImportedRun, tags: Iterable[str]) -> None:
    write_whole(connection, run, [IMPORTED, *run.tags, *tags])
    if run.scores:
        now, scores = timestamp(), run.scores.items()
        rows = [(run.id, 0, field, run.name, score, FROM_SOURCE, now) for field, score in scores]
        insert_new(connection, tables.rewards, rows)
        rescore_runs(connection, [run.id])
