"""The variables of an index's formula: the catalogue's band letters, and wavelengths such as R705."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np


class Letter(NamedTuple):
    """The wavelength that a letter stands for, and the range in which a band can play it, in nm."""

    nm: float
    low: float
    high: float


# The ranges are the catalogue's, except that RE1 reaches the one red edge of a drone camera, 715 to 735 nm.
LETTERS = {
    "B": Letter(475, 450, 530),
    "G": Letter(550, 510, 600),
    "R": Letter(670, 620, 690),
    "RE1": Letter(705, 695, 736),
    "RE2": Letter(740, 730, 750),
    "RE3": Letter(783, 765, 795),
    "N": Letter(800, 760, 900),
    "N2": Letter(865, 850, 880),
    "A": Letter(443, 400, 455),
    "G1": Letter(531, 510, 550),
    "Y": Letter(610, 585, 625),
    "WV": Letter(945, 930, 960),
    "S1": Letter(1610, 1550, 1750),
    "S2": Letter(2200, 2080, 2350),
}
THERMAL = "T"
# How far a band may lie from a wavelength that is asked for. On the red edge, 10 nm can add half again.
REACH_NM = 10.0
_WAVELENGTH = re.compile(r"[Rr](\d{3,4}(?:\.\d+)?)")
_KERNEL = re.compile(r"k([NG])([NRGBL])")


def bands_of(variable: str) -> tuple[str, ...]:
    """The bands behind a variable, or none. `lambdaN` is N's wavelength, and `kNR` a kernel of N and R."""
    if pair := _KERNEL.fullmatch(variable):
        return pair[1], pair[2]
    if (letter := variable.removeprefix("lambda")) in LETTERS:
        return (letter,)
    if variable in (THERMAL, "T1", "T2"):
        return (THERMAL,)
    return (variable,) if _WAVELENGTH.fullmatch(variable) else ()


def letter_of(band: str) -> Letter:
    """Where a band letter or a wavelength such as R705 lies."""
    if band in LETTERS:
        return LETTERS[band]
    nm = float(band[1:])
    return Letter(nm, nm - REACH_NM, nm + REACH_NM)


def nearest_bands(bands: Sequence[str], wavelengths_nm: np.ndarray) -> dict[str, int] | None:
    """The position of each; None if one has no band in range, or two letters or wavelengths share one."""
    chosen = {}
    for band in bands:
        nm, low, high = letter_of(band)
        near = np.flatnonzero((wavelengths_nm >= low) & (wavelengths_nm <= high))
        if not near.size:
            return None
        chosen[band] = int(near[np.abs(wavelengths_nm[near] - nm).argmin()])
    letters = [at for band, at in chosen.items() if band in LETTERS]
    numbered = [at for band, at in chosen.items() if band not in LETTERS]
    return chosen if all(len(set(own)) == len(own) for own in (letters, numbered)) else None


def variable_value(variable: str, known: Mapping[str, Any], nm: Mapping[str, float]) -> Any:
    """From the bands and constants that are `known`, and the bands' wavelengths.

    Kernels are Gaussian, with the mean of the two values as their width (Camps-Valls et al. 2021).
    """
    if variable in known:
        return known[variable]
    first, *others = bands_of(variable)
    if others:
        a, b = known[first], known[others[0]]
        with np.errstate(all="ignore"):
            return np.exp(-2 * ((a - b) / (a + b)) ** 2)
    return known[THERMAL] if first == THERMAL else nm[first]
