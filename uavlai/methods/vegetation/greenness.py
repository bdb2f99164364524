"""Greenness as the published recipe and Otsu's method threshold it: G - (3 R + B) / 4 on the 0-255 scale.

It is 0 for any grey, negative for brown soil, and 15 to 60 for sunlit leaves.
"""

import numpy as np

# Greenness is against this much red and the rest blue, which follows CIELAB's green-red
# axis: straw and sand stay near grey on it, and yellow-green leaves do not.
RED_WEIGHT = 0.75
_STEPS = 4  # Histogram bins to a unit of greenness, which holds 8-bit colours exactly.
LEVELS = np.arange(-255 * _STEPS, 255 * _STEPS + 1) / _STEPS


def greenness(colours: np.ndarray) -> np.ndarray:
    """Of red, green and blue along the last axis, rounded to one of LEVELS."""
    weights = _STEPS * np.array([-RED_WEIGHT, 1, RED_WEIGHT - 1], np.float32)
    return np.rint(colours.clip(0, 255) @ weights) / _STEPS


def histogram(colours: np.ndarray) -> np.ndarray:
    """The number of (pixels, 3) colours at each of LEVELS."""
    return np.bincount(((greenness(colours) - LEVELS[0]) * _STEPS).astype(np.intp), minlength=len(LEVELS))
