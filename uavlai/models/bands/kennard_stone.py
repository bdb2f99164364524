"""Kennard and Stone's (1969) split: training rows that cover the spectra evenly."""

import numpy as np
import pandas as pd

from uavlai.models.data.folds import Fold

_BLOCK = 512


def kennard_stone(X: np.ndarray, groups: np.ndarray | None = None) -> Fold:
    """Training rows, in the order chosen, and validation rows.

    The two most distant rows come first, then always the row farthest from all chosen so far, until two
    thirds of the rows are taken. With `groups`, whole groups are chosen, by their mean spectra. At least
    one row or group is left for validation.
    """
    codes = np.arange(len(X)) if groups is None else np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(codes)
    points = pd.DataFrame(X - X.mean(axis=0)).groupby(codes).mean().to_numpy()
    squares = np.vecdot(points, points)

    def distances(rows: int | slice) -> np.ndarray:
        return squares[rows, None] + squares - 2 * points[rows] @ points.T

    reach = np.hstack([distances(slice(i, i + _BLOCK)).max(axis=1) for i in range(0, len(points), _BLOCK)])
    # The two most distant rows tie, apart from rounding. The first of them is taken.
    chosen = [int(np.argmax(reach >= reach.max() * (1 - 1e-12)))]
    nearest, taken = np.full(len(points), np.inf), sizes[chosen[0]]
    while len(chosen) < len(points) - 1:
        nearest = np.minimum(nearest, distances(chosen[-1]))
        nearest[chosen[-1]] = -np.inf
        farthest = int(nearest.argmax())
        if taken >= len(X) / 2 and taken + sizes[farthest] / 2 > 2 / 3 * len(X):
            break
        chosen.append(farthest)
        taken += sizes[farthest]
    turn = np.full(len(points), len(points))
    turn[chosen] = np.arange(len(chosen))
    rows = np.argsort(turn[codes], kind="stable")
    return rows[:taken], rows[taken:]
