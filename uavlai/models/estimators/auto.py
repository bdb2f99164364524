"""The default model: a blend of ridge regression, Gaussian processes and trees on transformed spectra."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from uavlai.models.data.arrays import standardise
from uavlai.models.data.folds import FEW_GROUPS, error_weights, held_out_errors, independent_errors
from uavlai.models.estimators.base import Regressor, TrainingSet
from uavlai.models.estimators.functions import Blend, Linear, Member, constant_member, member_limits
from uavlai.models.estimators.gaussian_process import fit_gaussian_process, smooth_curve
from uavlai.models.estimators.transforms import Transform, Transforms, side_by_side, transformed
from uavlai.models.solvers.lasso import Lasso
from uavlai.models.solvers.trees import Forest, boost_trees, grow_forest

# The pull towards equal weights is worth this many independent errors.
_CAUTION = 8.0
_LEAST_WEIGHT = 0.02
# Tuning and weighing gain about this much log likelihood on pure noise.
_LUCK = 3.0
_MOST_INDEX_COLUMNS = 10
_INDEX_CURVE = "curve on the strongest features"
# The LASSO's penalties, as shares of the smallest one that selects nothing.
_ALPHA_SHARES = np.geomspace(0.7, 3e-3, 14)


class AutoRegressor(Regressor):
    """The model `auto`: a blend of ridge regression, Gaussian processes and trees.

    No one method is best on every table, and a few hundred rows cannot say reliably which is. All are
    therefore kept, and weighed by stacking (Breiman 1996), shrunk towards equal weights. With E the members'
    errors on inner folds, worth n independent values, the weights w >= 0 sum to 1 and minimise
    w' (E E' + 8 diag(E E') / n) w.

    Give `fit` a DataFrame. Columns named by a wavelength in nm, such as `550`, are treated as a spectrum,
    and the others are grouped by sensor (`rgb_`, `lidar_`, ...), so that each sensor counts alike.

    Parameters
    ----------
    random_state : int, default 0
        The seed of the inner folds and the trees.
    new_group : bool, default False
        Whether all rows are of one date, year or trial while the model is meant for another. Errors
        within one group say little about the next, so they then hardly change the members' weights: a simple
        curve gets about half, and the others share the rest.
    sparse : bool, default False
        Whether to add a LASSO, and a Gaussian process on the features that it selects. This suits tables in
        which few predictors matter, such as every feature of every flight.

    Attributes
    ----------
    function_ : Blend
        Its `members` each have a `name`, a `weight` and their `tuned` settings.

    Examples
    --------
    >>> import numpy as np, pandas as pd, uavlai
    >>> X = pd.DataFrame({"lidar_h95": np.linspace(0.1, 1, 40)})
    >>> model = uavlai.AutoRegressor().fit(X, 1 + 4 * X["lidar_h95"])
    >>> model.predict(pd.DataFrame({"lidar_h95": [0.5]})).round(1)
    array([3.])
    """

    def __init__(self, random_state: Any = 0, new_group: bool = False, sparse: bool = False) -> None:
        self.random_state = random_state
        self.new_group = new_group
        self.sparse = sparse

    def _fit(self, training: TrainingSet) -> Blend:
        groups, tuning = training.groups, training.tuning
        new_group = self.new_group or (groups is not None and len(set(groups)) == 1)
        fits = _fit_members(training, training.few_groups or new_group)
        members, errors = zip(*fits, *(_fit_sparse_members(training) if self.sparse else ()), strict=True)
        stacked = np.array(errors)
        independent = independent_errors(stacked, tuning.group)
        # A few dates show little of how the next will differ, so the simplest member starts with half.
        support = np.array([len(members) - 1.0 if m.name == _INDEX_CURVE else 1.0 for m in members])
        # For the step to another year, all the errors within one year are a single piece of evidence.
        weights = stack(stacked, support * (1 if new_group else independent))
        skill = _probability_of_skill(weights @ stacked, independent, tuning)
        kept = [replace(m, weight=float(w)) for m, w in zip(members, weights * skill, strict=True) if w]
        if skill < 1:
            kept.append(constant_member(training.y, training.X.shape[1], 1 - skill))
        blended = skill * weights @ stacked + (1 - skill) * (tuning.y.mean() - tuning.y)
        return Blend(kept, *member_limits(training.y), blended)


def _fit_members(training: TrainingSet, with_index: bool) -> list[tuple[Member, np.ndarray]]:
    """Each member, and its held-out errors on the tuning rows."""
    transforms = Transforms.fit(training.X, training.layout)
    spectrum, rest = transforms.spectrum, [*transforms.deviations, *transforms.sensors]
    inputs, for_trees = {"ridge on features": rest}, rest
    if spectrum:
        for_trees = [spectrum["ratios"], *rest]
        inputs = {
            "ridge on log reflectance": [spectrum["log"], *rest],
            "Gaussian process on reflectance": [spectrum["plain"], *rest],
            "Gaussian process on spectral shape": [spectrum["shape"]],
            "Gaussian process on spectral slope": [spectrum["slope"]],
        }
    if features := transforms.sensors if spectrum else rest:
        inputs["Gaussian process on features"] = features
    fits = [
        fit_gaussian_process(name, side_by_side(*parts), training, curved=number > 0)
        for number, (name, parts) in enumerate(inputs.items())
    ]
    if features:
        fits.append(_fit_trees("boosted trees", for_trees, training, _boosted_trees))
    fits.append(_fit_trees("extra trees", for_trees, training, _extra_trees))
    return [*fits, fit_index_curve(for_trees, training)] if with_index else fits


def _extra_trees(X: np.ndarray, y: np.ndarray, seed: int, final: bool) -> Forest:
    leaf = max(2, len(y) // 1000)
    return grow_forest(X, y, trees=200 if final else 40, min_leaf=leaf, random_cuts=True, seed=seed)


def _boosted_trees(X: np.ndarray, y: np.ndarray, seed: int, final: bool) -> Forest:
    trees, depth = 200 if final else 50, 3 if len(y) < 1000 else 5
    return boost_trees(X, y, trees=trees, learning_rate=8 / trees, depth=depth, feature_share=0.3, seed=seed)


def _fit_trees(
    name: str, transforms: list[Transform], training: TrainingSet, grow: Callable[..., Forest]
) -> tuple[Member, np.ndarray]:
    """Smaller ensembles than the final one are enough to judge its errors."""
    Z, seed = transformed(transforms, training.X), training.seed
    X, y, folds = Z[training.tuning_rows], training.tuning.y, training.tuning.folds
    errors = held_out_errors(lambda fit, test: grow(X[fit], y[fit], seed, False).predict(X[test]), y, folds)
    return Member(name, grow(Z, training.y, seed, True), transforms), errors


def fit_index_curve(transforms: list[Transform], training: TrainingSet) -> tuple[Member, np.ndarray]:
    """A smooth curve through the mean of the few band ratios, or features, that follow the trait best.

    This is a vegetation index found from the data (supervised principal components, Bair et al. 2006). It
    fits less well than the whole spectrum, but has no fine detail for another day's light or soil to upset.
    """

    def fit(rows: TrainingSet) -> Member:
        indices = side_by_side(*(_index(transform, rows) for transform in transforms))
        return Member(_INDEX_CURVE, smooth_curve(transformed(indices, rows.X), rows), indices)

    def predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
        return np.clip(fit(tuning.take(train)).predict(tuning.X[test]), *member_limits(tuning.y))

    tuning = training.tuning
    return fit(training), held_out_errors(predict, tuning.y, tuning.folds)


def _index(transform: Transform, rows: TrainingSet) -> Transform:
    """One column: the sum of the best standardised columns, each turned to rise with the trait."""
    covariance = (rows.y - rows.y.mean()) @ transform.apply(rows.X)
    best = np.argsort(-np.abs(covariance))[: min(_MOST_INDEX_COLUMNS, math.ceil(len(covariance) / 2))]
    weights = np.zeros((len(covariance), 1))
    weights[best, 0] = np.sign(covariance[best]) * transform.gain[best]
    mix = weights if transform.mix is None else transform.mix @ weights
    return Transform.fit(rows.X, transform.columns, transform.curve, mix)


def _fit_sparse_members(training: TrainingSet) -> list[tuple[Member, np.ndarray]]:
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


def _probability_of_skill(errors: np.ndarray, independent: float, rows: TrainingSet) -> float:
    """The probability that the blend beats the mean. A few dates cannot settle that, so they give 1."""
    if rows.group.max() < FEW_GROUPS or not (squares := float(errors @ errors)):
        return 1.0
    evidence = independent / 2 * np.log(max(rows.y.var() * len(errors) / squares, 1e-9)) - _LUCK
    probability = 0.5 + 0.5 * float(np.tanh(evidence / 2))
    return probability if probability < 1 - _LEAST_WEIGHT else 1.0


def stack(errors: np.ndarray, support: np.ndarray) -> np.ndarray:
    """Weights of at least 0 that sum to 1 and give the least squared error.

    They are shrunk towards each member's share of `support`, and more strongly where it is small.
    """
    products = errors @ errors.T
    products += np.diag(products.diagonal() * _CAUTION / support + 1e-12 * products.max() + 1e-300)
    kept = np.ones(len(errors), bool)
    while True:
        weights = np.zeros(len(errors))
        weights[kept] = np.linalg.solve(products[np.ix_(kept, kept)], np.ones(kept.sum()))
        weights /= weights.sum()
        if weights[kept].min() >= _LEAST_WEIGHT:
            return weights
        kept[np.flatnonzero(kept)[weights[kept].argmin()]] = False
