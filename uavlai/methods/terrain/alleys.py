"""What the floors of the alleys show: the ridges or beds that run on under the plots.

Seen across the rows, a floor is the furrows' level plus a ripple. Leaves that hang over the alley make a
ripple too. They are told from ridges by the floor's shape, and by the likeness of one plough's ridges.
"""

from typing import NamedTuple

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.patches import running
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.sliding import sliding_sum
from uavlai.methods.terrain.valleys import in_alleys, valleys

_NO_DATA_M, _TINY_M = np.float32(1e3), 1e-4


class Marks(NamedTuple):
    """The nodes that are open `soil`, that are `even` along the rows, `in_plots`, and under `grass`."""

    soil: np.ndarray
    even: np.ndarray
    in_plots: np.ndarray
    grass: np.ndarray


class Alleys(NamedTuple):
    """The soil's `heights` at the floors, NaN elsewhere, with their `error`.

    At every node, `ridges` is the height of those on its line, and `doubt` the error that they bring. `faded`
    marks the headland where they have ended, which says nothing of the soil under the crop. All are in m.
    """

    heights: np.ndarray
    error: np.ndarray
    ridges: np.ndarray
    doubt: np.ndarray
    faded: np.ndarray


class _Crests(NamedTuple):
    """At each node, its `own` ridge's height, and the `common` height, `lift` and `scatter` around it."""

    own: np.ndarray
    common: np.ndarray
    lift: np.ndarray
    scatter: np.ndarray


def trial_nodes(grid: Grid, in_plots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes in or just beside a plot, and all from the first of those on a line to the last."""
    rows = running(np.maximum, in_plots, (0, grid.reach(RULES.half_bed_m)[1]))
    return rows, np.maximum.accumulate(rows) & np.maximum.accumulate(rows[::-1])[::-1]


def read_alleys(
    grid: Grid, tops: np.ndarray, marks: Marks, expected: np.ndarray, error: np.ndarray, noise: float
) -> Alleys:
    """The open soil alone gives the `expected` terrain and its `error`."""
    across_ridge = grid.reach(RULES.alley_reach_m[0])[0], grid.reach(RULES.half_ridge_m)[1]
    rows, inner = trial_nodes(grid, marks.in_plots)
    level = _without_ridges(grid, expected)
    rise = np.fmin(tops - level, _NO_DATA_M)
    floor, lift, low = _floors(grid, tops, level, marks, rows, inner)

    furrow = _without_ridges(grid, low)
    relief = (rise - furrow).clip(0) * floor
    highest = running(np.maximum, relief, across_ridge)
    # How far the furrows lie above the expected terrain, beyond what its error and the lift explain.
    filled = furrow - (RULES.joining_m + noise + 2 * error + lift)
    floor &= (filled < RULES.furrow_share * highest) & (relief - lift < RULES.ridge_heights_m[1])
    # Each line that runs under a plot has one say in each alley, however wide that is.
    alley = (grid.reach(RULES.half_bed_m)[0], 0)
    says = floor & inner & running(np.maximum, marks.in_plots, (grid.reach(RULES.far_m)[0], 0))
    says &= rise == running(np.minimum, np.where(floor, rise, _NO_DATA_M), alley)
    crests = _crests(grid, highest, running(np.maximum, np.minimum(lift, relief), across_ridge), says, noise)
    crest = np.where(marks.even & ~rows, highest, crests.own)
    floor &= (filled < RULES.furrow_share * crests.common) & (crest < RULES.ridge_heights_m[1])

    # What the headland does not show already is believed as far as the lift cannot explain it.
    outer, (doubtful, certain) = marks.soil & ~inner, RULES.real_ridge
    shown = running(np.maximum, rise * outer, (0, across_ridge[1]))
    extra = (crests.common - _line_mean(shown, outer)).clip(0)
    real = ((extra / (crests.lift + noise + _TINY_M) - doubtful) / (certain - doubtful)).clip(0, 1)
    onward = grid.reach(RULES.ridge_reach_m)[0], across_ridge[1] // 2
    ridges = running(np.maximum, crest * (floor & inner), onward)
    top = ridges.max(axis=0)
    ended = (top > RULES.ridge_heights_m[0]) & (_line_mean(real, inner) > 0.5)
    doubt = extra**2 * np.minimum(real, 1 - real)
    doubt += (RULES.ridge_error * crests.scatter * real) ** 2

    # The furrows' level and the expected one are weighted by their variances.
    in_furrow, at = floor & (relief < highest / 4 + noise), np.nonzero(floor)
    lifts, furrows = (sliding_sum(values, across_ridge)[at] for values in (in_furrow * lift, in_furrow))
    furrow_lift = lifts / np.maximum(furrows, 1)
    prior = error[at] ** 2 + (RULES.furrow_share * extra[at] * real[at] / 2) ** 2 + _TINY_M**2
    kept = np.where(furrow[at] > 0, prior / (prior + furrow_lift**2), 1)
    part = relief[at] / np.maximum(highest[at], _TINY_M)
    found = np.maximum(level[at] + kept * furrow[at] + part * crest[at], np.minimum(tops[at], expected[at]))
    spread = np.sqrt(kept * furrow_lift**2 + (RULES.lift_error * part * crests.lift[at]) ** 2)
    better = (real[at] > 0.5) | (spread < error[at]) | (tops[at] < expected[at])
    heights, errors = np.full(grid.shape, np.nan, np.float32), np.zeros(grid.shape, np.float32)
    heights[at], errors[at] = np.where(better, found, np.nan), better * spread
    faded = ~inner & ended & (shown < RULES.faded_share * top)
    return Alleys(heights, errors, ridges, inner * np.sqrt(doubt), faded)


def _floors(
    grid: Grid, tops: np.ndarray, level: np.ndarray, marks: Marks, rows: np.ndarray, inner: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nodes on the alleys' floors, their lift, and each line's lowest height nearby above a `level`."""
    near, far = ((grid.reach(metres)[0], 0) for metres in (RULES.alley_reach_m[0], RULES.far_m))
    dips, rise = valleys(tops - level, grid.reach(RULES.wall_m)[0]), np.fmin(tops - level, _NO_DATA_M)
    low = running(np.minimum, rise, near)
    # In a ditch the level may be off by much of its depth, so its banks are not a line's lowest point.
    banks = running(np.maximum, level, near) - running(np.minimum, level, near)
    lowest = running(np.minimum, np.where(inner, rise + banks / 2, _NO_DATA_M), far)
    deepest = inner & (rise < lowest + RULES.deepest_m)
    # Between the user's plots, level ground will do. Inside them an alley shows only as a valley.
    path = ~rows & deepest & (marks.even | (running(np.maximum, rise, (1, 0)) < low + RULES.deepest_m))
    floor = path | (dips.depth > 0) & (deepest | ~rows & (rise == low))
    lift = np.minimum(running(np.maximum, dips.lift, near), rise.clip(0))
    return in_alleys(grid, floor, np.isfinite(tops)) & ~marks.grass, lift, low


def _crests(grid: Grid, highest: np.ndarray, lift: np.ndarray, says: np.ndarray, noise: float) -> _Crests:
    """A crest that leaves may have lifted is drawn towards the clearer ones around it."""
    weight = says / (lift**2 + RULES.joining_m**2)
    reach = grid.reach(RULES.ridge_pool_m)
    total = sliding_sum(weight, reach) + 1 / RULES.joining_m**2

    def pooled(values: np.ndarray) -> np.ndarray:
        return sliding_sum(weight * values, reach).clip(0) / total

    common, common_lift = pooled(highest), pooled(lift)
    scatter = pooled(np.minimum(abs(highest - common), RULES.ridge_unevenness * 2 * common))
    alike = (RULES.ridge_unevenness * common) ** 2 + common_lift**2 + noise**2 + _TINY_M**2
    own = highest - (highest - common).clip(0) * lift**2 / (lift**2 + alike)
    return _Crests(
        np.minimum(own, common + RULES.planted_crest * np.sqrt(alike)), common, common_lift, scatter
    )


def _without_ridges(grid: Grid, heights: np.ndarray) -> np.ndarray:
    """The morphological opening across the rows, which keeps steps and ditches."""
    reach = (0, grid.reach(RULES.half_bed_m)[1])
    return running(np.maximum, running(np.minimum, heights, reach), reach)


def _line_mean(values: np.ndarray, marked: np.ndarray) -> np.ndarray:
    return (values * marked).sum(axis=0) / np.maximum(marked.sum(axis=0, dtype=np.float32), 1)
