"""The model matrix of a trial: dense columns for trends, and sparse ones for factors."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

FIXED = -1
# A column is aliased when earlier ones leave less than this share of its sum of squares.
_ALIASED = 1e-9


class Term(NamedTuple):
    """Columns with a row per plot. The effects of a random term are independent and share one variance.

    That of a `signed` term may be negative, as it may in the analysis of variance.
    """

    name: str
    columns: Any
    random: bool = True
    signed: bool = False


class ModelMatrix:
    """The terms side by side, the dense ones first.

    `terms` names each column's term, and `component` gives its index among `random`, or FIXED.
    """

    def __init__(self, terms: Sequence[Term]) -> None:
        dense = [term for term in terms if not sparse.issparse(term.columns)]
        factors = [term for term in terms if sparse.issparse(term.columns)]
        plots = terms[0].columns.shape[0]
        self._dense = np.hstack([np.empty((plots, 0)), *(term.columns for term in dense)])
        self._sparse = sparse.hstack([sparse.csr_array((plots, 0)), *(t.columns for t in factors)], "csr")
        ordered = dense + factors
        widths = [term.columns.shape[1] for term in ordered]
        random = np.array([term.random for term in ordered])
        self.random = [term.name for term in ordered if term.random]
        self.signed = np.array([term.signed for term in ordered])[random]
        self.terms = np.repeat([term.name for term in ordered], widths)
        self.component = np.repeat(np.where(random, random.cumsum() - 1, FIXED), widths)

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        """W b."""
        split = self._dense.shape[1]
        return self._dense @ coefficients[:split] + self._sparse @ coefficients[split:]

    def cross(self, values: Any) -> np.ndarray:
        """v'W, for dense or sparse columns v."""
        factors = values.T @ self._sparse
        return np.hstack([values.T @ self._dense, factors.toarray() if sparse.issparse(factors) else factors])

    def gram(self) -> np.ndarray:
        """W'W."""
        below = self.cross(self._sparse)
        return np.block([[self._dense.T @ self._dense, below[:, : self._dense.shape[1]].T], [below]])


def renumbered(*factors: np.ndarray) -> np.ndarray:
    """Codes 0, 1, ... for the combinations of levels that occur, in sorted order."""
    codes = np.zeros(len(factors[0]), int)
    for factor in factors:
        codes = np.unique(codes * (factor.max() + 1) + factor, return_inverse=True)[1]
    return codes


def level_count(*factors: np.ndarray) -> int:
    """How many combinations of levels occur."""
    return int(renumbered(*factors).max()) + 1


def is_nested(inner: np.ndarray, outer: np.ndarray) -> bool:
    """Whether each level of `inner` lies within one level of `outer`."""
    return level_count(inner, outer) == level_count(inner)


def indicators(codes: np.ndarray) -> sparse.csr_array:
    """A column of ones and zeros for each level that occurs."""
    return sparse.csr_array((np.ones(len(codes)), renumbered(codes), np.arange(len(codes) + 1)))


def contrasts(codes: np.ndarray) -> np.ndarray:
    """Columns for a fixed factor that leave the intercept as the plain mean of its levels."""
    levels = indicators(codes).toarray()
    return levels[:, 1:] - 1 / levels.shape[1]


def independent(gram: np.ndarray, squares: np.ndarray | None = None) -> np.ndarray:
    """Which columns the earlier ones do not explain, from their cross-products.

    `squares` are the columns' sums of squares, if something was already removed from `gram`.
    """
    least = _ALIASED * (gram.diagonal() if squares is None else squares)
    factor, kept = np.zeros_like(gram), np.zeros(len(gram), bool)
    for column in range(len(gram)):
        left = gram[column:, column] - factor[column:, :column] @ factor[column, :column]
        if left[0] > least[column]:
            factor[column:, column], kept[column] = left / np.sqrt(left[0]), True
    return kept
