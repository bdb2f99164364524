"""Beds that end with their plots, and so show in a surface only between the plants on them."""

from typing import NamedTuple

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.patches import between, running, sliding_sum
from uavlai.methods.terrain.rules import RULES


class Beds(NamedTuple):
    """By how many m they `lift` the terrain, the `doubt` about that, and where their top is `seen`."""

    lift: np.ndarray
    doubt: np.ndarray
    seen: np.ndarray


def shelf_height(rise: np.ndarray, width: float) -> float:
    """The height in m of a thin layer among `rise` that has little beneath it, or else 0.

    The layer reaches `width` m up and down. A crop differs from plot to plot, and so does its smear.
    """
    ranked = np.sort(rise[np.isfinite(rise)])
    levels = np.arange(RULES.ridge_heights_m[0], RULES.ridge_heights_m[1], width / 4)
    up_to = ranked.searchsorted(levels[:, None] + width * np.array([-3, -1, 1, 3]))
    below, layer, above = np.diff(up_to).T
    thin = layer > np.maximum(RULES.shelf_lead * np.maximum(below, above), RULES.shelf_share * len(rise))
    thin &= up_to[:, 0] < layer
    if not thin.any():
        return 0.0
    first, last = up_to[np.argmax(layer * thin), 1:3]
    return float(ranked[(first + last) // 2])


def raised_beds(
    grid: Grid, rise: np.ndarray, in_plots: np.ndarray, plants: np.ndarray, tolerance: float
) -> Beds | None:
    """Those on a terrain that lies `rise` m below the surface. Soil agrees with it within `tolerance` m.

    `plants` is 1 where imagery shows a plant, 0 where it shows none, and NaN without imagery.
    """
    height = shelf_height(rise[in_plots][:: RULES.envelope_stride], tolerance)
    if not height:
        return None
    layer, low = in_plots & (abs(rise - height) < tolerance), rise < tolerance
    # Without lower paths inside the trial, the layer is their own weeds or smear.
    inside = running(np.minimum, between(in_plots, 0, 1), grid.reach(RULES.widest_foot_m))
    if (low & inside).sum() <= RULES.telling_share * inside.sum() or (plants[layer] > 0).mean() > 0.5:
        return None
    planted = (rise[in_plots] > height + RULES.least_wall_m).mean() > RULES.shelf_plants
    if not planted and (plants[layer] == 0).mean() <= 0.5:
        return Beds(np.zeros_like(rise), height * in_plots, np.zeros_like(layer))
    reach, seen, rise = grid.reach(RULES.half_ridge_m), layer & ~(plants > 0), np.nan_to_num(rise)
    count = sliding_sum(seen, reach)
    own = height + sliding_sum(seen * (rise - height), reach) / (count + RULES.least_samples)
    # A plot that hides its soil has a bed as surely as the others show theirs.
    hidden = count < RULES.least_samples
    doubt = hidden * height * max(hidden[in_plots].mean(), RULES.ridge_unevenness)
    bedded = running(np.maximum, in_plots, grid.reach(RULES.foot_m))
    bedded &= ~hidden | (sliding_sum(low & in_plots, reach) < RULES.least_samples)
    return Beds(bedded * rise.clip(0, own), bedded * doubt, seen)
