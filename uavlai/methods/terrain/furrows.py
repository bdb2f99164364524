"""The lowest level of the soil: a smooth surface through furrows and alleys that spans closed canopy."""

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.cloth import common_floor, settle
from uavlai.methods.terrain.returns import Returns
from uavlai.methods.terrain.rules import RULES


def furrow_level(returns: Returns, scale: float, stand_for: float) -> np.ndarray:
    """Heights at the nodes of a grid whose cells are wide enough to hold a furrow.

    `scale` widens the vertical tolerances, for sparse clouds whose cells hold more relief. Each of the
    returns may `stand_for` several points.
    """
    grid, cells = returns.grid, returns.cells
    level = lower_plane(grid, lowest_layers(grid, cells, returns.z, 2 * RULES.layer_m * scale, stand_for))
    # Measured again above the plane, since on a slope a cell's lowest points all lie at its lower edge.
    lows = lowest_layers(grid, cells, returns.above(level), RULES.layer_m * scale, stand_for)
    lows[lows < common_floor(lows) - RULES.pit_m * scale] = np.inf
    known = np.isfinite(lows)
    cloth = settle(lows, RULES.cloth_rigidness, RULES.cloth_gravity * grid.steps[0] ** 2)
    lows[~known] = 0.0
    # A swell that the cloth spanned joins step by step; the edge of a canopy is too high a step.
    for _ in range(RULES.swell_rounds):
        soil = (known & (lows - cloth < RULES.agreement_m * scale)).astype(float)
        cloth = grid.through(lows, soil, grid.steps[0])
    return level + cloth


def lowest_layers(
    grid: Grid, cells: np.ndarray, heights: np.ndarray, depth: float, stand_for: float
) -> np.ndarray:
    """Per cell, the lowest height at which several points lie within `depth`, or infinity."""
    lowest = np.full((grid.size, RULES.lowest_kept), np.inf)
    counts = np.zeros(grid.size, np.int64)
    _keep_lowest(cells, heights, lowest, counts)
    company = np.clip((counts[:, None] * stand_for // RULES.layer_one_in).astype(int), *RULES.layer_points)
    ranks = np.arange(RULES.lowest_kept - RULES.layer_points[1])
    with np.errstate(invalid="ignore"):
        together = np.take_along_axis(lowest, ranks + company, axis=1) - lowest[:, ranks] < depth
    middle = together.argmax(axis=1)[:, None] + company // 2
    layers = np.where(together.any(axis=1), np.take_along_axis(lowest, middle, axis=1)[:, 0], np.inf)
    return (layers if together.any() else lowest[:, 0]).reshape(grid.shape)


def lower_plane(grid: Grid, lows: np.ndarray) -> np.ndarray:
    """The plane that has a quarter of the finite values beneath it, by reweighted least squares."""
    known = np.isfinite(lows)
    lows = np.where(known, lows, 0.0)
    plane = grid.plane(lows, known * 1.0)
    for _ in range(RULES.plane_rounds):
        gap = lows - plane
        weights = known * abs((gap <= 0) - RULES.plane_quantile) / np.maximum(abs(gap), RULES.agreement_m / 2)
        plane = grid.plane(lows, weights)
    return plane


@kernel
def _keep_lowest(cells: np.ndarray, heights: np.ndarray, lowest: np.ndarray, counts: np.ndarray) -> None:
    last = lowest.shape[1] - 1
    for point in range(len(cells)):
        cell, height, rank = cells[point], heights[point], last
        counts[cell] += 1
        if height < lowest[cell, last]:
            while rank > 0 and lowest[cell, rank - 1] > height:
                lowest[cell, rank] = lowest[cell, rank - 1]
                rank -= 1
            lowest[cell, rank] = height
