"""Recursive feature elimination with cross-validation (Guyon et al. 2002), on a forest or a linear SVR."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import TargetTags
from sklearn.utils.validation import check_is_fitted

from uavlai.models.data.arrays import standardise
from uavlai.models.data.folds import cross_validate
from uavlai.models.estimators.base import training_set
from uavlai.models.solvers.linear_svr import LinearSvr, tuned_svr
from uavlai.models.solvers.trees import grow_forest

# The share of the features that survives each round. SVR fits are cheap, so its steps are finer.
_SURVIVING = {"forest": 0.75, "svr": 0.9}
_TREES = 60
# A linear SVR can do well on a handful of features that suit no other model. So it keeps at least this many,
# or a quarter of them, unless fewer bring its error down to this share.
_FEWEST_FOR_SVR, _CLEARLY_BETTER = 20, 0.8


class RecursiveElimination(SelectorMixin, BaseEstimator):
    """Keep as many of the most important features as gives the least cross-validated error.

    This is RFECV (Guyon et al. 2002). Each round refits the base model and drops a share of the features,
    not a fixed number, so that the steps are finest where few remain.

    Parameters
    ----------
    base : {"forest", "svr"}, default "forest"
        A random forest, which drops a quarter each round, or a linear SVR, which drops a tenth and keeps
        at least 20 features (or a quarter) unless fewer lower the error by a fifth.
    cv : int, splitter or list of splits, default 5
        For tuning. A number gives shuffled folds, which keep the `groups` given to `fit` whole.
    random_state : int, default 0
        The seed of the folds and trees.
    n_jobs : int, optional
        Threads; by default the cores. The result does not depend on it.

    Attributes
    ----------
    support_, n_features_ : array and int
        The features kept, and their number.
    ranking_ : array
        1 for those kept, and higher the earlier a feature was dropped.
    sizes_, cv_rmse_ : arrays
        The number of features in each round, and its error in the trait's unit.

    Examples
    --------
    >>> import numpy as np, uavlai
    >>> X = np.random.default_rng(0).normal(size=(60, 8))
    >>> uavlai.RecursiveElimination().fit(X, X[:, 2] - X[:, 5]).get_support(indices=True)
    array([2, 5])
    """

    def __init__(
        self, base: str = "forest", cv: Any = 5, random_state: Any = 0, n_jobs: int | None = None
    ) -> None:
        self.base = base
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Eliminate features on each fold, and then on all rows.

        Parameters
        ----------
        X : array of shape (rows, features)
            Without gaps.
        y : array of shape (rows,)
            The measured trait.
        groups : array of shape (rows,), optional
            Rows with the same label share a fold.

        Returns
        -------
        self
        """
        if self.base not in _SURVIVING:
            raise ValueError(f"base is {self.base!r}. Use 'forest' or 'svr'.")
        training = training_set(self, X, y, groups)
        X, (y, _, scale) = standardise(training.X)[0], standardise(training.y)
        seed, splits = training.seed, training.folds
        sizes = [X.shape[1]]
        while sizes[-1] > 1:
            sizes.append(int(sizes[-1] * _SURVIVING[self.base]))
        svr = tuned_svr(X, y, splits) if self.base == "svr" else None

        def eliminate(train: np.ndarray, test: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
            """The features in play in each round, and their model's predictions for the held-out rows."""
            kept, by_round = [np.arange(X.shape[1])], []
            solver = LinearSvr(X[train], y[train]) if svr else None
            for size in [*sizes[1:], 0]:
                rows, held_out = X[np.ix_(train, kept[-1])], X[np.ix_(test, kept[-1])]
                if svr and solver:
                    # C was tuned on all features. Fewer features need larger weights to do the same work.
                    coef, intercept = solver.fit(svr.C * X.shape[1] / len(kept[-1]), svr.epsilon, kept[-1])
                    predicted, importance = held_out @ coef + intercept, np.abs(coef)
                else:
                    forest = grow_forest(rows, y[train], trees=_TREES, min_leaf=2, seed=seed)
                    predicted, importance = forest.predict(held_out), forest.importance
                by_round.append(predicted)
                kept.append(kept[-1][np.argsort(-importance, kind="stable")[:size]])
            return kept, np.array(by_round)

        final, *fits = cross_validate(eliminate, [(np.arange(len(y)), np.arange(0)), *splits], self.n_jobs)
        squares = np.hstack([fit.predicted - y[fit.test] for fit in fits]) ** 2
        self.sizes_, self.cv_rmse_ = np.array(sizes), scale * np.sqrt(squares.mean(axis=1))
        too_few = self.sizes_ < (min(_FEWEST_FOR_SVR, sizes[0] // 4) if svr else 0)
        losses = np.where(too_few, self.cv_rmse_ / _CLEARLY_BETTER, self.cv_rmse_)
        best = np.flatnonzero(losses == losses.min())[-1]
        self.ranking_ = np.empty(X.shape[1], int)
        for step, kept in enumerate(final.estimator[: best + 1]):
            self.ranking_[kept] = best + 1 - step
        self.support_, self.n_features_ = self.ranking_ == 1, sizes[best]
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        return replace(super().__sklearn_tags__(), target_tags=TargetTags(required=True))
