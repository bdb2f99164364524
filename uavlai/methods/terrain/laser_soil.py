"""The soil in a laser's cloud: open soil as it lies, and under the crop wherever returns show a layer."""

import math

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.floor import follow_floor
from uavlai.methods.terrain.layer import caught, fit_layer, shows_soil
from uavlai.methods.terrain.mats import mat_depth
from uavlai.methods.terrain.open_soil import node_kinds
from uavlai.methods.terrain.returns import Nodes, Returns
from uavlai.methods.terrain.ridges import ridge_relief
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.spans import span
from uavlai.methods.terrain.terrain import Ground


def laser_ground(
    returns: Returns, nodes: Nodes, level: np.ndarray, spacing: float, scale: float, plants: np.ndarray
) -> Ground:
    """The terrain, from the furrow `level` at the nodes.

    `spacing` is that of the rows in m, or 0 if the cloud is too sparse to show ridges. `plants` marks the
    nodes where imagery shows a plant.
    """
    grid = returns.grid
    kinds = node_kinds(grid, nodes, level, scale, plants)
    bare, noise = kinds.bare, kinds.noise
    width = math.hypot(noise, RULES.fold_blur_m * scale)
    # Only a node's lowest returns can be soil. Open soil is thinned, so as not to outweigh the rest.
    most = RULES.open_returns + ~bare * nodes.counts
    returns = returns.below(nodes.lowest + RULES.low_returns_m * scale, most, nodes.counts)

    level = follow_floor(returns, kinds.level, nodes, kinds.voting, width, scale, RULES.bed_floor_m)
    relief, doubt, ends = np.zeros((3, *grid.shape), np.float32)
    if spacing and kinds.covered.any():
        relief, doubt, ends = ridge_relief(returns, nodes, kinds._replace(level=level), spacing)
    ridge_m = float(np.ptp(relief))
    surface, relief = caught(returns, level + relief, relief, noise, scale)
    np.copyto(surface, nodes.tops, where=bare & (abs(nodes.tops - surface) > width))
    surface = follow_floor(returns, surface, nodes, kinds.voting & ~bare, width, scale, RULES.track_floor_m)

    for _ in range(RULES.most_fits):
        surface, relief, layer = fit_layer(returns, surface, relief, noise, scale)
        noise = layer.noise
        in_view = (layer.weight > nodes.counts / 2) & ~plants | bare
        layered = shows_soil(grid, layer, nodes.counts, kinds.covered, scale) & kinds.voting
        anchors = in_view | layered & (layer.weight > RULES.anchor_weight)
        if not anchors.any() or noise > RULES.most_noise_m * scale:
            return Ground.unseen(grid, level, noise)
        spanned, gap_error = span(grid, surface - relief, anchors)
        change = spanned + relief - surface
        seen = in_view | layered & (abs(change) < RULES.floor_widths * width)
        surface += ~seen * change
        if (nodes.counts * (abs(change) > width)).sum() < RULES.refit_moved_share * nodes.counts.sum():
            break
    excess = grid.blur(layer.weight - layer.above, RULES.evidence_m * scale, grid.steps[1] / 2).clip(0)
    from_noise = RULES.noise_share * layer.noise**2 / np.maximum(excess, 1)
    variance = seen * from_noise + ~seen * (RULES.gap_share * gap_error) ** 2
    hidden = kinds.covered & ~in_view
    variance += (doubt * hidden / (1 + excess / RULES.settling_votes)) ** 2 + RULES.least_error_m**2
    variance = RULES.node_share**2 * variance + _of_edges(grid, surface, layer.noise, scale)
    mat = mat_depth(grid, surface, nodes, anchors, layer.noise) if scale == 1 else 0.0
    seen &= mat < layer.noise
    return Ground(grid, surface + ends - mat, np.sqrt(variance + mat**2), seen, layer.noise, ridge_m)


def _of_edges(grid: Grid, surface: np.ndarray, noise: float, scale: float) -> np.ndarray:
    """The variance in m2 from banks and from the edges of beds, which are sharper than the grid can draw."""
    along, across = np.zeros((2, *grid.shape), np.float32)
    along[1:-1] = (abs(np.diff(surface, 2, axis=0)) - noise).clip(0)
    across[:, 1:-1] = (abs(np.diff(surface, 2, axis=1)) - RULES.drawn_bend_m * scale).clip(0)
    along = grid.mean(along, np.ones_like(along), grid.steps[0], RULES.evidence_m * scale / 2)
    return RULES.edge_share**2 * (along**2 + across**2)
