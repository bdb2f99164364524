"""A lodged crop or a sward that passed for soil in a laser's cloud, since few beams get through it."""

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.patches import running, sliding_mean, sliding_sum
from uavlai.methods.terrain.returns import Nodes
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.spans import span


def mat_depth(
    grid: Grid, surface: np.ndarray, nodes: Nodes, anchors: np.ndarray, noise: float
) -> np.ndarray | float:
    """By how many m a `surface` lies above the soil, where it has been drawn through a mat.

    A mat's returns scatter more than those of the thinnest open ground, and it lies above the other
    `anchors`. Clods and overlapping strips scatter too, but do not lie higher.
    """
    thick = _thick(
        grid, surface, nodes.highest - surface < RULES.covered_m + noise, nodes.variance, nodes.counts
    )
    if thick.sum() * grid.cell_area < RULES.least_patch_m2:
        return 0.0
    thick = running(np.maximum, thick, grid.reach(RULES.foot_m))
    if not (anchors & ~thick).any():
        return 0.0
    soil, error = span(grid, surface, anchors & ~thick)
    # Ridges scatter on their flanks, and beds on their edges, but neither lies higher all over.
    floor = sliding_mean(surface - soil - error, thick, (grid.reach(RULES.mat_reach_m)[0], 1))
    raised = running(np.minimum, floor, grid.reach(RULES.half_ridge_m)) > RULES.least_mat_m
    return (surface - soil).clip(0) * running(np.maximum, raised, grid.reach(RULES.half_bed_m))


def _thick(
    grid: Grid, surface: np.ndarray, in_view: np.ndarray, scatter: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """The nodes around which level ground that is `in_view` scatters clearly more than elsewhere."""
    along, across = np.gradient(sliding_sum(surface, (0, 1)) / 3, *grid.steps)
    known = in_view & (abs(along) < RULES.even_slope) & (abs(across) < RULES.mat_slope)
    known, reach = running(np.minimum, known, (1, 1)) & np.isfinite(scatter), grid.reach(RULES.mat_reach_m)
    nodes = sliding_sum(known, reach)
    enough = nodes > RULES.mat_seen_share * (2 * reach[0] + 1) * (2 * reach[1] + 1)
    if not enough.any():
        return enough
    # The few nodes on the edge of a bed scatter far more than a mat does.
    most = RULES.mat_most_scatter * np.median(scatter[known][:: RULES.envelope_stride])
    local = sliding_sum(known * np.fmin(scatter, most), reach) / np.maximum(nodes, 1)
    thinnest = max(np.quantile(local[enough][:: RULES.envelope_stride], 0.25), RULES.least_noise_m**2)
    chance = RULES.significance * np.sqrt(2 / np.maximum(nodes * np.float32(counts[known].mean()), 1))
    thick = local > thinnest * (1 + np.maximum(chance, RULES.mat_scatter))
    # An edge makes only a narrow band thick.
    return enough & running(np.maximum, running(np.minimum, thick, reach), reach)
