"""What the floors of the alleys show: the ridges or beds that run on under the plots.

Seen across the rows, a floor is the furrows' level plus a ripple. Leaves that hang over the alley make a
ripple too. They are told from ridges by the floor's shape, and by the likeness of one plough's ridges.
"""

from typing import NamedTuple

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.patches import running
from uavlai.methods.terrain.surface_rules import RULES
from uavlai.methods.terrain.valleys import in_alleys, valleys

_NO_DATA_M = np.float32(1e3)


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
    grid: Grid,
    tops: np.ndarray,
    masks: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    guess: tuple[np.ndarray, np.ndarray],
    noise: float,
) -> Alleys:
    """`guess` is the terrain and error that the open soil gives.

    The `masks` mark that soil, the even nodes, those in plots, and those that imagery shows as plants.
    """
    (soil, even, in_plots, green), (expected, error) = masks, guess
    near, half, wide = (
        grid.reach(RULES.alley_reach_m[0])[0],
        *(grid.reach(metres)[1] for metres in (RULES.half_ridge_m, RULES.half_bed_m)),
    )
    rows, inner = trial_nodes(grid, in_plots)
    level = _without_ridges(expected, wide)
    rise = np.fmin(tops - level, _NO_DATA_M)
    dips = valleys(tops - level, grid.reach(RULES.wall_m)[0])
    low = running(np.minimum, rise, (near, 0))

    # In a ditch the guess may be off by much of its depth, so its banks are not a line's lowest point.
    banks = running(np.maximum, level, (near, 0)) - running(np.minimum, level, (near, 0))
    lowest = running(
        np.minimum, np.where(inner, rise + banks / 2, _NO_DATA_M), (grid.reach(RULES.far_m)[0], 0)
    )
    deepest = inner & (rise < lowest + RULES.deepest_m)
    path = ~rows & deepest & (even | (running(np.maximum, rise, (1, 0)) < low + RULES.deepest_m))
    floor = path | (dips.depth > 0) & (deepest | ~rows & (rise == low))
    floor = in_alleys(grid, floor, rise < _NO_DATA_M) & ~green

    lift = np.minimum(running(np.maximum, dips.lift, (near, 0)), rise.clip(0))
    furrow = _without_ridges(low, wide)
    relief = (rise - furrow).clip(0) * floor
    highest = running(np.maximum, relief, (near, half))
    leeway = RULES.joining_m + noise + 2 * error + lift
    floor &= (furrow < leeway + RULES.furrow_share * highest) & (relief - lift < RULES.ridge_heights_m[1])
    # Each line that runs under a plot has one say in each alley, however wide that is.
    says = floor & inner & running(np.maximum, in_plots, (grid.reach(RULES.far_m)[0], 0))
    says &= rise == running(
        np.minimum, np.where(floor, rise, _NO_DATA_M), (grid.reach(RULES.half_bed_m)[0], 0)
    )
    crests = _crests(grid, highest, running(np.maximum, np.minimum(lift, relief), (near, half)), says, noise)
    crest = np.where(path & even, highest, crests.own)
    floor &= furrow < leeway + RULES.furrow_share * crests.common
    floor &= crest < RULES.ridge_heights_m[1]

    # What the headland does not show already is believed as far as the lift cannot explain it.
    outer = soil & ~inner
    shown = running(np.maximum, rise * outer, (0, half))
    extra = (crests.common - _line_mean(shown, outer)).clip(0)
    doubtful, certain = RULES.real_ridge
    real = ((extra / (crests.lift + noise + 1e-4) - doubtful) / (certain - doubtful)).clip(0, 1)
    ridges = running(np.maximum, crest * (floor & inner), (grid.reach(RULES.ridge_reach_m)[0], half // 2))
    top = ridges.max(axis=0)
    faded = ~inner & (shown < RULES.faded_share * top) & (top > RULES.ridge_heights_m[0])
    faded &= _line_mean(real, inner) > 0.5
    doubt = inner * np.hypot(
        RULES.doubt_error * extra * np.sqrt(np.minimum(real, 1 - real)),
        RULES.ridge_error * crests.scatter * real,
    )

    # The furrows' level and the guess are weighted by their variances.
    in_furrow = floor & (relief < highest / 4 + noise)
    furrow_lift = grid.mean(in_furrow * lift, in_furrow, RULES.alley_reach_m[0], RULES.half_ridge_m)
    prior = error**2 + (RULES.furrow_share * extra * real / 2) ** 2 + 1e-6
    kept = np.where(furrow > 0, prior / (prior + furrow_lift**2), 1)
    part = relief / np.maximum(highest, 1e-6)
    heights = np.maximum(level + kept * furrow + part * crest, np.minimum(tops, expected))
    errors = np.sqrt(kept * furrow_lift**2 + (RULES.lift_error * part * crests.lift) ** 2)
    floor &= (real > 0.5) | (errors < error) | (tops < expected)
    return Alleys(np.where(floor, heights, np.nan).astype(np.float32), errors * floor, ridges, doubt, faded)


def _crests(grid: Grid, highest: np.ndarray, lift: np.ndarray, says: np.ndarray, noise: float) -> _Crests:
    """A crest that leaves may have lifted is drawn towards the clearer ones around it."""
    weight = says / (lift**2 + RULES.joining_m**2)
    total = grid.blur(weight, RULES.ridge_pool_m) + 1 / RULES.joining_m**2

    def pooled(values: np.ndarray) -> np.ndarray:
        return (grid.blur(weight * values, RULES.ridge_pool_m) / total).astype(np.float32)

    common, common_lift = pooled(highest), pooled(lift)
    scatter = pooled(np.minimum(abs(highest - common), RULES.ridge_unevenness * 2 * common))
    alike = (RULES.ridge_unevenness * common) ** 2 + common_lift**2 + noise**2 + 1e-6
    own = highest - (highest - common).clip(0) * lift**2 / (lift**2 + alike)
    return _Crests(
        np.minimum(own, common + RULES.planted_crest * np.sqrt(alike)), common, common_lift, scatter
    )


def _without_ridges(heights: np.ndarray, reach: int) -> np.ndarray:
    """The morphological opening across the rows, which keeps steps and ditches."""
    return running(np.maximum, running(np.minimum, heights, (0, reach)), (0, reach))


def _line_mean(values: np.ndarray, marked: np.ndarray) -> np.ndarray:
    return (values * marked).sum(axis=0) / np.maximum(marked.sum(axis=0, dtype=np.float32), 1)
