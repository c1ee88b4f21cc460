"""The learning curve: how often the model was right, after each number of labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oxynb.learning.choosing import Traffic
from oxynb.learning.labels import Labelled
from oxynb.learning.model import Model

FEWEST = 5
MOST_POINTS = 10
FEWEST_UNLABELLED, MOST_UNLABELLED = 50, 1_000


@dataclass(frozen=True)
class Point:
    """A point on a learning curve: the `accuracy` of `tested` guesses after `labels` labels.

    `expected` estimates the accuracy on all the traffic. It is the mean confidence over the
    unlabelled inputs, or None if there are too few of them.
    """

    labels: int
    accuracy: float
    tested: int
    expected: float | None


def learning_curve(traffic: Traffic, model: Model, test: Sequence[Labelled]) -> list[Point]:
    """With no `test`, each of the model's own examples is guessed without its label."""
    examples, tested = model.examples, test or model.examples
    if len(examples) < FEWEST:
        return []
    step = FEWEST * -(-len(examples) // (FEWEST * MOST_POINTS))
    placed, points = traffic.place([each.text for each in tested]), []
    known = {each.key for each in examples}
    rest = [row for row, each in enumerate(traffic.entries) if each.key not in known]
    rest = rest[:: len(rest) // MOST_UNLABELLED + 1] if len(rest) >= FEWEST_UNLABELLED else []
    for size in [*range(step, len(examples), step), len(examples)]:
        early = model.without({each.key for each in (*examples[size:], *test)})
        scores = early.scores(placed)
        if not test:
            scores[:size] = early.held_out_scores()
        guessed = (model.labels[column] for column in scores.argmax(axis=1))
        right = [label == each.label for label, each in zip(guessed, tested, strict=True)]
        expected = None
        if rest and len(early.known) > 1:
            sure = [each.confidence for each in early.guesses(traffic.placed[rest])]
            expected = float(np.average(sure, weights=traffic.counts[rest]))
        points.append(Point(size, float(np.mean(right)), len(tested), expected))
    return points
