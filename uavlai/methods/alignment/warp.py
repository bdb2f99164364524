"""Notice a flight that no one shift fits, since it is turned, scaled or bent against the other."""

from itertools import product

import numpy as np

from uavlai.methods.alignment.centre import centre_with_error, local_centre
from uavlai.methods.alignment.texture import Pairs, Texture, overlap

# With fewer patches than this, each is cut into quarters. A part must be at least half filled with data.
_FEWEST_PARTS, _LEAST_FILLED = 4, 0.5
# A part may hold only one end of the plots, so that growth moves it by more than its usual error.
_LEAST_ERRORS = 1.5


def warp(pairs: Pairs, start: np.ndarray, radius: int, least: float) -> float:
    """How many cells the parts of the field lie from their usual shift, near `start`, or else 0.

    It takes two parts that lie off by clearly more than their own error, and by more than `least` cells.
    """
    if len(pairs) < _FEWEST_PARTS:
        pairs, start = [part for pair in pairs for part in _quarters(*pair, start)], np.zeros(2, int)
    filled = [np.minimum(a.weight, b.weight).sum() for a, b in pairs]
    parts = [pair for pair, own in zip(pairs, filled, strict=True) if own >= _LEAST_FILLED * max(filled)]
    centres = np.array([local_centre([part], start, radius) for part in parts])
    apart = np.linalg.norm(centres - np.median(centres, axis=0), axis=1)
    off = [
        float(distance)
        for part, distance in zip(parts, apart, strict=True)
        if distance > least and distance > _LEAST_ERRORS * centre_with_error([part], start, radius)[1]
    ]
    return max(off) if len(off) > 1 else 0.0


def _quarters(moved: Texture, reference: Texture, shift: np.ndarray) -> Pairs:
    """Of the ground that both show, with the shift taken out."""
    here, there = overlap(reference.weight.shape, shift)
    moved, reference = moved.part(*there), reference.part(*here)
    halves = [(slice((side + 1) // 2), slice((side + 1) // 2, side)) for side in moved.weight.shape]
    return [(moved.part(*quarter), reference.part(*quarter)) for quarter in product(*halves)]
