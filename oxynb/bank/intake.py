"""Putting imported runs in the bank.

A trace's run is made again whenever it gets more spans. It is open meanwhile, which a tag says, and
the standing rules see it once it is closed. So nothing waits in memory for the rest of a trace.
"""

from __future__ import annotations

import itertools
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence

import sqlalchemy as sa

from oxynb.adapters.traces.report import Imported
from oxynb.adapters.traces.span_run import INCOMPLETE, run_of_spans
from oxynb.adapters.traces.spans import Span
from oxynb.adapters.traces.tree import ImportedRun, run_id_for
from oxynb.bank.kept_spans import keep, kept
from oxynb.bank.pruning import delete_runs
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

_runs, _tags, _rewards = tables.runs, tables.tags, tables.rewards
_SOURCE = "Imported with the run."


class Intake:
    """`name` and `score` are as for `Bank.import_traces`. All that happens goes in `report`."""

    def __init__(
        self, database: Database, samples: Samples, name: str | None, score: str | None
    ) -> None:
        self._database, self._samples, self.name, self.score = database, samples, name, score
        self.report = Imported()
        self.touched: set[str] = set()  # the runs that it was given spans of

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
            sa.exists().where(_tags.c.run_id == _runs.c.id, _tags.c.tag == tag).correlate(_runs)
            for tag in (RECEIVING, INCOMPLETE)
        )
        patience = sa.case((is_incomplete, float(incomplete_seconds)), else_=float(seconds))
        query = sa.select(_runs.c.id).where(is_open, _runs.c.heartbeat + patience <= time.time())
        return [row.id for row in self._database.fetch(query)]

    def _add_trace(self, connection: sa.Connection, given: list[Span]) -> None:
        """A run that something refers to stays as it is, so later spans make a run of their own."""
        trace, new, earlier = given[0].trace, given, list[Span]()
        first = run_id = trace if given[0].is_own else run_id_for(trace)
        own_tags: set[str] = set()
        for part in itertools.count(2):
            if not has_run(connection, run_id):
                break
            found = kept(connection, run_id)  # there are none for a run that was exported from here
            known = {span.id for span in found.spans} if found else ()
            new = [span for span in new if found and span.id not in known]
            if not (found and new):
                return self._count(run_id, self.report.already_there)
            if not is_referred_to(connection, run_id):
                earlier = found.spans
                own_tags = set(tags_of(connection, [run_id]).get(run_id, ())) - set(found.tags)
                break
            run_id = run_id_for(f"{trace} {part}")
        run, spans = None, [*earlier, *new]
        with self.report.reading(f"Trace {trace}"):
            run = run_of_spans(run_id, spans, self.name, self.score, self.report)
        if run is None:
            self.report.refused_spans += len(new)
            return None
        if run_id != first:
            self._say_late(run, first, trace)
        if earlier:
            delete_runs(connection, [run_id])
        _write(connection, run, [RECEIVING, *own_tags])
        keep(connection, run_id, spans, run.tags)
        return self._count(run_id, self.report.updated if earlier else self.report.added)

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


def is_referred_to(connection: sa.Connection, run_id: str) -> bool:
    """Whether anything would be lost, or point at another call, if the run were made again."""
    columns = (
        *(tables.annotations.c.run_id, tables.sightings.c.run_id, tables.samples.c.against),
        *(tables.preferences.c.better, tables.preferences.c.worse),
    )
    uses = [sa.exists().where(column == run_id) for column in columns]
    uses.append(sa.exists().where(_rewards.c.run_id == run_id, _rewards.c.reason != _SOURCE))
    uses.append(sa.exists().where(_runs.c.family == run_id, _runs.c.id != run_id))
    return bool(connection.scalar(sa.select(sa.or_(*uses))))


def _write(connection: sa.Connection, run: ImportedRun, tags: Iterable[str]) -> None:
    write_whole(connection, run, [IMPORTED, *run.tags, *tags])
    if run.scores:
        shared = {"run_id": run.id, "node": 0, "name": run.name, "reason": _SOURCE}
        shared["created"] = time.time()
        scores = [{**shared, "scorer": key, "score": each} for key, each in run.scores.items()]
        insert_new(connection, _rewards, scores)
        rescore_runs(connection, [run.id])
