"""Notice a flight that no one shift fits, since it is turned, scaled or bent against the other."""

import numpy as np

from uavlai.methods.alignment.centre import Pairs, centre_with_error, local_centre

# With fewer patches than this, each is cut into quarters. A part must be at least half filled with data.
_FEWEST_PARTS, _LEAST_FILLED = 4, 0.5


def warp(pairs: Pairs, start: np.ndarray, radius: int, least: float) -> float:
    """How many cells the parts of the field lie from their usual shift, near `start`, or else 0.

    It takes two parts that lie off by more than their own error and by more than `least` cells.
    """
    if len(pairs) < _FEWEST_PARTS:
        pairs, start = [part for pair in pairs for part in _quarters(*pair, start)], np.zeros(2, int)
    fullest = max(reference[-1].sum() for _, reference in pairs)
    parts = [part for part in pairs if part[1][-1].sum() >= _LEAST_FILLED * fullest]
    centres = np.array([local_centre([part], start, radius) for part in parts])
    apart = np.linalg.norm(centres - np.median(centres, axis=0), axis=1)
    off = [
        float(distance)
        for part, distance in zip(parts, apart, strict=True)
        if distance > least and distance > centre_with_error([part], start, radius)[1]
    ]
    return max(off) if len(off) > 1 else 0.0


def _quarters(moved: np.ndarray, reference: np.ndarray, shift: np.ndarray) -> Pairs:
    """Of the ground that both show, with the shift taken out."""
    here, there = overlap(reference.shape[1:], shift)
    halves = [np.array_split(side, 2, axis=1) for side in (moved[:, *there], reference[:, *here])]
    quarters = [[part for half in side for part in np.array_split(half, 2, axis=2)] for side in halves]
    return list(zip(*quarters, strict=True))


def overlap(sides: tuple[int, ...], shift: np.ndarray) -> tuple[list[slice], list[slice]]:
    """The rows and columns of a reference and of a picture moved by `shift` that show the same ground."""
    here = [slice(max(-by, 0), side - max(by, 0)) for by, side in zip(shift, sides, strict=True)]
    there = [slice(max(by, 0), side - max(-by, 0)) for by, side in zip(shift, sides, strict=True)]
    return here, there
