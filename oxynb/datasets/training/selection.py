"""Which turns the approved samples and the preferences give to train on."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

import sqlalchemy as sa

from oxynb.datasets.training import formats
from oxynb.datasets.training.dialogue import Dialogue, Message, as_it_was, corrected, parting
from oxynb.datasets.training.formats import Line, Unfit
from oxynb.labelling.annotating import preferences_of
from oxynb.labelling.records import Sample
from oxynb.labelling.samples import Samples
from oxynb.records.messages import Reply, text_of
from oxynb.records.node import Node
from oxynb.records.trace import Trace
from oxynb.records.values import as_text
from oxynb.store import tables
from oxynb.store.catalog import find_run, load_run
from oxynb.store.database import Database

T = TypeVar("T")
R = TypeVar("R")
Pair = Callable[[Dialogue, Dialogue], Line]

PRACTICE = "it holds the practice model's output (practice=True lets it in)"
EDITED = "it rests on a tool result that a person edited (edited=True lets it in)"
NO_TURN = "no model's turn stands for it"


class Selection:
    def __init__(self, database: Database, name: str | None, practice: bool, edited: bool) -> None:
        self._database, self._name, self._practice, self._edited = database, name, practice, edited
        self._samples = Samples(database).list("approved", name=name)
        self._trace = functools.lru_cache(maxsize=8)(lambda run: Trace(load_run(database, run)))
        self.left_out = Counter[str]()

    def answers(self, write: Callable[[Dialogue], Line]) -> Iterator[Line]:
        def line(sample: Sample) -> Line:
            if sample.correction is None and not sample.good:
                raise Unfit("it is neither good nor corrected")
            dialogue = self._turns(sample, right=sample.correction is not None)
            calls = dialogue.before if len(dialogue.messages) > dialogue.start + 1 else ()
            if any(node.id in wrong_calls for node in calls):
                raise Unfit("a call before its answer was found wrong")
            return write(replace(dialogue, messages=list(mended(dialogue))))

        def mended(dialogue: Dialogue) -> Iterator[Message]:
            """A trainer learns from the session's earlier answers too."""
            asked = ""
            for index, message in enumerate(dialogue.messages):
                is_earlier = message["role"] == "assistant" and index < dialogue.start
                asked = text_of(message) if message["role"] == "user" else asked
                if is_earlier and (wrong := wrong_answers.get((asked, text_of(message)))):
                    if not isinstance(wrong.expected, str):
                        raise Unfit("an earlier answer in its conversation was found wrong")
                    message = {**message, "content": wrong.expected}
                yield message

        bad = [each for each in Samples(self._database).list("approved") if each.good is False]
        wrong_calls = {sample.node_id for sample in bad if sample.kind in ("llm", "tool")}
        wrong_answers = {(as_text(s.input), as_text(s.output)): s for s in bad if s.kind == "agent"}

        return self._each(self._singles(), line)

    def judged(self) -> Iterator[Line]:
        def line(case: tuple[Sample, bool]) -> Line:
            sample, right = case
            if not right and sample.good is None:
                raise Unfit("it is neither good nor bad")
            return formats.kto(self._turns(sample, right=right), right or bool(sample.good))

        cases = [(s, right) for s in self._singles() for right in (False, True)]
        return self._each(
            (c for c in cases if not c[1] or (c[0].correction is not None and not c[0].good)), line
        )

    def pairs(self, write: Pair) -> Iterator[Line]:
        def from_correction(sample: Sample) -> Line:
            if sample.correction is None:
                raise Unfit("it has no correction")
            pair = parting(self._turns(sample, right=True), self._turns(sample, right=False))
            if pair is None:
                raise Unfit("its correction changes nothing")
            return write(*pair)

        yield from self._each(self._singles(), from_correction)
        yield from self._each(self._preferred(), lambda ids: write(*self._parting(*ids)))

    def rows(self) -> Iterator[Sample]:
        def checked(sample: Sample) -> Sample:
            trace = self._trace(sample.run_id)
            node = trace.run.node(sample.node_id)
            calls = [n for n in trace.nodes if (n.closed or 0) < (node.closed or 0)]
            self._check(trace, node, Dialogue([], 0, [], calls, node))
            return sample

        return self._each(self._samples, checked)

    def _singles(self) -> list[Sample]:
        return [sample for sample in self._samples if sample.against is None]

    def _each(self, cases: Iterable[T], make: Callable[[T], R]) -> Iterator[R]:
        for case in cases:
            try:
                yield make(case)
            except Unfit as reason:
                self.left_out[str(reason)] += 1

    def _turns(self, sample: Sample, *, right: bool) -> Dialogue:
        trace = self._trace(sample.run_id)
        node = trace.run.node(sample.node_id)
        if right:
            found = corrected(trace, node, sample.correction)
        else:
            of_a_call = isinstance(sample.correction, Reply) and bool(sample.correction.tool_calls)
            found = as_it_was(trace, node, first_call=of_a_call)
        if found is None:
            raise Unfit(NO_TURN)
        return self._check(trace, node, found)

    def _check(self, trace: Trace, node: Node, dialogue: Dialogue) -> Dialogue:
        practice, edited = dialogue.practice, dialogue.edited
        lineage = [node, *(trace.nodes[n] for n in [node.parent_number] if n is not None)]
        if any(map(trace.history, lineage)):  # the session's earlier runs are part of its prompt
            runs = tables.runs
            earlier = sa.select(runs.c.practice, runs.c.edited).distinct()
            own = (runs.c.session == trace.run.session, runs.c.started < trace.run.started)
            for row in self._database.fetch(earlier.where(*own, runs.c.forked_at.is_(None))):
                practice, edited = practice or row.practice, edited or row.edited
        if practice and not self._practice:
            raise Unfit(PRACTICE)
        if edited and not self._edited:
            raise Unfit(EDITED)
        return dialogue

    def _preferred(self) -> list[tuple[str, str]]:
        """The latest word on each pair of runs."""
        said = [(each.better, each.worse) for each in preferences_of(self._database)]
        for sample in self._samples:
            if sample.against and (side := {"A": 1, "B": -1}.get(sample.label or "")):
                better, worse = (sample.run_id, sample.against)[::side]
                said.append((better, worse))
        latest = {frozenset(pair): pair for pair in said}.values()
        return [p for p in latest if self._name in (None, find_run(self._database, p[0]).name)]

    def _parting(self, better: str, worse: str) -> tuple[Dialogue, Dialogue]:
        """The outermost call in which the two runs' models part."""
        left, right = self._trace(better), self._trace(worse)
        for kinds in (("agent",), ("llm",), ("flow",)):
            mine, theirs = ([n for n in each.nodes if n.kind in kinds] for each in (left, right))
            for a, b in zip(mine, theirs, strict=False):
                first, second = as_it_was(left, a), as_it_was(right, b)
                if first and second and a.name == b.name and (pair := parting(first, second)):
                    return self._check(left, a, pair[0]), self._check(right, b, pair[1])
        raise Unfit("the two runs part at an input or a tool's result, not at a model's turn")
