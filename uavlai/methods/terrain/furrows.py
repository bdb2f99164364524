"""The lowest level of the soil: a smooth surface through furrows and alleys that spans closed canopy."""

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.cloth import common_floor, settle

# The cloth's slope changes by about 1.5 % a metre: enough for a field's swells, too little to enter a plot.
_GRAVITY = 0.2
_LAYER_M = 0.08
_NEAR_CLOTH_M = 0.06
_LOWEST_KEPT = 24


def furrow_level(grid: Grid, x: np.ndarray, y: np.ndarray, z: np.ndarray, scale: float) -> np.ndarray:
    """Heights at the nodes of a grid whose cells are wide enough to hold a furrow.

    `scale` widens the vertical tolerances, for sparse clouds whose cells hold more relief.
    """
    cells = grid.cells(x, y)
    counts = grid.total(cells)
    lows = _lowest_layers(cells, z, counts, 2 * _LAYER_M * scale)
    level = _lower_plane(grid, lows, scale)
    # Measured again above the plane, since on a slope a cell's lowest points all lie at its lower edge.
    lows = _lowest_layers(cells, z - grid.read(level, x, y), counts, _LAYER_M * scale)
    # A cluster of strays would hold the cloth down.
    lows[lows < common_floor(lows) - 0.1 * scale] = np.inf
    known = np.isfinite(lows)
    cloth = settle(lows, 3, _GRAVITY * grid.steps[0] ** 2)
    lows[~known] = 0.0
    reach = grid.steps[0]
    # A swell that the cloth spanned joins step by step; the edge of a canopy is too high a step.
    for _ in range(4):
        soil = (known & (lows - cloth < _NEAR_CLOTH_M * scale)).astype(float)
        cloth = grid.spread(lows, soil, reach)
        cloth += grid.spread(lows - cloth, soil, reach)
    return level + cloth


def _lowest_layers(cells: np.ndarray, heights: np.ndarray, counts: np.ndarray, depth: float) -> np.ndarray:
    """Per cell, the lowest height at which several points lie within `depth`. Strays lie alone."""
    lowest = np.full((counts.size, _LOWEST_KEPT), np.inf)
    _keep_lowest(cells, heights, lowest)
    company = np.clip(counts.reshape(-1, 1) // 150, 2, 7).astype(int)
    ranks = np.arange(_LOWEST_KEPT - 7)
    with np.errstate(invalid="ignore"):
        together = np.take_along_axis(lowest, ranks + company, axis=1) - lowest[:, ranks] < depth
    middle = together.argmax(axis=1)[:, None] + company // 2
    layers = np.where(together.any(axis=1), np.take_along_axis(lowest, middle, axis=1)[:, 0], np.inf)
    return (layers if together.any() else lowest[:, 0]).reshape(counts.shape)


def _lower_plane(grid: Grid, lows: np.ndarray, scale: float) -> np.ndarray:
    """A plane through the lower cells, so that the cloth has no slope to climb."""
    known = np.isfinite(lows)
    lows = np.where(known, lows, 0.0)
    plane = np.full(grid.shape, np.quantile(lows[known], 0.5, method="lower"))
    for _ in range(12):
        gap = lows - plane
        plane = grid.plane(lows, known * np.where(gap > 0, 0.25, 0.75) / np.maximum(abs(gap), 0.03 * scale))
    return plane


@kernel
def _keep_lowest(cells: np.ndarray, heights: np.ndarray, lowest: np.ndarray) -> None:
    last = lowest.shape[1] - 1
    for point in range(len(cells)):
        cell, height, rank = cells[point], heights[point], last
        if height < lowest[cell, last]:
            while rank > 0 and lowest[cell, rank - 1] > height:
                lowest[cell, rank] = lowest[cell, rank - 1]
                rank -= 1
            lowest[cell, rank] = height
