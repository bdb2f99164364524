"""Texture by the grey-level co-occurrence matrix (Haralick et al. 1973), as scikit-image defines it.

Pixels are first averaged into cells of a stated size on the ground. Both the detail that is seen and the
distance between neighbours are then the same in flights of any finer pixel size.
"""

import math
from typing import NamedTuple

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.pixels import Flat

MEASURES = ("contrast", "homogeneity", "entropy", "correlation")
# More levels would leave the matrix of a small plot nearly empty, and its entropy a count of cells.
LEVELS = 32
# A cell on the edge of a level, or wholly covered, must stay so however its sum rounds.
_ROUNDING = 1e-9
_FAST = {"contract", "nnan"}
GREY, AREA = range(2)  # The two planes of `cell_sums`.


class Grey(NamedTuple):
    """Grey from 0 to 1 is the sum of three stored `bands` times three `weights`, plus a fourth weight."""

    bands: tuple[int, ...]
    weights: tuple[float, ...]


@kernel(fastmath=_FAST)
def pixel_levels(image: Flat, inside: np.ndarray, grey: Grey) -> np.ndarray:
    """The grey level of each `inside` pixel, from 1 to LEVELS, or else 0."""
    levels = np.zeros(inside.shape, np.uint8)
    for row in range(inside.shape[0]):
        for col in range(inside.shape[1]):
            if inside[row, col]:
                levels[row, col] = _level(_grey(image, row, col, grey))
    return levels


@kernel(fastmath=_FAST)
def cell_sums(
    image: Flat, inside: np.ndarray, grey: Grey, start: tuple[int, int], cell: tuple[float, float]
) -> tuple[int, int, np.ndarray]:
    """The grey of the `inside` pixels, summed over cells in proportion to overlap.

    `start` is the row and column of the first pixel from the corner of the cells, and `cell` their height and
    width, all in pixels. Returns the row and column of the first cell, and (2, rows, cols): the sums of GREY
    and of AREA, in units of a whole cell. Those of an image's parts add up to those of the whole.
    """
    rows, cols = inside.shape
    first_row, tops = _edges(start[0], rows, cell[0])
    first_col, lefts = _edges(start[1], cols, cell[1])
    sums = np.empty((2, len(tops) - 1, len(lefts) - 1))
    greys, area = np.zeros(cols + 1), np.zeros(cols + 1)
    for down in range(len(tops) - 1):
        for col in range(cols):
            greys[col] = area[col] = 0.0
        for row in range(int(tops[down]), math.ceil(tops[down + 1])):
            share = (min(tops[down + 1], row + 1) - max(tops[down], row)) / (cell[0] * cell[1])
            for col in range(cols):
                if inside[row, col]:
                    greys[col] += share * _grey(image, row, col, grey)
                    area[col] += share
        _gather(greys, lefts, sums[GREY, down])
        _gather(area, lefts, sums[AREA, down])
    return first_row, first_col, sums


@kernel
def _edges(start: int, count: int, size: float) -> tuple[int, np.ndarray]:
    """Along one axis: the first cell that a window touches, and the cells' edges within that window."""
    first = max(math.floor(start / size), 0)
    edges = np.empty(max(math.ceil((start + count) / size) - first, 0) + 1)
    for rank in range(len(edges)):
        edges[rank] = min(max((first + rank) * size - start, 0), count)
    return first, edges


@kernel(inline="always")
def _grey(image: Flat, row: int, col: int, grey: Grey) -> float:
    pixel, total = row * image.row_step + col * image.col_step, grey.weights[3]
    for band in range(3):
        total += grey.weights[band] * image.memory[np.uint64(pixel + grey.bands[band] * image.band_step)]
    return total


@kernel(inline="always")
def _level(grey: float) -> np.int32:
    return np.int32(min(max(grey * LEVELS + _ROUNDING, 0.0), LEVELS - 1.0)) + np.int32(1)


@kernel(inline="always")
def _gather(columns: np.ndarray, edges: np.ndarray, cells: np.ndarray) -> None:
    """Each cell takes the columns between its edges, and its share of those that they cut."""
    col = np.uint64(edges[0])
    before = columns[col] * (edges[0] - col)
    for cell in range(len(cells)):
        total, end = -before, np.uint64(edges[cell + 1])
        while col < end:
            total += columns[col]
            col += np.uint64(1)
        before = columns[end] * (edges[cell + 1] - end)
        cells[cell] = total + before


@kernel
def cell_levels(sums: np.ndarray) -> np.ndarray:
    """The grey level of each whole cell of `cell_sums`, from 1 to LEVELS, and 0 for the others."""
    _, rows, cols = sums.shape
    levels = np.zeros((rows, cols), np.uint8)
    for row in range(rows):
        for col in range(cols):
            if abs(sums[AREA, row, col] - 1) < 1e3 * _ROUNDING:
                levels[row, col] = _level(sums[GREY, row, col])
    return levels


@kernel
def measures(levels: np.ndarray) -> np.ndarray:
    """The MEASURES of an image of levels, in which 0 is no cell. They are NaN if the cells are too few.

    Each is the mean over the four directions, of a symmetric and normalised matrix of neighbouring cells.
    """
    rows, cols = levels.shape
    width = cols + 1
    padded = np.zeros((rows + 1) * width + 1, np.uint8)
    for row in range(rows):
        line = padded[row * width :]
        for col in range(cols):
            line[col] = levels[row, col]
    pairs = np.zeros((4, LEVELS + 1, LEVELS + 1), np.uint32)
    right, below_left, below, below_right = padded[1:], padded[cols:], padded[width:], padded[width + 1 :]
    for i in range(rows * width):
        here = padded[i]
        if here > 0:
            pairs[0, here, right[i]] += 1
            pairs[1, here, below_left[i]] += 1
            pairs[2, here, below[i]] += 1
            pairs[3, here, below_right[i]] += 1
    means = np.zeros(len(MEASURES))
    for direction in range(4):
        for place, value in enumerate(_of_one_direction(pairs[direction])):
            means[place] += value / 4
    return means


@kernel
def _of_one_direction(pairs: np.ndarray) -> tuple[float, float, float, float]:
    total = 0.0
    for i in range(1, LEVELS + 1):
        for j in range(1, LEVELS + 1):
            total += 2.0 * pairs[i, j]
    if not total:
        return np.nan, np.nan, np.nan, np.nan
    contrast = homogeneity = entropy = mean = square = 0.0
    for i in range(1, LEVELS + 1):
        for j in range(1, i + 1):
            if pairs[i, j] or pairs[j, i]:
                share = (pairs[i, j] + pairs[j, i]) / total
                # Off the diagonal, the entry stands for its mirror image too.
                both = share * (1 + (i != j))
                contrast += both * (i - j) ** 2
                homogeneity += both / (1 + (i - j) ** 2)
                entropy -= both * math.log(share)
                mean += both * (i + j) / 2
                square += both * (i * i + j * j) / 2
    # In a symmetric matrix, contrast = 2 (variance - covariance). One grey alone counts as correlated.
    correlation = 1 - contrast / (2 * (square - mean**2)) if contrast else 1.0
    return contrast, homogeneity, entropy, correlation
