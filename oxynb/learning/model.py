"""The model behind every guess: kernel ridge regression, with one output for each label.

It is fitted by inverting one matrix. From that inverse follows, exactly and with no further fit,
what it would have said without any of its examples. That gives the calibration, the flags on
labels, and an evaluation that never sees the answer.
"""

from __future__ import annotations

import copy
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from oxynb.learning.calibration import Calibration
from oxynb.learning.encoder import Encoder, Matrix, words_of_label
from oxynb.learning.labels import Labelled
from oxynb.learning.space import Space

RIDGE = 0.3  # how far an example's label may be off: more gives smoother guesses
LINEAR_SHARE = 0.3
# By how much a label's score must trail the best to look wrong. One that comes second is often
# a fair choice at a border, so it must trail by more.
BEHIND, FAR_BEHIND = 0.3, 0.55


@dataclass(frozen=True)
class Guess:
    """A label, and the chance from 0 to 1 that it is right."""

    label: Any
    confidence: float


def similarity(some: Matrix, others: Matrix) -> Matrix:
    """The square lets many labels draw fine borders. The linear part lets a few reach far."""
    cosines = some @ others.T
    return np.asarray(cosines * (LINEAR_SHARE + (1 - LINEAR_SHARE) * cosines))


def _described(label: str, about: str | None) -> str:
    return f"{words_of_label(label)}: {about}" if about else words_of_label(label)


def model_of(
    encoder: Encoder, space: Space, examples: Sequence[Labelled], declared: Mapping[str, str]
) -> Model | None:
    """None if there are not two labels to choose between."""
    kinds = {*declared, *(each.label for each in examples)}
    return Model(encoder, space, examples, declared) if len(kinds) > 1 else None


class Model:
    """`declared` are labels that count even with no example, each with words that describe it.

    A label's own words are one more example of it.
    """

    def __init__(
        self,
        encoder: Encoder,
        space: Space,
        examples: Sequence[Labelled],
        declared: Mapping[str, str],
    ) -> None:
        self.examples, self._declared = examples, declared
        self.labels = sorted({*declared, *(each.label for each in examples)})
        names = [_described(label, declared.get(label)) for label in self.labels]
        self._rows = space.place(encoder.encode([*(each.text for each in examples), *names]))
        column = {label: at for at, label in enumerate(self.labels)}
        self._columns = np.array([column[each.label] for each in examples], int)
        self._targets = np.zeros((len(self._rows), len(self.labels)), "float32")
        self._targets[np.arange(len(self._rows)), [*self._columns, *column.values()]] = 1
        kernel = similarity(self._rows, self._rows)
        kernel[np.diag_indices_from(kernel)] += RIDGE
        self._inverse = np.linalg.inv(kernel)
        self._weights, self._diagonal = self._inverse @ self._targets, self._inverse.diagonal()
        self._is_used = np.ones(len(examples), bool)  # by example
        self._is_known = np.ones(len(self.labels), bool)  # by label

    @property
    def known(self) -> list[str]:
        """The labels that it can give."""
        return [self.labels[at] for at in np.flatnonzero(self._is_known)]

    def without(self, keys: Container[str]) -> Model:
        """As if it had never seen the examples with these keys. Call it on the whole model."""
        is_used = np.array([each.key not in keys for each in self.examples], bool)
        if is_used.all():
            return self
        made = copy.copy(self)
        made._forget(is_used)  # noqa: SLF001
        return made

    def _forget(self, is_used: Matrix) -> None:
        """The inverse of a matrix without some rows follows from the whole one's, by blocks."""
        vars(self).pop("_calibration", None)
        self._is_used = is_used
        self._is_known = np.array([label in self._declared for label in self.labels])
        self._is_known[self._columns[is_used]] = True
        gone = np.flatnonzero(~np.concatenate([self._is_used, self._is_known]))
        across = self._inverse[:, gone]
        pull = np.linalg.solve(across[gone], across.T).T
        self._weights = self._weights - pull @ self._weights[gone]
        self._diagonal = self._diagonal - (pull * across).sum(axis=1)

    def scores(self, placed: Matrix) -> Matrix:
        """A column for each of `labels`, for rows that the model's space has placed."""
        return np.where(self._is_known, similarity(placed, self._rows) @ self._weights, -1.0)

    def guesses(self, placed: Matrix) -> list[Guess]:
        return self._guesses(self.scores(placed))

    def doubted(self) -> list[tuple[Labelled, Guess]]:
        """The examples whose label the others speak against, each with their guess at it."""
        scores = self.held_out_scores()
        own = scores[np.arange(len(scores)), self._columns]
        behind, is_second = scores.max(axis=1) - own, (scores > own[:, None]).sum(axis=1) == 1
        is_doubted = behind > np.where(is_second, FAR_BEHIND, BEHIND)
        guesses = self._guesses(scores)
        worst_first = (-behind).argsort(kind="stable")
        return [(self.examples[row], guesses[row]) for row in worst_first if is_doubted[row]]

    def held_out_scores(self) -> Matrix:
        """A row for each example in use, as if that one alone were left out."""
        used = np.flatnonzero(self._is_used)
        scores = self._targets[used] - self._weights[used] / self._diagonal[used, None]
        return np.where(self._is_known, scores, -1.0)

    def _guesses(self, scores: Matrix) -> list[Guess]:
        pairs = zip(scores.argmax(axis=1), self._calibration.confidence(scores), strict=True)
        return [Guess(self.labels[column], float(confidence)) for column, confidence in pairs]

    @cached_property
    def _calibration(self) -> Calibration:
        scores = self.held_out_scores()
        right = scores.argmax(axis=1) == self._columns[self._is_used]
        return Calibration(scores, right, len(self.known))
