"""The mixed model equations, with one large factor absorbed.

    y = W b + Z g + e,    var(e) = s2 I,    var(b_k) = s2 ratio_k I for each random term k

Z holds the groups, which are usually the genotypes. Z'Z is diagonal, so g drops out of the equations, and
the system that is left has the size of b however many groups there are. P is the matrix that turns y into
the residuals, and the REML deviance is (residual degrees of freedom) log(y'Py) + log-determinants.
"""

from __future__ import annotations

from copy import copy
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from uavlai.trials.matrix import FIXED, ModelMatrix, indicators

# Groups of one size share their weight. Where at least this many do, their cross-products are summed once.
_FEWEST_POOLED = 100


class MixedModel:
    """What all traits that were measured on the same plots share. The groups, if any, are random.

    With groups, the first column of the matrix must be the intercept.
    """

    def __init__(self, matrix: ModelMatrix, groups: np.ndarray | None, plots: int) -> None:
        self.matrix, self.plots = matrix, plots
        self.groups = sparse.csr_array((plots, 0)) if groups is None else indicators(groups)
        self.random_groups, self.fixed_groups = groups is not None, False
        self.sizes = self.groups.sum(axis=0)
        self.totals = matrix.cross(self.groups)
        self._pooled, self._single = [], np.ones(len(self.sizes), bool)
        for size, count in zip(*np.unique(self.sizes, return_counts=True), strict=True):
            if count >= _FEWEST_POOLED:
                alike = self.sizes == size
                totals = self.totals[alike]
                self._pooled.append((alike.argmax(), totals.T @ totals))
                self._single &= ~alike
        self.within = matrix.gram() - self.between(1 / self.sizes)
        self.members = (matrix.component[:, None] == np.arange(len(matrix.random))).astype(float)

    def with_fixed_groups(self) -> MixedModel:
        """The same model with fixed groups, which shares this one's cross-products."""
        model = copy(self)
        model.random_groups, model.fixed_groups = False, True
        return model

    @property
    def ratio_count(self) -> int:
        """A ratio for each random term, and a last one for random groups."""
        return len(self.matrix.random) + self.random_groups

    @property
    def residual_df(self) -> int:
        """Plots less fixed effects."""
        groups = len(self.sizes) - 1 if self.fixed_groups else 0
        return int(self.plots - (self.matrix.component == FIXED).sum()) - groups

    def between(self, weights: np.ndarray) -> np.ndarray:
        """The sum over groups of weight x t t', where t is a group's totals. Equal sizes weigh the same."""
        single = self.totals[self._single] * np.sqrt(weights[self._single, None])
        total = single.T @ single
        for group, products in self._pooled:
            total += weights[group] * products
        return total


class Response:
    """A trait's centred values and their cross-products. Several columns are imputations of one trait."""

    def __init__(self, model: MixedModel, values: np.ndarray) -> None:
        self.mean = float(values.mean())
        self.values = values.reshape(model.plots, -1) - self.mean
        self.products = model.matrix.cross(self.values).T
        self.sums = model.groups.T @ self.values
        self.squares = (self.values**2).sum(axis=0)


class Solution:
    """The estimates at given variance ratios. Raises LinAlgError if those give no valid covariance.

    `coefficients` and `effects` (of the groups) have a column for each of the response's. `variance` is
    s2, and `covariance` times s2 is that of the coefficients' errors.
    """

    def __init__(self, model: MixedModel, response: Response, ratios: np.ndarray) -> None:
        self.model, self.response, self.ratios = model, response, ratios
        sizes, component = model.sizes, model.matrix.component
        self.precision = np.append(1 / ratios, 0)[component]
        # The share of a group's mean residual that is not put down to the group.
        self.shrinkage = 1 / (1 + sizes * ratios[-1]) if model.random_groups else np.zeros(len(sizes))
        self.weights = (1 - self.shrinkage) / sizes
        if model.random_groups:
            system = model.between(self.shrinkage / sizes)
            system += model.within
        else:
            system = model.within.copy()
        system[np.diag_indices_from(system)] += self.precision
        # Fixed groups take over the intercept. This pins it at zero, and changes no mean or difference.
        system[0, 0] += model.fixed_groups
        log_determinant = self._factorise(system) - np.log(np.abs(self.precision[component != FIXED])).sum()
        if model.random_groups:
            log_determinant -= np.log(self.shrinkage).sum()

        means = self.weights[:, None] * response.sums
        right = response.products - model.totals.T @ means
        self.coefficients = self._solve(right)
        self.effects = means - self.weights[:, None] * (model.totals @ self.coefficients)
        explained = (means * response.sums).sum(axis=0) + (right * self.coefficients).sum(axis=0)
        self.variance = float((response.squares - explained).mean()) / model.residual_df
        if not self.variance > 0:
            raise np.linalg.LinAlgError
        self.deviance = model.residual_df * np.log(self.variance) + log_determinant

    def _factorise(self, system: np.ndarray) -> float:
        """Prepare to solve the system, and give the logarithm of its determinant's size."""
        if negative := int((self.precision < 0).sum()):
            # The plots' covariance is valid just if each negative variance gives one negative eigenvalue.
            scale = 1 / np.sqrt(np.abs(self.precision) + self.model.within.diagonal())
            values, vectors = np.linalg.eigh(system * np.outer(scale, scale))
            if (values <= 0).sum() != negative:
                raise np.linalg.LinAlgError
            vectors *= scale[:, None]
            self._factor, self.covariance = None, (vectors / values) @ vectors.T
            return float(np.log(np.abs(values)).sum() - 2 * np.log(scale).sum())
        self._factor, failed = lapack.dpotrf(system.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError
        return float(2 * np.log(self._factor.diagonal()).sum())

    def _solve(self, right: np.ndarray) -> np.ndarray:
        if self._factor is None:
            return self.covariance @ right
        return lapack.dpotrs(self._factor, right, lower=True)[0]

    @cached_property
    def covariance(self) -> np.ndarray:
        """The inverse of the system."""
        lower, self._factor = lapack.dpotri(self._factor, lower=True, overwrite_c=True)[0], None
        whole = np.add(lower, lower.T, order="C")
        np.fill_diagonal(whole, lower.diagonal())
        return whole

    def project(self, values: np.ndarray) -> np.ndarray:
        """P v: what the fit would leave of these columns, were they the trait."""
        model = self.model

        def within(columns: np.ndarray) -> np.ndarray:
            return columns - model.groups @ (self.weights[:, None] * (model.groups.T @ columns))

        left = within(values)
        return left - within(model.matrix.times(self._solve(model.matrix.cross(left).T)))

    def projected_terms(self) -> np.ndarray:
        """W'PW. It is zero for fixed columns."""
        products = self.covariance * -self.precision
        products *= self.precision[:, None]
        products[np.diag_indices_from(products)] += self.precision
        return products

    def imputation_variance(self, estimates: np.ndarray) -> np.ndarray:
        """What imputing adds to the variance of estimates with a column per imputation (Rubin's rule)."""
        count = estimates.shape[1]
        return estimates.var(axis=1) * (count + 1) / max(count - 1, 1)
