"""The two-step outlier screen of the soybean study: Tukey's fences on the trait, then on PLS residuals."""

from typing import NamedTuple

import numpy as np

from uavlai.models.data.procedure import Procedure
from uavlai.models.estimators.pls import PLS


class Screened(NamedTuple):
    """Row positions: those that pass, and those that each step removes."""

    kept: np.ndarray
    by_trait: np.ndarray
    by_residual: np.ndarray


def screen_outliers(X: np.ndarray, y: np.ndarray, groups: np.ndarray, procedure: Procedure) -> Screened:
    """`groups` make the folds that tune the PLS."""
    negligible = 1e-9 * y.std()
    extreme = _beyond_fences(y, procedure.trait_fences, negligible)
    rows = np.flatnonzero(~extreme)
    pls = PLS(random_state=procedure.seed).fit(X[rows], y[rows], groups[rows])
    misfit = _beyond_fences(y[rows] - pls.predict(X[rows]), procedure.residual_fences, negligible)
    return Screened(rows[~misfit], np.flatnonzero(extreme), rows[misfit])


def _beyond_fences(values: np.ndarray, reach: float, negligible: float) -> np.ndarray:
    """More than `reach` interquartile ranges outside the quartiles.

    Where the quartiles meet, as when most plots have full cover, that would be every other value: none is.
    """
    low, high = np.percentile(values, [25, 75])
    margin = reach * (high - low) if high - low > negligible else np.inf
    return (values < low - margin) | (values > high + margin)
