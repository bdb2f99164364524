"""Find where a moving window mixes crop with alleys, tracks or bare patches."""

import numpy as np

# Cells are pooled to this side, in m, so that crop rows up to as far apart are evened out.
_ROW_SPACING_M = 1.0
# The standard deviation of cover, as a fraction, from which a window is mixed. In simulated crops, rows 0.7
# to 0.9 m apart give 0.05 and seldom over 0.1. Plots between alleys of 0.5 to 1.5 m give about 0.2.
_MIXED_COVER = 0.12
# Clumps of leaves make cover as uneven, but even out along a line. Alleys do not. Lines run this many pooled
# cells each way, in so many directions that one stays within half a cell of any alley.
_LINE_REACH, _DIRECTIONS = 8, 24
# The share of the variance that the best direction keeps. Simulated clumps give under 0.15, and alleys
# over 0.2 at any angle.
_ALONG_LINES = 0.17
# A pooled cell whose cover is this far from that around it, as a fraction, is a bare patch or a lone plant.
_PATCH = 0.45


def mixed_windows(cover: np.ndarray, cell_m: float, side_m: float, density: float) -> np.ndarray:
    """The cells around which cover is uneven within a window of `side_m`. Cells with NaN are left out.

    A steady gradient does not count, since each cell is compared with the mean around it. Nor does the
    binomial noise of a cover that was counted from `density` points per m2, nor a canopy that is
    evenly clumped.
    """
    from scipy.ndimage import maximum_filter

    pooled = max(1, round(_ROW_SPACING_M / cell_m))
    size = 2 * max(2 * pooled, round(side_m / 2 / cell_m)) + 1
    cover = _box_mean(cover, pooled)
    around = _box_mean(cover, size)
    noise = around * (1 - around) / np.fmax(density * (pooled * cell_m) ** 2, 1)
    departure = cover - around
    uneven = _box_mean(departure**2 - noise, size) > _MIXED_COVER**2
    if not uneven.any():
        return uneven
    wide = 2 * size + 1
    striped = _variance_of_lines(departure, pooled, wide) > _ALONG_LINES * _box_mean(departure**2, wide)
    return uneven & (striped | maximum_filter(np.abs(departure) > _PATCH, size))


def _variance_of_lines(departure: np.ndarray, step: int, size: int) -> np.ndarray:
    """The mean square within `size` cells that is left of means along lines, in the direction with most."""
    from scipy.ndimage import correlate

    reach, known, most = _LINE_REACH * step, np.isfinite(departure), np.zeros(departure.shape)
    layers, along = (np.where(known, departure, 0), known.astype(float)), np.arange(-reach, reach + 1, step)
    for angle in np.linspace(0, np.pi, _DIRECTIONS, endpoint=False):
        line = np.zeros((2 * reach + 1,) * 2)
        line[*(reach + np.round(np.outer([np.sin(angle), np.cos(angle)], along)).astype(int))] = 1
        total, count = (correlate(each, line, mode="constant") for each in layers)
        most = np.fmax(most, _box_mean((total / np.where(known, count, np.nan)) ** 2, size))
    return most


def _box_mean(values: np.ndarray, size: int) -> np.ndarray:
    from scipy.ndimage import uniform_filter

    known = np.isfinite(values)
    total, share = (
        uniform_filter(each.astype(float), size, mode="constant")
        for each in (np.where(known, values, 0), known)
    )
    return total / np.where(known, share, np.nan)
