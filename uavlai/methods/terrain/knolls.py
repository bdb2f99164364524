"""Knolls and hollows that a closed crop hides, but that its top follows."""

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.patches import patch_mean, patches, running, sliding_mean
from uavlai.methods.terrain.rules import RULES


def hidden_relief(grid: Grid, rise: np.ndarray, in_plots: np.ndarray) -> np.ndarray:
    """By how many m the land under the crop may depart from a terrain that lies `rise` m below it."""
    stride = grid.reach(RULES.foot_m)[1]
    top = running(np.maximum, rise, (1, grid.reach(RULES.half_ridge_m)[1]))[:, ::stride]
    lines = Grid(grid.origin, (grid.steps[0], grid.steps[1] * stride), top.shape)
    bulges = RULES.bulge_gain * _bulges(lines, top, in_plots[:, ::stride])
    bulges = running(np.maximum, bulges, (lines.reach(RULES.foot_m)[0], 1))
    return bulges.repeat(stride, axis=1)[:, : grid.shape[1]]


def _bulges(grid: Grid, top: np.ndarray, in_plots: np.ndarray) -> np.ndarray:
    """By how many m the crop's `top` bulges or sags along its rows, beyond what its plants explain.

    A plot is one variety, so its rows are alike from end to end, and plants differ by chance. What is smooth,
    shared by neighbouring rows and unusual for the trial may as well be the soil's.
    """
    wall, foot = ((grid.reach(metres)[0], 0) for metres in (RULES.widest_foot_m, RULES.foot_m))
    # A stand ends at an alley, a gap or the edge of a lodged patch.
    stand = (top > RULES.crop_step_m) & (top > RULES.stand_share * running(np.maximum, top, wall))
    stand = running(np.minimum, stand & in_plots, foot)
    if not stand.any():
        return np.zeros(grid.shape, np.float32)
    rows, reach = patches(stand, stand, np.zeros_like(stand)), grid.reach(RULES.knoll_m)
    excess, reach = top - patch_mean(rows, top)[rows], (reach[0] // 2 + 1, reach[1])
    bulge = stand * sliding_mean(excess, stand, reach)
    chance = sliding_mean((excess - bulge) ** 2, stand, reach) + np.median(bulge[stand] ** 2)
    # The whole row is in doubt, since its mean has taken up a part of the knoll.
    most = np.zeros(rows.max() + 1, np.float32)
    np.maximum.at(most, rows[stand], (bulge**2 - RULES.bulge_deviations**2 * chance)[stand])
    return np.sqrt(most)[rows]
