"""The direction of the rows in a surface model, and lines of a grid that are bent to follow them."""

import math

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.surface_rules import RULES

_DIRECTIONS = 360


def row_direction(heights: np.ndarray, step_m: float, likely: float | None = None) -> float:
    """The direction in which a square lattice of heights changes least, in radians from its first axis."""
    slopes = []
    for z in (heights, heights.T):
        # Scharr's weights give slopes that favour no direction.
        rise = z[2:] - z[:-2]
        slopes.append(3 * (rise[:, 2:] + rise[:, :-2]) + 10 * rise[:, 1:-1])
    slope = (slopes[0] + 1j * slopes[1].T).ravel()
    slope = slope[np.isfinite(slope)]
    if not len(slope):
        return 0.0
    slope -= np.median(slope.real) + 1j * np.median(slope.imag)
    # Opposite slopes count alike, and by their size. A ditch at a slant is outvoted, not averaged.
    steepest = 32 * step_m * RULES.steepest_ridge
    turn, size = 2 * np.angle(slope), np.minimum(abs(slope), steepest)
    counts, edges = np.histogram(turn % (2 * math.pi), _DIRECTIONS, (0, 2 * math.pi), weights=size)
    waves = np.exp(1j * (edges[:-1] + edges[1:]) / 2)
    near = abs(np.angle(waves / waves[:, None])) < 2 * RULES.direction_spread
    votes = near @ counts
    if likely is not None:
        votes *= (
            1
            + (RULES.long_side_votes - 1)
            * near[abs(np.angle(waves * np.exp(-2j * likely - 1j * math.pi))).argmin()]
        )
        if (near @ counts).max() < RULES.least_lead * (near @ counts).mean():
            return round((likely + math.pi / 2) % math.pi - math.pi / 2, 3)
    commonest = near[votes.argmax()]
    commonest = near[abs(np.angle(waves / (commonest @ (counts * waves) + 1e-12))).argmin()]
    return round(float(np.angle(commonest @ (counts * waves))) / 2 % math.pi - math.pi / 2, 3)


def row_offsets(grid: Grid, tops: np.ndarray) -> np.ndarray:
    """By how many nodes the rows lie to the side of where they lie on average, by Lucas and Kanade (1981)."""
    known = np.isfinite(tops)
    tops = np.where(known, tops, 0)
    ripple = known * (tops - grid.mean(tops, known, grid.steps[0] / 4, RULES.ripple_m)).clip(
        -RULES.ridge_heights_m[1], RULES.ridge_heights_m[1]
    )
    usual = np.gradient(grid.blur(ripple, RULES.straight_m, grid.steps[1] / 2), axis=1)
    moved, alike = (
        grid.blur(values * usual, *RULES.bend_reach_m) for values in (ripple, np.gradient(ripple, axis=1))
    )
    most = RULES.most_bend_m / grid.steps[1]
    return (-moved / (np.maximum(alike, 0) + RULES.bend_damping * alike.max() + 1e-12)).clip(-most, most)


def shifted(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The values so many nodes to the side of each node: the nearest for a mask, and else a cubic."""
    found = np.empty(values.shape, np.float32)
    exact = values.dtype == bool
    _shift(values.astype(np.float32), (np.rint(offsets) if exact else offsets).astype(np.float32), found)
    return found > 0.5 if exact else found


@kernel
def _shift(values: np.ndarray, offsets: np.ndarray, found: np.ndarray) -> None:
    rows, columns = values.shape
    for i in range(rows):
        for j in range(columns):
            place = min(max(j + offsets[i, j], 0.0), columns - 1.0)
            at = int(place)
            part, b, c = place - at, values[i, at], values[i, min(at + 1, columns - 1)]
            a, d = values[i, max(at - 1, 0)], values[i, min(at + 2, columns - 1)]
            cubic = b + part * (c - a + part * (2 * a - 5 * b + 4 * c - d + part * (3 * (b - c) + d - a))) / 2
            # It must not dip below the soil at the foot of a crop.
            least = min(b, c) - max(0.0, min(a - b, d - c)) / 8
            found[i, j] = values[i, int(place + 0.5)] if np.isnan(cubic) else max(cubic, least)
