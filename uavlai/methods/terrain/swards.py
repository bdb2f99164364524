"""A sward that covers one part of a surface, headland included, and so looks like a low terrace.

A terrace is tilled like the land below it. A sward is rougher, and steps up where its roughness begins.
"""

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.bridges import bridge
from uavlai.methods.terrain.even_soil import tufts, usual_size
from uavlai.methods.terrain.patches import between, patches, running, sliding_mean
from uavlai.methods.terrain.rules import RULES


def sward_heights(grid: Grid, soil: np.ndarray) -> np.ndarray | float:
    """By how many m a terrain lies too high that rests on the heights of `soil`, which are NaN elsewhere."""
    strips, soil, lines = _in_strips(grid, soil)
    if (count := strips.shape[1]) < 2:
        return 0.0
    rough, smooth = _by_roughness(strips, soil)
    if rough.sum() * strips.cell_area < RULES.first_patch[0] or not smooth.any():
        return 0.0
    swards = _raised(strips, soil, rough, smooth)
    if not swards.any():
        return 0.0
    heights = bridge(strips, np.where(np.isfinite(soil), swards, np.nan))[0].clip(0, swards.max())
    return heights[:, np.minimum(np.arange(grid.shape[1]) // lines, count - 1)]


def low_steps(grid: Grid, terrain: np.ndarray, seen: np.ndarray, in_plots: np.ndarray) -> np.ndarray:
    """By how many m a `terrain` steps up within the trial, if by too little for a terrace.

    However smooth the upper ground is, it may be mown grass. The step must be `seen` in the headland.
    """
    banks, treads = grid.reach(RULES.foot_m), grid.reach(RULES.tread_m)
    along = _steps_up(terrain, seen, in_plots, banks[0], treads[0])
    return np.maximum.outer(along, _steps_up(terrain.T, seen.T, in_plots.T, banks[1], treads[1]))


def _steps_up(land: np.ndarray, seen: np.ndarray, sown: np.ndarray, bank: int, tread: int) -> np.ndarray:
    """Along the first axis, the sum in m of the steps between two level stretches of `tread` nodes.

    A step takes up to `bank` nodes each way.
    """
    headland = ~sown.any(axis=0) & (seen.mean(axis=0) > 0.5)
    inside = running(np.minimum, between(np.atleast_2d(sown.any(axis=1)).T, 0), (2 * bank, 0))[:, 0]
    if not headland.any() or not inside.any():
        return np.zeros(len(land), np.float32)
    profile = land[:, headland].mean(axis=1, keepdims=True)
    low, high = (running(extreme, profile, (tread // 2, 0))[:, 0] for extreme in (np.minimum, np.maximum))
    before, after = (
        (np.arange(len(land)) + way * (bank + tread // 2)).clip(0, len(land) - 1) for way in (-1, 1)
    )
    rise = ((low + high)[after] - (low + high)[before]) / 2
    # On a swell, a ridge or a track, one of the stretches is not level.
    uneven = np.maximum((high - low)[before], (high - low)[after])
    edges = inside & (abs(rise) > np.maximum(RULES.least_step_m, 2 * uneven))
    nearby = running(np.maximum, (abs(rise) * edges)[:, None], (2 * bank, 0))[:, 0]
    peaks = edges & (abs(rise) == nearby)
    steps = (rise * (peaks & ~np.roll(peaks, 1))).cumsum()
    steps = (steps - np.quantile(steps[inside], RULES.outer_share)).clip(0)
    return (steps * (max(steps.max(), nearby.max()) < RULES.least_terrace_m)).astype(np.float32)


def sward_by_roughness(grid: Grid, soil: np.ndarray) -> float:
    """The height in m of a sward that is as patchy as all the `soil`, whose heights are NaN elsewhere."""
    strips, soil, _ = _in_strips(grid, soil)
    near, far = (tufts(strips, soil, half_m, RULES.sward_patch_m) for half_m in (0, RULES.sward_patch_m))
    if (area := np.isfinite(far).sum() * strips.cell_area) < RULES.first_patch[0]:
        return 0.0
    # Clods and noise bend a short line as much as a long one.
    patchy = usual_size(far) ** 2 - usual_size(near) ** 2
    if patchy < (RULES.tilled_bend_m * (1 + RULES.patchy_chance_m / area**0.5)) ** 2:
        return 0.0
    return RULES.sward_bends * (patchy - RULES.tilled_bend_m**2) ** 0.5


def _in_strips(grid: Grid, soil: np.ndarray) -> tuple[Grid, np.ndarray, int]:
    """The means of so many neighbouring lines, over which noise cancels and tufts do not."""
    lines = min(max(round(RULES.even_across_m / grid.steps[1]), 1), grid.shape[1])
    end = grid.shape[1] // lines * lines
    soil = np.mean([soil[:, line:end:lines] for line in range(lines)], axis=0)
    return Grid(grid.origin, (grid.steps[0], grid.steps[1] * lines), soil.shape), soil, lines


def _by_roughness(grid: Grid, soil: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes that are clearly rougher than the smoothest soil, and those that are not and lie apart."""
    bends, reach = tufts(grid, soil, RULES.foot_m, RULES.foot_m), grid.reach(RULES.sward_reach_m)
    known = np.isfinite(bends)
    if not known.any():
        return known, known
    # The few nodes on a bank bend far more than a sward does.
    most = RULES.rough_bends * np.quantile(bends[known][:: RULES.envelope_stride], 1 - RULES.smoothest_share)
    local = sliding_mean(np.fmin(bends, most), known, reach)
    smoothest = np.quantile(local[known][:: RULES.envelope_stride], RULES.smoothest_share)
    excess = local / max(smoothest, RULES.least_relief_m)
    rough, smooth = known & (excess > RULES.sward_roughness[1]), known & (excess < RULES.sward_roughness[0])
    # The mean blurs their border, so each keeps its distance from the other.
    rough, smooth = rough & ~running(np.maximum, smooth, reach), smooth & ~running(np.maximum, rough, reach)
    # Small parts of a sward are smooth by chance.
    labels = patches(smooth, smooth, smooth)
    return rough, smooth & (np.bincount(labels.ravel()) * grid.cell_area > RULES.first_patch[0])[labels]


def _raised(grid: Grid, soil: np.ndarray, rough: np.ndarray, smooth: np.ndarray) -> np.ndarray:
    """The height in m by which each large `rough` patch steps up from the `smooth` soil, or else 0."""
    heights, error = bridge(grid, np.where(smooth, soil, np.nan))
    rise, found = soil - heights, np.zeros(grid.shape, np.float32)
    # Ridges that begin where the roughness does leave their furrows level.
    evened = np.where(rough, sliding_mean(rise, rough, (1, 0)), np.nan)
    floors = running(np.fmin, evened, (0, grid.reach(RULES.half_ridge_m)[1]))
    near = running(np.maximum, rough, grid.reach(RULES.wall_m))
    labels = patches(near, near, near)
    areas = np.bincount(labels[rough]) * grid.cell_area
    for label in np.flatnonzero(areas > RULES.first_patch[0]):
        at = rough & (labels == label)
        weights = 1 / (error[at] ** 2 + RULES.joining_m**2)
        least, step = np.quantile(
            floors[at], (RULES.clear_rim_share, 0.5), weights=weights, method="inverted_cdf"
        )
        if least > RULES.joining_m + np.average(error[at], weights=weights) and step < RULES.overgrown_m[1]:
            found[(labels == label) & (rise > step / 2)] = step
    return found
