"""Nested cross-validation: each held-out row is predicted by a model that made all its choices without it."""

from collections.abc import Sequence
from time import thread_time
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from uavlai.models.data.dataset import Dataset
from uavlai.models.data.folds import Fold
from uavlai.models.parallel import Progress, run_all


class FoldFit(NamedTuple):
    """An `estimator` fitted on the rows `train`, its predictions for the rows `test`, and the CPU time."""

    train: np.ndarray
    test: np.ndarray
    estimator: Any
    predicted: np.ndarray
    seconds: float


def cross_validate(
    estimator: Any,
    data: Dataset | Sequence[Dataset],
    folds: Sequence[Fold],
    workers: int | None = None,
    progress: Progress | None = None,
) -> list[FoldFit]:
    """Fit a copy of `estimator` on each fold. Every score that we report comes from here.

    `data` has an entry for each fold where the predictors were themselves chosen on its training rows.
    """

    def fit(number: int) -> FoldFit:
        own, start = data if isinstance(data, Dataset) else data[number], thread_time()
        (train, test), X = folds[number], own.X.to_numpy(float)
        groups = None if own.groups is None else own.groups[train]
        fitted = clone(estimator).fit(X[train], own.y[train], groups, own.layout)
        return FoldFit(train, test, fitted, fitted.predict(X[test]), thread_time() - start)

    return run_all(fit, range(len(folds)), workers, progress, "Training")
