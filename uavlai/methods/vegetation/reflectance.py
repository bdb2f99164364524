"""Field spectra: reflectance from counts, detector joins, smoothing and resampling."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

SMOOTHING_ORDER = 3


def ratio(target: np.ndarray, white: np.ndarray) -> np.ndarray:
    """Target over white reference; NaN where the reference saw no light."""
    return np.divide(target, white, out=np.full(len(target), np.nan), where=white > 0)


def dark_level(exposure: float, exposures: Sequence[float], darks: Sequence[np.ndarray]) -> np.ndarray:
    """Dark counts at an integration time, from the line (offset plus dark current) through other times."""
    current, offset = np.polyfit(exposures, np.nan_to_num(darks), 1)
    return offset + current * exposure


def without_overlaps(nm: np.ndarray) -> tuple[np.ndarray, tuple[float, ...]]:
    """Which bands to keep where detectors overlap, and the wavelengths at which the next one takes over.

    Each detector is worst at its edge, so the cut is in the middle of the overlap.
    """
    steps_back = np.diff(nm) <= 0
    cuts = (nm[:-1][steps_back] + nm[1:][steps_back]) / 2
    detector = np.concatenate([[0], np.cumsum(steps_back)])
    edges = np.concatenate([[-np.inf], cuts, [np.inf]])
    return (nm > edges[detector]) & (nm <= edges[detector + 1]), tuple(cuts)


def level_detectors(nm: np.ndarray, values: np.ndarray, splices_nm: Sequence[float]) -> np.ndarray:
    """Scale the outer detectors so that they meet the middle one without a step."""
    levelled = values.copy()
    for number, join in enumerate(np.searchsorted(nm, splices_nm, side="right")):
        sides = (slice(max(join - 5, 0), join), slice(join, join + 5))
        if all(np.isfinite(values[side]).sum() == 5 for side in sides):
            below, above = (np.polyfit(nm[side] - splices_nm[number], values[side], 1)[1] for side in sides)
            # In a water band both sides are noise, and their ratio would spoil a whole detector.
            if min(below, above) > 0.02:
                outer = slice(None, join) if number == 0 else slice(join, None)
                levelled[outer] *= above / below if number == 0 else below / above
    return levelled


def smooth(nm: np.ndarray, values: np.ndarray, window: int, splices_nm: Sequence[float] = ()) -> np.ndarray:
    """Savitzky and Golay's (1964) cubic filter, never across a gap or a detector join.

    Stretches shorter than the window become NaN.
    """
    powers = np.vander(np.linspace(-1, 1, window), SMOOTHING_ORDER + 1)
    fitted = powers @ np.linalg.pinv(powers)  # row i gives the cubic's value at place i of the window
    half = window // 2
    known = np.isfinite(values)
    breaks = {0, len(nm), *np.flatnonzero(np.diff(known)) + 1, *np.searchsorted(nm, splices_nm, side="right")}
    smoothed = np.full(len(nm), np.nan)
    for start, stop in pairwise(sorted(breaks)):
        if stop - start >= window and known[start]:
            part = values[start:stop]
            inner = np.correlate(part, fitted[half])
            smoothed[start:stop] = np.r_[
                fitted[:half] @ part[:window], inner, fitted[-half:] @ part[-window:]
            ]
    return smoothed


def resample(nm: np.ndarray, values: np.ndarray, centres_nm: np.ndarray, step_nm: float) -> np.ndarray:
    """Values at the centres: the mean over each step where the bands are finer, else linear interpolation."""
    at_centres = np.interp(centres_nm, nm, values)
    if np.median(np.diff(nm)) > 0.75 * step_nm:
        return at_centres
    # The end bands are narrowed evenly, so that they stay centred.
    reach = np.clip(np.minimum(centres_nm - nm[0], nm[-1] - centres_nm), 0, step_nm / 2)
    parts = max(8, int(4 * step_nm))
    offsets = (np.arange(parts) + 0.5) * 2 / parts - 1
    return np.interp(centres_nm[:, None] + reach[:, None] * offsets, nm, values).mean(axis=1)


def round_bands(nm: np.ndarray, values: np.ndarray, centres_nm: np.ndarray, step_nm: float) -> np.ndarray:
    """The mean of the bands whose wavelength rounds to each centre; interpolated where there is none."""
    place = np.floor((nm - centres_nm[0]) / step_nm + 0.5).astype(int)
    inside = (place >= 0) & (place < len(centres_nm))
    counts = np.bincount(place[inside], minlength=len(centres_nm))
    sums = np.bincount(place[inside], values[inside], len(centres_nm))
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.interp(centres_nm, nm, values))
