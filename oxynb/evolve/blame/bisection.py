"""A bisection that copes with chance.

The suspects stand in a row, and a trial at `cut` changes the first `cut` of them. The boundary is
the smallest cut that passes. With exact models each trial halves what is left. With random ones a
trial may fail by a slip or pass by luck. So each possible boundary has a probability, which every
trial updates by Bayes' rule, and the next trial is the one that is expected to tell the most.
"""

from __future__ import annotations

import enum
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

SURE = 0.9
NO_BOUNDARY = 0.1  # the chance, beforehand, that no cut passes


class Ending(enum.IntEnum):
    PASSED = 0
    AS_BEFORE = 1  # it failed with the first run's very result
    OTHERWISE = 2


class Result(NamedTuple):
    cut: int
    ending: Ending
    live_calls: int


# How random a system is cannot be known beforehand, so each of these worlds is weighed by how well
# it explains the trials. A world is four chances: that one live call does not slip; that a trial
# short of the boundary passes by luck; and that a failure has the first run's result, if nothing
# slipped, and if something did.
_STEADY, _LUCKY = (0.99, 0.95, 0.9, 0.75, 0.5), (0.001, 0.001, 0.001, 0.1, 0.3)
_AS_BEFORE = ((0.98, 0.02), (0.98, 0.5), (0.98, 0.98), (0.5, 0.5), (0.02, 0.02))
_RANDOM = np.array([(a, b, *c) for a, b, c in itertools.product(_STEADY, _LUCKY, _AS_BEFORE)])
_EXACT = np.array([(1 - 1e-6, 1e-6, 0.5, 0.5)])


class Belief:
    """`weights` say how likely each boundary is beforehand, from 0 to the number of suspects."""

    def __init__(
        self, weights: Sequence[float], results: Sequence[Result], *, is_random: bool
    ) -> None:
        self._worlds = _RANDOM if is_random else _EXACT
        prior = np.array([*weights, sum(weights) * NO_BOUNDARY / (1 - NO_BOUNDARY)])
        joint = np.tile(prior / prior.sum() / len(self._worlds), (len(self._worlds), 1))
        for cut, ending, live_calls in results:
            mended, unmended = self._endings(np.array([live_calls]))
            joint[:, : cut + 1] *= mended[ending]
            joint[:, cut + 1 :] *= unmended[ending]
            joint /= joint.sum()
        self._joint: Floats = joint  # by world, and then by boundary
        chances = joint.sum(axis=0)
        likeliest = int(chances.argmax())
        self.boundary = likeliest if likeliest < len(weights) else None  # if no cut passes
        self.is_sure = bool(chances[likeliest] >= SURE)

    def _endings(self, live_calls: NDArray[np.int_]) -> tuple[Floats, Floats]:
        """The chance of each ending, by world and trial: past the boundary, and short of it."""
        steady, lucky, same_if_steady, same_if_not = self._worlds.T[:, :, None]
        clean = steady ** np.maximum(live_calls, 1)
        never, slipped, stuck = np.zeros_like(clean), 1 - clean, clean * (1 - lucky)
        by_a_slip = np.array([never, slipped * same_if_not, slipped * (1 - same_if_not)])
        mended = np.array([clean, never, never])
        unmended = np.array([clean * lucky, stuck * same_if_steady, stuck * (1 - same_if_steady)])
        return by_a_slip + mended, by_a_slip + unmended

    def most_telling(self, live_calls: Sequence[int]) -> int:
        """The cut whose ending depends the most on the boundary, given each cut's live calls."""
        mended, unmended = self._endings(np.array(live_calls))
        # By ending, cut and boundary.
        past, short = (each.transpose(0, 2, 1) @ self._joint for each in (mended, unmended))
        cuts, boundaries = np.indices(past.shape[1:])
        together = np.where(boundaries <= cuts, past, short) + 1e-300
        apart = together.sum(axis=2, keepdims=True) * (self._joint.sum(axis=0) + 1e-150) + 1e-300
        return int((together * np.log(together / apart)).sum(axis=(0, 2)).argmax())

    def likeliest_to_pass(self, live_calls: Sequence[int]) -> int:
        mended, _ = self._endings(np.array(live_calls))
        is_past = self._joint.cumsum(axis=1)[:, :-1]
        return int((is_past * mended[Ending.PASSED]).sum(axis=0).argmax())
