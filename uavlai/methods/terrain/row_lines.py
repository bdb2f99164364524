"""The direction of the rows in a surface model, and lines of a grid that are bent to follow them."""

import math

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.patches import sliding_sum
from uavlai.methods.terrain.rules import RULES

_DIRECTIONS, _LAGS_TRIED = 180, 4
# The floor of a furrow lies up to this far below the nodes on either side of it.
_MOST_DIP_M = 0.005


def row_direction(
    heights: np.ndarray, step_m: float, likely: float | None = None, sown: np.ndarray | bool = True
) -> float:
    """The direction in which a square lattice of heights changes least, in radians from its first axis.

    A `likely` direction counts for more, and holds where the heights show none or agree with it. The nodes
    that are `sown` count for more too, since the banks of terraces and ditches mostly lie between the plots.
    """
    slopes = []
    for z in (heights, heights.T):
        # Scharr's weights give slopes that favour no direction.
        rise = (z[2:] - z[:-2]) / (32 * step_m)
        slopes.append(3 * (rise[:, 2:] + rise[:, :-2]) + 10 * rise[:, 1:-1])
    slope = (slopes[0] + 1j * slopes[1].T).ravel()
    say = np.where(np.broadcast_to(sown, heights.shape)[1:-1, 1:-1], 1, RULES.unsown_votes).ravel()
    slope, say = slope[np.isfinite(slope)], say[np.isfinite(slope)]
    if not len(slope):
        return likely or 0.0
    slope -= np.median(slope.real) + 1j * np.median(slope.imag)
    # Each slope votes for its contour by its size. So a ditch at a slant is outvoted, and not averaged in.
    contour, size = (np.angle(slope) + math.pi / 2) % math.pi, np.minimum(abs(slope), RULES.steepest_soil)
    bins = np.minimum(contour * (_DIRECTIONS / math.pi), _DIRECTIONS - 1).astype(np.intp)
    counts, said = (np.bincount(bins, weights, _DIRECTIONS) for weights in (size, size * say))
    angles = (np.arange(_DIRECTIONS) + 0.5) * (math.pi / _DIRECTIONS)

    def near(angle: np.ndarray | float) -> np.ndarray:
        return abs((angles - angle + math.pi / 2) % math.pi - math.pi / 2) < RULES.direction_spread

    votes = near(angles[:, None]) @ said
    if likely is not None:
        if votes.max() < RULES.least_lead * votes.mean():
            return round(likely, 3)
        votes[near(likely)] *= RULES.long_side_votes
    angle = angles[votes.argmax()]
    for _ in range(2):
        angle = np.angle((counts * near(angle)) @ np.exp(2j * angles)) / 2
    return round(float(angle) if likely is None else _side_or(heights, step_m, likely, float(angle)), 3)


def _side_or(heights: np.ndarray, step_m: float, likely: float, angle: float) -> float:
    """The nearer side of the plots, unless the heights clearly run on better at the `angle` that was voted.

    Slopes give a direction only to some degrees, which is a whole ridge over the length of a plot.
    """
    side = min((likely, likely % math.pi - math.pi / 2), key=lambda own: abs(math.sin(angle - own)))
    apart = abs(math.sin(angle - side))
    if not RULES.direction_error <= apart <= RULES.direction_spread:
        return side if apart < RULES.direction_error else angle
    by_vote, by_side = (_change(heights, RULES.direction_lag_m / step_m, own) for own in (angle, side))
    return angle if by_vote < RULES.clearly_straighter * by_side else side


def _change(heights: np.ndarray, lag: float, angle: float) -> float:
    """By how many m the heights usually change over `lag` nodes in a direction, beyond the land's slope."""
    # The lattice is read at whole nodes, so the lag may be a little longer if that keeps the direction.
    ways = np.rint((math.ceil(lag) + np.arange(_LAGS_TRIED)) * np.exp(1j * angle))
    way = ways[abs(np.angle(ways / np.exp(1j * angle))).argmin()]
    steps = int(way.real), int(way.imag)
    here, there = (
        heights[tuple(slice(max(sign * step, 0), min(sign * step, 0) or None) for step in steps)]
        for sign in (1, -1)
    )
    rises = (here - there)[np.isfinite(here - there)]
    return float(np.minimum(abs(rises - np.median(rises)), RULES.crop_step_m).mean()) if len(rises) else 0.0


def row_offsets(grid: Grid, tops: np.ndarray) -> np.ndarray:
    """By how many nodes the rows lie to the side of where they lie on average, by Lucas and Kanade (1981)."""
    known, across = np.isfinite(tops), (0, grid.reach(RULES.ripple_m)[1])
    tops, highest = np.where(known, tops, 0), RULES.ridge_heights_m[1]
    around = sliding_sum(tops, across) / np.maximum(sliding_sum(known, across), 1)
    ripple = known * (tops - around).clip(-highest, highest)
    usual = np.gradient(sliding_sum(ripple, (grid.reach(RULES.straight_m)[0], 0)), axis=1)
    moved, alike = (
        grid.blur(values * usual, *RULES.bend_reach_m).astype(np.float32)
        for values in (ripple, np.gradient(ripple, axis=1))
    )
    most = RULES.most_bend_m / grid.steps[1]
    return (-moved / (np.maximum(alike, 0) + RULES.bend_damping * alike.max() + 1e-12)).clip(-most, most)


def nearest(offsets: np.ndarray) -> np.ndarray:
    """The flat index of the node that lies about so many nodes to the side of each node."""
    rows, columns = offsets.shape
    aside = np.rint(offsets + np.arange(columns, dtype=np.float32)).clip(0, columns - 1).astype(int)
    return aside + np.arange(rows)[:, None] * columns


def shifted(heights: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The heights so many nodes to the side of each node, by cubic interpolation."""
    found = np.empty(heights.shape, np.float32)
    _shift(np.ascontiguousarray(heights, np.float32), np.ascontiguousarray(offsets, np.float32), found)
    return found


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
            least = min(b, c) - min(max(0.0, min(a - b, d - c)) / 8, _MOST_DIP_M)
            found[i, j] = values[i, int(place + 0.5)] if np.isnan(cubic) else max(cubic, least)
