"""Match bare soil's heights with its mosaic, which shows the same clods and ridges by their shading.

A mound is bright on the side of the sun and dark on the other. So heights and brightness correlate in a
positive and a negative lobe, with the shift between them. The sun's direction is not known, and the lobes are
found by the summed power of the correlation and of its two slopes.
"""

import math

import numpy as np
from scipy import fft

from uavlai.methods.alignment.fit import NOTABLE_SHIFT_M, UNLIKE_ERROR_M
from uavlai.methods.alignment.shift import Match
from uavlai.methods.alignment.texture import around_zero, texture

_REACH_M = 3.0  # Farther off, too little of the patches overlaps.
_LOBES_M = 0.6  # Both lie so near to the greatest power.
_LEAST_LEAD = 3.0  # So many times the power of any other place. Real potato ridges gave 9, and chance 1.2.
_MOST_LOPSIDED = 2.5  # A lobe so many times the other is a cast shadow or a crop, and no shading.


def match_shading(moved: np.ndarray, reference: np.ndarray, cell_m: float) -> Match:
    """Heights and brightness, either first, as patches x rows x columns in order along the field."""
    reach = round(_REACH_M / cell_m)
    size = [fft.next_fast_len(side + reach, real=True) for side in moved.shape[1:]]
    down, across = np.meshgrid(fft.fftfreq(size[0]), fft.rfftfreq(size[1]), indexing="ij")
    filters = np.array([np.hypot(down, across), 1j * down, 1j * across]) / (np.hypot(down, across) + 1e-9)

    def spectrum(image: np.ndarray) -> np.ndarray:
        return fft.rfft2(texture(image[None], cell_m).channels[0], size)

    def place(parts: list[np.ndarray]) -> np.ndarray | None:
        return _between_lobes(around_zero(sum(parts) * filters, size, reach), cell_m) if parts else None

    pairs = [
        (one, other) for one, other in zip(moved, reference, strict=True) if np.isfinite(one + other).any()
    ]
    crossed = [spectrum(one) * spectrum(other).conj() for one, other in pairs]
    if (shift := place(crossed)) is None:
        return Match()
    first, second = place(crossed[: len(pairs) // 2]), place(crossed[len(pairs) // 2 :])
    warp_m = 0.0 if first is None or second is None else math.dist(first, second) / 2
    return Match(shift[0], shift[1], 1.0, UNLIKE_ERROR_M, warp_m * (warp_m >= NOTABLE_SHIFT_M))


def _between_lobes(scores: np.ndarray, cell_m: float) -> np.ndarray | None:
    """Metres from the middle, given the correlation and its slopes. None without one clear pair."""
    places_m = cell_m * (np.indices(scores.shape[1:]).reshape(2, -1).T - len(scores[0]) // 2)
    scores = scores.reshape(3, -1)
    power = (scores**2 / ((scores**2).mean(axis=1, keepdims=True) + 1e-30)).sum(axis=0)
    near = np.hypot(*(places_m - places_m[power.argmax()]).T) <= _LOBES_M
    lobes = np.outer([1, -1], scores[0] * near)
    tops = lobes.max(axis=1)
    if not (power.max() > _LEAST_LEAD * power[~near].max() and tops.max() < _MOST_LOPSIDED * tops.min()):
        return None
    return np.mean([np.average(places_m, 0, (lobe - lobe.max() / 2).clip(0)) for lobe in lobes], axis=0)
