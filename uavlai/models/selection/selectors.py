"""Band selectors: rank the bands, take the top few, prune them by AIC and fit a linear equation."""

from typing import Any

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from uavlai.models.data.arrays import standardise
from uavlai.models.data.folds import Fold, best_candidate
from uavlai.models.estimators.base import Regressor, TrainingSet
from uavlai.models.estimators.functions import Linear, OnColumns
from uavlai.models.estimators.pls import PLS
from uavlai.models.solvers.lasso import tuned_lasso
from uavlai.models.solvers.least_squares import eliminate_by_aic, least_squares
from uavlai.models.solvers.linear_svr import tuned_svr

_RIDGE_ALPHAS = np.geomspace(1e-4, 1e4, 33)


def distinct_bands(standardised: np.ndarray) -> np.ndarray:
    """The columns that vary and do not repeat an earlier one."""
    first: dict[bytes, int] = {}
    for band, values in enumerate(standardised.T.round(9) + 0.0):  # Adding zero turns -0.0 into 0.0.
        if values.any():
            first.setdefault(values.tobytes(), band)
    return np.array(list(first.values()), int)


class BandSelector(SelectorMixin, Regressor):
    """What the selectors share. A subclass ranks the bands."""

    def __init__(self, n_bands: int = 10, cv: Any = 5, random_state: Any = 0) -> None:
        self.n_bands = n_bands
        self.cv = cv
        self.random_state = random_state

    def _importance(self, X: np.ndarray, y: np.ndarray, splits: list[Fold]) -> tuple[np.ndarray, np.ndarray]:
        """A score for each standardised band, and a second one that breaks ties."""
        raise NotImplementedError

    def _candidates(self, Z: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The bands in the order in which they enter the equation, and the values that it is fitted to."""
        return self.order_, y

    def _fit(self, training: TrainingSet) -> OnColumns:
        check_scalar(self.n_bands, "n_bands", (int, np.integer), min_val=1)
        X, y, Z = training.X, training.y, standardise(training.X)[0]
        usable = distinct_bands(Z)
        if not len(usable):
            raise ValueError("Every band is constant, so none can be chosen.")
        self.importance_, ties = np.zeros((2, X.shape[1]))
        scores = self._importance(np.ascontiguousarray(Z[:, usable]), standardise(y)[0], training.folds)
        self.importance_[usable], ties[usable] = scores
        self.order_ = np.lexsort((-ties, -self.importance_))[: np.count_nonzero(self.importance_)]
        self.candidates_, self.fitted_to_ = self._candidates(Z, y)
        # AIC cannot judge an equation that has nearly as many terms as there are rows.
        top = self.candidates_[: min(self.n_bands, len(y) // 2)]
        chosen = top[eliminate_by_aic(X[:, top], y)]
        self.support_, self.coef_ = np.isin(np.arange(X.shape[1]), chosen), np.zeros(X.shape[1])
        self.coef_[chosen], self.intercept_ = least_squares(X[:, chosen], self.fitted_to_)
        return OnColumns(np.sort(chosen), Linear(self.coef_[self.support_], self.intercept_))

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_


class VipSelector(BandSelector):
    """Choose bands by their variable importance in a cross-validated `PLS` (Wold et al. 2001).

    Parameters
    ----------
    n_bands : int, default 10
        The most bands that may be chosen.
    cv : int, splitter or list of splits, default 5
        For tuning. A number gives shuffled folds, which keep the `groups` given to `fit` whole.
    random_state : int, default 0
        The seed of the folds.

    Attributes
    ----------
    importance_, order_ : arrays
        Each band's score, and the bands that score above 0, best first. Constant bands and copies score 0.
    support_, coef_, intercept_ : arrays and float
        The top bands that survive backward elimination by AIC, and their least-squares equation in the
        data's own units. `transform` gives those bands, and `predict` applies the equation.
    n_components_ : int
        Of that PLS.

    Examples
    --------
    >>> import numpy as np, uavlai
    >>> X = np.random.default_rng(0).normal(size=(60, 8))
    >>> uavlai.VipSelector(n_bands=2).fit(X, X[:, 2] - X[:, 5]).get_support(indices=True)
    array([2, 5])
    """

    def _importance(self, X: np.ndarray, y: np.ndarray, splits: list[Fold]) -> tuple[np.ndarray, np.ndarray]:
        pls = PLS(cv=splits).fit(X, y)
        self.n_components_ = pls.n_components_
        return pls.vip_, np.abs(pls.coef_)


class EnsembleSelector(BandSelector):
    """Choose bands by their coefficients in PLS, ridge, LASSO and linear SVR (Feilhauer et al. 2015).

    A band scores sum_m(max(R2_m, 0) |b_m|), with b_m its standardised coefficient in the tuned model m and
    R2_m that model's cross-validated R2. If no model beats the mean, all count alike.

    Parameters
    ----------
    n_bands : int, default 10
        The most bands that may be chosen.
    cv : int, splitter or list of splits, default 5
        For tuning. A number gives shuffled folds, which keep the `groups` given to `fit` whole.
    random_state : int, default 0
        The seed of the folds.

    Attributes
    ----------
    importance_, order_ : arrays
        Each band's score, and the bands that score above 0, best first. Constant bands and copies score 0.
    support_, coef_, intercept_ : arrays and float
        The top bands that survive backward elimination by AIC, and their least-squares equation in the
        data's own units. `transform` gives those bands, and `predict` applies the equation.
    cv_r2_ : dict
        Each model's cross-validated R2.

    Examples
    --------
    >>> import numpy as np, uavlai
    >>> X = np.random.default_rng(0).normal(size=(60, 8))
    >>> uavlai.EnsembleSelector().fit(X, X[:, 2] - X[:, 5]).get_support(indices=True)
    array([2, 5])
    """

    def _importance(self, X: np.ndarray, y: np.ndarray, splits: list[Fold]) -> tuple[np.ndarray, np.ndarray]:
        pls, lasso, svr = PLS(cv=splits).fit(X, y), tuned_lasso(X, y, splits), tuned_svr(X, y, splits)
        ridge, ridge_r2 = _tuned_ridge(X, y, splits)
        self.cv_r2_ = {"pls": pls.cv_r2_, "ridge": ridge_r2, "lasso": lasso.cv_r2, "svr": svr.cv_r2}
        sizes = np.abs([pls.coef_, ridge, lasso.coef, svr.coef])
        weights = np.maximum(list(self.cv_r2_.values()), 0)
        return (weights @ sizes if weights.any() else sizes.mean(axis=0)), sizes[0]


def _ridge_path(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Coefficients, a column for each penalty, from one decomposition of the smaller Gram matrix."""
    X, y = X - X.mean(axis=0), y - y.mean()
    wide = X.shape[1] > len(X)
    values, vectors = np.linalg.eigh(X @ X.T if wide else X.T @ X)
    solved = vectors @ (((y if wide else y @ X) @ vectors)[:, None] / (values[:, None] + _RIDGE_ALPHAS))
    return X.T @ solved if wide else solved


def _tuned_ridge(X: np.ndarray, y: np.ndarray, splits: list[Fold]) -> tuple[np.ndarray, float]:
    def predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        return ((X[test] - X[train].mean(axis=0)) @ _ridge_path(X[train], y[train])).T + y[train].mean()

    best, r2 = best_candidate(predict, y, splits)
    return _ridge_path(X, y)[:, best], r2
