"""The LASSO, solved until its optimality conditions hold, and the choice of its penalty."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from uavlai.models.data.folds import Fold, best_candidate
from uavlai.models.solvers.active_set import minimise

# On the gradient, for standardised data. Rounding alone leaves about 1e-14.
TOLERANCE = 1e-10
# Penalties to try, as shares of the smallest one that selects nothing.
_ALPHA_SHARES = np.geomspace(1, 1e-4, 41)


class Lasso:
    """Minimises mean((y - intercept - X b)^2) / 2 + alpha sum(|b|) on resampled rows of standardised data.

    It keeps its scratch space from fit to fit, so each thread needs its own.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray) -> None:
        self.X, self.y = X, y
        self.worst_violation = 0.0
        self._gram, self._factor = np.empty((2, X.shape[1], X.shape[1]))
        self._dense = False

    def path(self, sample: np.ndarray, alphas: Sequence[float] | np.ndarray) -> np.ndarray:
        """Coefficients for each alpha, in falling order, on the rows `sample`, which may repeat."""
        shares = np.bincount(sample, minlength=len(self.y)) / len(sample)
        rows = np.flatnonzero(shares)
        covariance = (shares * (self.y - shares @ self.y)) @ self.X
        coef, known = np.zeros(len(covariance)), np.full(len(covariance), self._dense)
        if self._dense:
            weighted = self.X[rows]
            weighted -= shares @ self.X
            weighted *= np.sqrt(shares[rows, None])
            np.matmul(weighted.T, weighted, out=self._gram)
        problem = self._gram, known, self._factor, self.X, rows, shares[rows]
        path = np.empty((len(alphas), len(coef)))
        for step, alpha in enumerate(alphas):
            violation = minimise(coef, covariance, float(alpha), np.inf, TOLERANCE, *problem)
            self.worst_violation = max(self.worst_violation, violation)
            path[step] = coef
        # Where many bands take part, one matrix product beats finding their covariances one by one.
        self._dense = bool(np.count_nonzero(coef) > len(coef) / 4)
        return path

    def predict(self, train: np.ndarray, test: np.ndarray, alphas: np.ndarray) -> np.ndarray:
        """For each alpha, the predictions for the rows `test` from a fit on the rows `train`."""
        return self.path(train, alphas) @ (self.X[test] - self.X[train].mean(axis=0)).T + self.y[train].mean()


class TunedLasso(NamedTuple):
    alpha: float
    coef: np.ndarray
    cv_r2: float


def tuned_lasso(X: np.ndarray, y: np.ndarray, splits: list[Fold]) -> TunedLasso:
    """The LASSO on standardised data, at the alpha with the least cross-validated error."""
    alphas = max(np.abs(y @ X).max() / len(y), 1e-3) * _ALPHA_SHARES
    lasso = Lasso(X, y)
    best, r2 = best_candidate(partial(lasso.predict, alphas=alphas), y, splits)
    coef = lasso.path(np.arange(len(y)), alphas[: best + 1])[-1]
    return TunedLasso(float(alphas[best]), coef, r2)
