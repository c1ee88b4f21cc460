"""From the lead of the best label over the next, to the chance that it is right."""

from __future__ import annotations

import numpy as np

from oxynb.learning.encoder import Matrix

# What is assumed before any label is seen: these leads are right so often.
USUAL_LEADS = np.array([0.0, 0.1, 0.2, 0.4, 0.7])
USUAL_CHANCES = np.array([0.25, 0.42, 0.56, 0.78, 0.93])
WORTH = 6.0  # each of those counts as so many labels


def leads_of(scores: Matrix) -> Matrix:
    """For each row, by how much its best score is above its second."""
    best_two = np.partition(scores, -2, axis=1)[:, -2:]
    return np.asarray(best_two[:, 1] - best_two[:, 0])


class Calibration:
    """Platt scaling. `scores` are of examples that were held out, each guessed `right` or not."""

    def __init__(self, scores: Matrix, right: Matrix, kinds: int) -> None:
        from sklearn.linear_model import LogisticRegression

        # Each assumed lead goes in twice, as right and as wrong, with weights that give its chance.
        chances = np.maximum(USUAL_CHANCES, 1 / kinds)  # no worse than a blind guess
        leads = np.concatenate([leads_of(scores), USUAL_LEADS, USUAL_LEADS])
        outcomes = np.concatenate([right, np.ones_like(chances), np.zeros_like(chances)])
        weights = np.concatenate([np.ones(len(right)), WORTH * chances, WORTH * (1 - chances)])
        fitted = LogisticRegression(C=100).fit(leads[:, None], outcomes, weights)
        self._slope, self._offset = float(fitted.coef_[0, 0]), float(fitted.intercept_[0])

    def confidence(self, scores: Matrix) -> Matrix:
        return np.asarray(1 / (1 + np.exp(-self._slope * leads_of(scores) - self._offset)))
