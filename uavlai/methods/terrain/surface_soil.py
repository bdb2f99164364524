"""The soil in a surface made from photographs, which shows nothing beneath the crop.

Soil is what lies even along the direction of tillage, in patches that reach down to the lowest land. Between
the plots it may have any cross-section. Inside them a ridge is soil only if it continues one from outside,
or if imagery shows it bare.
"""

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.even_soil import even_nodes, even_patches, lowest_patches
from uavlai.methods.terrain.patches import patch_mean, running
from uavlai.methods.terrain.returns import Nodes, Returns
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.spans import span
from uavlai.methods.terrain.terrain import Ground


def surface_ground(returns: Returns, level: np.ndarray, sown: np.ndarray, plants: np.ndarray) -> Ground:
    """The terrain, from the furrow `level` at the nodes.

    `sown` marks the nodes in and just around the plots. `plants` is 1 where imagery shows a plant, 0 where
    it shows none, and NaN without imagery.
    """
    grid, nodes = returns.grid, returns.by_node(RULES.surface_sharing)
    tops = _without_overshoot(nodes)
    known = np.isfinite(tops)
    plane = grid.plane(level, known * 1.0)
    tilt = np.array([plane[1, 0], plane[0, 1]]) - plane[0, 0]
    green = _smeared_plants(grid, plants)
    free = ~sown | (plants == 0)
    even, even_across, noise = even_nodes(grid, tops, tilt)
    labels, gentle = even_patches(grid, tops, tilt, even & ~green, even_across & ~green, free, noise)
    lowest = lowest_patches(grid, tops, labels, ~sown)
    if not lowest.any():
        return Ground.unseen(grid, level, noise)

    # A gentle ramp can lead up onto a whole low row, so inside the plots a patch is believed only in part.
    plain = ~_on_low_rows(grid, tops, level) if (lowest & sown).any() else known.copy()
    plain |= (plants == 0) & ~running(np.maximum, green, grid.reach(RULES.cell_m))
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
        soil = soil | believed & ((in_line | far) & plain | free & agrees)
        # What lies beneath the terrain so far is soil, but for the leaves of a crop that grows in a ditch.
        hollow = ~sown | (rise == running(np.minimum, rise, (1, 2)))
        soil |= ~green & np.where(even, rise < tolerance / 2, hollow & (rise < -tolerance))
    heights, error, ridged = _with_ridges(grid, tops, soil, even)

    # These may be ridges as well as leaves. The terrain that they would give counts as uncertainty.
    strips = grid.mean(gentle, known, RULES.evidence_m, RULES.foot_m) > RULES.strip_share
    crests = _alley_crests(grid, tops - heights) & ~ridged
    doubtful = (strips | crests) & (tops - heights < RULES.bed_height_m) & ~green & ~soil
    doubt = np.where(doubtful, tops - heights, 0)
    doubt = np.maximum(
        doubt, running(np.maximum, doubt * crests, (grid.reach(RULES.ridge_reach_m)[0], 1)) * ~soil
    )
    # Low plants that were taken for soil after all would stand about this high.
    doubt = np.maximum(
        doubt, RULES.least_ridge_m * (soil & sown & ~plain & (tops - level > RULES.least_ridge_m))
    )
    error = np.hypot(error, RULES.doubt_share * doubt)
    left = returns.above(heights)[soil.ravel()[returns.cells]]
    scatter = float(np.quantile(abs(left), 0.68)) if len(left) else noise
    return Ground(
        grid,
        heights,
        np.hypot(error, np.where(soil, RULES.least_error_m, RULES.joining_m / 2)),
        soil,
        scatter,
    )


def _without_overshoot(nodes: Nodes) -> np.ndarray:
    """The surface through the points, which must not dip below them next to the edge of a crop."""
    lowest = np.where(nodes.counts > 0, nodes.lowest, running(np.minimum, nodes.lowest, (1, 0)))
    at_edge = abs(np.diff(nodes.tops, 2, axis=1, prepend=0, append=0)) > RULES.least_ridge_m
    at_edge |= abs(np.diff(nodes.tops, 2, axis=0, prepend=0, append=0)) > RULES.least_ridge_m
    return np.where(at_edge, np.maximum(nodes.tops, lowest), nodes.tops)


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
    return np.minimum(*rises) > RULES.low_row_m


def _with_ridges(
    grid: Grid, tops: np.ndarray, soil: np.ndarray, even: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The terrain, its error, and the nodes on whose line a ridge was seen.

    A ridge that fades out in the headland keeps its full height under the crop.
    """
    heights, error = span(grid, tops, soil)
    seen, half = np.where(soil, tops, np.nan), grid.reach(RULES.spacing_m[1] / 4)[1]
    lowest = running(np.fmin, np.pad(seen, ((0, 0), (half, half)), constant_values=np.nan), (0, half))
    relief = np.nan_to_num(seen - np.maximum(lowest[:, : -2 * half], lowest[:, 2 * half :]))
    ridge = running(np.maximum, relief * even, (grid.reach(RULES.ridge_reach_m)[0], 0))
    # A line or two alone are the foot of a plant.
    ridge = running(np.maximum, running(np.minimum, ridge, (0, 1)), (0, 1))
    ridged = ridge > RULES.least_ridge_m
    if not (ridged & ~soil).any():
        return heights, error, ridged
    ridge *= ridged
    furrows, furrow_error = span(grid, tops - ridge, soil & (relief > ridge - RULES.least_ridge_m))
    carried = ridged & ~soil
    furrow_error = np.hypot(furrow_error, RULES.ridge_share * (furrows + ridge - heights))
    return np.where(carried, furrows + ridge, heights), np.where(carried, furrow_error, error), ridged


def _alley_crests(grid: Grid, height: np.ndarray) -> np.ndarray:
    """The lowest node of each line through an alley whose floor comes down to the soil between the rows."""
    along, across = grid.reach(2 * RULES.foot_m)
    floor = height == running(np.minimum, height, (4 * along, 0))
    floor &= height < running(np.maximum, height, (2 * along, 0)) / 2
    beside = running(np.minimum, np.where(floor, height, np.inf), (1, across))
    return floor & (beside < height / 2) & (height > RULES.least_ridge_m)
