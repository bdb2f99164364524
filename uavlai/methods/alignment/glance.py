"""A quick look at how two pictures lie on each other, which spares most flights the search for a shift."""

import numpy as np

GLANCE_CELLS = 66  # along a patch. That is 6 m or more, with some row ends and a few hundred plants.
_REACH = 22  # Rivals are sought so many cells away. Beyond, too little of the patches overlaps.
_LEAST_SCORE = 6.0  # standard deviations by which the peak must stand out. Chance alone gives about 4.
_LEAST_FILLED = 0.25  # of a patch, as one at the corner of a mosaic is
DETAIL_M = 0.09  # Unlike sensors do not agree on anything finer.


def glance(one: np.ndarray, other: np.ndarray, cell_m: float) -> np.ndarray | None:
    """Metres along the rows and columns from `other` to `one`, or None if unclear. NaN is no data."""
    known = np.isfinite(one + other)
    if known.mean() < _LEAST_FILLED:
        return None
    fade = np.outer(*map(np.hanning, known.shape))
    ours, theirs = (
        np.fft.rfft2(np.where(known, image - image[known].mean(), 0) * fade) for image in (one, other)
    )
    # Every size of detail gets the same weight, so that rows, which repeat, do not decide.
    cross = ours * theirs.conj()
    cycles = np.hypot(np.fft.fftfreq(known.shape[0])[:, None], np.fft.rfftfreq(known.shape[1]))
    cross *= np.exp(-2 * (np.pi * cycles * DETAIL_M / cell_m) ** 2) / (abs(cross) + 1e-30)
    lags = np.arange(-_REACH, _REACH + 1)
    scores = np.fft.irfft2(cross, known.shape).take(lags, 0, mode="wrap").take(lags, 1, mode="wrap")
    if not scores.max() > _LEAST_SCORE * scores.std():
        return None
    cells = np.indices(scores.shape).reshape(2, -1).T - _REACH
    above = (scores - scores.max() / 2).clip(0).ravel()
    middle = np.average(cells, 0, above)
    rivals = above[np.hypot(*(cells - middle).T) > max(4 * DETAIL_M / cell_m, 2)]
    return None if rivals.any() else middle * cell_m
