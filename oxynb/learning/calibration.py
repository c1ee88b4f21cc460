"""From the lead of the best label over the next, to the chance that it is right."""

from __future__ import annotations

import numpy as np

from oxynb.learning.encoder import Matrix

# What is assumed before any label is seen: these leads are right so often.
USUAL_LEADS = np.array([0.0, 0.1, 0.2, 0.4, 0.7])
USUAL_CHANCES = np.array([0.4, 0.62, 0.8, 0.95, 0.995])
WORTH = 4.0  # each of those counts as so many labels


def leads_of(scores: Matrix) -> Matrix:
    """For each row, by how much its best score is above its second."""
    best_two = np.partition(scores, -2, axis=1)[:, -2:]
    return np.asarray(best_two[:, 1] - best_two[:, 0])


class Calibration:
    """Platt scaling. `leads` and `right` are of guesses at labels that were held out."""

    def __init__(self, leads: Matrix, right: Matrix) -> None:
        from sklearn.linear_model import LogisticRegression

        assumed = len(USUAL_LEADS)
        fitted = LogisticRegression(C=100).fit(
            np.concatenate([leads, USUAL_LEADS, USUAL_LEADS])[:, None],
            np.concatenate([right, np.ones(assumed), np.zeros(assumed)]),
            np.concatenate(
                [np.ones(len(leads)), WORTH * USUAL_CHANCES, WORTH * (1 - USUAL_CHANCES)]
            ),
        )
        self._slope, self._offset = float(fitted.coef_[0, 0]), float(fitted.intercept_[0])

    def confidence(self, scores: Matrix) -> Matrix:
        return np.asarray(1 / (1 + np.exp(-self._slope * leads_of(scores) - self._offset)))
