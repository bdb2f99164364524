"""Split each plot's value into trend and residual, and find the outliers."""

from collections.abc import Collection

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from uavlai.trials.mixed_model import Solution

# The chance that a sound trait has any outlier.
_FALSE_ALARM = 0.05
# Only so many of the largest residuals are examined.
_MOST_SUSPECTS = 40


def trend(fit: Solution, others: Collection[str]) -> np.ndarray:
    """The sum of all terms but `others` at each plot, less its mean."""
    matrix = fit.model.matrix
    total = matrix.times(fit.coefficients.mean(axis=1) * ~np.isin(matrix.terms, list(others)))
    return total - total.mean()


def residuals(fit: Solution) -> np.ndarray:
    """What the model leaves of each plot's value."""
    return fit.project(fit.response.values.mean(axis=1, keepdims=True))[:, 0]


def outliers(fit: Solution, residual: np.ndarray) -> np.ndarray:
    """The plots whose studentised residuals pass Bonferroni's limit.

    The worst is set aside before the next is judged, so that it neither hides another outlier nor makes one
    of its genotype's other plot.
    """
    model, found = fit.model, np.zeros(len(residual), bool)
    suspects = np.argsort(-np.abs(residual))[:_MOST_SUSPECTS]
    marks = sparse.eye_array(len(residual), format="csc")[:, suspects]
    products, left = fit.project(marks.toarray())[suspects], residual[suspects]
    squares = fit.variance * model.residual_df
    for df in range(model.residual_df - 1, 1, -1):
        drops = left**2 / products.diagonal().clip(1e-9)
        worst = drops.argmax()
        squares -= drops[worst]
        if drops[worst] * df <= max(squares, 0) * stdtrit(df, _FALSE_ALARM / 2 / len(residual)) ** 2:
            break
        found[suspects[worst]] = True
        if squares <= 1e-9 * fit.variance:
            break
        pull = products[worst] / products[worst, worst]
        left, products = left - pull * left[worst], products - np.outer(pull, products[worst])
    return found
