"""The ways of choosing bands. Each is an estimator with `importance_` and a `function_` of some columns."""

from typing import NamedTuple

import numpy as np

from uavlai.errors import InputError
from uavlai.models.data.arrays import standardise
from uavlai.models.data.procedure import NIR_FROM_NM
from uavlai.models.estimators.base import Regressor, TrainingSet
from uavlai.models.estimators.functions import IndexLine, Linear, OnColumns
from uavlai.models.estimators.pls import PLS
from uavlai.models.selection.band_search import BandSearch
from uavlai.models.selection.bolasso import BoLasso
from uavlai.models.selection.elimination import RecursiveElimination
from uavlai.models.selection.selectors import EnsembleSelector, VipSelector
from uavlai.models.solvers.linear_svr import tuned_svr
from uavlai.models.solvers.trees import grow_forest

# An index may go this share of its training range beyond it.
_INDEX_REACH = 0.5


class IndexRegressor(Regressor):
    """PLS on the searched indices. A band's importance is the best |r| of an index that uses it."""

    def __init__(self, random_state: int = 0, nir_from_nm: float = NIR_FROM_NM) -> None:
        self.random_state = random_state
        self.nir_from_nm = nir_from_nm

    def _fit(self, training: TrainingSet) -> OnColumns:
        nm = training.layout.wavelengths
        search = BandSearch(nm, self.nir_from_nm).fit(training.X, training.y)
        if not search.bands_:
            raise InputError(
                f"No vegetation index can be formed from bands at {nm[0]:g} to {nm[-1]:g} nm: the search "
                "needs visible or red-edge bands and near-infrared ones. Use another --method."
            )
        values = search.transform(training.X)
        self.importance_, self.indices_ = np.zeros(len(nm)), search.table_
        for row, used in zip(search.table_, search.bands_.values(), strict=True):
            np.maximum.at(self.importance_, list(used), abs(row["searched_r"]))
        columns, places = np.unique(search.columns_, return_inverse=True)
        pls, reach = PLS(cv=training.folds).fit(values, training.y), _INDEX_REACH * np.ptp(values, axis=0)
        self.n_components_ = pls.n_components_
        limits = values.min(axis=0) - reach, values.max(axis=0) + reach
        return OnColumns(columns, IndexLine(list(search.bands_), places, *limits, pls.coef_, pls.intercept_))


class EliminationRegressor(Regressor):
    """RFECV on both bases, of which the one that validated better is used. `bases_` has all the fits."""

    def _fit(self, training: TrainingSet) -> OnColumns:
        self.bases_, selectors = {}, {}
        for base in ("forest", "svr"):
            selectors[base] = RecursiveElimination(base, training.folds, training.seed, n_jobs=1)
            kept = selectors[base].fit(training.X, training.y).get_support(indices=True)
            self.bases_[base] = _base_model(base, training, kept)
            self.bases_[f"{base}_unselected"] = _base_model(base, training, np.arange(training.X.shape[1]))
        self.base_ = min(selectors, key=lambda base: selectors[base].cv_rmse_.min())
        ranking = selectors[self.base_].ranking_
        self.importance_ = 1.0 + ranking.max() - ranking
        return self.bases_[self.base_]


def _base_model(base: str, training: TrainingSet, columns: np.ndarray) -> OnColumns:
    if base == "forest":
        return OnColumns(columns, grow_forest(training.X[:, columns], training.y, seed=training.seed))
    (Z, mean, scale), (z, level, spread) = standardise(training.X[:, columns]), standardise(training.y)
    svr = tuned_svr(Z, z, training.folds)
    slopes = svr.coef * spread / scale
    return OnColumns(columns, Linear(slopes, float(level + svr.intercept * spread - slopes @ mean)))


class Method(NamedTuple):
    """`details` are the fitted attributes that go into the result."""

    label: str
    importance_label: str
    estimator: type[Regressor]
    details: tuple[str, ...]


METHODS = {
    "pls": Method("Full-band PLS", "|Coefficient|", PLS, ("n_components",)),
    "vip": Method("PLS-VIP", "VIP", VipSelector, ("n_components",)),
    "bolasso": Method("BoLASSO", "Frequency", BoLasso, ("alpha", "worst_violation")),
    "ensemble": Method("Ensemble", "Importance", EnsembleSelector, ("cv_r2",)),
    "search": Method("Index search", "|r| of the index", IndexRegressor, ("indices", "n_components")),
    "rfecv": Method("RFECV", "Rounds survived", EliminationRegressor, ("base",)),
}
