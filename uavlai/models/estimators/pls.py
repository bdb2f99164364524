"""Partial least squares for one trait. One fit gives the model for every number of components."""

from typing import Any

import numpy as np

from uavlai.models.data.arrays import standardise
from uavlai.models.data.folds import best_candidate
from uavlai.models.estimators.base import Regressor, TrainingSet
from uavlai.models.estimators.functions import Linear, OnColumns


def pls_path(X: np.ndarray, y: np.ndarray, components: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """NIPALS: the coefficients and intercept for each number of components, and the VIP of them all.

    Components beyond the rank of X add nothing. Each score is made orthogonal to the earlier ones,
    which equals deflating X but never copies it.
    """
    Z, mean, scale = standardise(X)
    residual = y - y.mean()
    scores = np.zeros((components, len(y)))
    weights, rotations = np.zeros((2, components, Z.shape[1]))
    loadings = np.zeros(components)
    negligible = 1e-13 * np.linalg.norm(Z) * np.linalg.norm(residual)
    for k in range(components):
        weight = residual @ Z
        size = np.linalg.norm(weight)
        if size <= negligible:
            break
        weights[k] = weight / size
        score = Z @ weights[k]
        overlap = scores[:k] @ score
        score -= overlap @ scores[:k]
        length = np.linalg.norm(score)
        scores[k] = score / length
        rotations[k] = (weights[k] - overlap @ rotations[:k]) / length
        loadings[k] = scores[k] @ residual
        residual = residual - loadings[k] * scores[k]
    coef = np.cumsum(rotations * loadings[:, None], axis=0) / scale
    vip = np.sqrt(len(mean) * (loadings**2 @ weights**2) / (loadings @ loadings or 1.0))
    return coef, y.mean() - coef @ mean, vip


class PLS(Regressor):
    """Partial least squares regression on standardised predictors, by NIPALS (Wold et al. 2001).

    Parameters
    ----------
    n_components : int, optional
        By default, the count with the least cross-validated error.
    max_components : int, default 20
        The most that are tried.
    cv : int, splitter or list of splits, default 5
        A number gives shuffled folds, which keep the `groups` given to `fit` whole.
    random_state : int, default 0
        The seed of the folds.

    Attributes
    ----------
    n_components_ : int
    coef_, intercept_ : array and float
        The equation, in the data's own units.
    importance_ : array
        The absolute standardised coefficients.
    cv_r2_ : float
        NaN unless the count was cross-validated.
    vip_ : array
        Variable importance in projection: sqrt(p sum_a(SS_a w_aj^2) / sum_a(SS_a)) for p predictors, where
        SS_a is the trait's variance explained by component a, and w_a its weights.

    Examples
    --------
    >>> import numpy as np, uavlai
    >>> X = np.random.default_rng(0).normal(size=(40, 3))
    >>> uavlai.PLS().fit(X, X @ [2, -1, 0.5]).coef_.round(3)
    array([ 2. , -1. ,  0.5])
    """

    def __init__(
        self, n_components: int | None = None, max_components: int = 20, cv: Any = 5, random_state: Any = 0
    ) -> None:
        self.n_components = n_components
        self.max_components = max_components
        self.cv = cv
        self.random_state = random_state

    def _fit(self, training: TrainingSet) -> OnColumns:
        X, y = training.X, training.y
        count, self.cv_r2_ = min(self.n_components or self.max_components, X.shape[1], len(y) - 1), np.nan

        def predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
            coef, intercept, _ = pls_path(X[train], y[train], count)
            return (X[test] @ coef.T + intercept).T

        if self.n_components is None:
            best, self.cv_r2_ = best_candidate(predict, y, training.folds)
            count = best + 1
        coef, intercept, self.vip_ = pls_path(X, y, count)
        self.n_components_, self.coef_, self.intercept_ = count, coef[-1], float(intercept[-1])
        self.importance_ = np.abs(self.coef_) * X.std(axis=0) / (y.std() or 1)
        return OnColumns(np.arange(X.shape[1]), Linear(self.coef_, self.intercept_))
