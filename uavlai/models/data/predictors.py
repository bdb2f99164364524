"""Choose a table's predictors, and find a model's predictors in another table."""

import logging
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from uavlai.columns import STD_PREFIX, band_name
from uavlai.errors import InputError
from uavlai.models.data.arrays import plausible
from uavlai.models.data.layout import Layout, wavelength_of
from uavlai.readers.tables.band_columns import as_fraction, band_columns
from uavlai.readers.tables.cells import numbers
from uavlai.readers.tables.ids import ID_NAMES
from uavlai.readers.tables.names import listed, loose, match_column

log = logging.getLogger(__name__)

PREDICTION_ENDINGS = ("_pred", "_low", "_high")
# How far the nearest band may be from the one a model needs; half a step for coarser grids, up to the most.
_NEAR_NM, _MOST_NM = 5.0, 10.0
_SAME_NM = 0.002
# On no scale is this, or anything below it, a reflectance.
_FILL_VALUE = -999


def choose_predictors(
    table: pd.DataFrame,
    patterns: Sequence[str],
    prefixes: Sequence[str],
    never: Collection[str],
    by_name_only: Collection[str],
    where: str,
) -> list[str]:
    """The columns that `patterns` match or, without any, the sensors' features and the bands.

    Columns in `by_name_only` are taken only if a pattern matches them. A wildcard never takes IDs, quality
    columns or predictions: `*` must not let the answer in.
    """
    names = [name for name in table.columns if name not in never]
    spectral = {prefix: band_columns(names, prefix) for prefix in ("", STD_PREFIX)}
    targets = [name.removesuffix("_pred") for name in names if name.endswith("_pred")]
    made = {"outside_training", "in_training", *(t + end for t in targets for end in PREDICTION_ENDINGS)}
    numeric = {name for name, dtype in table.dtypes.items() if dtype.kind in "fiub"}
    ours = tuple(f"{prefix}_" for prefix in prefixes)
    usual = {name for name in names if name.lower().startswith(ours) and _has_numbers(table[name])}
    usual = (usual | {*spectral[""], *spectral[STD_PREFIX]}) - made - set(by_name_only)
    if not patterns:
        if not usual:
            raise InputError(
                f"{where}: has no columns named by a wavelength or starting with {', '.join(ours)}. "
                "Name the predictors with --features, such as --features 'mean_*'. "
                f"Its columns are {listed(names, 15)}."
            )
        unused = set(names) - usual - made - set(by_name_only)
        decimal = [name for name in names if name in unused and table[name].dtype.kind == "f"]
        if others := [name for name in decimal if not _is_bookkeeping(name)]:
            log.info("%s: %s are not predictors, unless --features names them.", where, listed(others))
        return [name for name in names if name in usual]
    chosen = set()
    for pattern in patterns:
        found = _matching(pattern, names, spectral)
        if found != [match_column(names, pattern)]:
            asked = pattern.lower().startswith("qc") or pattern.endswith(PREDICTION_ENDINGS)
            kept = (name for name in found if name in numeric or _has_numbers(table[name]))
            found = [name for name in kept if asked or not (name in made or _is_bookkeeping(name))]
            if pattern == "*" and usual and (others := [name for name in found if name not in usual]):
                log.warning(
                    "%s: --features '*' also takes %s, which no sensor made. Measured traits among them "
                    "flatter the scores: leave --features out to use the sensors' columns alone.",
                    where,
                    listed(others),
                )
        if not found:
            raise InputError(
                f"{where}: --features '{pattern}' matches no column that can be a predictor. "
                f"Its columns are {listed(names, 15)}."
            )
        chosen.update(found)
    return [name for name in names if name in chosen]


def _is_bookkeeping(name: str) -> bool:
    return name.lower().startswith("qc_") or loose(name) in (*ID_NAMES, "date", "fid")


def _has_numbers(values: pd.Series) -> bool:
    """True too for numbers among which a typing error stands, so that it is reported and not passed over."""
    if values.dtype.kind != "O":
        return values.dtype.kind in "fiub"
    known = values.dropna().head(50).astype(str).str.replace(",", ".")
    return known.empty or pd.to_numeric(known, "coerce").notna().mean() > 0.5


def _matching(pattern: str, names: list[str], spectral: dict[str, dict[str, float]]) -> list[str]:
    """A name, a wildcard pattern, `bands`, or a range of wavelengths such as `400-900` or `std_400-900`."""
    if pattern in names:
        return [pattern]
    prefix = STD_PREFIX if pattern.lower().startswith(STD_PREFIX) else ""
    rest = pattern.lower().removeprefix(prefix)
    ends = [wavelength_of(end.strip()) for end in rest.removesuffix("nm").split("-")]
    if len(ends) == 2 and ends[0] and ends[1]:
        return [name for name, nm in spectral[prefix].items() if ends[0] <= nm <= ends[1]]
    if rest == "bands":
        return list(spectral[prefix])
    found = [name for name in names if fnmatchcase(name.lower(), pattern.lower())]
    return found or list(filter(None, [match_column(names, pattern)]))


def predictor_table(table: pd.DataFrame, names: Iterable[str], where: str) -> pd.DataFrame:
    """These columns as numbers: other features first, then bands and deviations, renamed and as fractions."""
    wanted = dict.fromkeys(names)
    spectral = {
        name: prefix + band_name(nm)
        for prefix in ("", STD_PREFIX)
        for name, nm in band_columns(table.columns, prefix).items()
        if name in wanted
    }
    # A band number or a year must not pass for a wavelength later. `#100` still matches the column `100`.
    renamed = {name: "#" * bool(wavelength_of(name)) + name for name in wanted if name not in spectral}
    renamed |= spectral
    values = np.empty((len(renamed), len(table)))
    for row, name in enumerate(renamed):
        if name in spectral and table[name].dtype.kind in "fiu":
            # Not through `numbers`, which would warn of a row of fill values once for each band.
            band = table[name].to_numpy(float, na_value=np.nan)
            values[row] = plausible(np.where(band > _FILL_VALUE, band, np.nan))
        else:
            values[row] = plausible(numbers(table, name, where))
    first = len(renamed) - len(spectral)
    last = first + sum(not name.startswith(STD_PREFIX) for name in spectral.values())
    # Deviations are on the scale of the means, and only tell it themselves where there are no means.
    divisor = as_fraction(values[first : last if last > first else None].T)[1]
    if divisor != 1:
        log.info("%s: the bands are taken as reflectance times %d.", where, divisor)
        values[first:] /= divisor
    return pd.DataFrame(values.T, columns=list(renamed.values()), copy=False)


def find_predictors(table: pd.DataFrame, predictors: list[str], where: str) -> tuple[np.ndarray, list[str]]:
    """A model's predictors from a table, with notes. Spectra on a slightly different grid are resampled."""
    layout, notes, absent = Layout.of(predictors), [], []
    X = np.empty((len(table), len(predictors)), order="F")
    for column in layout.others:
        name = predictors[column]
        if found := name if name in table else match_column(table.columns, name):
            X[:, column] = plausible(numbers(table, found, where))
        else:
            absent.append(name)
    prefixes = ("", STD_PREFIX) if len(layout.deviations) else ("",) if len(layout.bands) else ()
    bands = [name for prefix in prefixes for name in band_columns(table.columns, prefix)]
    spectra = predictor_table(table, bands, where)
    have = Layout.of(spectra.columns)
    for label, wanted, given in (
        ("bands", layout.bands, have.bands),
        (f"band deviations ({STD_PREFIX}*)", layout.deviations, have.deviations),
    ):
        nm = np.array([wavelength_of(predictors[column]) for column in wanted])
        distance = _resample([spectra[have.names[column]] for column in given], nm, X, wanted)
        if len(lacking := np.flatnonzero(np.isinf(distance))):
            runs = np.split(nm[lacking], np.flatnonzero(np.diff(lacking) > 1) + 1)
            spans = [" to ".join(dict.fromkeys(map(band_name, run[[0, -1]]))) for run in runs]
            absent.append(f"{label} at {listed(spans)} nm")
        elif (moved := distance.max(initial=0)) > _SAME_NM:
            notes.append(f"The {label} were resampled to the model's, up to {moved:.2g} nm away.")
    if absent:
        raise InputError(
            f"{where}: lacks features that the model needs: {listed(absent, 30)}. Use the same "
            "sensors, or train a model on the features that are there (train --features)."
        )
    return X, notes


def _resample(bands: list[pd.Series], nm: np.ndarray, X: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Fill `columns` of X with the spectrum at `nm`, and give each one's distance from the nearest band."""
    # An empty band is bridged if it can be. If not, as when the cube is missing, it is a gap like any other.
    for usable in ([band for band in bands if band.notna().any()], bands):
        lower, upper, shares, distance = _neighbours(np.array([wavelength_of(b.name) for b in usable]), nm)
        if np.isfinite(distance).all():
            for column, below, above, share in zip(columns, lower, upper, shares, strict=True):
                X[:, column] = usable[below].to_numpy() * (1 - share) + usable[above].to_numpy() * share
            break
    return distance


def _neighbours(grid: np.ndarray, nm: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For linear interpolation: the bands of `grid` on both sides of each of `nm`, the upper one's share, and
    the distance to the nearer, which is infinite where that is too far."""
    if not len(grid):
        return nm, nm, nm, np.full(len(nm), np.inf)
    step = float(np.median(np.abs(np.diff(nm)))) if len(nm) > 1 else 0.0
    reach = (max(_NEAR_NM, step / 2) if step <= 2 * _MOST_NM else _NEAR_NM) + _SAME_NM
    upper = np.searchsorted(grid, nm).clip(max=len(grid) - 1)
    lower = (upper - 1).clip(min=0)
    nearest = np.where(np.abs(grid[upper] - nm) < np.abs(grid[lower] - nm), upper, lower)
    distance, gap = np.abs(grid[nearest] - nm), grid[upper] - grid[lower]
    # A line across a wide gap, as between a camera's red and red-edge bands, is worse than the nearest band.
    between = (grid[lower] < nm) & (nm < grid[upper]) & (gap <= 2 * _MOST_NM) & (distance > _SAME_NM)
    share = np.divide(nm - grid[lower], gap, out=np.zeros(len(nm)), where=between)
    lower, upper = np.where(between, [lower, upper], nearest)
    return lower, upper, share, np.where(distance <= reach, distance, np.inf)
