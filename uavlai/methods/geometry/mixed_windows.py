"""Find where a moving window mixes crop with alleys, tracks or bare patches."""

import numpy as np

# Cells are pooled to this side, in m, so that crop rows up to as far apart are evened out.
_ROW_SPACING_M = 1.0
# The standard deviation of cover, as a fraction, from which a window is mixed. In simulated crops, rows 0.7
# to 0.9 m apart give 0.05 and seldom over 0.1. Plots between alleys of 0.5 to 1.5 m give about 0.2.
_MIXED_COVER = 0.12


def mixed_windows(cover: np.ndarray, cell_m: float, side_m: float, density: float) -> np.ndarray:
    """The cells around which cover is uneven within a window of `side_m`. Cells with NaN are left out.

    A steady gradient does not count, since each cell is compared with the mean around it. Nor does the
    binomial noise of a cover that was counted from `density` points per m2.
    """
    pooled = max(1, round(_ROW_SPACING_M / cell_m))
    size = 2 * max(2 * pooled, round(side_m / 2 / cell_m)) + 1
    cover = _box_mean(cover, pooled)
    around = _box_mean(cover, size)
    noise = around * (1 - around) / np.fmax(density * (pooled * cell_m) ** 2, 1)
    return _box_mean((cover - around) ** 2 - noise, size) > _MIXED_COVER**2


def _box_mean(values: np.ndarray, size: int) -> np.ndarray:
    from scipy.ndimage import uniform_filter

    known = np.isfinite(values)
    total, share = (
        uniform_filter(each.astype(float), size, mode="constant")
        for each in (np.where(known, values, 0), known)
    )
    return total / np.where(known, share, np.nan)
