"""What all our regressors share: scikit-learn's interface, and inner folds on which to tune themselves."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from uavlai.models.data.folds import FEW_GROUPS, Fold, group_numbers, make_folds, subsample
from uavlai.models.data.layout import Layout

# Tuning costs the cube of the rows for kernel methods, and its answer hardly changes beyond this many.
MOST_TUNING_ROWS = 600


@dataclass(frozen=True)
class TrainingSet:
    """The checked arguments of `fit`, with the estimator's `seed` and `cv`."""

    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None
    layout: Layout
    seed: int = 0
    cv: Any = None

    def take(self, rows: np.ndarray) -> "TrainingSet":
        groups = None if self.groups is None else self.groups[rows]
        return replace(self, X=self.X[rows], y=self.y[rows], groups=groups)

    @cached_property
    def tuning_rows(self) -> np.ndarray:
        return subsample(len(self.y), MOST_TUNING_ROWS, self.seed)

    @cached_property
    def tuning(self) -> "TrainingSet":
        return self.take(self.tuning_rows)

    @cached_property
    def group(self) -> np.ndarray:
        return group_numbers(self.groups, len(self.y))

    @property
    def few_groups(self) -> bool:
        """Whether the groups are a few dates, years or trials, each of several rows."""
        return bool(self.group.max() < min(FEW_GROUPS, len(self.y) // 4))

    @cached_property
    def folds(self) -> list[Fold]:
        """From `cv`. Without it, grouped like the outer folds but shuffled with another seed."""
        if self.cv is None:
            return make_folds(len(self.y), self.group, seed=self.seed + 1)
        if isinstance(self.cv, int | np.integer):
            return make_folds(len(self.y), self.groups, count=int(self.cv), seed=self.seed)
        return list(check_cv(self.cv).split(self.y, self.y, self.groups))


def training_set(estimator: Any, X: Any, y: Any, groups: Any, layout: Layout | None = None) -> TrainingSet:
    """Check the arguments of an estimator's `fit` as scikit-learn does."""
    names, seed = getattr(X, "columns", None), estimator.random_state
    X, y = validate_data(estimator, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
    layout = layout or Layout.of(["x"] * X.shape[1] if names is None else map(str, names))
    seed = seed if isinstance(seed, int | np.integer) else check_random_state(seed).randint(2**31 - 1)
    groups = None if groups is None else np.asarray(groups)
    return TrainingSet(X, y.astype(np.float64), groups, layout, int(seed), estimator.cv)


class Regressor(RegressorMixin, BaseEstimator):
    """Fitting leaves `function_`: plain arrays that predict, and can be stored, without scikit-learn."""

    cv: Any = None

    def __init__(self, random_state: Any = 0) -> None:
        self.random_state = random_state

    def _fit(self, training: TrainingSet) -> Any:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, groups: Any = None, layout: Layout | None = None) -> Self:
        """Tune on inner folds, then fit on all rows.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, predictors)
            Without gaps. Reflectance is a fraction.
        y : array of shape (rows,)
            The measured trait.
        groups : array of shape (rows,), optional
            Rows with the same label, such as a plot or a date, share an inner fold.
        layout : Layout, optional
            Each column's sensor and wavelength. By default they are read from the names of X's columns.

        Returns
        -------
        self
        """
        self.function_ = self._fit(training_set(self, X, y, groups, layout))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the trait.

        Parameters
        ----------
        X : array or DataFrame of shape (rows, predictors)
            The same columns as in `fit`.

        Returns
        -------
        array of shape (rows,)
            In the unit of `y`.
        """
        check_is_fitted(self)
        return self.function_.predict(validate_data(self, X, dtype=np.float64, reset=False))
