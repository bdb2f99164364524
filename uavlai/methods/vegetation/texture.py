"""Texture by the grey-level co-occurrence matrix (Haralick et al. 1973), as scikit-image defines it.

Pixels are first averaged into cells of a stated size on the ground. Both the detail that is seen and the
distance between neighbours are then the same in flights of any finer pixel size.
"""

import math

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.pixels import flat_view

MEASURES = ("contrast", "homogeneity", "entropy", "correlation")
# More levels would leave the matrix of a small plot nearly empty, and its entropy a count of cells.
LEVELS = 32
# A cell on the edge of a level, or wholly covered, must stay so however its sum rounds.
_ROUNDING = 1e-9
# Down and across to the neighbour at 0, 45, 90 and 135 degrees.
_STEPS = ((0, 1), (1, 1), (1, 0), (1, -1))


def cell_sums(
    values: np.ndarray,
    inside: np.ndarray,
    bands: np.ndarray,
    weights: np.ndarray,
    start: tuple[int, int],
    cell: tuple[float, float],
) -> tuple[int, int, np.ndarray]:
    """The grey of the `inside` pixels of (rows, cols, bands), summed over cells in proportion to overlap.

    Grey is the sum of three `bands` times `weights`. `start` is the row and column of the first pixel from
    the corner of the cells, and `cell` their height and width, all in pixels. Returns the row and column of
    the first cell, and (2, rows, cols): the sums of grey and of area, in units of a whole cell. Those of an
    image's parts add up to those of the whole.
    """
    first = [max(math.floor(at / size), 0) for at, size in zip(start, cell, strict=True)]
    ends = [math.ceil((at + n) / size) for at, n, size in zip(start, inside.shape, cell, strict=True)]
    sums = np.zeros((2, max(ends[0] - first[0], 0), max(ends[1] - first[1], 0)))
    flat, row_step, col_step, band_step = flat_view(values)
    corner = first[0] * cell[0] - start[0], first[1] * cell[1] - start[1]
    _add_cells(flat, row_step, col_step, bands * band_step, weights, inside, corner, cell, sums)
    return first[0], first[1], sums


@kernel
def _add_cells(
    flat: np.ndarray,
    row_step: int,
    col_step: int,
    offsets: np.ndarray,
    weights: np.ndarray,
    inside: np.ndarray,
    corner: tuple[float, float],
    cell: tuple[float, float],
    sums: np.ndarray,
) -> None:
    rows, cols = inside.shape
    grey, area = np.empty(cols), np.empty(cols)
    weight_a, weight_b, weight_c = weights[0], weights[1], weights[2]
    for down in range(sums.shape[1]):
        top = corner[0] + down * cell[0]
        grey[:], area[:] = 0, 0
        for row in range(max(math.floor(top), 0), min(math.ceil(top + cell[0]), rows)):
            share = (min(top + cell[0], row + 1) - max(top, row)) / (cell[0] * cell[1])
            a, b, c = (
                flat[row * row_step + offsets[0] :],
                flat[row * row_step + offsets[1] :],
                flat[row * row_step + offsets[2] :],
            )
            counted = inside[row]
            for col in range(cols):
                if counted[col]:
                    at = np.uint64(col * col_step)
                    grey[col] += share * (weight_a * a[at] + weight_b * b[at] + weight_c * c[at])
                    area[col] += share
        for across in range(sums.shape[2]):
            left = corner[1] + across * cell[1]
            cell_grey = cell_area = 0.0
            for col in range(max(math.floor(left), 0), min(math.ceil(left + cell[1]), cols)):
                share = min(left + cell[1], col + 1) - max(left, col)
                cell_grey += share * grey[np.uint64(col)]
                cell_area += share * area[np.uint64(col)]
            sums[0, down, across], sums[1, down, across] = cell_grey, cell_area


@kernel
def texture(sums: np.ndarray) -> np.ndarray:
    """The MEASURES of the whole cells of `cell_sums`, whose grey runs from 0 to 1; NaN if they are too few.

    Each is the mean over the four directions, of a symmetric and normalised matrix of neighbouring cells.
    """
    rows, cols = sums.shape[1:]
    # Cells that are not whole, and a margin, get a level of their own that is then ignored.
    levels = np.full((rows + 1, cols + 2), LEVELS, np.uint8)
    for row in range(rows):
        for col in range(cols):
            if abs(sums[1, row, col] - 1) < 1e3 * _ROUNDING:
                levels[row, col + 1] = min(max(sums[0, row, col] * LEVELS + _ROUNDING, 0), LEVELS - 1)
    measures = np.zeros(len(MEASURES))
    for down, across in _STEPS:
        pairs = np.zeros((LEVELS + 1, LEVELS + 1), np.int64)
        for row in range(rows):
            these, those = levels[row, 1:], levels[row + down, 1 + across :]
            for col in range(cols):
                pairs[these[col], those[col]] += 1
        measures += _measures(pairs[:LEVELS, :LEVELS]) / len(_STEPS)
    return measures


@kernel
def _measures(pairs: np.ndarray) -> np.ndarray:
    total = 2 * pairs.sum()
    if not total:
        return np.full(len(MEASURES), np.nan)
    contrast = homogeneity = entropy = mean = square = 0.0
    for i in range(LEVELS):
        for j in range(i + 1):
            share = (pairs[i, j] + pairs[j, i]) / total
            if share > 0:
                # Off the diagonal, the entry stands for its mirror image too.
                both = share * (1 + (i != j))
                contrast += both * (i - j) ** 2
                homogeneity += both / (1 + (i - j) ** 2)
                entropy -= both * math.log(share)
                mean += both * (i + j) / 2
                square += both * (i * i + j * j) / 2
    # In a symmetric matrix, contrast = 2 (variance - covariance). One grey alone counts as correlated.
    correlation = 1 - contrast / (2 * (square - mean**2)) if contrast else 1.0
    return np.array([contrast, homogeneity, entropy, correlation])
