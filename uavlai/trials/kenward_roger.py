"""Errors and tests of fixed effects that allow for the variances being estimated (Kenward and Roger 1997).

For balanced trials, split plots included, they are those of the analysis of variance.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from uavlai.trials.mixed_model import Solution
from uavlai.trials.reml import ZERO


class Test(NamedTuple):
    """An F test with its degrees of freedom."""

    df: int
    error_df: float
    f: float
    p: float


class Adjustment:
    """How unsure a fit's variance ratios are, and what that adds to the errors of its estimates.

    `members` marks the coefficients of each random term, and `uncertainty` is the covariance of the terms'
    ratios and, last, of the logarithm of the residual variance.
    """

    def __init__(self, fit: Solution) -> None:
        # A trend with no variance has left the model. Blocks and whole plots are there by design.
        signed = fit.model.matrix.signed
        members = fit.model.members[:, signed | (fit.ratios[: len(signed)] != ZERO)]
        self._fit, self._random = fit, members.any(axis=1)
        self.members = members = members[self._random]
        products = fit.projected_terms()[np.ix_(self._random, self._random)]
        traces = (products.diagonal() @ members)[None]
        among_terms = members.T @ products**2 @ members
        information = np.block([[among_terms, traces.T], [traces, fit.model.residual_df]])
        size = np.sqrt(np.outer(information.diagonal(), information.diagonal()))
        self.uncertainty = 2 * np.linalg.pinv(information / size, 1e-8, hermitian=True) / size
        self.weights = 2 * products * (members @ self.uncertainty[:-1, :-1] @ members.T)

    def loadings(self, covariances: np.ndarray) -> np.ndarray:
        """B, from the covariances of all coefficients with some estimates.

        B' `weights` B adds to the estimates' covariance. The cross-product of a term's rows of B is that
        covariance's derivative by the term's ratio.
        """
        return self._fit.precision[self._random, None] * covariances[self._random]


class FixedEffects:
    """Linear combinations of the fixed coefficients `columns` of a model without groups."""

    def __init__(self, fit: Solution, columns: np.ndarray) -> None:
        adjustment = Adjustment(fit)
        self._members, self._uncertainty = adjustment.members, adjustment.uncertainty
        self._loadings = adjustment.loadings(fit.covariance[:, columns])
        self._plain = fit.covariance[np.ix_(columns, columns)]
        self._adjusted = fit.variance * (self._plain + self._loadings.T @ adjustment.weights @ self._loadings)
        imputations = fit.coefficients[columns]
        self._coefficients, count = imputations.mean(axis=1), imputations.shape[1]
        if count > 1:
            self._adjusted += (1 + 1 / count) * np.cov(imputations)

    def estimate(self, combinations: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The value, standard error and degrees of freedom of each row of `combinations`."""
        plain = ((combinations @ self._plain) * combinations).sum(axis=1)
        slopes = np.column_stack([(combinations @ self._loadings.T) ** 2 @ self._members, plain])
        df = 2 * plain**2 / ((slopes @ self._uncertainty) * slopes).sum(axis=1)
        variance = ((combinations @ self._adjusted) * combinations).sum(axis=1)
        return combinations @ self._coefficients, np.sqrt(variance), df.clip(1)

    def test(self, hypothesis: np.ndarray) -> Test:
        """Whether all these independent combinations are zero."""
        df, values = len(hypothesis), hypothesis @ self._coefficients
        wald = values @ np.linalg.solve(hypothesis @ self._adjusted @ hypothesis.T, values) / df
        root = np.linalg.cholesky(hypothesis @ self._plain @ hypothesis.T)
        whitened = np.linalg.solve(root, hypothesis @ self._loadings.T)
        overlap = whitened.T @ whitened
        traces = np.append(overlap.diagonal() @ self._members, df)
        products = np.empty_like(self._uncertainty)
        products[:-1, :-1] = self._members.T @ overlap**2 @ self._members
        products[-1] = products[:, -1] = traces
        a1, a2 = traces @ self._uncertainty @ traces, np.vdot(self._uncertainty, products)
        scale, error_df = _matched_f(df, a1, a2)
        return Test(df, error_df, scale * wald, float(fdtrc(df, error_df, scale * wald)))


def _matched_f(df: int, a1: float, a2: float) -> tuple[float, float]:
    """The scale of the Wald statistic, and the error degrees of freedom, in the paper's symbols."""
    # The formulas give this when one error stratum holds the whole test. They divide by zero on the way if
    # it has 2 or 4 degrees of freedom, and lose their meaning where the F distribution has no variance.
    one_stratum = 1.0, max(2 * df / a2, 1)
    if a1 > df * a2 * (1 - 1e-9) or one_stratum[1] <= 4:
        return one_stratum
    b = (a1 + 6 * a2) / (2 * df)
    g = ((df + 1) * a1 - (df + 4) * a2) / ((df + 2) * a2)
    c1, c2, c3 = np.array([g, df - g, df + 2 - g]) / (3 * df + 2 * (1 - g))
    mean = 1 / (1 - a2 / df)
    variance = 2 / df * (1 + c1 * b) / ((1 - c2 * b) ** 2 * (1 - c3 * b))
    excess = df * variance / (2 * mean**2) - 1
    if excess <= 0:
        return one_stratum
    error_df = 4 + (df + 2) / excess
    return float(error_df / (mean * (error_df - 2))), float(error_df)
