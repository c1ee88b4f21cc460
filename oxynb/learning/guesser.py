"""A classifier's guess as a call of its own, so that it is traced, edited and replayed."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Any

from oxynb.base import threads
from oxynb.base.errors import InvalidValue, warn_user
from oxynb.labelling.samples import Samples
from oxynb.learning.encoder import Encoder, text_of_input
from oxynb.learning.labels import Labelled, at_most, read_labels
from oxynb.learning.levels import Level
from oxynb.learning.model import Guess, Model
from oxynb.learning.pool import LOT, Pool, bank_behind
from oxynb.learning.space import ROWS_AT_ONCE, Space
from oxynb.records.guesses import GUESS
from oxynb.records.retrieval import held_out, input_key
from oxynb.records.values import PICTURE
from oxynb.retrieval.examples import Examples, state_of
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Oxy
from oxynb.store.sql import batches


class TooFewLabels(InvalidValue):
    """There is nothing to choose between yet."""


class Guesser(Oxy):
    """It keeps the models of the classifier `root`, and fits them again when its labels change."""

    kind = "tool"
    fatal = True
    repeatable = True

    def __init__(self, root: str, source: Examples, pool: Any, labels: Mapping[str, str]) -> None:
        super().__init__(root + GUESS, description="Gives a label, and its confidence.")
        self.root, self._source, self._pool, self._declared = root, source, pool, labels
        self._lock = threading.Lock()
        self._pool_state: Any = None  # what the space was made from
        self._label_state: Any = None  # and what the models were
        self._models: dict[Any, Model] = {}  # by the level of a hierarchy, or None

    async def execute(self, ctx: Context, input: Any) -> dict[str, Any]:
        bank, hidden = ctx.bank, held_out.get()
        if PICTURE in text_of_input(input):
            ctx.warn(f"{self.root!r} reads only text, and not the pictures in its input.")
        try:
            guess = await threads.in_thread(lambda: self.guess(input, bank, hidden))
        except TooFewLabels as error:  # which a fallback can still answer
            return {"label": None, "confidence": 0.0, "why": str(error)}
        return {"label": guess.label, "confidence": round(guess.confidence, 3)}

    def validate_output(self, output: Any) -> Any:
        is_whole = isinstance(output, Mapping) and "label" in output
        if not (is_whole and isinstance(output.get("confidence"), (int, float))):
            raise InvalidValue('A guess is written as {"label": "cards", "confidence": 0.9}.')
        return output

    def guess(self, input: Any, bank: Any, hidden: frozenset[str] = frozenset()) -> Guess:
        level = Level.read(input)
        item = level.item if level else input
        if hidden:  # its caller may have put the item in other words
            hidden |= {input_key(item)}
        return self.guesses([item], bank, hidden, level)[0]

    def guesses(
        self, items: Sequence[Any], bank: Any, hidden: frozenset[str], level: Level | None = None
    ) -> list[Guess]:
        texts = ["" if item is None else text_of_input(item) for item in items]
        if not all(text.strip() for text in texts):
            raise InvalidValue(f"{self.root!r} needs something to label, and an input is empty.")
        # One at a time: numpy uses every core already, and threads that share them crawl.
        with self._lock:
            self._catch_up(bank)
            model, found = self._model(level).without(hidden), list[Guess]()
            self._check(model.known)
            for some in batches(texts, ROWS_AT_ONCE):
                vectors = self._encoder.encode(some, keep=len(texts) > 1)
                found += model.guesses(self._space.place(vectors))
            values = {} if level else self._values
        return [Guess(values.get(each.label, each.label), each.confidence) for each in found]

    def known_labels(self, bank: Any) -> dict[str, Any]:
        """Each as text, and as it was given."""
        with self._lock:
            self._catch_up(bank)
            return dict(sorted(({name: name for name in self._declared} | self._values).items()))

    def _catch_up(self, usual: Any) -> None:
        bank = usual or bank_behind(*self._source.sources, self._pool)
        encoder = Encoder(bank)
        pool_state = [encoder.embedder, self._state_of_pool(bank)]
        if pool_state != self._pool_state:
            lot = next(Pool(self._pool, bank).lots(), [])
            self._encoder, self._space = encoder, Space(encoder.encode([e.text for e in lot]))
            self._pool_state, self._label_state = pool_state, None
        label_state = [state_of(each, bank, self.root) for each in self._source.sources]
        if label_state != self._label_state:
            self._examples = at_most(read_labels(self._source, self.root, bank, self._declared))
            self._values = {each.label: each.value for each in self._examples}
            self._label_state, self._models = label_state, {}

    def _state_of_pool(self, bank: Any) -> Any:
        if isinstance(self._pool, Samples):  # which keep coming, so each doubling counts
            return min(sum(self._pool.counts().values()), LOT).bit_length()
        return state_of(self._pool, bank, self.root) if isinstance(self._pool, str) else None

    def _model(self, level: Level | None) -> Model:
        key = level and (level.under, *level.choices.items())
        if key not in self._models:
            examples = self._examples_at(level) if level else self._examples
            declared = level.choices if level else self._declared
            self._check([*{*declared, *(each.label for each in examples)}])
            self._models[key] = Model(self._encoder, self._space, examples, declared)
        return self._models[key]

    def _examples_at(self, level: Level) -> list[Labelled]:
        found = [each._replace(label=level.choice_towards(each.label)) for each in self._examples]
        strays = [old for old, new in zip(self._examples, found, strict=True) if not new.label]
        if strays and not level.under:
            problem = (
                f"The label {strays[0].label!r} of {self.root!r} is no path of the hierarchy. "
                f"Give each in full, as in '{next(iter(level.choices))} > …'."
            )
            if len(strays) == len(found):
                raise InvalidValue(problem)
            warn_user(f"{len(strays):,} of the labels are left out. {problem}")
        return [each for each in found if each.label]

    def _check(self, labels: list[str]) -> None:
        if len(labels) < 2:
            has = f"only the label {labels[0]!r}" if labels else "no labels"
            raise TooFewLabels(
                f"{self.root!r} has {has} to learn from, and needs at least two kinds. "
                f"Give it examples, or label some: %oxy select POOL 30 --for {self.root}"
            )
