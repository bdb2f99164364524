"""Cut the plots' area into tiles, so that neighbours share their surroundings and memory stays bounded."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely

from uavlai.methods.geometry.grid import Bounds, whole_metres

MOST_POINTS = 450_000
_LEAST_SIDE_M = 4
# A tile this many margins wide holds soil enough of its own, and needs half the margin towards other tiles.
_WIDE_MARGINS = 5
# The memory that a point takes for each further plot that holds it, as a share of what it takes anyway.
_ROOM_PER_PLOT = 0.25


@dataclass(frozen=True)
class Tile:
    """`box` is the tile's own ground, which no other shares, and `window` adds the surroundings.

    `plots` are the positions of the plots in it, and `density` is points per m2 in a well-filled spot.
    """

    box: Bounds
    window: Bounds
    plots: np.ndarray
    density: float


def within(box: Bounds, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Which points are in a box. One on the edge between two boxes is in the eastern or northern one."""
    west, south, east, north = (edge - 1e-6 for edge in box)
    return (x >= west) & (x < east) & (y >= south) & (y < north)


def plan_tiles(
    outlines: np.ndarray, count_in: Callable[[Bounds], float], margin_m: float, most: int | None = None
) -> list[Tile]:
    """Tiles that hold all plots with points near them, whatever the order of the plots.

    Each has about `most` points with its surroundings.
    """
    plots = np.flatnonzero(~shapely.is_empty(outlines))
    if not len(plots):
        return []
    whole = whole_metres(*shapely.total_bounds(outlines[plots]))
    # A point takes room for each plot that holds it, and a map's windows lie several deep.
    depth = shapely.area(outlines[plots]).sum() / shapely.box(*whole).area
    limit = round((most or MOST_POINTS) / (1 + _ROOM_PER_PLOT * max(depth - 1, 0)))

    # Each box waits with some plots, and with their bounds as far as they lie in a box around it.
    tiles, waiting = [], [(plots, shapely.bounds(outlines[plots]), whole)]
    while waiting:
        plots, extents, box = waiting.pop()
        near = (extents[:, :2] < box[2:]).all(axis=1) & (extents[:, 2:] > box[:2]).all(axis=1)
        plots, extents = plots[near], extents[near]
        cut = (extents[:, :2] < box[:2]).any(axis=1) | (extents[:, 2:] > box[2:]).any(axis=1)
        extents[cut] = shapely.bounds(shapely.intersection(outlines[plots[cut]], shapely.box(*box)))
        here = (extents[:, 2:] > extents[:, :2]).all(axis=1)
        if not here.any():
            continue
        plots, extents = plots[here], extents[here]
        held = whole_metres(*extents[:, :2].min(axis=0), *extents[:, 2:].max(axis=0))
        box = (max(box[0], held[0]), max(box[1], held[1]), min(box[2], held[2]), min(box[3], held[3]))
        count = count_in(box)
        if not count:
            continue
        small = max(box[2] - box[0], box[3] - box[1]) <= _LEAST_SIDE_M
        if count > limit and not small:
            side = math.sqrt(shapely.box(*box).area * limit / count)
            # The parts leave room for their margins.
            parts = math.ceil(min((1 + 1.5 * margin_m / side) ** 2, 1.45) * count / limit)
        else:
            density = _peak_density(box, count, count_in)
            window = _window(box, whole, margin_m, density)
            # Grids cost memory by area, also where far-apart plots leave it empty.
            room = shapely.box(*window).area * max(density / 3, min(density, 40) * 4)
            if small or max(count_in(window), room) <= 1.2 * limit:
                tiles.append(Tile(box, window, plots, density))
                continue
            parts = 2
        waiting += [(plots, extents, half) for half in reversed(_halves(box, parts // 2 / parts))]
    return tiles


def _window(box: Bounds, whole: Bounds, margin_m: float, density: float) -> Bounds:
    wide = min(box[2] - box[0], box[3] - box[1]) >= _WIDE_MARGINS * margin_m
    margins = np.where(wide & np.not_equal(box, whole), margin_m / 2, margin_m)
    west, south, east, north = (math.ceil(max(rim, 10 / math.sqrt(density))) for rim in margins)
    return box[0] - west, box[1] - south, box[2] + east, box[3] + north


def _halves(box: Bounds, share: float = 0.5) -> tuple[Bounds, Bounds]:
    west, south, east, north = box
    if east - west >= north - south:
        cut = west + round((east - west) * share)
        return (west, south, cut, north), (cut, south, east, north)
    cut = south + round((north - south) * share)
    return (west, south, east, cut), (west, cut, east, north)


def _peak_density(box: Bounds, count: float, count_in: Callable[[Bounds], float]) -> float:
    """Points per m2, found by stepping into the fuller half, so that empty ground does not dilute it."""
    while (area := (box[2] - box[0]) * (box[3] - box[1])) > 1 and count > 2000:
        first, second = _halves(box)
        part = count_in(first)
        box, count = (first, part) if part >= count - part else (second, count - part)
    return count / area


def cell_centres(box: Bounds, cell_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The centres in a box, west to east and north to south, of cells on the map's own grid."""
    west, south, east, north = (math.ceil(edge / cell_m - 0.5) for edge in box)
    return (np.arange(west, east) + 0.5) * cell_m, (np.arange(north, south, -1) - 0.5) * cell_m
