"""`bank.learner(name)`: what the labels so far say about the rest of the annotation queue."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue
from oxynb.base.extras import require
from oxynb.labelling.proposing import confirm, label_field
from oxynb.labelling.records import Sample
from oxynb.labelling.samples import Samples
from oxynb.learning.choosing import Traffic
from oxynb.learning.curve import Point, learning_curve
from oxynb.learning.encoder import Encoder, text_of_input
from oxynb.learning.labels import as_examples, at_most, distinct, labels_of_samples, read_labels
from oxynb.learning.model import Guess, Model, model_of
from oxynb.learning.pool import LOT, Entry, Pool, entry_of
from oxynb.records.retrieval import input_key

FEWEST_TO_FLAG = 10


@dataclass(frozen=True)
class Suspect:
    """An `input` whose `label` differs from the `guess` predicted from all the other labels.

    It has a `sample`, unless it is from the learner's `examples`.
    """

    input: str
    label: str
    guess: Guess
    sample: Sample | None


class _Lesson(NamedTuple):
    """All that follows from the labels at one moment."""

    traffic: Traffic
    rows: dict[str, int]  # of the traffic, by the id of each pending sample that is in it
    decided: list[Sample]
    seen: list[str]  # the texts that need no label any more
    model: Model | None


class Learner:
    """Learns from the labels so far, to rank the queue, propose labels and find wrong labels.

    Each call uses the latest annotations.
    """

    def __init__(
        self, bank: Any, name: str | None, template: str | None, pool: Any, examples: Any, test: Any
    ) -> None:
        require("learn", "Learning from the queue")
        self._bank, self._name, self._template = bank, name, template
        self._samples: Samples = bank.samples
        self._pool = Pool(() if pool is None else pool, bank)
        self._examples, self._test = as_examples(examples), as_examples(test)
        self._lock = threading.Lock()
        self._rows: dict[str, int] = {}
        self._last: tuple[Any, _Lesson] | None = None  # with the state that it was learnt in

    def most_useful(self, count: int = 10) -> list[Sample]:
        """The `count` pending samples that are most worth labelling, the best first."""
        traffic, rows, _, seen, model = self._lesson()
        ids = {row: id for id, row in rows.items()}  # one for each distinct input
        chosen = traffic.choose(whole_number(count, 0, "count"), ids, seen, model)
        return [self._samples.get(ids[row]) for row in chosen]

    def propose(self, sample: Sample | str) -> Guess | None:
        """A label for `sample`. None if its template asks for none, or nothing is known yet."""
        sample, lesson = self._samples.get(sample), self._lesson()
        field = label_field(self._bank.templates()[sample.template])
        if field is None or lesson.model is None:
            return None
        model = lesson.model.without({input_key(sample.input)})
        if len(model.known) < 2:
            return None
        (guess,) = model.guesses(lesson.traffic.place([text_of_input(sample.input)]))
        return guess if guess.label in field.choices or not field.choices else None

    def accept(self, sample: Sample | str, *, author: str | None = None) -> Sample:
        """Give a pending `sample` its proposed label: model-labelled, approved by `author`."""
        sample = self._samples.get(sample)
        if sample.status != "pending":
            raise InvalidValue(f"This sample is {sample.status} already, so annotate it.")
        if (guess := self.propose(sample)) is None:
            raise InvalidValue("No label is proposed for this sample, so annotate it yourself.")
        return confirm(self._bank.database, sample, guess.label, author, sample.version)

    def curve(self) -> list[Point]:
        """The learning curve: the accuracy after each number of labels, in labelling order.

        It is measured on the learner's `test`, or else by leaving out each label in turn. Chosen
        samples are harder than most, so without a `test`, a point's `expected` is the better guide.
        """
        lesson, test = self._lesson(), read_labels(self._test, "", self._bank)
        if self._test.sources and not test:
            raise InvalidValue("The test has no labels. Import it with expected=COLUMN.")
        return learning_curve(lesson.traffic, lesson.model, test) if lesson.model else []

    def suspects(self) -> list[Suspect]:
        """The labels that look wrong, the likeliest first. A label given twice is not listed."""
        _, _, decided, _, model = self._lesson()
        if model is None or len(model.examples) < FEWEST_TO_FLAG:
            return []
        samples = {input_key(each.input): each for each in decided if each.status == "approved"}
        found = (
            Suspect(e.text, e.label, guess, samples.get(e.key)) for e, guess in model.doubted()
        )
        return [each for each in found if not (each.sample and self._is_checked(each.sample))]

    def _is_checked(self, sample: Sample) -> bool:
        said = [(each.label, each.correction) for each in self._samples.annotations(sample)]
        return len(said) > 1 and said[-1] == said[-2] and not sample.model_labelled

    def _lesson(self) -> _Lesson:
        with self._lock:
            state = self._samples.state(name=self._name), self._bank.templates()
            if self._last is None or self._last[0] != state:
                self._last = state, self._learn()
            return self._last[1]

    def _learn(self) -> _Lesson:
        pending = self._samples.ids("pending", name=self._name, template=self._template, limit=LOT)
        # Labels are for one component, whichever form they were given in.
        template = None if self._name else self._template
        decided = self._samples.decided(name=self._name, template=template)
        # Ids are digests, so the first ones are a random draw. It lasts until half of it is done.
        if self._last is None or not self._rows.keys() >= {*pending[: LOT // 2]}:
            self._draw(pending, decided)
        approved = labels_of_samples([each for each in decided if each.status == "approved"])
        given = read_labels(self._examples, self._name or "", self._bank)
        declared, traffic = self._declared(decided, pending), self._traffic
        known = at_most(distinct([*given, *approved], declared))
        model = model_of(traffic.encoder, traffic.space, known, declared)
        seen = [*(each.text for each in given), *(text_of_input(each.input) for each in decided)]
        rows = {id: self._rows[id] for id in pending if id in self._rows}
        return _Lesson(traffic, rows, decided, seen[-LOT:], model)

    def _draw(self, pending: Sequence[str], decided: Sequence[Sample]) -> None:
        entries: dict[str, Entry] = {}
        keys = {}
        for sample in (*map(self._samples.get, pending), *decided[: LOT - len(pending)]):
            entry = entry_of(sample)
            entry.count, keys[sample.id] = 0, entry.key
            entries.setdefault(entry.key, entry).count += sample.count
        for entry in next(self._pool.lots(), []):
            if len(entries) < LOT:
                entries.setdefault(entry.key, entry)
        row_of = {key: row for row, key in enumerate(entries)}
        self._traffic = Traffic(Encoder(self._bank), [*entries.values()])
        self._rows = {id: row_of[key] for id, key in keys.items()}

    def _declared(self, decided: Sequence[Sample], pending: Sequence[str]) -> dict[str, str]:
        """The choices on the queue's forms."""
        names = {each.template for each in (*decided, *map(self._samples.get, pending[:1]))}
        templates = self._bank.templates()
        fields = filter(None, (label_field(templates[name]) for name in sorted(names)))
        return {str(choice): "" for field in fields for choice in field.choices}

    def __repr__(self) -> str:
        return f"<Learner of {self._name or 'the whole queue'}>"
