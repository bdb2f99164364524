"""The soil in a surface made from photographs, which shows nothing beneath the crop.

Soil is what lies even along the direction of tillage, in patches that reach down to the lowest land. Between
the plots it may have any cross-section. Inside them a ridge is soil only if it continues one from outside,
or if imagery shows it bare.
"""

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.even_soil import even_nodes, even_patches, lowest_patches
from uavlai.methods.terrain.patches import patch_mean, running
from uavlai.methods.terrain.returns import Returns
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.spans import span
from uavlai.methods.terrain.terrain import Ground


def surface_ground(returns: Returns, level: np.ndarray, sown: np.ndarray, plants: np.ndarray) -> Ground:
    """The terrain, from the furrow `level` at the nodes.

    `sown` marks the nodes in and just around the plots. `plants` is 1 where imagery shows a plant, 0 where
    it shows none, and NaN without imagery.
    """
    grid, nodes = returns.grid, returns.by_node(RULES.surface_sharing)
    # Next to the edge of a crop, the surface through the points overshoots.
    step = running(np.maximum, nodes.highest, (1, 1)) - running(np.minimum, nodes.lowest, (1, 1))
    edge = (step > 3 * RULES.steepest_soil * grid.steps[1]) & (nodes.counts > 0)
    tops = np.where(edge, np.maximum(nodes.tops, nodes.lowest), nodes.tops)
    known = np.isfinite(tops)
    plane = grid.plane(level, known * 1.0)
    tilt = np.array([plane[1, 0], plane[0, 1]]) - plane[0, 0]
    green = _smeared_plants(grid, plants)
    free = ~sown | (plants == 0)
    even, noise = even_nodes(grid, tops, tilt)
    labels, gentle = even_patches(grid, tops, tilt, even & ~green, free, noise)
    lowest = lowest_patches(grid, tops, labels, ~sown)
    if not lowest.any():
        return Ground.unseen(grid, level, noise)

    # A gentle ramp can lead up onto a whole low row, so inside the plots a patch is believed only in part.
    plain = ~_on_low_rows(grid, tops, level) if (lowest & sown).any() else known
    sure = lowest & (~sown | free & plain)
    soil, tolerance = sure if sure.any() else lowest, RULES.joining_m + noise
    for _ in range(RULES.joining_rounds):
        expected, error = span(grid, tops, soil)
        rise = tops - expected
        agrees = rise < tolerance + np.minimum(error, RULES.agreement_m)
        believed = lowest | (labels > 0) & (patch_mean(labels, agrees) > 0.5)[labels]
        # Crooked ridges depart from a straight line both ways, and a crop only upward.
        clipped = np.nan_to_num(rise).clip(-RULES.relief_m, RULES.relief_m)
        in_line = grid.mean(clipped, known, RULES.foot_m, RULES.foot_m) < tolerance
        far = running(np.minimum, ~soil, grid.reach(RULES.far_m))
        soil = soil | believed & (in_line | far & plain | free & agrees)
        # What lies beneath the terrain so far is soil, but for the leaves of a crop that grows in a ditch.
        hollow = ~sown | (rise == running(np.minimum, rise, (1, 2)))
        soil |= ~green & np.where(even, rise < tolerance / 2, hollow & (rise < -tolerance))
    heights, error = span(grid, tops, soil)

    # These may be ridges as well as leaves. The terrain that they would give counts as uncertainty.
    strips = grid.mean(gentle, known, RULES.evidence_m, RULES.foot_m) > RULES.strip_share
    doubtful = (strips | _alley_crests(grid, tops - heights)) & (tops - heights < RULES.bed_height_m)
    if (doubtful := doubtful & ~green & ~soil).any():
        error = np.hypot(error, RULES.doubt_share * (span(grid, tops, soil | doubtful)[0] - heights))
    left = returns.above(heights)[soil.ravel()[returns.cells]]
    scatter = float(np.quantile(abs(left), 0.68)) if len(left) else noise
    return Ground(grid, heights, np.hypot(error, RULES.least_error_m), soil, scatter)


def _smeared_plants(grid: Grid, plants: np.ndarray) -> np.ndarray:
    """The nodes on plants, and those between close plants, which photogrammetry lifts with them."""
    green = plants > 0
    if not green.any():
        return green
    near = grid.mean(green, np.ones(grid.shape), RULES.foot_m, RULES.foot_m / 4)
    return green | (near > RULES.green_share)


def _on_low_rows(grid: Grid, tops: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Where a crest stands above the same crest both before and after it, as in a plot between alleys."""
    along, across = grid.reach(RULES.far_m + RULES.foot_m)[0], grid.reach(RULES.foot_m)[1]
    rises = []
    for heights in (tops - level, tops):
        crests = running(np.fmax, heights, (0, across))
        floor = running(np.fmax, running(np.fmin, crests, (along, 0)), (along, 0))
        rises.append(crests - floor)
    return np.minimum(*rises) > RULES.least_ridge_m


def _alley_crests(grid: Grid, height: np.ndarray) -> np.ndarray:
    """The lowest node of each line through an alley whose floor comes down to the soil between the rows."""
    along, across = grid.reach(2 * RULES.foot_m)
    floor = height == running(np.minimum, height, (4 * along, 0))
    floor &= height < running(np.maximum, height, (2 * along, 0)) / 2
    beside = running(np.minimum, np.where(floor, height, np.inf), (1, across))
    return floor & (beside < height / 2) & (height > RULES.least_ridge_m)
