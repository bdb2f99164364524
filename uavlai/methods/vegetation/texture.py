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
    flat, row_step, col_step, band_step = flat_view(values)
    return _cell_sums(flat, row_step, col_step, bands * band_step, weights, inside, start, cell)


@kernel
def _cell_sums(
    flat: np.ndarray,
    row_step: int,
    col_step: int,
    offsets: np.ndarray,
    weights: np.ndarray,
    inside: np.ndarray,
    start: tuple[int, int],
    cell: tuple[float, float],
) -> tuple[int, int, np.ndarray]:
    rows, cols = inside.shape
    first_row, tops = _edges(start[0], rows, cell[0])
    first_col, lefts = _edges(start[1], cols, cell[1])
    sums = np.empty((2, len(tops) - 1, len(lefts) - 1))
    grey, area = np.zeros(cols + 1), np.zeros(cols + 1)
    # Cells as wide as pixels need no gathering, so the sums go straight to their place.
    narrow = cell[1] == 1 and len(lefts) == cols + 1
    for down in range(len(tops) - 1):
        if narrow:
            grey, area = sums[0, down], sums[1, down]
        grey[:], area[:] = 0, 0
        for row in range(int(tops[down]), math.ceil(tops[down + 1])):
            share = (min(tops[down + 1], row + 1) - max(tops[down], row)) / (cell[0] * cell[1])
            _add_row(flat[row * row_step :], col_step, offsets, weights, inside[row], share, grey, area)
        if not narrow:
            _gather(grey, lefts, sums[0, down])
            _gather(area, lefts, sums[1, down])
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
def _add_row(
    row: np.ndarray,
    col_step: int,
    offsets: np.ndarray,
    weights: np.ndarray,
    inside: np.ndarray,
    share: float,
    grey: np.ndarray,
    area: np.ndarray,
) -> None:
    a, b, c = np.uint64(offsets[0]), np.uint64(offsets[1]), np.uint64(offsets[2])
    weight_a, weight_b, weight_c = share * weights[0], share * weights[1], share * weights[2]
    for col in range(len(inside)):
        if inside[col]:
            at = np.uint64(col * col_step)
            grey[col] += weight_a * row[at + a] + weight_b * row[at + b] + weight_c * row[at + c]
            area[col] += share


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
def texture(sums: np.ndarray) -> np.ndarray:
    """The MEASURES of the whole cells of `cell_sums`, whose grey runs from 0 to 1; NaN if they are too few.

    Each is the mean over the four directions, of a symmetric and normalised matrix of neighbouring cells.
    """
    rows, cols = sums.shape[1:]
    # Cells that are not whole, and a margin, get a level of their own that is then ignored.
    levels = np.full((rows + 1, cols + 2), LEVELS, np.uint8)
    for row in range(rows):
        grey, area, own = sums[0, row], sums[1, row], levels[row, 1:]
        for col in range(cols):
            level = np.int32(min(max(grey[col] * LEVELS + _ROUNDING, 0.0), LEVELS - 1.0))
            own[col] = level if abs(area[col] - 1) < 1e3 * _ROUNDING else LEVELS
    pairs = np.zeros((4, LEVELS + 1, LEVELS + 1), np.uint32)
    for row in range(rows):
        this, right = levels[row, 1:], levels[row, 2:]
        below_left, below, below_right = levels[row + 1], levels[row + 1, 1:], levels[row + 1, 2:]
        for col in range(cols):
            here = this[col]
            if here < LEVELS:
                pairs[0, here, right[col]] += 1
                pairs[1, here, below_left[col]] += 1
                pairs[2, here, below[col]] += 1
                pairs[3, here, below_right[col]] += 1
    return (_measures(pairs[0]) + _measures(pairs[1]) + _measures(pairs[2]) + _measures(pairs[3])) / 4


@kernel
def _measures(pairs: np.ndarray) -> np.ndarray:
    total = 2.0 * (pairs.sum() - pairs[:, LEVELS].sum())
    if not total:
        return np.full(len(MEASURES), np.nan)
    contrast = homogeneity = entropy = mean = square = 0.0
    for i in range(LEVELS):
        for j in range(i + 1):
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
    return np.array([contrast, homogeneity, entropy, correlation])
