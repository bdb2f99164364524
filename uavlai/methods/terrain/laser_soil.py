"""The soil in a laser's cloud: open soil as it lies, and under the crop wherever returns show a layer."""

import math

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.floor import follow_floor
from uavlai.methods.terrain.knots import Knots
from uavlai.methods.terrain.layer import caught, fit_layer, shows_soil
from uavlai.methods.terrain.open_soil import node_kinds
from uavlai.methods.terrain.returns import Layer, Returns
from uavlai.methods.terrain.ridges import ridge_relief
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.spans import span
from uavlai.methods.terrain.terrain import Ground


def laser_ground(
    returns: Returns, level: np.ndarray, spacing: float, scale: float, plants: np.ndarray
) -> Ground:
    """The terrain, from the furrow `level` at the nodes.

    `spacing` is that of the rows in m, or 0 if the cloud is too sparse to show ridges. `plants` marks the
    nodes where imagery shows a plant.
    """
    grid, nodes = returns.grid, returns.by_node(RULES.node_sharing)
    kinds = node_kinds(grid, nodes, level, scale, plants)
    bare, noise = kinds.bare, kinds.noise
    width = math.hypot(noise, RULES.fold_blur_m * scale)
    # Only a node's lowest returns can be soil. Open soil is thinned, so as not to outweigh the rest.
    shares = np.where(bare, RULES.open_returns / np.maximum(nodes.counts, 1), 1)
    returns = returns.below(nodes.lowest + RULES.low_returns_m * scale, shares)

    level = follow_floor(returns, kinds.level, nodes, kinds.voting, width, scale, RULES.bed_floor_m)
    relief, doubt = np.zeros((2, *grid.shape), np.float32)
    if spacing and kinds.covered.any():
        relief, doubt = ridge_relief(returns, nodes, kinds._replace(level=level), spacing)
    surface = caught(returns, level + relief, relief, noise, scale)
    surface = np.where(bare & (abs(nodes.tops - surface) > width), nodes.tops, surface)
    surface = follow_floor(returns, surface, nodes, kinds.voting & ~bare, width, scale, RULES.track_floor_m)

    for _ in range(RULES.most_fits):
        surface, noise = fit_layer(returns, surface, relief, noise, scale)
        layer = returns.layer(surface, max(noise, RULES.least_layer_m))
        in_view = (layer.weight > nodes.counts / 2) & ~plants | bare
        layered = shows_soil(grid, layer, nodes.counts, kinds.covered, scale) & kinds.voting
        anchors = in_view | layered & (layer.weight > RULES.anchor_weight)
        if not anchors.any() or noise > RULES.most_noise_m * scale:
            return Ground.unseen(grid, level, noise)
        spanned, gap_error = span(grid, surface - relief, anchors)
        change = spanned + relief - surface
        seen = in_view | layered & (abs(change) < RULES.floor_widths * width)
        surface = np.where(seen, surface, spanned + relief)
        if nodes.counts[abs(change) > width].sum() < RULES.refit_moved_share * nodes.counts.sum():
            break
    along_row = Knots(grid, RULES.evidence_m * scale, grid.steps[1] / 2)
    excess = along_row.around(layer.weight - layer.above).clip(0)
    from_noise = RULES.noise_share * layer.noise**2 / np.maximum(excess, 1)
    in_gaps = (RULES.gap_share * gap_error) ** 2 + _of_ditches(grid, layer, nodes.counts, scale)
    variance = np.where(seen, from_noise, in_gaps) + _of_edges(grid, surface, layer.noise, scale)
    variance += (doubt * kinds.covered / (1 + excess / RULES.settling_votes)) ** 2 + RULES.least_error_m**2
    return Ground(grid, surface, np.sqrt(variance), seen, layer.noise, float(np.ptp(relief)))


def _of_ditches(grid: Grid, layer: Layer, counts: np.ndarray, scale: float) -> np.ndarray:
    """The variance in m2 where more returns lie beneath the terrain than strays explain."""
    reach, beneath = RULES.evidence_m * scale / 2, layer.beneath - RULES.beneath_shares[1] * counts
    share = Knots(grid, reach, reach).mean(beneath, layer.weight + layer.beneath).clip(0)
    return (RULES.missed_ditch_m * share) ** 2


def _of_edges(grid: Grid, surface: np.ndarray, noise: float, scale: float) -> np.ndarray:
    """The variance in m2 from banks and from the edges of beds, which are sharper than the grid can draw."""
    along, across = np.zeros((2, *grid.shape), np.float32)
    along[1:-1] = (abs(np.diff(surface, 2, axis=0)) - noise).clip(0)
    across[:, 1:-1] = (abs(np.diff(surface, 2, axis=1)) - RULES.drawn_bend_m * scale).clip(0)
    along = Knots(grid, grid.steps[0], RULES.evidence_m * scale / 2).mean(along, np.ones_like(along))
    return RULES.edge_share**2 * (along**2 + across**2)
