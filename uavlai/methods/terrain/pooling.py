"""Join one flight's terrain with what another flight knows of the same soil."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from uavlai.methods.terrain.flight_offset import Offset, fit_offset
from uavlai.methods.terrain.rules import RULES
from uavlai.methods.terrain.terrain import Ground, Soil

Look = Callable[[np.ndarray, np.ndarray], Soil]
_MOST_SAMPLES = 100_000


class Tie(NamedTuple):
    """The offset between two flights, if they share any soil, and whether it surely is no crop's height."""

    offset: Offset | None
    sure: bool

    def doubted(self, ground: Ground) -> Ground:
        """The terrain with the whole offset as error, unless that is sure."""
        doubt = self.offset.median if self.offset and not self.sure else 0.0
        return replace(ground, error=np.hypot(ground.error, doubt))


def tie(
    grounds: Sequence[Ground], other: Look, *, laser: bool, checked: bool, differences: bool = False
) -> Tie:
    """How far the tiles of this flight lie above another. With `differences`, it is already taken off them.

    Unless a `laser` saw this flight's soil or imagery `checked` it, it may be grass or a guard crop. An
    offset as high as those is then believed only if both flights show the same fine relief.
    """
    stride = sum(int(ground.seen.sum()) for ground in grounds) // _MOST_SAMPLES + 1
    samples = [np.empty((7, 0))]
    for ground in grounds:
        nodes = np.flatnonzero(ground.seen)[::stride]
        x, y = (axis[nodes] for axis in ground.grid.nodes())
        soil = other(x, y)
        both = soil.seen & np.isfinite(soil.heights)
        nodes, theirs = nodes[both], soil.heights[both]
        gap = ground.heights.ravel()[nodes] - (0 if differences else theirs)
        fine = _fine(ground, nodes, gap), _fine(ground, nodes, theirs)
        among = np.zeros(len(nodes)) if ground.among_plots is None else ground.among_plots.take(nodes)
        samples.append(np.array([x[both], y[both], gap, *fine, ground.error.take(nodes), among]))
    x, y, gap, fine_gap, relief, error, among = np.hstack(samples)
    offset = fit_offset(x, y, gap, all_soil=laser, among=among > 0)
    if offset is None:
        return Tie(None, False)
    theirs, ours = relief[offset.bare], (relief + fine_gap)[offset.bare]
    shared = theirs @ ours > RULES.shared_relief * math.sqrt((theirs @ theirs) * (ours @ ours))
    shared &= theirs.std() > RULES.least_relief_m
    crop_like = RULES.crop_like_m[0] < offset.median < RULES.crop_like_m[1]
    # A sward follows the relief too, and may hide in any offset. Soil that looked like one has a large error.
    bare = np.median(error) < RULES.telling_error_m and (shared or not crop_like)
    return Tie(offset, bool(laser or checked or bare))


def _fine(ground: Ground, nodes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Values at some nodes, less their plane and their smooth part."""
    if not len(nodes):
        return values
    grid = ground.grid
    counts = grid.total(nodes)
    values = values - grid.plane(grid.total(nodes, values), counts).ravel()[nodes]
    values = values - grid.mean(grid.total(nodes, values), counts, RULES.foot_m, RULES.foot_m).ravel()[nodes]
    return values.clip(-RULES.level_m, RULES.level_m)


def levelled(ground: Ground, other: Soil, link: Tie, laser: bool) -> tuple[Ground, np.ndarray]:
    """Another flight's soil, given at this one's nodes, at this one's level; and how far in m it has moved.

    Where the soil that this flight sees departs from it, as after hilling, that counts as its error.
    """
    grid = ground.grid
    heights, error, seen = (values.reshape(grid.shape) for values in other)
    if link.offset is None:
        unknown = np.full(grid.shape, RULES.unknown_error_m)
        return replace(ground, heights=heights, error=unknown, seen=seen), np.zeros(grid.shape)
    x, y = grid.nodes()
    heights = heights + link.offset.at(x, y).reshape(grid.shape)
    both = (ground.error < RULES.telling_error_m) & seen & np.isfinite(heights)
    if not laser and ground.ridge_m <= RULES.hilled_m:
        # Under a crop, a surface knows no more of the soil than the ridges that run on from the alleys.
        both &= ground.seen
    reach = max(RULES.moved_reach_m, grid.steps[0])
    weight = grid.blur(both, reach) + RULES.telling_share * 2 * math.pi * reach**2 / grid.cell_area
    misfit = np.where(both, ground.heights - heights, 0)
    if laser:
        # Strips and tiles each have a level of their own, and a laser's soil can be trusted to show it.
        local = grid.blur(misfit.clip(-RULES.most_leeway_m, RULES.most_leeway_m), reach) / weight
        heights, misfit = heights + local, both * (misfit - local)
    off = misfit**2 > RULES.level_m**2 + 4 * (ground.error**2 + error**2)
    share = np.interp(grid.blur(off, reach) / weight, RULES.moved_share, (0, 1))
    moved = share * np.sqrt(grid.blur(np.minimum(misfit**2, RULES.ridge_heights_m[1] ** 2), reach) / weight)
    variance = (
        error**2 + link.offset.grid.read(link.offset.error, x, y).reshape(grid.shape) ** 2 + (2 * moved) ** 2
    )
    # Heights above soil that was itself measured carry the noise of both flights.
    left = abs(misfit[both & ground.seen & ~off])
    noise = math.hypot(ground.noise, np.quantile(left, 0.68) if len(left) and not laser else 0)
    return replace(ground, heights=heights, error=np.sqrt(variance), seen=seen, noise=noise), moved


def to_own_floors(ground: Ground, other: Ground) -> Ground:
    """Another flight's terrain, moved to the soil that this one shows among the plots.

    Most shared soil lies in the headland, which is tilled and driven on while the trial is not.
    """
    if ground.among_plots is None:
        return other
    grid, misfit = ground.grid, np.nan_to_num(ground.heights - other.heights)
    soil, reach = ground.among_plots & (abs(misfit) < RULES.level_m), RULES.offset_cell_m
    # If much of it lies far off, vines or weeds have passed for soil, and have lifted the rest too.
    if soil.sum() <= RULES.dome_share * ground.among_plots.sum():
        return other
    local = grid.blur(misfit * soil, reach) / (grid.blur(soil, reach) + RULES.floor_say_m2 / grid.cell_area)
    share = other.error**2 / (other.error**2 + RULES.floor_smear_m**2)
    return replace(other, heights=other.heights + share * local)


def moved_area(ground: Ground, moved: np.ndarray) -> float:
    """The m2 on which the soil has moved by more than two flights' noise."""
    return int(np.count_nonzero(moved > RULES.joining_m)) * ground.grid.cell_area


def following_moved_soil(own: Ground, given: Ground) -> tuple[Ground, np.ndarray]:
    """The `given` terrain, blended with the laser's `own` where they differ, and how many m it moved.

    Each counts by the inverse of its variance. That of the given one is its mean squared distance from the
    soil that is seen nearby, beyond what two flights over the same soil differ by.
    """
    grid, sure = own.grid, own.seen & (own.error < RULES.sure_soil_m)
    misfit = np.nan_to_num(own.heights - given.heights)
    reach = max(RULES.hilling_reach_m, grid.steps[0])
    squares = sure * (np.minimum(misfit**2, RULES.relief_m**2) - own.error**2)
    variance = (grid.mean(squares, sure, reach) - RULES.same_soil_m**2).clip(0)
    share = variance / (variance + own.error**2)
    error = np.hypot(
        (1 - share) * np.sqrt(given.error**2 + variance + RULES.bare_flight_error_m**2), share * own.error
    )
    return replace(given, heights=given.heights + share * misfit, error=error), np.sqrt(variance)


def renewed(ground: Ground, other: Ground, moved: np.ndarray) -> Ground:
    """Another flight's terrain, with this flight's own in its place as far as the soil has surely `moved`."""
    share = moved**4 / (moved**4 + (ground.error**2 + RULES.telling_error_m**2) ** 2 / 4)
    heights = other.heights + share * (ground.heights - other.heights)
    return replace(other, heights=heights, error=np.hypot(share * ground.error, (1 - share) * other.error))


def blended(ground: Ground, other: Ground, hidden: tuple[float, float]) -> Ground:
    """The mean of two terrains on one grid, each weighted by the inverse of its variance.

    `hidden` is the share of the plots' soil that each flight did not see. What passes for soil is less sure
    among plants than on a bare field.
    """
    usable = np.isfinite(other.heights) & (other.error < RULES.unknown_error_m)
    own, theirs = (
        part.error**2 + (RULES.among_plants_m * share) ** 2
        for part, share in zip((ground, other), hidden, strict=True)
    )
    share = np.where(usable, own / (own + theirs), 0)
    heights = ground.heights + share * np.where(usable, other.heights - ground.heights, 0)
    error = np.hypot((1 - share) * ground.error, share * np.where(usable, other.error, 0))
    return replace(other, heights=heights, error=error, seen=ground.seen | other.seen & (share > 0.5))
