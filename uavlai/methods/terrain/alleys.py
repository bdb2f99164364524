"""What the floors of the alleys show: the ridges or beds that run on under the plots.

Seen across the rows, a floor is the furrows' level plus a ripple. Leaves that hang over the alley make a
ripple too. They are told from ridges by the floor's shape, and by the likeness of one plough's ridges.
"""

from typing import NamedTuple

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.bridges import bridge
from uavlai.methods.terrain.crests import TINY_M, pool_crests, without_ridges
from uavlai.methods.terrain.overgrowth import regularity
from uavlai.methods.terrain.patches import between, running, sliding_sum
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.valleys import in_alleys, valleys

_NO_DATA_M = np.float32(1e3)


class Marks(NamedTuple):
    """The nodes that are clear `soil`, `even` along the rows, `in_plots`, and `green` in imagery.

    `lift` is by how many m the paths lie above the headland.
    """

    soil: np.ndarray
    even: np.ndarray
    in_plots: np.ndarray
    green: np.ndarray
    lift: np.ndarray


class Alleys(NamedTuple):
    """The soil's `heights` at the floors, NaN elsewhere, with their `error`.

    `ridges` is the height of those on each line, and `doubt` the error that they bring to each node. `faded`
    marks the headland where they have ended, and there `heights` are as if they ran on. All are in m.
    The crests are `clear` if leaves have hardly lifted them.
    """

    heights: np.ndarray
    error: np.ndarray
    ridges: np.ndarray
    doubt: np.ndarray
    faded: np.ndarray
    clear: bool


def trial_nodes(grid: Grid, in_plots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes in or just beside a plot, and all from the first of those on a line to the last."""
    rows = running(np.maximum, in_plots, (0, grid.reach(RULES.half_bed_m)[1]))
    return rows, between(rows, 0)


def read_alleys(
    grid: Grid,
    tops: np.ndarray,
    marks: Marks,
    expected: np.ndarray,
    error: np.ndarray,
    noise: float,
    level: np.ndarray | None = None,
) -> Alleys:
    """The open soil alone gives the `expected` terrain and its `error`.

    Ridges stand on the `level`, which by default is that terrain without any of its own.
    """
    across_ridge = grid.reach(RULES.alley_reach_m[0])[0], grid.reach(RULES.half_ridge_m)[1]
    rows, inner = trial_nodes(grid, marks.in_plots)
    level = without_ridges(grid, expected, RULES.half_bed_m) if level is None else level
    rise = np.fmin(tops - level, _NO_DATA_M)
    floor, lift, low = _floors(grid, tops, level, marks, rows, inner)

    furrow = without_ridges(grid, low, RULES.half_bed_m)
    relief = (rise - furrow).clip(0) * floor
    highest = running(np.maximum, relief, across_ridge)
    floors = _profile(relief, floor & inner & (rise == low))
    crop = _profile(rise, marks.in_plots & np.isfinite(tops))
    regular = float(np.interp(regularity(grid, floors, crop), RULES.regular_ridges, (0, 1)))
    # A flat floor under low weeds or an even smear still shows the lie of the land, less its lift.
    excess = (marks.lift - regular * RULES.blur_share * highest).clip(0)
    raised = np.clip(furrow + 2 * error, 0, excess)
    telling = (lift < RULES.joining_m) & (raised < RULES.overgrown_m[1])
    # How far the furrows lie above the expected terrain, beyond what its error and the lifts explain.
    filled = furrow - (RULES.joining_m + noise + 2 * error + lift + raised * telling)
    floor &= (filled < RULES.furrow_share * regular * highest) & (relief - lift < RULES.ridge_heights_m[1])
    # Each crest that is raised or runs under a plot has a say in each alley, however wide that is.
    alley = (grid.reach(RULES.half_bed_m)[0], 0)
    says = running(np.maximum, marks.in_plots, (grid.reach(RULES.far_m)[0], 0))
    says = floor & inner & (says | (relief > RULES.ridge_heights_m[0]))
    says &= rise == running(np.minimum, np.where(floor, rise, _NO_DATA_M), alley)
    says &= relief > RULES.crest_top * highest - noise
    on_crest = across_ridge[0], grid.reach(RULES.even_across_m)[1]
    crests = pool_crests(grid, highest, running(np.maximum, np.minimum(lift, relief), on_crest), says, noise)
    crest = np.where(marks.even & ~rows, highest, (crests.own - RULES.crest_lift * crests.lift).clip(0))

    # What the headland does not show already is believed as far as the lift cannot explain it.
    outer, (doubtful, certain) = marks.soil & ~inner, RULES.real_ridge
    shown = line_mean(running(np.maximum, rise * outer, (0, across_ridge[1])), outer)
    extra = (crests.common - shown).clip(0)
    real = ((extra / (crests.lift + noise + TINY_M) - doubtful) / (certain - doubtful)).clip(0, 1)
    # Ridges that run on through the headland are known, and a floor above them is lifted.
    runs_on = shown > np.maximum(crests.common / 2, RULES.ridge_heights_m[0])
    real *= regular * ~runs_on
    above = runs_on & (tops - expected > RULES.joining_m + noise + 2 * error)
    if level is not expected and regular == 1:
        crowned = says & above & (tops - expected - raised > RULES.ridge_heights_m[0] + lift + 2 * error)
        crowned &= lift < RULES.joining_m
        # Clear ridges on top of the headland's relief show that to be close wheel tracks, and no beds.
        if crowned.sum() > says.sum() / 2 and not marks.lift[crowned].any():
            return read_alleys(grid, tops, marks, expected, error, noise, expected)
    floor &= ~above
    ridges = regular * (crest * (floor & inner)).max(axis=0, keepdims=True)
    ridges = running(np.maximum, ridges, (0, across_ridge[1] // 2))
    faded = ~inner & (ridges > RULES.ridge_heights_m[0]) & (line_mean(real, inner) > 0.5)
    # If the ridges are real, they are as high as what the lift leaves of them.
    unexplained = (extra - crests.lift).clip(0)
    doubt = (RULES.doubtful_error * unexplained) ** 2 * np.minimum(real, 1 - real)
    doubt += real**2 * ((RULES.ridge_error * crests.scatter) ** 2 + (RULES.ragged_error * crests.ragged) ** 2)
    # Weeds lie on the crests too, and a smear mostly in the furrows.
    overgrowth = (marks.lift * (floor & (excess > RULES.overgrown_m[0]))).max(axis=0)
    doubt += (RULES.path_lift_share * real * np.minimum(overgrowth, extra)) ** 2

    in_furrow, at = floor & (relief < highest / 4 + noise), np.nonzero(floor)
    lifts, furrows = (sliding_sum(values, across_ridge)[at] for values in (in_furrow * lift, in_furrow))
    spread = np.hypot(lifts / np.maximum(furrows, 1), RULES.path_lift_share * excess[at])
    part = regular * relief[at] / np.maximum(highest[at], TINY_M)
    # A furrow that may well be lifted is drawn towards the level that the open soil gives, by their errors.
    doubted = spread**2 / (spread**2 + error[at] ** 2 + RULES.joining_m**2)
    lifted = raised[at] + (furrow[at] - raised[at]).clip(-raised[at]) * doubted
    # Leaves lift crests and furrows alike. Blur lifts only the furrows, so the crests go down by less.
    kept = RULES.blurred_lift * real[at] * lifted.clip(0, RULES.blur_share * highest[at])
    found = np.maximum(
        level[at] + furrow[at] - lifted + part * (crest[at] + kept),
        np.minimum(tops[at] - raised[at], expected[at]),
    )
    better = (real[at] > 0.5) | (spread < error[at]) | (tops[at] < expected[at])
    heights, errors = np.full(grid.shape, np.nan, np.float32), np.zeros(grid.shape, np.float32)
    heights[at], errors[at] = np.where(better, found, np.nan), better * spread * np.sqrt(1 - doubted)
    heights[faded] = np.nan
    if (faded & outer).any():
        under_crop = np.where(inner, np.where(marks.soil, tops, heights), np.nan)
        heights = np.where(
            faded & outer, _carried_on(grid, np.where(outer, tops, np.nan), under_crop), heights
        )
    clear = not says.any() or bool(np.median(crests.lift[says]) < RULES.joining_m)
    return Alleys(heights, errors, ridges, inner * np.sqrt(doubt), faded, clear)


def _carried_on(grid: Grid, headland: np.ndarray, trial: np.ndarray) -> np.ndarray:
    """The lie of the land that the `headland` gives, plus the ridges that the `trial` has above that."""
    land = without_ridges(grid, bridge(grid, headland)[0], RULES.half_bed_m)
    known = np.isfinite(trial)
    ridges = _closed(grid, _profile(trial - land, known))[None]
    # A knoll or hollow in an alley does not reach the headland.
    furrows = without_ridges(grid, np.fmin(ridges, _NO_DATA_M), RULES.half_bed_m)
    return land + ridges - furrows + np.median(furrows[np.isfinite(ridges)] if known.any() else 0)


def _closed(grid: Grid, profile: np.ndarray) -> np.ndarray:
    """With straight lines over the gaps that are too narrow to hide a ridge."""
    known, reach = np.isfinite(profile), (0, grid.reach(RULES.path_step_m)[1])
    if not known.any():
        return profile
    narrow = running(np.minimum, running(np.maximum, known[None], reach), reach)[0]
    return np.where(narrow, np.interp(np.arange(len(known)), np.flatnonzero(known), profile[known]), np.nan)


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
    lift = dips.lift
    if marks.green.any():
        # Leaves lift a floor by their share of the crop's height, but a flat floor by little in any case.
        around = grid.reach(RULES.leaves_m)
        leaves = sliding_sum(marks.green, around) / ((2 * around[0] + 1) * (2 * around[1] + 1))
        by_leaves = RULES.leaf_lift * leaves * np.where(floor, dips.depth + rise, 0)
        by_leaves = np.minimum(by_leaves, lift + RULES.least_wall_m)
        # Imagery does not show a smear.
        by_leaves = np.maximum(by_leaves, np.minimum(lift, marks.lift))
        lift = np.where(running(np.maximum, marks.green, far), by_leaves, lift)
    lift = np.minimum(running(np.maximum, lift, near), rise.clip(0))
    return in_alleys(grid, floor, np.isfinite(tops)), lift, low


def _profile(values: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """For each line along the rows, the mean of its marked nodes, or NaN."""
    return np.where(marked.any(axis=0), line_mean(np.nan_to_num(values), marked), np.nan)


def line_mean(values: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """For each line along the rows, the mean of its marked nodes, or 0."""
    return (values * marked).sum(axis=0) / np.maximum(marked.sum(axis=0, dtype=np.float32), 1)
