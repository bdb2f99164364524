"""A model's applicability domain: tell whether a row is unlike the training rows.

The measure is the uncertainty left in a smooth Gaussian process once the training rows are known. It grows
beyond their range, in gaps between them, and in directions in which they hardly varied, as on a new date.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from uavlai.models.data.arrays import squared_distances
from uavlai.models.data.folds import FEW_GROUPS, subsample
from uavlai.models.data.layout import Layout
from uavlai.models.estimators.functions import similarity
from uavlai.models.estimators.transforms import Transform, Transforms, transformed

_MOST_LANDMARKS = 300
_LENGTH, _NOISE = 4.0, 0.001
# A row is outside if it is more uncertain than this share of held-out training rows.
_USUAL = 0.95
# So is a row that lacks more than this share of the predictors, unless training rows lacked them as often.
_FEW_GAPS, _FAR_OUTSIDE = 0.1, 2.0


def smooth_kernel(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """How alike a smooth trait must be on the rows of A and of B, which have a variance of 1 in all."""
    return similarity(squared_distances(A, B), _LENGTH, "gaussian")


@dataclass(frozen=True)
class Domain:
    """The variance left at a row is 1 - |k root|^2, with k its similarity to the landmarks.

    `needed` is each predictor's share of the whole, or 0 if training rows often lacked it.
    """

    transforms: list[Transform]
    landmarks: np.ndarray
    root: np.ndarray
    limit: float
    needed: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, filled: np.ndarray, layout: Layout, plots: np.ndarray | None) -> "Domain":
        """Each row is judged without the other rows of its plot, as a new plot would be."""
        transforms = Transforms.fit(filled, layout).overview()
        Z = transformed(transforms, filled)
        distinct = np.sort(np.unique(Z[:, :: max(1, Z.shape[1] // 32)], axis=0, return_index=True)[1])
        rows = distinct[subsample(len(distinct), _MOST_LANDMARKS)]
        K = smooth_kernel(Z[rows], Z[rows]) + _NOISE * np.eye(len(rows))
        root = np.linalg.inv(np.linalg.cholesky(K)).T
        precision = root @ root.T
        units = rows if plots is None or len(set(plots)) < FEW_GROUPS else plots[rows]
        left = np.empty(len(rows))
        for unit in np.unique(units):
            own = np.flatnonzero(units == unit)
            left[own] = np.linalg.inv(precision[np.ix_(own, own)]).diagonal()
        usual = min(float(np.quantile(left, _USUAL, method="higher")), 0.5)
        needed = layout.shares() * (np.isnan(X).mean(axis=0) < _FEW_GAPS)
        return cls(transforms, Z[rows], root, usual**0.5, needed)

    @property
    def far(self) -> float:
        """The novelty up to which intervals widen in step or, if less, that halfway to knowing nothing."""
        return min(_FAR_OUTSIDE, self._halfway)

    @property
    def _halfway(self) -> float:
        return (1 + 1 / self.limit) / 2

    def is_usual_on_flight(self, novelty: np.ndarray, flights: list[np.ndarray]) -> np.ndarray:
        """The rows that are not `far` outside, once what their whole flight shares is allowed for."""
        shared = pd.Series(novelty).groupby(flights, dropna=False).transform("median").to_numpy()
        return novelty < np.minimum(self.far * np.maximum(shared, 1), self._halfway)

    def lacks(self, X: np.ndarray) -> np.ndarray:
        """The rows that lack more of the predictors than training rows did."""
        return np.isnan(X) @ self.needed > _FEW_GAPS

    def novelty(self, X: np.ndarray, filled: np.ndarray) -> np.ndarray:
        """The uncertainty of each row over the limit: above 1 it is outside the training data."""
        known = smooth_kernel(transformed(self.transforms, filled), self.landmarks) @ self.root
        ratio = np.sqrt(np.maximum(1 + _NOISE - np.vecdot(known, known), 0)) / self.limit
        return np.maximum(ratio, _FAR_OUTSIDE * self.lacks(X))
