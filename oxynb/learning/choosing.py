"""Which inputs to label next: those that stand for the most traffic that is not yet covered.

This is greedy facility location. Once there are labels, the inputs in doubt weigh the most.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Sequence

import numpy as np

from oxynb.learning.calibration import leads_of
from oxynb.learning.encoder import Encoder, Matrix
from oxynb.learning.model import Model
from oxynb.learning.pool import Entry
from oxynb.learning.space import ROWS_AT_ONCE, Space

COVER_FIRST = 20  # labels, before which a model's doubts say little
DISAGREEMENT = 3.0  # the weight of an answer that its neighbours' labels speak against


class Traffic:
    """A lot of distinct inputs, each placed among the others."""

    def __init__(self, encoder: Encoder, entries: Sequence[Entry]) -> None:
        self.encoder, self.entries = encoder, entries
        vectors = encoder.encode([each.text for each in entries])
        self.space = Space(vectors)
        self.placed = self.space.place(vectors)
        self.counts = np.array([each.count for each in entries], "float32")
        self._cover = _cover(self.placed, self.placed)

    def place(self, texts: Sequence[str]) -> Matrix:
        return self.space.place(self.encoder.encode(texts))

    def choose(
        self, count: int, among: Iterable[int], seen: Sequence[str], model: Model | None
    ) -> list[int]:
        """The best `count` of the rows `among`, given the texts that a person has `seen`."""
        weights = self.counts * (self._doubts(model) if model else 1)
        covered = np.zeros(len(self.entries), "float32")
        for start in range(0, len(seen), ROWS_AT_ONCE):
            placed = self.place(seen[start : start + ROWS_AT_ONCE])
            covered = np.maximum(covered, _cover(placed, self.placed).max(axis=0))

        def gain(row: int) -> float:
            return float(np.maximum(self._cover[row] - covered, 0) @ weights)

        # Gains only shrink, so one that still leads when it is worked out again is the best.
        waiting, chosen = sorted((-gain(row), row) for row in among), list[int]()
        while waiting and len(chosen) < count:
            row = heapq.heappop(waiting)[1]
            if waiting and (now := (-gain(row), row)) > waiting[0]:
                heapq.heappush(waiting, now)
            else:
                chosen.append(row)
                covered = np.maximum(covered, self._cover[row])
        return chosen

    def _doubts(self, model: Model) -> Matrix:
        """Near 1 where the best two labels are close, and near 0 where one leads by far."""
        if len(model.examples) < COVER_FIRST:
            return np.ones(len(self.entries), "float32")
        scores = model.scores(self.placed)
        ranks = (-leads_of(scores)).argsort(kind="stable").argsort()
        doubts, labels = ((ranks + 1) / len(ranks)) ** 3, set(model.labels)
        for row, entry in enumerate(self.entries):
            if entry.answer in labels and entry.answer != model.labels[scores[row].argmax()]:
                doubts[row] = DISAGREEMENT
        return np.asarray(doubts, "float32")


def _cover(some: Matrix, others: Matrix) -> Matrix:
    """From 0 to 1: how well each of some stands for each of the others."""
    cosines = some @ others.T
    return np.asarray(np.square(np.maximum(cosines, 0, out=cosines), out=cosines))
