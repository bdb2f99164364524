"""Sums over a box of nodes around each node, which are several times quicker than a grid's bell."""

import numpy as np

from uavlai.compiled import kernel


def sliding_sum(values: np.ndarray, reach: tuple[int, int]) -> np.ndarray:
    """The sum within so many nodes along and across the rows, as float32. The values must be finite."""
    sums = np.empty(values.shape, np.float32)
    _slide(np.ascontiguousarray(values, np.float32), *reach, sums)
    return sums


@kernel
def _slide(values: np.ndarray, along: int, across: int, sums: np.ndarray) -> None:
    rows, columns = values.shape
    line, before = np.zeros(columns), np.zeros(columns + 2 * across + 1)
    for i in range(-along, rows):
        for row, sign in ((i + along, 1.0), (i - along - 1, -1.0)):
            if 0 <= row < rows:
                entering = values[row]
                for j in range(columns):
                    line[j] += sign * entering[j]
        if i >= 0:
            total, padded, ahead, found = 0.0, before[across + 1 :], before[2 * across + 1 :], sums[i]
            for j in range(columns):
                total += line[j]
                padded[j] = total
            padded[columns:] = total
            for j in range(columns):
                found[j] = ahead[j] - before[j]
