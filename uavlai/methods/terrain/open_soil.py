"""Bare soil in a laser's cloud: returns that form one thin layer, of whatever shape."""

from typing import NamedTuple

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.patches import patch_mean, patches, running
from uavlai.methods.terrain.returns import Nodes
from uavlai.methods.terrain.rules import RULES


class Kinds(NamedTuple):
    """The nodes that are `bare` soil, those `covered` by a crop, and those `voting` on where the soil is.

    `noise` is the soil's deviation in m, and `level` the middle of its returns in the furrows.
    """

    bare: np.ndarray
    covered: np.ndarray
    voting: np.ndarray
    noise: float
    level: np.ndarray


def node_kinds(grid: Grid, nodes: Nodes, level: np.ndarray, scale: float, plants: np.ndarray) -> Kinds:
    """`level` lies at the underside of the soil's returns, and `plants` marks what imagery shows as plant."""
    # Leaves are fewest at the furrow level.
    low = nodes.variance[(abs(nodes.tops - level) < RULES.agreement_m * scale) & np.isfinite(nodes.variance)]
    noise = RULES.small_sample * float(np.sqrt(abs(np.median(low)))) if len(low) else RULES.usual_noise_m
    noise = min(max(noise, RULES.least_noise_m), RULES.worst_scanner_m * scale)
    level = level + RULES.level_deviations * noise
    bare, voting = open_soil(grid, nodes, level, noise, scale)
    bare = (bare | _banks(grid, nodes, bare, noise, scale)) & ~plants
    # The last node of a row holds open soil too, which would outvote the rest.
    empty = nodes.counts == 0
    covered = running(np.minimum, empty | (nodes.highest - level > RULES.covered_m * scale), (1, 0))
    return Kinds(bare, covered & ~empty & ~bare, voting, noise, level)


def _banks(grid: Grid, nodes: Nodes, bare: np.ndarray, noise: float, scale: float) -> np.ndarray:
    """The nodes on a bank across the rows: all their points lie between its bare foot and top."""
    tops, leeway = np.where(bare, nodes.tops, np.nan).astype(np.float32), RULES.biweight * noise
    reach = grid.reach(RULES.bank_width_m)[0], 0
    foot, top = running(np.fmin, tops, reach), running(np.fmax, tops, reach)
    between = (nodes.lowest > foot - leeway) & (nodes.highest < top + leeway) & (nodes.counts > 0)
    return between & (top - foot > RULES.covered_m * scale)


def open_soil(
    grid: Grid, nodes: Nodes, level: np.ndarray, noise: float, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """The nodes that are bare soil, and all those whose returns have a vote on where the soil is.

    A thin patch above the furrow level is soil only if it is as thin as the soil below, and slopes down to
    that, is a flat bed, or runs on under the crop beside it. A dense row or a lodged mat is thicker, and has
    steep sides.
    """
    rise = np.nan_to_num(nodes.tops - level)
    steps = [abs(np.diff(nodes.tops, axis=axis)) for axis in (0, 1)]
    steepest = RULES.steepest_soil * grid.steps[1]
    # On a flank, a small error sideways is a large one in height.
    flank = np.minimum(abs(np.gradient(np.where(nodes.counts > 0, nodes.tops, level), axis=1)), steepest)
    scatter = nodes.variance - (RULES.flank_share * flank) ** 2
    thin = scatter < (RULES.thin * noise) ** 2
    raised = thin & (rise > RULES.agreement_m * scale)
    low = thin & ~raised
    # A node beside a crop is steep on that side only.
    sides = np.pad(steps[1], ((0, 0), (1, 1)), mode="edge")
    slope = np.nan_to_num(np.fmin(sides[:, 1:], sides[:, :-1]))
    raised &= slope < steepest
    if not low.any() or not raised.any():
        return low, low | ~thin
    along, across = (step < steepest + noise for step in steps)
    labels = patches(raised, along, across)
    leaves = running(np.maximum, nodes.highest, (0, 1))
    rim, joined, continued = np.zeros((3, *grid.shape), np.uint8)
    for link, before, after in ((along, np.s_[:-1], np.s_[1:]), (across, np.s_[:, :-1], np.s_[:, 1:])):
        for here, there in ((before, after), (after, before)):
            rim[here] += ~raised[there]
            joined[here] += link & low[there]
            same_floor = abs(nodes.lowest[there] - nodes.tops[here]) < RULES.biweight * noise
            continued[here] += (
                ~thin[there] & same_floor & (leaves[there] - nodes.tops[here] > RULES.covered_m)
            )
    members = labels[raised]
    rims = patch_mean(members, rim[raised])
    bed = (rims < RULES.bed_rim) & (patch_mean(members, rise[raised]) < RULES.plateau_m)
    bed &= patch_mean(members, slope[raised]) < RULES.flank_share * steepest
    bed |= patch_mean(members, continued[raised]) > RULES.joined_rim * rims
    bed &= np.bincount(members) * grid.cell_area > RULES.least_patch_m2
    soil_scatter = max(float(scatter[low].mean()), (noise / RULES.small_sample) ** 2)
    soil = patch_mean(members, scatter[raised]) < RULES.thin_as_soil**2 * soil_scatter
    soil &= bed | (patch_mean(members, joined[raised]) > RULES.joined_rim * rims)
    bare = low | raised & soil[labels]
    # A thin layer that is no soil is the top of something opaque. Neither that nor its flanks have a vote.
    opaque = grid.mean(thin & ~bare, nodes.counts > 0, RULES.evidence_m, 0) > RULES.opaque_share
    opaque = running(np.maximum, opaque, (0, grid.reach(RULES.flank_m)[1]))
    return bare, bare | ~thin & ~(opaque & (nodes.lowest - level > RULES.agreement_m * scale))
