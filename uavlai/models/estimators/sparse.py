"""Members of `auto` for tables in which few of the many predictors matter, as with a season of flights."""

from dataclasses import replace

import numpy as np

from uavlai.models.data.arrays import standardise
from uavlai.models.data.folds import error_weights, held_out_errors
from uavlai.models.estimators.base import TrainingSet
from uavlai.models.estimators.functions import Linear, Member, member_limits
from uavlai.models.estimators.gaussian_process import fit_gaussian_process
from uavlai.models.estimators.transforms import Transform
from uavlai.models.solvers.lasso import Lasso

# Penalties, as shares of the smallest one that selects nothing.
_ALPHA_SHARES = np.geomspace(0.7, 3e-3, 14)


def fit_sparse_members(training: TrainingSet) -> list[tuple[Member, np.ndarray]]:
    """The LASSO, averaged over its penalties, and a Gaussian process on the features that it weighs most."""
    scaler = Transform.fit(training.X, np.arange(training.X.shape[1]))
    (Z, _, scale), (y, mean, spread) = standardise(scaler.apply(training.X)), standardise(training.y)
    alphas, lasso = max(np.abs(y @ Z).max() / len(y), 1e-3) * _ALPHA_SHARES, Lasso(Z, y)
    tuning, rows = training.tuning, training.tuning_rows

    def predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        predicted = mean + spread * lasso.predict(rows[train], rows[test], alphas)
        return np.clip(predicted, *member_limits(tuning.y))

    errors = held_out_errors(predict, tuning.y, tuning.folds)
    weights = error_weights(errors, tuning.group)
    coef = weights @ lasso.path(np.arange(len(y)), alphas)
    line = Member("LASSO", Linear(coef * spread / scale, float(mean)), [scaler])
    relevance = np.abs(coef) / (np.abs(coef).sum() or 1)
    selected = replace(scaler, gain=scaler.gain / scale * np.sqrt(relevance))
    name = "Gaussian process on the LASSO's features"
    return [(line, weights @ errors), fit_gaussian_process(name, [selected], training, curved=True)]
