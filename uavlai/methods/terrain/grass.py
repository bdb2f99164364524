"""Grass around the plots in a laser's cloud, which passes for the soil of a noisier scanner.

The soil under the crop gives it away. Its returns form a thinner layer, and lie lower.
"""

import numpy as np

from uavlai.methods.terrain.layer import fit_layer
from uavlai.methods.terrain.patches import running, sliding_sum
from uavlai.methods.terrain.returns import Nodes, Returns
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.terrain import Ground


def grass_nodes(returns: Returns, nodes: Nodes, ground: Ground) -> np.ndarray | None:
    """The open ground that is grass, or None if little of it is. `ground` is the terrain found with it."""
    # Grass does not draw ridges, whose returns would scatter about the level fit below.
    if ground.ridge_m > RULES.hilled_m:
        return None
    grid, surface, noise = returns.grid, ground.heights, ground.noise
    tall = nodes.highest - surface > RULES.low_returns_m
    crop = sliding_sum((nodes.counts > 0) * (tall - np.float32(0.5)), (1, 2)) > 0
    inner = running(np.minimum, crop, (1, 2))
    under = returns.below(np.where(inner, surface + RULES.low_returns_m, -np.inf), nodes.counts, nodes.counts)
    for _ in range(RULES.grass_fits):
        surface, _, layer = fit_layer(under, surface, np.zeros_like(surface), noise, 1.0)
        if layer.weight.sum() < RULES.least_soil_returns:
            return None
        noise = layer.noise
    if noise > RULES.thinner_soil * ground.noise:
        return None
    known = ~running(np.maximum, tall, (1, 0)) & np.isfinite(nodes.variance)
    votes = known * ((nodes.variance > (RULES.thick_grass * noise) ** 2) - np.float32(RULES.grass_share))
    thick = running(np.maximum, sliding_sum(votes, grid.reach(RULES.foot_m)) > 0, (1, 1)) & ~crop
    if (thick & known).sum() <= RULES.grass_share * known.sum():
        return None
    # Clods and banks scatter too, but do not stand above the soil beside them.
    soil = grid.mean(surface * inner, inner, RULES.tread_m)
    near = thick & known & running(np.maximum, inner, grid.reach(RULES.tread_m))
    return thick if near.any() and np.median((nodes.tops - soil)[near]) > RULES.least_mat_m else None
