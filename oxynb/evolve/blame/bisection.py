"""A bisection that copes with chance.

The suspects stand in a row, and a trial at `cut` changes the first `cut` of them. The boundary is
the smallest cut that passes. With exact models each trial halves what is left. With random ones a
trial may fail by a slip or pass by luck, so each possible boundary has a probability, which every
trial updates by Bayes' rule. The next trial is at the median.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

SURE = 0.9
NO_BOUNDARY = 0.1  # the chance, beforehand, that no cut passes
# Neither is known, so every pair of them is weighed by how well it explains the trials.
STEADINESS = (0.99, 0.95, 0.9, 0.75, 0.5)  # the chance that one live call does not slip
LUCK = (0.001, 0.001, 0.1, 0.3)  # the chance of passing all the same, before the boundary
NEVER = 1e-6


class Result(NamedTuple):
    cut: int
    passed: bool
    live_calls: int


class Estimate(NamedTuple):
    boundary: int | None  # the likeliest. None if it is likeliest that no cut passes.
    is_sure: bool
    next_cut: int


def estimate(weights: Sequence[float], results: Sequence[Result], *, is_random: bool) -> Estimate:
    """`weights` say how likely each boundary is beforehand, from 0 to the number of suspects."""
    prior = np.array([*weights, sum(weights) * NO_BOUNDARY / (1 - NO_BOUNDARY)])
    boundaries = np.arange(len(prior))
    steadiness = np.array(STEADINESS if is_random else [1 - NEVER])[:, None, None]
    luck = np.array(LUCK if is_random else [NEVER])[None, :, None]
    likelihood = np.ones((steadiness.size, luck.size, len(prior)))
    for cut, passed, live_calls in results:
        passing = steadiness ** max(live_calls, 1) * np.where(boundaries <= cut, 1.0, luck)
        likelihood *= passing if passed else 1 - passing
        likelihood /= likelihood.max()  # or a long search would round it to nothing
    chances = prior * likelihood.sum(axis=(0, 1))
    chances /= chances.sum()
    likeliest = int(chances.argmax())
    median = int(np.abs(chances.cumsum()[:-1] - 0.5).argmin())
    boundary = likeliest if likeliest < len(weights) else None
    return Estimate(boundary, bool(chances[likeliest] >= SURE), median)
