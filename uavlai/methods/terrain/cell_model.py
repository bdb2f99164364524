"""The paper's terrain model: the median of the ground points in each cell, and gaps filled from around."""

import math

import numpy as np
import pandas as pd

from uavlai.methods.geometry.grid import Bounds, Grid
from uavlai.methods.terrain.ground import cloth_cell
from uavlai.methods.terrain.returns import HALF_MEDIAN
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.spans import span
from uavlai.methods.terrain.terrain import Ground


def raster_cell(wanted_m: float, density: float) -> float:
    """The cell size of a height raster: as wanted, or a multiple where points are far too sparse for it."""
    return wanted_m * max(1, math.floor(RULES.raster_spacings / math.sqrt(density) / wanted_m))


def median_terrain(
    bounds: Bounds, x: np.ndarray, y: np.ndarray, z: np.ndarray, cell_m: float, density: float
) -> Ground:
    """The terrain from ground points, of which there must be at least one."""
    grid = Grid.over(bounds, raster_cell(cell_m, density))
    medians = pd.Series(z).groupby(grid.cells(x, y)).median()
    heights = medians.reindex(range(grid.size)).to_numpy().reshape(grid.shape)
    seen = grid.blur(np.isfinite(heights), cloth_cell(density) / 2) > RULES.anchor_weight
    heights = _fill(heights)
    noise = float(np.median(abs(z - grid.read(heights, x, y)))) / HALF_MEDIAN
    error = span(grid, heights - grid.plane(heights, seen * 1.0), seen)[1]
    return Ground(grid, heights, error, seen, noise)


def _fill(heights: np.ndarray) -> np.ndarray:
    """Give each empty cell the mean of its filled neighbours, ring by ring."""
    padded = np.pad(heights, 1, constant_values=np.nan)
    flat, width = padded.ravel(), padded.shape[1]
    empty = np.pad(np.isnan(heights), 1).ravel()
    around = np.array([row * width + column for row in (-1, 0, 1) for column in (-1, 0, 1) if row or column])
    ring = np.flatnonzero(np.isfinite(flat))
    while len(ring):
        beside = (ring[:, None] + around).ravel()
        ring = np.unique(beside[empty[beside]])
        flat[ring] = np.nanmean(flat[ring[:, None] + around], axis=1)
        empty[ring] = False
    return np.ascontiguousarray(padded[1:-1, 1:-1])
