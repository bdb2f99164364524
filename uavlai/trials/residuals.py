"""Split each plot's value into trend and residual, and find the outliers and the uneven errors."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr, stdtrit

from uavlai.trials.mixed_model import Solution

# The chance that a sound trait has any outlier.
_FALSE_ALARM = 0.05
# Only so many of the largest residuals are examined.
_MOST_SUSPECTS = 40
# The chance that even errors are taken for uneven ones, and the plots that it takes to tell.
_UNEVEN_LEVEL, _FEWEST_PLOTS = 0.01, 20


def trend(fit: Solution, others: Collection[str]) -> np.ndarray:
    """The sum of all terms but `others` at each plot, less its mean."""
    matrix = fit.model.matrix
    total = matrix.times(fit.coefficients.mean(axis=1) * ~np.isin(matrix.terms, list(others)))
    return total - total.mean()


def residuals(fit: Solution) -> np.ndarray:
    """What the model leaves of each plot's value."""
    return fit.project(fit.response.values.mean(axis=1, keepdims=True))[:, 0]


def spread(values: np.ndarray, residual: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """How many times the pooled error each plot's own is: 1 unless errors surely rise or fall with the level.

    They do in counts, and in a cover near 0 or 1. `cells` are the genotypes or combinations.
    """
    sizes = np.bincount(cells)
    level = pd.Series(values).groupby(cells).transform("mean").rank(pct=True).to_numpy()
    # A single plot's residual cannot be told from its level.
    places, errors = level[repeated := sizes[cells] > 1], np.abs(residual[repeated])
    if len(places) < _FEWEST_PLOTS or len(np.unique(places)) < 3 or not np.ptp(errors):
        return np.ones(len(cells))
    likeness = np.corrcoef(places, pd.Series(errors).rank())[0, 1]
    if 2 * ndtr(-abs(likeness) * np.sqrt(len(places) - 1)) > _UNEVEN_LEVEL:
        return np.ones(len(cells))
    curve = np.polynomial.Polynomial.fit(places, errors, 2)
    return curve(level).clip(0) / np.sqrt(np.mean(curve(places) ** 2))


def outliers(fit: Solution, residual: np.ndarray, own_spread: np.ndarray) -> np.ndarray:
    """The plots whose studentised residuals pass Bonferroni's limit, which is raised by their `spread`.

    The worst is set aside before the next is judged, so that it neither hides another outlier nor makes one
    of its genotype's other plot.
    """
    model, found = fit.model, np.zeros(len(residual), bool)
    suspects = np.argsort(-np.abs(residual))[:_MOST_SUSPECTS]
    marks = sparse.eye_array(len(residual), format="csc")[:, suspects]
    products, left = fit.project(marks.toarray())[suspects], residual[suspects]
    squares, allowed = fit.variance * model.residual_df, own_spread[suspects].clip(1) ** 2
    for df in range(model.residual_df - 1, 1, -1):
        drops = left**2 / products.diagonal().clip(1e-9)
        worst = (drops / allowed).argmax()
        squares -= drops[worst]
        limit = allowed[worst] * stdtrit(df, _FALSE_ALARM / 2 / len(residual)) ** 2
        if drops[worst] * df <= max(squares, 0) * limit:
            break
        found[suspects[worst]] = True
        if squares <= 1e-9 * fit.variance:
            break
        pull = products[worst] / products[worst, worst]
        left, products = left - pull * left[worst], products - np.outer(pull, products[worst])
    return found
