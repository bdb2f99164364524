"""Linear support vector regression, solved exactly in its dual."""

from itertools import product, starmap
from typing import NamedTuple

import numpy as np

from uavlai.models.data.folds import Fold, best_candidate
from uavlai.models.solvers.active_set import minimise

# Work grows with the square of the rows, and this many fix a linear model well enough to rank its bands.
_MOST_ROWS = 1500
_TOLERANCE = 1e-7
_GRID = list(product((0.001, 0.01, 0.1, 1.0, 10.0), (0.3, 0.1, 0.01)))


class LinearSvr:
    """Minimises (w'w + intercept^2) / 2 + C sum(max(|error| - epsilon, 0)), as LIBLINEAR does.

    X and y should be standardised. Each fit starts from the one before, which is quick along a grid.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray) -> None:
        rows = np.linspace(0, len(y) - 1, min(len(y), _MOST_ROWS)).round().astype(np.int64)
        self._X, self._y = X[rows], y[rows]
        self._dual = np.zeros(len(rows))  # as a share of C
        self._factor = np.empty((len(rows), len(rows)))
        self._gram = self._X @ self._X.T + 1

    def fit(self, C: float, epsilon: float, columns: np.ndarray | None = None) -> tuple[np.ndarray, float]:
        """The coefficients and the intercept, on all the columns or on some."""
        X = self._X if columns is None else self._X[:, columns]
        gram = self._gram if columns is None else X @ X.T + 1
        dual, known = self._dual * C, np.ones(len(self._y), bool)
        no_sample = gram, np.empty(0, np.int64), np.empty(0)  # No row of the Gram matrix is missing.
        minimise(dual, self._y, float(epsilon), float(C), _TOLERANCE, gram, known, self._factor, *no_sample)
        self._dual = np.clip(dual / C, -1, 1)
        return dual @ X, float(dual.sum())


class TunedSvr(NamedTuple):
    C: float
    epsilon: float
    coef: np.ndarray
    intercept: float
    cv_r2: float


def tuned_svr(X: np.ndarray, y: np.ndarray, splits: list[Fold]) -> TunedSvr:
    """Linear SVR on standardised data, at the C and epsilon with the least cross-validated error."""

    def predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        svr, held_out = LinearSvr(X[train], y[train]), X[test]
        return np.array([held_out @ coef + intercept for coef, intercept in starmap(svr.fit, _GRID)])

    best, r2 = best_candidate(predict, y, splits)
    return TunedSvr(*_GRID[best], *LinearSvr(X, y).fit(*_GRID[best]), r2)
