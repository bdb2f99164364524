"""The lowest level of the soil: a smooth surface through furrows and alleys that spans closed canopy."""

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.cloth import common_floor, settle
from uavlai.methods.terrain.rules import RULES


def furrow_level(
    grid: Grid, x: np.ndarray, y: np.ndarray, z: np.ndarray, scale: float, stand_for: float
) -> np.ndarray:
    """Heights at the nodes of a grid whose cells are wide enough to hold a furrow.

    `scale` widens the vertical tolerances, for sparse clouds whose cells hold more relief. Each of the
    points may `stand_for` several.
    """
    cells = grid.cells(x, y)
    level = lower_plane(grid, lowest_layers(grid, cells, z, 2 * RULES.layer_m * scale, stand_for))
    # Measured again above the plane, since on a slope a cell's lowest points all lie at its lower edge.
    lows = lowest_layers(grid, cells, z - grid.read(level, x, y), RULES.layer_m * scale, stand_for)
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
    counts, least = np.bincount(cells, minlength=grid.size), heights.min()
    # One sort orders the points by cell and height, with each cell's well clear of the one before.
    apart = np.ptp(heights) + 2 * depth
    ranked, owner = np.sort(cells * apart + (heights - least)), np.repeat(np.arange(grid.size), counts)
    company = np.clip(counts * stand_for // RULES.layer_one_in, *RULES.layer_points).astype(int)[owner]
    ranks, ends = np.arange(len(ranked)), counts.cumsum()
    together = np.append(ranked, np.inf).take(ranks + company, mode="clip") - ranked < depth
    together &= ranks - (ends - counts)[owner] < RULES.lowest_tried
    middles = (ranks + company // 2)[together] if together.any() else ranks
    layers = np.full(grid.size, np.inf)
    np.minimum.at(layers, owner[middles], ranked[middles] - owner[middles] * apart + least)
    return layers.reshape(grid.shape)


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
