"""The canopy height model: the highest point in each cell, and its top after a median filter."""

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.grid import Grid

# The cells of the height model hold this many points, so that the model does not follow point density.
_POINTS_PER_CELL = 6


def model_cell(density: np.ndarray | float) -> np.ndarray:
    """The side in metres of a height model's cells, at this many points per m2."""
    return np.sqrt(_POINTS_PER_CELL / np.asarray(density))


def highest(grid: Grid, x: np.ndarray, y: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The greatest value in each cell, or NaN."""
    tops = np.full(grid.shape, np.nan)
    np.fmax.at(tops.ravel(), grid.cells(x, y), values)
    return tops


def height_models(
    boxes: np.ndarray,
    cells_m: np.ndarray,
    starts: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    z: np.ndarray,
    floor: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each plot's model's mean, and the least and greatest median of its cells above `floor`.

    Plot n has the box `boxes[n]`, and the points from `starts[n]` up to `starts[n + 1]`.
    """
    per_m = 1 / cells_m
    shapes = np.ceil((boxes[:, 2:] - boxes[:, :2]) * per_m[:, None] - 1e-6).astype(int).clip(1)
    firsts = np.append(0, shapes.prod(axis=1).cumsum())
    tops = np.full(firsts[-1], -np.inf)
    # Coordinates are stored in whole millimetres; the odd start keeps them off the cells' edges.
    _raise_tops(boxes[:, :2] - 1.37e-5, per_m, shapes, firsts, starts, x, y, z, tops)
    filled = tops > -np.inf
    mean = np.add.reduceat(np.where(filled, tops, 0), firsts[:-1]) / np.add.reduceat(filled, firsts[:-1])
    least, greatest = median_ranges(tops[filled], np.c_[0 * shapes, shapes[:, ::-1]], firsts, filled, floor)
    return mean, least, greatest


@kernel
def _raise_tops(
    corners: np.ndarray, per_m: np.ndarray, shapes: np.ndarray, firsts: np.ndarray, starts: np.ndarray,
    x: np.ndarray, y: np.ndarray, z: np.ndarray, tops: np.ndarray,
) -> None:  # fmt: skip
    for plot in range(len(shapes)):
        west, south, rows, columns = corners[plot, 0], corners[plot, 1], shapes[plot, 0], shapes[plot, 1]
        for point in range(starts[plot], starts[plot + 1]):
            i = int(min(max((x[point] - west) * per_m[plot], 0.0), rows - 1.0))
            j = int(min(max((y[point] - south) * per_m[plot], 0.0), columns - 1.0))
            cell = np.uint64(firsts[plot] + i * columns + j)
            tops[cell] = max(tops[cell], z[point])


def median_ranges(
    heights: np.ndarray, boxes: np.ndarray, starts: np.ndarray, marked: np.ndarray, floor: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each box of pixels, the least and greatest 3 x 3 median of those above `floor`.

    The pixels of box n start at `marked[starts[n]]`, and `heights` has a value for each that is marked.
    """
    models, ranges = np.full(len(marked), -np.inf), np.empty((2, len(boxes)))
    models[marked] = heights
    _median_ranges(models, boxes, starts, floor, np.empty(9), ranges)
    return ranges[0], ranges[1]


@kernel
def _median_ranges(
    models: np.ndarray, boxes: np.ndarray, starts: np.ndarray, floor: float, window: np.ndarray,
    ranges: np.ndarray,
) -> None:  # fmt: skip
    for box in range(len(boxes)):
        shape = boxes[box, 3] - boxes[box, 1], boxes[box, 2] - boxes[box, 0]
        ranges[0, box], ranges[1, box] = _median_range(models[starts[box] :], *shape, floor, window)


@kernel
def _median_range(
    values: np.ndarray, rows: int, columns: int, floor: float, window: np.ndarray
) -> tuple[float, float]:
    least, greatest = np.inf, -np.inf
    for i in range(rows):
        for j in range(columns):
            # A cell well inside the range so far hardly ever has a median outside it.
            own = values[i * columns + j]
            if not own > floor or least < own < greatest:
                continue
            count = 0
            for k in range(max(i - 1, 0), min(i + 2, rows)):
                for m in range(max(j - 1, 0), min(j + 2, columns)):
                    value = values[k * columns + m]
                    if value > floor:
                        rank = count
                        while rank > 0 and window[rank - 1] > value:
                            window[rank] = window[rank - 1]
                            rank -= 1
                        window[rank] = value
                        count += 1
            if count >= 3:
                median = (window[(count - 1) // 2] + window[count // 2]) / 2
                least, greatest = min(least, median), max(greatest, median)
    return least, greatest
