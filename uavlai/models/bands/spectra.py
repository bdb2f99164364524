"""Cut a dataset down to complete, distinct spectra, and say what was left out."""

from dataclasses import replace

import numpy as np
import pandas as pd

from uavlai.columns import STD_PREFIX
from uavlai.errors import InputError
from uavlai.models.bands.cameras import WIDEST_GAP_NM
from uavlai.models.data.arrays import standardise
from uavlai.models.data.dataset import Dataset
from uavlai.models.data.gaps import GapFiller
from uavlai.models.selection.selectors import distinct_bands

FEWEST_ROWS, MOST_BANDS = 15, 5_000
_MOST_MISSING = 0.2


def usable_spectra(data: Dataset, deviations: bool, where: str) -> Dataset:
    """The bands, then their `deviations` if wanted, without gaps.

    Nothing here sees the trait. New notes are added to the dataset's own.
    """
    X = data.X.iloc[:, data.layout.bands]
    if not 2 <= X.shape[1] <= MOST_BANDS:
        raise InputError(
            f"{where}: gives {X.shape[1]:,} bands, and band selection takes from 2 to {MOST_BANDS:,}. "
            "Set the range of wavelengths with --features, such as --features 400-1000."
        )
    patchy = X.dropna(how="all").isna().mean() > _MOST_MISSING
    if (~patchy).sum() < 2:
        raise InputError(
            f"{where}: the rows do not share their wavelengths, as when two instruments' grids are mixed. "
            "Resample them to one grid, as `uavlai spectra` does, or analyse each instrument on its own."
        )
    if patchy.any():
        data.warn(f"Left out bands that over a fifth of the rows lack: {_listed(X.columns[patchy])}.")
    X = X.loc[:, ~patchy]
    measured = (X.isna().mean(axis=1) <= 0.5).to_numpy()
    if lost := int((~measured).sum()):
        data.warn(f"Left out {lost} row{'s' * (lost > 1)} lacking most of the spectrum, or on another grid.")
    data, X = data.take(measured), X[measured].reset_index(drop=True)
    if len(X) < FEWEST_ROWS:
        raise InputError(
            f"{where}: only {len(X)} rows have both a spectrum and {data.target}. Choosing bands and "
            f"validating them takes at least {FEWEST_ROWS}, and better a hundred."
        )
    if X.isna().any(axis=None):
        X = _filled(X)

    standardised = standardise(X.to_numpy())[0]
    constant, distinct = ~standardised.any(axis=0), np.isin(range(X.shape[1]), distinct_bands(standardised))
    for kind, bands in (("constant bands", constant), ("copies of other bands", ~constant & ~distinct)):
        if bands.any():
            data.warn(f"Left out {kind}: {_listed(X.columns[bands])}.")
    X = X.loc[:, distinct]
    if X.shape[1] < 2:
        raise InputError(f"{where}: the bands are constant or copies of one band. Check the spectra.")
    if deviations:
        spread = data.X.filter([STD_PREFIX + name for name in X])
        X = X.join(spread.loc[:, spread.isna().mean() <= _MOST_MISSING])
        X = pd.DataFrame(GapFiller.fit(X.to_numpy()).fill(X.to_numpy()), columns=X.columns)
    return replace(data, X=X)


def _filled(spectra: pd.DataFrame) -> pd.DataFrame:
    """Straight lines across short gaps, which keep a spectrum's fine shape; a factor model for the rest."""
    nm, values = spectra.columns.astype(float).to_numpy(), spectra.to_numpy(copy=True)
    for row in values:
        known = ~np.isnan(row)
        width = np.diff(nm[known], prepend=-np.inf, append=np.inf)[np.cumsum(known)]
        short = ~known & (width <= WIDEST_GAP_NM)
        row[short] = np.interp(nm[short], nm[known], row[known])
    return pd.DataFrame(GapFiller.fit(values).fill(values), columns=spectra.columns)


def _listed(bands: pd.Index) -> str:
    if len(bands) > 8:
        return f"{len(bands)} from {bands[0]} to {bands[-1]} nm"
    return f"{', '.join(bands)} nm"
