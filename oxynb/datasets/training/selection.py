"""Which turns the approved samples and the preferences give to train on."""

from __future__ import annotations

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

import sqlalchemy as sa

from oxynb.datasets.training import formats
from oxynb.datasets.training.dialogue import Dialogue, as_it_was, corrected, parting
from oxynb.datasets.training.formats import Line, Unfit
from oxynb.labelling.annotating import preferences_of
from oxynb.labelling.records import Sample
from oxynb.labelling.samples import Samples
from oxynb.labelling.unanswered import is_unanswered
from oxynb.records.messages import Reply, text_of
from oxynb.records.node import Node
from oxynb.records.trace import Trace
from oxynb.records.values import as_text
from oxynb.store import tables
from oxynb.store.catalog import find_run, load_run
from oxynb.store.database import Database

T = TypeVar("T")


class Selection:
    """Each method gives the lines of one kind of file. `left_out` counts those that are unfit."""

    def __init__(
        self,
        database: Database,
        name: str | None,
        practice: bool,
        edited: bool,
        *,
        with_calls: bool = False,
    ) -> None:
        """`with_calls` adds the samples of the models and tools that `name` called."""
        self._database, self._name, self._practice, self._edited = database, name, practice, edited
        self._samples = Samples(database).list("approved", name=name)
        self._trace = functools.lru_cache(maxsize=8)(lambda run: Trace(load_run(database, run)))
        if with_calls:
            self._samples += filter(self._is_its_call, Samples(database).list("approved"))
        self._singles = [sample for sample in self._samples if sample.against is None]
        self.left_out = Counter[str]()

    def _is_its_call(self, sample: Sample) -> bool:
        if sample.kind not in ("llm", "tool"):
            return False
        trace = self._trace(sample.run_id)
        caller = trace.run.node(sample.node_id).parent_number
        return caller is not None and trace.nodes[caller].name == self._name

    def answers(self, write: Callable[[Dialogue], T]) -> Iterator[T]:
        bad = [each for each in Samples(self._database).list("approved") if each.good is False]
        wrong_calls = {sample.node_id for sample in bad if sample.kind in ("llm", "tool")}
        wrong_answers = {(as_text(s.input), as_text(s.output)): s for s in bad if s.kind == "agent"}
        for sample in self._singles:
            with self._skipping_unfit():
                if sample.correction is None and not sample.good:
                    raise Unfit("it is neither good nor corrected")
                dialogue = self._turns(sample, right=sample.correction is not None)
                calls = dialogue.before if len(dialogue.messages) > dialogue.start + 1 else ()
                if any(node.id in wrong_calls for node in calls):
                    raise Unfit("a call before its answer was found wrong")
                yield write(_mended(dialogue, wrong_answers))

    def judged(self) -> Iterator[Line]:
        for sample in self._singles:
            with self._skipping_unfit():
                if sample.good is None:
                    raise Unfit("it is neither good nor bad")
                yield formats.kto(self._turns(sample, right=False), good=sample.good)
            if sample.correction is not None and not sample.good:
                with self._skipping_unfit():
                    yield formats.kto(self._turns(sample, right=True), good=True)

    def pairs(self, write: Callable[[Dialogue, Dialogue], T]) -> Iterator[T]:
        for sample in self._singles:
            with self._skipping_unfit():
                if sample.correction is None:
                    raise Unfit("it has no correction")
                pair = parting(self._turns(sample, right=True), self._turns(sample, right=False))
                if pair is None:
                    raise Unfit("its correction changes nothing")
                yield write(*pair)
        for better, worse in self._preferred():
            with self._skipping_unfit():
                yield write(*self._parting(better, worse))

    def rows(self) -> Iterator[Sample]:
        for sample in self._samples:
            trace = self._trace(sample.run_id)
            node = trace.run.node(sample.node_id)
            calls = [n for n in trace.nodes if (n.closed or 0) < (node.closed or 0)]
            with self._skipping_unfit():
                self._check(trace, node, Dialogue([], 0, [], calls, node))
                yield sample

    @contextlib.contextmanager
    def _skipping_unfit(self) -> Iterator[None]:
        try:
            yield
        except Unfit as reason:
            self.left_out[str(reason)] += 1

    def _turns(self, sample: Sample, *, right: bool) -> Dialogue:
        trace = self._trace(sample.run_id)
        node = trace.run.node(sample.node_id)
        is_blank = node.input is None and node.output is None
        if is_blank or not all(turn.input.messages for turn in trace.turns(node)):
            raise Unfit("its trace was recorded without the messages")
        if is_unanswered(node) and not right:
            raise Unfit("it was only labelled, so there is no worse reply")
        if right:
            found = corrected(trace, node, sample.correction)
        else:
            of_a_call = isinstance(sample.correction, Reply) and bool(sample.correction.tool_calls)
            found = as_it_was(trace, node, first_call=of_a_call)
        if found is None:
            raise Unfit("no model's turn stands for it")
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
            raise Unfit("it holds the practice model's output (practice=True lets it in)")
        if edited and not self._edited:
            raise Unfit("it rests on an edited or simulated tool result (edited=True lets it in)")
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


def _mended(dialogue: Dialogue, wrong_answers: Mapping[tuple[str, str], Sample]) -> Dialogue:
    """A trainer learns from the session's earlier answers too."""
    messages, asked = list(dialogue.messages), ""
    for index, message in enumerate(dialogue.messages[: dialogue.start]):
        asked = text_of(message) if message["role"] == "user" else asked
        is_answer = message["role"] == "assistant"
        if is_answer and (wrong := wrong_answers.get((asked, text_of(message)))):
            if not isinstance(wrong.expected, str):
                raise Unfit("an earlier answer in its conversation was found wrong")
            messages[index] = {**message, "content": wrong.expected}
    return replace(dialogue, messages=messages)
