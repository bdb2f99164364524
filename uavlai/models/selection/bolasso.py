"""BoLASSO (Bach 2008): choose the bands that the LASSO keeps most often over bootstrap samples."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state, check_scalar

from uavlai.models.data.folds import Fold
from uavlai.models.parallel import run_all
from uavlai.models.selection.selectors import BandSelector
from uavlai.models.solvers.lasso import TOLERANCE, Lasso, tuned_lasso
from uavlai.models.solvers.least_squares import forward_order

_BATCH = 50
# The refined bands are taken from this many times `n_bands` of the most frequent.
_SHORTLIST = 4


class BoLasso(BandSelector):
    """Choose the bands that the LASSO keeps most often over bootstrap samples (BoLASSO, Bach 2008).

    X and y are standardised once. Each sample's mean((y - a - X b)^2) / 2 + alpha sum(|b|) is then minimised
    exactly. Of bands with the same frequency, the one with the larger mean coefficient ranks first.

    Parameters
    ----------
    alpha : float, optional
        The penalty, on scikit-learn's scale. By default it is cross-validated.
    n_bootstraps : int, default 1000
        The number of samples.
    random_state : int, default 0
        The seed of the samples and folds.
    n_bands : int, default 10
        The most bands that may be chosen.
    cv : int, splitter or list of splits, default 5
        For tuning. A number gives shuffled folds, which keep the `groups` given to `fit` whole.
    n_jobs : int, optional
        Threads; by default the cores. The result does not depend on it.
    refine : bool, default False
        The most frequent bands are often neighbours that repeat each other. If True, take from the top
        4 x `n_bands`, those that best reproduce the mean prediction of all the bootstrap fits, and fit the
        equation to that prediction (preconditioning, Paul et al. 2008). This is more accurate, and is
        what `bands` does. If False, the top `n_bands` are fitted to the trait, as in the soybean study.

    Attributes
    ----------
    frequency_ : array
        The share of samples in which each band was kept, from 0 to 1.
    importance_, order_ : arrays
        Each band's score, and the bands that score above 0, best first. Constant bands and copies score 0.
    support_, coef_, intercept_ : arrays and float
        The top bands that survive backward elimination by AIC, and their least-squares equation in the
        data's own units. `transform` gives those bands, and `predict` applies the equation.
    alpha_, worst_violation_ : float
        The penalty used, and the most by which any fit missed an optimality condition.

    Examples
    --------
    >>> import numpy as np, uavlai
    >>> X = np.random.default_rng(0).normal(size=(60, 8))
    >>> uavlai.BoLasso(alpha=0.1).fit(X, X[:, 2] - X[:, 5]).get_support(indices=True)
    array([2, 5])
    """

    def __init__(
        self,
        alpha: float | None = None,
        n_bootstraps: int = 1000,
        random_state: Any = 0,
        n_bands: int = 10,
        cv: Any = 5,
        n_jobs: int | None = None,
        refine: bool = False,
    ) -> None:
        super().__init__(n_bands, cv, random_state)
        self.alpha = alpha
        self.n_bootstraps = n_bootstraps
        self.n_jobs = n_jobs
        self.refine = refine

    @property
    def frequency_(self) -> np.ndarray:
        """The share of bootstrap samples in which each band was kept."""
        return self.importance_

    def _importance(self, X: np.ndarray, y: np.ndarray, splits: list[Fold]) -> tuple[np.ndarray, np.ndarray]:
        count = check_scalar(self.n_bootstraps, "n_bootstraps", (int, np.integer), min_val=1)
        if self.alpha is not None and not 0 < self.alpha < np.inf:
            raise ValueError(f"alpha is {self.alpha}. Give a positive number, or None to cross-validate it.")
        samples = check_random_state(self.random_state).randint(len(y), size=(count, len(y)), dtype=np.int32)
        batches = np.split(samples, range(_BATCH, count, _BATCH))

        def fit_batch(samples: np.ndarray) -> tuple[np.ndarray, float]:
            lasso = Lasso(X, y)
            return np.vstack([lasso.path(sample, [self.alpha_]) for sample in samples]), lasso.worst_violation

        self.alpha_ = float(self.alpha or tuned_lasso(X, y, splits).alpha)
        workers = self.n_jobs if self.n_jobs and self.n_jobs > 0 else None
        by_batch, violations = zip(*run_all(fit_batch, batches, workers), strict=True)
        coef = np.vstack(by_batch)
        self.worst_violation_, self._bagged = max(violations), X @ coef.mean(axis=0)
        if self.worst_violation_ > TOLERANCE:
            message = f"A LASSO fit stopped {self.worst_violation_:.1e} short of optimal. Use a larger alpha."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return (coef != 0).mean(axis=0), np.abs(coef).sum(axis=0)

    def _candidates(self, Z: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.refine:
            return self.order_, y
        shortlist = self.order_[: _SHORTLIST * self.n_bands]
        return shortlist[forward_order(Z[:, shortlist], self._bagged)], y.mean() + y.std() * self._bagged
