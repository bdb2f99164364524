"""Ridges under a crop: one plough makes them alike, so each is drawn from all that are seen.

How much a ridge stands above or below the others where it is seen says little about it two metres on.
"""

from typing import NamedTuple

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.patches import running, sliding_sum
from uavlai.methods.terrain.rules import RULES

TINY_M = 1e-4


class Crests(NamedTuple):
    """At each node in m, its `own` ridge's height, and the `common` height, `lift` and `scatter` around.

    They are `ragged` by as much as they differ more than one plough's ridges do, as when leaves lie on them.
    """

    own: np.ndarray
    common: np.ndarray
    lift: np.ndarray
    scatter: np.ndarray
    ragged: np.ndarray


def without_ridges(grid: Grid, heights: np.ndarray, half_m: float) -> np.ndarray:
    """The morphological opening across the rows, which keeps steps and ditches."""
    reach = (0, grid.reach(half_m)[1])
    return running(np.maximum, running(np.minimum, heights, reach), reach)


def pool_crests(grid: Grid, highest: np.ndarray, lift: np.ndarray, says: np.ndarray, noise: float) -> Crests:
    """A crest that leaves may have lifted is drawn towards the clearer ones around it."""
    weight = says * RULES.joining_m**2 / (lift**2 + RULES.joining_m**2)
    reach = grid.reach(RULES.ridge_pool_m)
    total = sliding_sum(weight, reach) + RULES.no_ridge_says

    def pooled(values: np.ndarray) -> np.ndarray:
        return sliding_sum(weight * values, reach).clip(0) / total

    common, common_lift = pooled(highest), pooled(lift)
    scatter = pooled(np.minimum(abs(highest - common), RULES.ridge_unevenness * 2 * common))
    alike = (RULES.ridge_unevenness * common) ** 2 + common_lift**2 + noise**2 + TINY_M**2
    own = highest - (highest - common).clip(0) * lift**2 / (lift**2 + alike)
    own = np.minimum(own, common + RULES.planted_crest * np.sqrt(alike))
    return Crests(own, common, common_lift, scatter, pooled(abs(highest - common)) - scatter)


def evened(
    grid: Grid, heights: np.ndarray, known: np.ndarray, in_plots: np.ndarray, gain: float = 0.0
) -> np.ndarray:
    """A terrain whose ridges return to the plots' common height, away from where they are `known`.

    They `gain` a share of their height there.
    """
    relief = heights - without_ridges(grid, heights, RULES.half_ridge_m)
    crests = running(np.maximum, relief, (0, grid.reach(RULES.half_ridge_m)[1]))
    ridged = crests > RULES.ridge_heights_m[0]
    sown, pool = ridged & in_plots, grid.reach(RULES.ridge_pool_m)
    if not sown.any():
        return heights
    common = sliding_sum(crests * sown, pool) / np.maximum(sliding_sum(sown, pool), 1)
    # A ridge that is far from the common height was made so, and stays so.
    most = RULES.planted_crest * RULES.ridge_unevenness * common
    excess = ridged * np.clip(crests - common, -most, most) / np.maximum(crests, TINY_M)
    half = grid.reach(RULES.own_crest_m)[0]
    near = sliding_sum(running(np.maximum, known, (half, 0)), (half, 0)) / (2 * half + 1)
    return heights - (1 - near) * (excess - gain * ridged) * relief


def seedling_humps(
    grid: Grid, heights: np.ndarray, rise: np.ndarray, seen: np.ndarray, in_plots: np.ndarray, noise: float
) -> tuple[np.ndarray, np.ndarray] | None:
    """By how many m seedlings have lifted a terrain's ridges, and its error, or None if they have not.

    A surface smooths the smallest plants into humps that are `seen` as soil. So where the plants that do
    `rise` above the terrain are low, a crest is no higher than before and after, but for its unevenness.
    """
    if grid.steps[1] > RULES.most_bend_m:
        return None
    plants, tall = (
        np.count_nonzero(in_plots & (rise > least))
        for least in (RULES.least_wall_m + RULES.joining_m + noise, RULES.seedling_m)
    )
    if plants <= RULES.seedling_cover * np.count_nonzero(in_plots) or tall > plants / 2:
        return None
    relief = heights - without_ridges(grid, heights, RULES.half_ridge_m)
    crests = running(np.maximum, relief, (0, grid.reach(RULES.half_ridge_m)[1]))
    along = grid.reach(RULES.far_m + RULES.foot_m)[0], 0
    lowest = running(np.maximum, running(np.minimum, crests, along), along)
    shape = (in_plots & (lowest > RULES.ridge_heights_m[0])) * relief / np.maximum(crests, TINY_M)
    on_crest = shape > RULES.crest_top
    if (seen & on_crest).sum() <= RULES.telling_share * on_crest.sum():
        # The crests were bridged from the alleys, so no plant is in them.
        return None
    humps = crests - lowest
    return shape * (humps - RULES.ridge_unevenness * lowest).clip(0), shape * humps
