"""Search for the bands that make each vegetation index follow a trait most closely."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from uavlai.methods.vegetation.indices import INDICES, Index, choose_bands
from uavlai.models.data.procedure import NIR_FROM_NM
from uavlai.models.estimators.functions import index_values

# Wider than the ranges for fixed bands, so as to hold every band that the potato study's search found.
SEARCH_RANGES_NM = {
    "green": (500.0, 600.0),
    "red": (600.0, 710.0),
    "red_edge": (690.0, 760.0),
    "nir": (NIR_FROM_NM, 1000.0),
}
_MOST_MISSING = 0.1
_BLOCK_VALUES = 50_000


class BandSearch(TransformerMixin, BaseEstimator):
    """Replace spectra by vegetation indices, each on the bands that give the largest Pearson |r|.

    This is the search of the potato study. Every combination of bands in rising order is tried, within
    green 500-600, red 600-710, red edge 690-760 and near infrared 745-1000 nm. An index without candidates
    is left out. Bands missing from over a tenth of the spectra are not searched; other gaps cost their row.

    Parameters
    ----------
    wavelengths : array
        In nm, one for each column of X.
    nir_from_nm : float, default 745
        Where the near infrared starts. The study starts it at 760, above the fixed bands of MSR and MTCI.

    Attributes
    ----------
    bands_ : dict
        Each index's column positions.
    columns_ : list
        Those positions, one index after another.
    table_ : list of dict
        The searched and the fixed bands in nm, with their r on the training rows.

    Examples
    --------
    >>> import numpy as np, uavlai
    >>> X = np.random.default_rng(0).uniform(0.1, 0.5, (30, 4))
    >>> lai = (X[:, 3] - X[:, 0]) / (X[:, 3] + X[:, 0])
    >>> uavlai.BandSearch([650, 670, 800, 850]).fit(X, lai).table_[0]["searched_nm"]
    {'red': 650.0, 'nir': 850.0}
    """

    def __init__(self, wavelengths: Any, nir_from_nm: float = NIR_FROM_NM) -> None:
        self.wavelengths = wavelengths
        self.nir_from_nm = nir_from_nm

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Search the bands.

        Parameters
        ----------
        X : array of shape (rows, bands)
            Reflectance as a fraction; NaN where it is missing.
        y : array of shape (rows,)
            The measured trait.
        groups : array, optional
            Accepted for the sake of pipelines; the search has no folds.

        Returns
        -------
        self
        """
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_all_finite="allow-nan")
        nm = np.array(self.wavelengths, float)
        if nm.shape != X.shape[1:]:
            raise ValueError(f"There are {nm.size} wavelengths for {X.shape[1]} columns.")
        gaps = np.isnan(X)
        measured = ~gaps.all(axis=1)
        nm[gaps[measured].sum(axis=0) > _MOST_MISSING * measured.sum()] = np.nan
        complete = measured & ~gaps[:, np.isfinite(nm)].any(axis=1)
        self.bands_: dict[str, tuple[int, ...]] = {}
        self.columns_: list[int] = []
        self.table_: list[dict[str, Any]] = []
        if complete.sum() < 3:
            return self
        spectra, trait = np.ascontiguousarray(X[complete].T), y[complete] - y[complete].mean()
        ranges = SEARCH_RANGES_NM | {"nir": (self.nir_from_nm, SEARCH_RANGES_NM["nir"][1])}
        with np.errstate(all="ignore"):
            trait = trait / np.linalg.norm(trait)
            for name, index in INDICES.items():
                best = _search(index, [ranges[role] for role in index.roles], spectra, nm, trait)
                if best is None:
                    continue
                self.bands_[name] = best
                self.columns_ += best
                fixed = choose_bands(index.roles, nm, index.reach_nm)
                row: dict[str, Any] = {"index": name}
                for kind, bands in (("searched", best), ("fixed", list(fixed.values()) if fixed else [])):
                    r = _correlations(index.formula(*spectra[list(bands)]), trait) if bands else np.nan
                    row[f"{kind}_nm"] = dict(zip(index.roles, nm[list(bands)].tolist(), strict=False)) or None
                    row[f"{kind}_r"] = float(r) if np.isfinite(r) else None
                self.table_.append(row)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Compute the indices on the searched bands.

        Parameters
        ----------
        X : array of shape (rows, bands)
            Reflectance as a fraction.

        Returns
        -------
        array of shape (rows, indices)
            NaN where a band is missing or the formula is undefined.
        """
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        return index_values(list(self.bands_), X[:, self.columns_])

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the columns that `transform` gives, such as `search_ndvi`.

        Parameters
        ----------
        input_features : optional
            Not used. scikit-learn passes it.

        Returns
        -------
        array of str
            One name for each index.
        """
        check_is_fitted(self)
        return np.array([f"search_{name}" for name in self.bands_], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags


def _search(
    index: Index, ranges: list[tuple[float, float]], spectra: np.ndarray, nm: np.ndarray, trait: np.ndarray
) -> tuple[int, ...] | None:
    """The best bands for one index. `spectra` is bands by rows; `trait` is centred and of length 1."""
    *leading, last = (np.flatnonzero((nm >= low) & (nm <= high)) for low, high in ranges)
    starts = np.stack(np.meshgrid(*leading, indexing="ij"), axis=-1).reshape(-1, len(leading))
    starts = starts[(np.diff(nm[starts], axis=1) > 0).all(axis=1)]
    if not (len(starts) and len(last)):
        return None
    linear = _is_linear_in_last(index)
    block = max(1, _BLOCK_VALUES // (len(trait) * (1 if linear else len(last))))
    ends, best, strongest = spectra[last], None, 0.0
    for first in range(0, len(starts), block):
        bands = starts[first : first + block]
        if linear:
            r = _linear_correlations(index.formula, spectra[bands.T], ends, trait)
        else:
            r = _correlations(index.formula(*spectra[bands.T][:, :, None], ends), trait)
        strength = np.where(np.isfinite(r) & (nm[last] > nm[bands[:, -1:]]), np.abs(r), 0)
        start, end = np.unravel_index(strength.argmax(), strength.shape)
        if strength[start, end] > strongest:
            best, strongest = (*bands[start].tolist(), int(last[end])), strength[start, end]
    return best


def _pearson(total: np.ndarray, squares: np.ndarray, products: np.ndarray, rows: int) -> np.ndarray:
    """r from an index's sum, sum of squares and product with the trait; NaN for a constant index."""
    spread = squares - total**2 / rows
    return np.where(spread > 1e-10 * squares, products / np.sqrt(spread), np.nan)


def _correlations(values: np.ndarray, trait: np.ndarray) -> np.ndarray:
    return _pearson(values @ np.ones(len(trait)), np.vecdot(values, values), values @ trait, len(trait))


def _is_linear_in_last(index: Index) -> bool:
    others = np.linspace(0.07, 0.19, len(index.roles) - 1)
    low, middle, high = index.formula(*others, np.array([0.3, 0.55, 0.8]))
    return bool(abs(low + high - 2 * middle) < 1e-12)


def _linear_correlations(
    formula: Callable[..., np.ndarray], leading: np.ndarray, ends: np.ndarray, trait: np.ndarray
) -> np.ndarray:
    """For an index a + b N, the sums over rows for every band N are matrix products, with no index formed."""
    a = formula(*leading, 0.0)
    b = formula(*leading, 1.0) - a
    total = a.sum(axis=1)[:, None] + b @ ends.T
    squares = np.vecdot(a, a)[:, None] + (2 * a * b) @ ends.T + b**2 @ (ends**2).T
    products = (a @ trait)[:, None] + b @ (ends * trait).T
    return _pearson(total, squares, products, len(trait))
