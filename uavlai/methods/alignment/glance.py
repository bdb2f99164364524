"""A quick test that two pictures lie on each other, which spares most flights the search for a shift."""

import numpy as np

from uavlai.methods.alignment.unlike import UNLIKE_ERROR_M

GLANCE_M = 6.0  # The side of a patch. It holds some row ends and a few hundred plants.
_REACH_M = 2.0  # Rivals are sought so far. Beyond, too little of the patches overlaps.
_LEAST_SCORE = 6.0  # standard deviations by which the peak must stand out. Chance alone gives about 4.
DETAIL_M = 0.09  # Unlike sensors do not agree on anything finer.


def lie_together(one: np.ndarray, other: np.ndarray, cell_m: float) -> bool:
    """Whether two images with NaN for no data clearly match best where they are. False proves nothing."""
    known = np.isfinite(one + other)
    if known.mean() < 0.5:
        return False
    fade = np.outer(*map(np.hanning, known.shape))
    ours, theirs = (
        np.fft.rfft2(np.where(known, image - image[known].mean(), 0) * fade) for image in (one, other)
    )
    # Every size of detail gets the same weight, so that rows, which repeat, do not decide.
    cross = ours * theirs.conj()
    cycles = np.hypot(np.fft.fftfreq(known.shape[0])[:, None], np.fft.rfftfreq(known.shape[1]))
    cross *= np.exp(-2 * (np.pi * cycles * DETAIL_M / cell_m) ** 2) / (abs(cross) + 1e-30)
    reach = max(round(_REACH_M / cell_m), 1)
    lags = np.arange(-reach, reach + 1)
    scores = np.fft.irfft2(cross, known.shape).take(lags, 0, mode="wrap").take(lags, 1, mode="wrap")
    if not scores.max() > _LEAST_SCORE * scores.std():
        return False
    above = (scores - scores.max() / 2).clip(0)
    middle = np.array([above.sum(axis=axis) @ lags for axis in (0, 1)]) / above.sum()
    rivals = above[np.hypot(lags[:, None], lags) > max(4 * DETAIL_M / cell_m, 1.5)]
    return bool(np.hypot(*middle) * cell_m < UNLIKE_ERROR_M and not rivals.any())
