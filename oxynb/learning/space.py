"""What an unlabelled pool teaches: which inputs belong together.

Each item of the pool is linked to its nearest neighbours, and its vector is blended with theirs,
again and again. The items of one dense region end up alike, so one label speaks for them all.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from oxynb.learning.encoder import Matrix
from oxynb.retrieval.vectors import unit_rows

NEIGHBOURS = 10
FEWEST_ITEMS = 200  # in a smaller pool, an item's nearest neighbours are seldom of its kind
BLEND = 0.85  # the share of a vector that comes from its neighbours, at each step
STEPS = 20
OWN_WEIGHT = 0.6  # of an input's own vector, beside 1 for that of its region
SOFTNESS = 0.1  # a neighbour whose cosine is this much lower counts about a third as much
ROWS_AT_ONCE = 500


class Space:
    """`pool` has a row for each distinct item, and may have none."""

    def __init__(self, pool: Matrix) -> None:
        self._pool = pool
        self.has_regions = len(pool) >= FEWEST_ITEMS
        if self.has_regions:
            self._centre = pool.mean(axis=0)
            links, nearness = self._links(pool, skip_self=True)
            self._usual_nearness = max(float(np.quantile(nearness, 0.1)), 1e-6)
            self._regions = unit_rows(_blended(unit_rows(pool - self._centre), links))

    def place(self, vectors: Matrix) -> Matrix:
        """For each vector a row of length 1, which joins it with the region that it falls in."""
        if not self.has_regions or not len(vectors):
            return vectors
        links, nearness = self._links(vectors)
        # An input that is far from all of the pool belongs to no region.
        belongs = np.clip(nearness / self._usual_nearness, 0, 1)[:, None] ** 2
        regions = belongs * unit_rows(links @ self._regions)
        own = OWN_WEIGHT * unit_rows(vectors - self._centre)
        return np.asarray(unit_rows(np.hstack([regions, own])))

    def _links(self, vectors: Matrix, *, skip_self: bool = False) -> tuple[Any, Matrix]:
        """A sparse row of weights on each one's nearest items, and its cosine with the nearest."""
        from scipy.sparse import csr_matrix

        found, cosines = [], []
        for start in range(0, len(vectors), ROWS_AT_ONCE):
            block = vectors[start : start + ROWS_AT_ONCE] @ self._pool.T
            if skip_self:
                np.fill_diagonal(block[:, start:], -1)
            found.append(np.argpartition(block, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:].copy())
            cosines.append(np.take_along_axis(block, found[-1], axis=1))
        columns, near = np.vstack(found), np.vstack(cosines)
        weights = np.exp(near / SOFTNESS)
        weights /= weights.sum(axis=1, keepdims=True)
        starts = np.arange(0, columns.size + 1, NEIGHBOURS)
        shape = len(vectors), len(self._pool)
        return csr_matrix((weights.ravel(), columns.ravel(), starts), shape), near.max(axis=1)


def _blended(vectors: Matrix, links: Any) -> Matrix:
    """The iteration of label spreading (Zhou et al. 2004), on vectors in place of labels."""
    from scipy.sparse import diags

    both_ways = links + links.T
    scale = diags(np.asarray(both_ways.sum(axis=1)).ravel() ** -0.5)
    graph, blended = scale @ both_ways @ scale, vectors
    for _ in range(STEPS):
        blended = BLEND * (graph @ blended) + (1 - BLEND) * vectors
    return blended
