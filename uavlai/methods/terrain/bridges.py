"""Bridge the crop in a surface model, with the shape of the soil that shows beside it.

Ridges, beds, terraces, ditches and wheel tracks run on in one direction. So each gap in a line of the grid
takes its rises and falls from the nearest soil to its left and right, and is tied to the soil at its ends.
This is done along the rows and across them, and the two are weighted by their errors.
"""

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.rules import RULES

# Stands for the distance to soil, and for the variance, where a line has none.
_NONE = 1e3
_SAMPLE_STRIPS = 20


def bridge(
    grid: Grid, heights: np.ndarray, error: np.ndarray | float = 0.0, ridges: np.ndarray | float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Heights at all nodes and their standard error in m, from those that are not NaN and their `error`.

    They must be free of the land's slope. `ridges` is the height of any that a line across would miss.
    """
    variance = np.broadcast_to(np.square(error), grid.shape)
    along, along_variance, slanting = (part.T for part in _lines(heights.T, variance.T, *grid.steps))
    across, across_variance, _ = _lines(heights, variance, *grid.steps[::-1])
    across_variance += np.isnan(heights) * np.square(ridges, dtype=np.float32) + slanting
    # The variances are rough guesses, so the better line is favoured beyond their ratio.
    share = across_variance**2 / (along_variance**2 + across_variance**2 + 1e-30)
    variance = share * along_variance + (1 - share) * across_variance
    variance += share * (1 - share) * (along - across) ** 2
    return across + share * (along - across), np.minimum(np.sqrt(variance), RULES.unknown_error_m)


def swell(heights: np.ndarray, step_m: float, apart_m: float) -> float:
    """By how many m the soil usually departs from a straight line along the second axis, at the swell's lag.

    Neighbouring lines are averaged first, since clods and noise cancel over a plot. The lower quartile
    is taken, since a few tracks or steps bend most of the lines that are this long.
    """
    lag, width = (max(round(RULES.swell_lag_m / metres), 1) for metres in (step_m, apart_m))
    width = min(width, len(heights))
    strips = heights[: len(heights) // width * width].reshape(-1, width, heights.shape[1])
    strips = strips[:: max(len(strips) // _SAMPLE_STRIPS, 1)]
    bends = strips[..., lag:-lag] - (strips[..., : -2 * lag] + strips[..., 2 * lag :]) / 2
    counts = np.isfinite(bends).sum(axis=1)
    means = np.nansum(bends, axis=1)[counts > 0] / counts[counts > 0]
    # A bend grows with the square of its length, which on a coarse grid is more than the lag.
    means *= min(RULES.swell_lag_m / step_m, 1) ** 2
    return max(float(np.quantile(abs(means), 0.25)), RULES.least_swell_m) if len(means) else RULES.joining_m


def _lines(
    heights: np.ndarray, variance: np.ndarray, step_m: float, apart_m: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lines of the second axis with their gaps filled, their variance, and its part from slanting relief.

    Their nodes are `step_m` apart, and they themselves `apart_m`.
    """
    heights, variance = (np.array(values, np.float32, order="C") for values in (heights, variance))
    rises, distances = np.empty((2, 2, *heights.shape), np.float32)
    _borrow(
        heights, round(RULES.bank_m / step_m), apart_m, apart_m / (apart_m + RULES.lender_m), rises, distances
    )
    land = RULES.swell_gain * swell(heights, step_m, apart_m), RULES.swell_lag_m
    sides = RULES.alike_m, RULES.quarrel_m, RULES.quarrel_share, RULES.bank_share
    slanting = np.zeros(heights.shape, np.float32)
    _draw(heights, variance, slanting, rises, distances, step_m, land, sides)
    return heights, variance, slanting


@kernel
def _borrow(
    heights: np.ndarray, bank: int, apart_m: float, forgotten: float, rises: np.ndarray, distances: np.ndarray
) -> None:
    """For each side and node: the mean rise to the next node on the nearest lines with soil, and how far off.

    A gap of up to `bank` nodes lends its mean rise, since the steep bank of a terrace is not known as soil.
    """
    lines, length = heights.shape
    own = np.full((lines, length), np.nan, np.float32)
    for line in range(lines):
        start = -1
        for end in range(length):
            if not np.isnan(heights[line, end]):
                if start >= 0 and end - start <= bank + 1:
                    rise = (heights[line, end] - heights[line, start]) / (end - start)
                    for node in range(start, end):
                        own[line, node] = rise
                start = end
    for side in range(2):
        mean, weight, far = np.zeros(length), np.zeros(length), np.full(length, _NONE)
        for step in range(lines):
            line = lines - 1 - step if side else step
            lent = own[line]
            for node in range(length):
                soil = 0.0 if np.isnan(lent[node]) else 1.0
                weight[node] += soil * (1 - weight[node] * forgotten)
                mean[node] += (lent[node] - mean[node] if soil else 0.0) / max(weight[node], 1.0)
                far[node] = (far[node] + apart_m) * (1 - soil)
            for found, values in ((rises[side, line], mean), (distances[side, line], far)):
                for node in range(length):
                    found[node] = values[node]


@kernel(fastmath={"arcp", "contract", "reassoc"})
def _draw(
    heights: np.ndarray, variance: np.ndarray, slanting: np.ndarray, rises: np.ndarray, distances: np.ndarray,
    step_m: float, land: tuple[float, float], sides: tuple[float, float, float, float],
) -> None:  # fmt: skip
    (swell, lag_m), (alike_m, quarrel_m, quarrel_share, bank_share) = land, sides
    lines, length = heights.shape
    left, right, slack = np.zeros(length + 1), np.zeros(length + 1), np.zeros(length + 1)
    gentle = swell**2 * step_m / lag_m
    for line in range(lines):
        z, spread, start = heights[line], variance[line], -1
        for end in range(length + 1):
            if end < length and np.isnan(z[end]):
                continue
            if start < 0 and end == length:
                for node in range(length):
                    z[node], spread[node] = 0.0, _NONE
            elif end > start + 1:
                # Both sides' shapes, the right one's weight, and how unlike this line they may be. The slack
                # is greatest on banks, where a small error sideways is a large one in height.
                first, last = max(start, 0), min(end, length - 1)
                left[first] = right[first] = slack[first] = lean = unlike = 0.0
                for node in range(first, last):
                    to_left, to_right = distances[0, line, node], distances[1, line, node]
                    one = rises[0 if to_left < _NONE else 1, line, node]
                    other = rises[1 if to_right < _NONE else 0, line, node]
                    left[node + 1], right[node + 1] = left[node] + one, right[node] + other
                    slack[node + 1] = slack[node] + gentle + bank_share**2 * max(one * other, 0.0)
                    lean += (to_left + step_m) / (to_left + to_right + 2 * step_m)
                    unlike += min(to_left, to_right) / (min(to_left, to_right) + alike_m)
                lean, unlike = lean / (last - first), unlike / (last - first)
                a, b = start if start >= 0 else end, end if end < length else start
                rise, by_left, by_right = z[b] - z[a], left[b] - left[a], right[b] - right[a]
                # A rise that the sides do not share may be a step, anywhere in the gap.
                missed = quarrel_share * (rise - by_left - lean * (by_right - by_left))
                # What shows at one place on the left and at another on the right crosses anywhere in between.
                crossing = 0.0
                for node in range(first, last):
                    part = (slack[node] - slack[first]) / (slack[last] - slack[first])
                    crossing += (left[node] - right[node] - part * (left[last] - right[last])) ** 2
                crossing *= 4 * lean * (1 - lean) / (last - first)
                for node in range(start + 1, end):
                    loose, lags = abs(slack[node] - slack[a]), abs(node - a) * (step_m / lag_m)
                    if a == b:
                        part = 0.0
                        guess = (swell * lags) ** 2 * (1 + lags)
                    else:
                        part, lags = loose / (slack[b] - slack[a]), 2 * lags * (b - node) / (b - a)
                        guess = swell**2 * lags * (1 + lags**2) / 2
                    one = left[node] - left[a] - part * by_left
                    other = right[node] - right[a] - part * by_right
                    # Where the sides quarrel, as over a ditch that crosses at a slant, what they share holds.
                    shared = min(max(0.0, min(one, other)), max(one, other))
                    trust = quarrel_m**2 / (quarrel_m**2 + (one - other) ** 2)
                    z[node] = z[a] + part * rise + shared + trust * (one + lean * (other - one) - shared)
                    guess = guess * unlike + quarrel_share**2 * max((one - other) ** 2, crossing)
                    guess += (1 - part) * (loose + missed**2 * part)
                    slanting[line, node] = quarrel_share**2 * crossing * unlike
                    spread[node] = spread[a] + part * (spread[b] - spread[a]) + guess
            start = end
