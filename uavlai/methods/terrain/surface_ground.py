"""Find the terrain under a crop in a surface made from photographs, whether it is a raster or a cloud."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np

from uavlai.methods.geometry.grid import Bounds, Grid
from uavlai.methods.terrain.crests import without_ridges
from uavlai.methods.terrain.ditches import slanting_ditch
from uavlai.methods.terrain.patches import running
from uavlai.methods.terrain.returns import Returns
from uavlai.methods.terrain.row_lines import nearest, row_direction, row_offsets, shifted
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.shoulders import AtPoints, end_sections, shoulder_height
from uavlai.methods.terrain.surface_soil import surface_soil
from uavlai.methods.terrain.terrain import Ground

AtNodes = Callable[[Grid], np.ndarray]


class Hints(Protocol):
    """What is known of a field besides its heights."""

    @property
    def long_side(self) -> float | None:
        """The direction of the plots' longer sides in radians from east, if they have one."""

    @property
    def plants(self) -> AtNodes | None:
        """Gives 1 at the nodes where imagery shows a plant, 0 where it shows none, and NaN elsewhere."""

    def sown(self, grid: Grid) -> np.ndarray:
        """Marks the nodes in the plots."""


# The share of a normal distribution that lies within one deviation.
_ONE_DEVIATION = 0.68


def surface_ground(
    heights_at: AtNodes,
    bounds: Bounds,
    steps: tuple[float, float],
    hints: Hints,
    points_at: AtPoints | None = None,
) -> Ground | None:
    """The soil in a box, on a grid with these `steps` in m along and across the rows, or None without data.

    At any grid's nodes, `heights_at` gives the surface or NaN. A raster also gives it at any `points_at`.
    """
    # On a grid too coarse to draw ridges, their direction hardly matters.
    fine = steps[1] <= RULES.most_bend_m
    grid = Grid.over(
        bounds, *steps, _direction(heights_at, bounds, steps[1], hints) if fine else hints.long_side or 0.0
    )
    found = heights_at(grid)
    rows, columns = (np.flatnonzero(np.isfinite(found).any(axis=axis)) for axis in (1, 0))
    if not len(rows):
        return None
    part = tuple(slice(max(used[0] - 1, 0), used[-1] + 2) for used in (rows, columns))
    corner = Grid(grid.origin, (part[0].start * steps[0], part[1].start * steps[1]), (2, 2), grid.angle)
    found = found[part]
    grid = Grid((corner.nodes()[0][-1], corner.nodes()[1][-1]), steps, found.shape, grid.angle)

    slope = _usual_slope(grid, found)
    tops = _without_pits((found - slope).astype(np.float32))
    plants = hints.plants
    sown, green = hints.sown(grid), plants(grid) if plants else np.full(grid.shape, np.nan, np.float32)
    if not np.isfinite(tops).any():
        return None
    if not fine:
        ground = surface_soil(grid, tops, sown, green)
        return replace(ground, heights=ground.heights + slope)
    ground = _along_rows(grid, tops, sown, green)
    ditch = slanting_ditch(grid, tops, ground.seen, sown)
    if ditch is not None:
        ground, slope = _along_rows(grid, tops + ditch, sown, green), slope - ditch
        ground = replace(ground, error=np.hypot(ground.error, RULES.ditch_error * ditch * ~ground.seen))
    ground = replace(ground, heights=ground.heights + slope)
    if points_at and (shoulder := shoulder_height(end_sections(ground, found, points_at))):
        error = np.hypot(ground.error, shoulder * (sown & ~ground.seen))
        ground = replace(ground, error=error, mound_m=max(ground.mound_m, shoulder))
    return ground


def _along_rows(grid: Grid, tops: np.ndarray, sown: np.ndarray, green: np.ndarray) -> Ground:
    """The soil as it is found once the rows have been straightened."""
    offsets = row_offsets(grid, tops)
    there, back = nearest(offsets), nearest(-offsets)
    ground = surface_soil(grid, shifted(tops, offsets), sown.take(there), green.take(there))
    seen = ground.seen.take(back) & np.isfinite(tops)
    # Ridges bend with the rows, but ditches and terraces do not.
    level = without_ridges(grid, ground.heights, RULES.half_bed_m)
    heights = np.where(seen, tops, level + shifted(ground.heights - level, -offsets))
    # Straight lines between pixels, and again between nodes, cut the crests and fill the furrows.
    cut = RULES.cut_share * np.nan_to_num(np.diff(heights, 2))
    heights[:, 1:-1] -= cut.clip(-RULES.most_cut_m, RULES.most_cut_m)
    among = None if ground.among_plots is None else ground.among_plots.take(back)
    return replace(ground, heights=heights, error=ground.error.take(back), seen=seen, among_plots=among)


def _direction(heights_at: AtNodes, bounds: Bounds, step_m: float, hints: Hints) -> float:
    """The rows' direction in radians from east, on a square around one of the plots' middle nodes."""
    least_m, side_m = RULES.direction_lattice_m
    coarse = Grid.over(bounds, RULES.envelope_cell_m)
    known = np.isfinite(heights_at(coarse))
    fullest = coarse.blur(known * (1.0 + hints.sown(coarse)), side_m / 4).argmax()
    x, y = (round(axis[fullest]) for axis in coarse.nodes())
    around = np.array([x, y] * 2) + np.array([-1, -1, 1, 1]) * side_m / 2
    square = tuple(around.clip(bounds[:2] * 2, bounds[2:] * 2).tolist())
    lattice = Grid.over(square, max(least_m, step_m))
    return row_direction(heights_at(lattice), lattice.steps[0], hints.long_side, hints.sown(lattice))


def _usual_slope(grid: Grid, heights: np.ndarray) -> np.ndarray:
    """The plane with the median slope between near nodes. On terraces that is the slope of the treads."""
    plane = np.zeros(grid.shape)
    for axis, lag in enumerate(grid.reach(RULES.foot_m)):
        lines = heights.swapaxes(0, axis)[:, ::3]
        rises = lines[lag:] - lines[:-lag]
        rises = rises[np.isfinite(rises)]
        plane.swapaxes(0, axis)[:] += np.arange(len(lines))[:, None] * (
            np.median(rises) / lag if len(rises) else 0
        )
    return plane + np.nanmean(heights - plane)


def _without_pits(tops: np.ndarray) -> np.ndarray:
    """NaN at the nodes that lie far below all their neighbours but one, as mismatched points do."""
    padded, (rows, columns) = np.pad(tops, 1, constant_values=np.nan), tops.shape
    company, reach = np.zeros(tops.shape, np.uint8), tops + RULES.crop_step_m
    for i, j in np.ndindex(3, 3):
        company += padded[i : i + rows, j : j + columns] < reach
    return np.where(company > 2, tops, np.nan)


def photographed_ground(
    bounds: Bounds,
    x: np.ndarray,
    y: np.ndarray,
    z: np.ndarray,
    density: float,
    hints: Hints,
) -> Ground | None:
    """As `surface_ground`, under a cloud made from photographs that has `density` points per m2."""
    across = max(RULES.surface_steps_m[1], density**-0.5)
    ground = surface_ground(partial(_cloud_heights, x, y, z), bounds, (2 * across, across), hints)
    return ground and with_scatter(ground, x, y, z).as_stored()


def _cloud_heights(x: np.ndarray, y: np.ndarray, z: np.ndarray, grid: Grid) -> np.ndarray:
    """The surface through a cloud's points, which must not dip below them next to the edge of a crop."""
    (x0, y0), turn = grid.frame[:2], grid.frame[2:].reshape(2, 2)
    places = turn @ np.array([x - x0, y - y0]) + 0.5
    on = ((places >= 0) & (places <= np.array(grid.shape)[:, None])).all(axis=0)
    nodes = Returns.on(grid, x[on], y[on], z[on]).by_node(RULES.surface_sharing)
    # The lower quarter of a node's range, or else its neighbours' lowest point.
    quarter = nodes.lowest + (nodes.highest - nodes.lowest).clip(0) / 4
    lowest = np.where(nodes.counts > 0, quarter, running(np.minimum, nodes.lowest, (1, 0)))
    at_edge = np.any(
        [abs(np.diff(nodes.tops, 2, axis, prepend=0, append=0)) > RULES.least_wall_m for axis in (0, 1)],
        axis=0,
    )
    return np.where(at_edge, np.maximum(nodes.tops, lowest), nodes.tops)


def with_scatter(ground: Ground, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> Ground:
    """The terrain with the deviation of a sample of the surface's own points, where they lie on soil."""
    soil = ground.look(x, y)
    left = abs(z - soil.heights)[soil.seen & np.isfinite(z)]
    return replace(ground, noise=float(np.quantile(left, _ONE_DEVIATION))) if len(left) else ground
