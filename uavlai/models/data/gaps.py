"""Fill missing predictors from the rest of their row.

A column's mean would give a plot without plants a mid-season spectrum. A factor model instead gives it what
went with its cover, colour and height in the training rows.
"""

from dataclasses import dataclass

import numpy as np

from uavlai.models.data.arrays import inverse, mean_and_spread
from uavlai.models.data.folds import subsample

_MOST_FACTORS = 16
_MOST_ROWS = 500
_ROUNDS = 6
# The share of a column's variance that is never put down to the factors.
_LEAST_NOISE = 0.05


@dataclass(frozen=True)
class GapFiller:
    """Standardised columns are `loadings` times unit normal factors, plus noise of variance `noise`."""

    mean: np.ndarray
    spread: np.ndarray
    least: np.ndarray
    most: np.ndarray
    loadings: np.ndarray
    noise: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray, shares: np.ndarray | None = None) -> "GapFiller":
        """`shares` weighs the columns in the search for factors."""
        X = np.asarray(X, float)
        mean, spread = mean_and_spread(X)
        least, most = np.fmin(np.fmin.reduce(X), mean), np.fmax(np.fmax.reduce(X), mean)
        X = X[subsample(len(X), _MOST_ROWS)]
        gaps, filled = np.isnan(X), np.where(np.isnan(X), mean, X)
        factors = min(_MOST_FACTORS, max(1, len(X) // 4), X.shape[1])
        for _ in range(_ROUNDS if gaps.any() else 1):
            Z = (filled - mean) * inverse(spread)
            weighed = Z if shares is None else Z * np.sqrt(shares)
            scores = np.linalg.eigh(weighed @ weighed.T)[1][:, -factors:] * np.sqrt(len(Z))
            loadings = Z.T @ scores / len(Z)
            misfit = np.where(gaps, 0, Z - scores @ loadings.T)
            noise = _LEAST_NOISE + (misfit**2).sum(axis=0) / np.maximum((~gaps).sum(axis=0) - factors, 1)
            filler = cls(mean, spread, least, most, loadings, noise)
            filled = filler.fill(X)
        return filler

    def fill(self, X: np.ndarray) -> np.ndarray:
        """Each NaN becomes its expected value given the row's other values, within the training range."""
        X = np.asarray(X, float)
        rows = np.flatnonzero(np.isnan(X).any(axis=1))
        if not len(rows):
            return X
        gaps, factors = np.isnan(X[rows]), self.loadings.shape[1]
        Z = np.where(gaps, 0, (X[rows] - self.mean) * inverse(self.spread))
        trusted = self.loadings / self.noise[:, None]
        by_column = (trusted[:, :, None] * self.loadings[:, None, :]).reshape(len(trusted), -1)
        precision = (~gaps @ by_column).reshape(-1, factors, factors) + np.eye(factors)
        scores = np.linalg.solve(precision, (Z @ trusted)[:, :, None])[:, :, 0]
        expected = np.clip(self.mean + scores @ self.loadings.T * self.spread, self.least, self.most)
        filled = X.copy()
        filled[rows] = np.where(gaps, expected, X[rows])
        return filled
