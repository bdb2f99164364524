"""Ground that passes for soil in a surface, but carries weeds or the smear of the crop beside it.

The headland gives it away. Such ground is rougher than the soil there, or steps up from it where an alley
begins, and its relief does not repeat as ridges do.
"""

from typing import NamedTuple

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.bridges import bridge
from uavlai.methods.terrain.even_soil import tufts
from uavlai.methods.terrain.patches import between, running, sliding_mean, sliding_sum
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.valleys import in_alleys


class Lifts(NamedTuple):
    """By how many m the `alleys`, the `gaps` beside the plots and the trial's `fringe` lie too high, or 0."""

    alleys: np.ndarray
    gaps: np.ndarray
    fringe: np.ndarray


def rough_ground(grid: Grid, tops: np.ndarray, soil: np.ndarray) -> np.ndarray:
    """The nodes around which `tops` bend far more than they usually do on the `soil`."""
    reach, bends = grid.reach(RULES.foot_m), tufts(grid, tops, RULES.foot_m, RULES.foot_m)
    known = np.isfinite(bends)
    if not (soil & known).any():
        return np.zeros(grid.shape, bool)
    limit = RULES.rough_bends * np.median(bends[soil & known][:: RULES.envelope_stride]) + RULES.least_error_m
    return sliding_sum(known * ((bends > limit) - np.float32(RULES.rough_ground_share)), reach) > 0


def path_lifts(grid: Grid, tops: np.ndarray, headland: np.ndarray, in_plots: np.ndarray) -> Lifts:
    """Above the terrain that the soil of the `headland` gives."""
    stride = grid.reach(RULES.path_step_m)[1]
    tops, headland, in_plots = (values[:, ::stride] for values in (tops, headland, in_plots))
    lines = Grid(grid.origin, (grid.steps[0], grid.steps[1] * stride), tops.shape)
    heights, error = bridge(lines, np.where(headland, tops, np.nan))
    lifts = _lifts(lines, tops - heights, error, in_plots)
    return Lifts(*(lift.repeat(stride, axis=1)[:, : grid.shape[1]] for lift in lifts))


def _lifts(grid: Grid, rise: np.ndarray, error: np.ndarray, in_plots: np.ndarray) -> Lifts:
    """Each kind of path is judged at the trial's rim, where the land cannot have risen yet."""
    trial, tiers, known = between(in_plots, 0, 1), between(in_plots, 1), np.isfinite(rise)
    foot, wide = grid.reach(RULES.foot_m), grid.reach(RULES.fringe_m)
    rim = running(np.minimum, trial, foot) & ~running(np.minimum, trial, wide)
    # Plots that were drawn edge to edge have their alleys inside them.
    lowest, highest = (running(end, rise, (grid.reach(RULES.wall_m)[0], 0)) for end in (np.fmin, np.fmax))
    lows = in_alleys(grid, (rise == lowest) & (highest - rise > RULES.crop_step_m), known)
    alleys = trial & (~tiers | running(np.maximum, lows, (foot[0], 0)))
    near, fringe = (
        running(np.maximum, trial, reach) & ~trial for reach in (grid.reach(RULES.fringe_m / 2), wide)
    )

    def furrows(marked: np.ndarray) -> np.ndarray:
        return running(np.minimum, np.where(marked & known, rise, np.inf), grid.reach(RULES.half_ridge_m))

    def lift(paths: np.ndarray, shown: np.ndarray, ridged: bool = True) -> np.ndarray:
        found, at = np.zeros(grid.shape, np.float32), paths & shown & known
        if not at.any():
            return found
        floors = furrows(at)[at]
        weights = (error[at] ** 2 + RULES.joining_m**2) ** -2.0
        # A knoll raises only a part of the rim.
        least, step = np.quantile(
            floors, (RULES.clear_rim_share, 0.5), weights=weights, method="inverted_cdf"
        )
        if least > RULES.joining_m + np.average(error[at], weights=weights):
            # A stretch that lies far lower than the others is clear.
            own = furrows(paths) if ridged else rise
            found[paths & (own > step - np.maximum(step / 2, 2 * error))] = step
        return found

    return Lifts(lift(alleys, rim), lift(tiers & ~in_plots & ~alleys, rim), lift(fringe, near, ridged=False))


def regularity(grid: Grid, floor: np.ndarray, crop: np.ndarray) -> float:
    """How like ridges the `floor`'s profile across the rows is. Lines without a value have NaN.

    That is its best correlation with itself at any spacing of ridges or beds, or with the `crop`'s profile.
    """
    ripple, known = _ripple(grid, floor, RULES.half_bed_m), np.isfinite(floor) * 1.0
    alike, power = np.correlate(ripple, ripple, "full"), np.correlate(ripple**2, known, "full")
    lags = abs(np.arange(len(alike)) - len(ripple) + 1) * grid.steps[1]
    spacings = (RULES.spacing_m[0] <= lags) & (lags <= RULES.spacing_m[1])
    repeats = (2 * alike / (power + power[::-1] + 1e-12)).max(where=spacings, initial=0)
    both = np.isfinite(floor + crop)
    floor, crop = (_ripple(grid, np.where(both, own, np.nan), RULES.half_ridge_m) for own in (floor, crop))
    return float(max(repeats, floor @ crop / np.sqrt((floor @ floor) * (crop @ crop) + 1e-12)))


def _ripple(grid: Grid, profile: np.ndarray, half_m: float) -> np.ndarray:
    around = sliding_mean(profile[None], np.isfinite(profile)[None], (0, grid.reach(half_m)[1]))
    return np.nan_to_num(profile - around[0])
