"""Gather pixels or points into the cells of a grid."""

from typing import NamedTuple

import numpy as np

from uavlai.compiled import kernel


class Sums(NamedTuple):
    """Each cell's summed `weights`, and the weighted sums of its `values` as (channels, rows, columns)."""

    weights: np.ndarray
    values: np.ndarray


def grid_sums(rows: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int]) -> Sums:
    """Share samples, (channels, samples), among the four nearest cells. Those are at whole numbers."""
    sums = Sums(np.zeros(shape), np.zeros((len(values), *shape)))
    _spread(rows, columns, np.ones(len(rows)), sums.weights)
    for samples, cells in zip(np.ascontiguousarray(values, float), sums.values, strict=True):
        _spread(rows, columns, samples, cells)
    return sums


@kernel
def _spread(rows: np.ndarray, columns: np.ndarray, samples: np.ndarray, cells: np.ndarray) -> None:
    for i in range(len(rows)):
        if 0 <= rows[i] < cells.shape[0] - 1 and 0 <= columns[i] < cells.shape[1] - 1:
            top, left = int(rows[i]), int(columns[i])
            down, across = rows[i] - top, columns[i] - left
            cells[top, left] += samples[i] * (1 - down) * (1 - across)
            cells[top, left + 1] += samples[i] * (1 - down) * across
            cells[top + 1, left] += samples[i] * down * (1 - across)
            cells[top + 1, left + 1] += samples[i] * down * across
