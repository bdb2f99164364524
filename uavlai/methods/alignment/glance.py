"""A quick look at how two pictures lie on each other, which spares most flights the search for a shift."""

import numpy as np

from uavlai.methods.alignment.filters import blurring, edge_fade

DETAIL_M = 0.09  # Unlike sensors do not agree on anything finer.
GLANCE_CELLS = 66  # along a patch. That is 6 m or more, with some row ends and a few hundred plants.
_REACH = 22  # Rivals are sought so many cells away. Beyond, too little of the patches overlaps.
_TREND = 3  # cells. Each cell is taken less the mean within about this distance.
_LEAST_FILLED = 0.25  # of a patch, as one at the corner of a mosaic is
_LEAST_SCORE = 6.0  # standard deviations by which the peak must stand out. Chance alone gives about 4.


def glance(one: np.ndarray, other: np.ndarray, cell_m: float) -> np.ndarray | None:
    """Metres along the rows and columns from `other` to `one`, or None if unclear. NaN is no data."""
    if np.isfinite(one + other).mean() < _LEAST_FILLED:
        return None
    shape = one.shape

    def blurred(spectrum: np.ndarray, cells: float) -> np.ndarray:
        return np.fft.irfft2(spectrum * blurring(shape, cells), shape)

    def detail(image: np.ndarray) -> np.ndarray:
        """Its spectrum, without the steps at gaps in the data, which would match wherever they lie."""
        known = np.isfinite(image)
        values = np.where(known, image - image[known].mean(), 0)
        sums, weight = blurred(np.fft.rfft2([values, known]), _TREND)
        fade = edge_fade(weight, known) * np.outer(*map(np.hanning, shape))
        return np.fft.rfft2((values - sums / np.maximum(weight, 1e-6)) * known * fade)

    # Every size of detail gets the same weight, so that rows, which repeat, do not decide.
    cross, lags = detail(one) * detail(other).conj(), np.arange(-_REACH, _REACH + 1)
    scores = blurred(cross / (abs(cross) + 1e-30), DETAIL_M / cell_m)[np.ix_(lags, lags)]
    if not scores.max() > _LEAST_SCORE * scores.std():
        return None
    cells = np.indices(scores.shape).reshape(2, -1).T - _REACH
    above = (scores - scores.max() / 2).clip(0).ravel()
    middle = np.average(cells, 0, above)
    rivals = above[np.hypot(*(cells - middle).T) > max(4 * DETAIL_M / cell_m, 2)]
    return None if rivals.any() else middle * cell_m
