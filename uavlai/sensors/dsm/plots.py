"""From a surface model's pixels to its plots' sums, for all the parts of plots in a cell at once."""

from __future__ import annotations

import numpy as np
import pyproj

from uavlai.compiled import kernel
from uavlai.methods.canopy.height_model import median_ranges
from uavlai.methods.canopy.sums import Canopies
from uavlai.readers.rasters.cells import Cell
from uavlai.readers.rasters.elevation import heights
from uavlai.readers.rasters.lookup import move_points
from uavlai.sensors.heights.columns import STANDARD_ERRORS
from uavlai.sensors.heights.terrain import Terrain


def pixels(cell: Cell, crs: pyproj.CRS) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The x, y and height of the counted pixels of a cell's parts, and where each part's begin."""
    whole, marks = cell.whole, cell.marks
    starts = np.r_[0, marks.counts.cumsum()]
    x, y, z = np.empty((3, starts[-1]))
    surface = np.ascontiguousarray(heights(whole))
    _gather(surface, whole.transform[:6], marks.boxes, marks.starts, marks.marked, x, y, z)
    return *move_points(x, y, whole.raster.crs, crs), z, starts


def cell_sums(crs: pyproj.CRS, terrain: Terrain, threshold: float, cell: Cell) -> Canopies:
    """The sums of each part's pixels that have a terrain beneath them."""
    (x, y, z, starts), marks = pixels(cell, crs), cell.marks
    soil = terrain.look(x, y)
    height, error, seen = z - soil.heights, STANDARD_ERRORS * soil.error, soil.seen
    extremes = median_ranges(height, marks.boxes, marks.starts, marks.marked, threshold)
    if np.isnan(height).any():
        known = np.flatnonzero(np.isfinite(height))
        height, error, seen, starts = height[known], error[known], seen[known], known.searchsorted(starts)
    more, weights = {"seen": np.diff(np.flatnonzero(seen).searchsorted(starts))}, np.ones(len(height))
    return Canopies.of(
        cell.plots, starts, height, height - threshold, error, weights, extremes, more, cell.whole.weight
    )


@kernel
def _gather(
    image: np.ndarray, transform: tuple[float, ...], boxes: np.ndarray, starts: np.ndarray,
    marked: np.ndarray, x: np.ndarray, y: np.ndarray, z: np.ndarray,
) -> None:  # fmt: skip
    a, b, c, d, e, f = transform
    point = 0
    for part in range(len(boxes)):
        place = starts[part]
        for row in range(boxes[part, 1], boxes[part, 3]):
            for col in range(boxes[part, 0], boxes[part, 2]):
                if marked[place]:
                    x[point] = a * (col + 0.5) + b * (row + 0.5) + c
                    y[point] = d * (col + 0.5) + e * (row + 0.5) + f
                    z[point] = image[row, col]
                    point += 1
                place += 1
