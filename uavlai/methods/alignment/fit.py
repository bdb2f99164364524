"""Whether plots lie beside their crop, judged from one flight alone.

A plot that lies on its crop differs most from the field as a whole. One that is off takes in alley and
neighbours, which draw its mean towards that of the field. This finds most misfits of half a metre, and few
of less than 0.3 m.
"""

from collections.abc import Iterable

import numpy as np

_DISTANCES_M = (0.15, 0.3, 0.6)
_DIRECTIONS = 8
# A move must make the plots stand out more by this share, and by this many of its standard errors.
_LEAST_GAIN, _LEAST_ERRORS = 0.02, 3.0
_FEWEST_PLOTS = 3


def lie_beside(patches: Iterable[tuple[np.ndarray, np.ndarray]], cell_m: float) -> bool:
    """Whether moving the plots makes them stand out clearly more from a picture.

    Each patch is an image with NaN for no data, and the number of each cell's plot, or -1.
    """
    turns = np.arange(_DIRECTIONS) * 2 * np.pi / _DIRECTIONS
    moves_m = np.multiply.outer(_DISTANCES_M, np.column_stack([np.sin(turns), np.cos(turns)]))
    moves = np.round(np.vstack([[0, 0], *moves_m]) / cell_m).astype(int)
    contrasts = np.hstack([_contrasts(image, plots, moves) for image, plots in patches])
    if (count := contrasts.shape[1]) < _FEWEST_PLOTS:
        return False
    gains = contrasts[1:] - contrasts[0]
    needed = np.maximum(_LEAST_GAIN * contrasts[0].mean(), _LEAST_ERRORS * gains.std(axis=1) / count**0.5)
    return bool((gains.mean(axis=1) > needed).any())


def _contrasts(image: np.ndarray, plots: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """Moves x plots: the square of each plot's mean height above a plane through the whole patch."""
    known = np.isfinite(image)
    plane = np.column_stack([np.ones(known.sum()), *np.nonzero(known)])
    margin = np.abs(moves).max()
    level = np.full(np.add(image.shape, 2 * margin), np.nan)
    level[np.pad(known, margin)] = image[known] - plane @ np.linalg.lstsq(plane, image[known])[0]
    rows, columns = np.nonzero(plots >= 0)
    values = np.array([level[rows + margin + down, columns + margin + across] for down, across in moves])
    usable = np.isfinite(values).all(axis=0)
    own = np.unique(plots[rows, columns][usable], return_inverse=True)[1]
    return np.array([np.bincount(own, moved[usable]) / np.bincount(own) for moved in values]) ** 2
