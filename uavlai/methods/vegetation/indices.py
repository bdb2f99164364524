"""Vegetation indices of reflectance spectra. A new index is one function and one row of a table."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

# Where a band can play each role. The ranges do not overlap, so no band plays two.
RANGES_NM = {
    "blue": (440.0, 510.0),
    "green": (520.0, 590.0),
    "red": (620.0, 690.0),
    "red_edge": (695.0, 742.0),
    "nir": (745.0, 1000.0),
}
_REACH_NM = 100.0
# Short of this, a band is still on the red edge's shoulder and cannot stand in for one on the plateau.
_PLATEAU_NM = 760.0


def ndvi(red: np.ndarray, nir: np.ndarray) -> np.ndarray:
    """(N - R) / (N + R). Rouse et al. 1974."""
    return (nir - red) / (nir + red)


def evi2(red: np.ndarray, nir: np.ndarray) -> np.ndarray:
    """2.5 (N - R) / (N + 2.4 R + 1), with reflectance as a fraction. Jiang et al. 2008."""
    return 2.5 * (nir - red) / (nir + 2.4 * red + 1)


def ci_rededge(red_edge: np.ndarray, nir: np.ndarray) -> np.ndarray:
    """N / E - 1. Gitelson et al. 2003."""
    return nir / red_edge - 1


def ci_green(green: np.ndarray, nir: np.ndarray) -> np.ndarray:
    """N / G - 1. Gitelson et al. 2003."""
    return nir / green - 1


def msr_rededge(red_edge: np.ndarray, nir: np.ndarray) -> np.ndarray:
    """(N / E - 1) / sqrt(N / E + 1). Wu et al. 2008."""
    return (nir / red_edge - 1) / np.sqrt(nir / red_edge + 1)


def mtci(red: np.ndarray, red_edge: np.ndarray, nir: np.ndarray) -> np.ndarray:
    """(N - E) / (E - R). Dash and Curran 2004."""
    return (nir - red_edge) / (red_edge - red)


def ndre(red_edge: np.ndarray, nir: np.ndarray) -> np.ndarray:
    """(N - E) / (N + E). Barnes et al. 2000."""
    return ndvi(red_edge, nir)


def gndvi(green: np.ndarray, nir: np.ndarray) -> np.ndarray:
    """(N - G) / (N + G). Gitelson et al. 1996."""
    return ndvi(green, nir)


def osavi(red: np.ndarray, nir: np.ndarray) -> np.ndarray:
    """(N - R) / (N + R + 0.16), with reflectance as a fraction. Rondeaux et al. 1996."""
    return (nir - red) / (nir + red + 0.16)


class Index(NamedTuple):
    """`roles` gives the wavelength in nm of each argument of `formula`, in order.

    A role takes the nearest band within its range and within `reach_nm`. An index of the red edge's shape
    means something else on other bands, so its reach is short. The report cites its `source`.
    """

    label: str
    source: str
    formula: Callable[..., np.ndarray]
    roles: Mapping[str, float]
    reach_nm: float = _REACH_NM


# The paper's indices, whose bands the band search also chooses.
INDICES = {
    "ndvi": Index("NDVI", "Rouse et al. 1974", ndvi, {"red": 670, "nir": 800}),
    "evi2": Index("EVI2", "Jiang et al. 2008", evi2, {"red": 670, "nir": 800}),
    "ci_rededge": Index(
        "Red-edge chlorophyll index", "Gitelson et al. 2003", ci_rededge, {"red_edge": 710, "nir": 800}
    ),
    "ci_green": Index(
        "Green chlorophyll index", "Gitelson et al. 2003", ci_green, {"green": 550, "nir": 800}
    ),
    "msr_rededge": Index(
        "Red-edge modified simple ratio", "Wu et al. 2008", msr_rededge, {"red_edge": 705, "nir": 750}, 15
    ),
    "mtci": Index(
        "MERIS terrestrial chlorophyll index",
        "Dash and Curran 2004",
        mtci,
        {"red": 681, "red_edge": 708, "nir": 753},
        15,
    ),
}
# Every index that a cube gives unasked.
DEFAULT_INDICES = INDICES | {
    "ndre": Index("NDRE", "Barnes et al. 2000", ndre, {"red_edge": 720, "nir": 790}),
    "gndvi": Index("Green NDVI", "Gitelson et al. 1996", gndvi, {"green": 550, "nir": 800}),
    "osavi": Index("OSAVI", "Rondeaux et al. 1996", osavi, {"red": 670, "nir": 800}),
}


def choose_bands(
    roles: Mapping[str, float], wavelengths_nm: ArrayLike, reach_nm: float = _REACH_NM
) -> dict[str, int] | None:
    """The position of the nearest band for each role, or None if a role has no band near it."""
    wavelengths = np.asarray(wavelengths_nm, float)
    chosen = {}
    for role, wanted in roles.items():
        low, high = RANGES_NM[role]
        low = _PLATEAU_NM if wanted >= _PLATEAU_NM else low
        distance = np.abs(wavelengths - wanted)
        near = np.flatnonzero((wavelengths >= low) & (wavelengths <= high) & (distance <= reach_nm))
        if not near.size:
            return None
        chosen[role] = int(near[distance[near].argmin()])
    return chosen


def index_values(index: Index, spectra: ArrayLike, wavelengths_nm: ArrayLike) -> np.ndarray:
    """The index of each spectrum (bands on the last axis). NaN where it is undefined or lacks a band.

    >>> index_values(INDICES["ndvi"], [[0.1, 0.4]], [668, 842]).round(2)
    array([0.6])
    """
    reflectance = np.asarray(spectra, float)
    bands = choose_bands(index.roles, wavelengths_nm, index.reach_nm)
    if bands is None:
        return np.full(reflectance.shape[:-1], np.nan)
    with np.errstate(all="ignore"):
        values = index.formula(**{role: reflectance[..., band] for role, band in bands.items()})
    return np.where(np.isfinite(values), values, np.nan)
