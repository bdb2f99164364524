"""Recognise the rows that a model was trained on, whose in-sample fit would flatter it.

Names alone cannot tell, since another trial may number its plots alike. So each training row leaves a
signature: a few random projections of its standardised features.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from uavlai.models.data.arrays import inverse, mean_and_spread, squared_distances

_PROJECTIONS = 8
# Distances, as shares of that between neighbouring training rows. The first allows for a rounded CSV.
_ROUNDED, _IDENTICAL = 0.02, 1e-5
# Fewer values than this can be the same in two plots by chance.
_FEWEST_VALUES = 4
_CHUNK_ROWS = 200


@dataclass(frozen=True)
class Signatures:
    """`rows` is the training rows' features times `projection`. The model was `fitted` to some or all."""

    projection: np.ndarray
    rows: np.ndarray
    spacing: float
    fitted: np.ndarray

    @classmethod
    def fit(cls, filled: np.ndarray, fitted: np.ndarray) -> Self:
        from scipy.spatial import KDTree

        directions = np.random.default_rng(0).normal(size=(filled.shape[1], _PROJECTIONS))
        projection = directions * inverse(mean_and_spread(filled)[1])[:, None]
        distinct = np.unique(filled @ projection, axis=0)
        nearest = KDTree(distinct).query(distinct, [min(2, len(distinct))])[0]
        return cls(projection, filled @ projection, float(np.median(nearest)), fitted)

    def find(self, X: np.ndarray, filled: np.ndarray, named: np.ndarray | None) -> np.ndarray:
        """The training row that each row is, or -1.

        `named` lists for each row the training rows that its plot and date allow, padded with -1. It is None
        if either side lacks names.
        """
        own, telling = filled @ self.projection, (np.abs(X) > 0).sum(axis=1) >= _FEWEST_VALUES
        reach = self.spacing * (_ROUNDED if named is None else _IDENTICAL)
        nearest = self._nearest(own)
        distance = np.linalg.norm(own - self.rows[nearest], axis=1)
        identical = distance <= self.spacing * _IDENTICAL
        found = np.where(np.where(telling, distance <= reach, identical & (named is None)), nearest, -1)
        if named is None:
            return found
        # Where plots can share their features, one under another name is new, unless most were renamed.
        if len(np.unique(self.rows, axis=0)) < len(self.rows) > 2 * (found >= 0).sum():
            found[:] = -1
        # A flight that was measured again has slightly different features. Another trial's are unrelated.
        distances = np.where(named < 0, np.inf, np.linalg.norm(own[:, None] - self.rows[named], axis=2))
        distance, named = distances.min(axis=1), named[np.arange(len(named)), distances.argmin(axis=1)]
        same_flights = 2 * (distance <= self.spacing).sum() > (named >= 0).sum()
        reaches = np.where(same_flights & (found < 0), 1, _IDENTICAL)
        return np.where(distance <= self.spacing * reaches, named, found)

    def _nearest(self, own: np.ndarray) -> np.ndarray:
        """By trying all rows: a search tree would take longer to import than most tables do to compare."""
        centre = self.rows.mean(axis=0)
        rows, chunks = self.rows - centre, np.array_split(own - centre, len(own) // _CHUNK_ROWS + 1)
        return np.concatenate([squared_distances(chunk, rows).argmin(axis=1) for chunk in chunks])
