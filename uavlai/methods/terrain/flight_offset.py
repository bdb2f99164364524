"""How far one flight lies above another, measured on soil that both saw."""

import math
from dataclasses import dataclass

import numpy as np

from uavlai.methods.geometry.grid import Grid, whole_metres
from uavlai.methods.terrain.bridges import bridge
from uavlai.methods.terrain.rules import RULES

_MOST_CELLS, _ROUNDS = 10_000, 3


@dataclass(frozen=True)
class Offset:
    """A smooth surface in m, since flights also tilt and bulge, with its standard error.

    `bare` marks the samples that it rests on, and `median` is theirs.
    """

    grid: Grid
    values: np.ndarray
    error: np.ndarray
    bare: np.ndarray
    median: float

    def at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.grid.read(self.values, x, y)


def fit_offset(
    x: np.ndarray, y: np.ndarray, difference: np.ndarray, *, all_soil: bool = False
) -> Offset | None:
    """The offset from samples of this flight minus the other, or None if too few of them agree.

    Unless they are `all_soil`, samples may also lie on plants. Bare ground is then the lowest level that
    many share, and is followed from there across the field.
    """
    ranked = np.sort(difference)
    company = ranked.searchsorted(ranked + RULES.level_m) - np.arange(len(ranked))
    if company.max(initial=0) < RULES.least_samples:
        return None
    enough = max(RULES.least_samples, RULES.level_share * company.max())
    level = ranked[np.argmax(company >= enough)] + RULES.level_m / 2

    bounds = whole_metres(x.min(), y.min(), x.max(), y.max())
    area = (bounds[2] - bounds[0]) * (bounds[3] - bounds[1])
    grid = Grid.over(bounds, max(RULES.offset_cell_m, math.sqrt(area / _MOST_CELLS)))
    cells, left = grid.cells(x, y), difference - level
    dome = _dome(grid, cells, left)
    if all_soil or np.mean(abs(left - grid.read(dome, x, y)) < RULES.level_m / 2) > RULES.dome_share:
        bare = np.ones(len(x), bool)
        values = _through(grid, cells, left)
    else:
        bare = abs(left) < RULES.level_m
        values = _follow(grid, cells, left) + RULES.level_m / 2
    for _ in range(_ROUNDS):
        near = abs(left - grid.read(values, x, y)) < RULES.level_m
        bare = near if near.any() else bare
        values = _through(grid, cells[bare], left[bare])
    counts = grid.total(cells[bare])
    means = grid.total(cells[bare], left[bare]) / np.maximum(counts, 1)
    misfit = np.sqrt(np.average((means - values) ** 2, weights=counts))
    # Far from soil the offset can stray, but hardly by more than it varies where it is known.
    known = np.where(counts > 0, values - grid.plane(values, counts), np.nan)
    far = np.minimum(bridge(grid, known)[1], values[counts > 0].std())
    error = np.sqrt(far**2 + misfit**2 + RULES.least_offset_error_m**2)
    return Offset(grid, level + values, error, bare, float(np.median(difference[bare])))


def _dome(grid: Grid, cells: np.ndarray, difference: np.ndarray) -> np.ndarray:
    """The one bulge that fits the samples best, as far as they show one. It carries on across the trial."""
    east, north = (
        axis.ravel() for axis in np.meshgrid(*(np.linspace(-1, 1, n) for n in grid.shape), indexing="ij")
    )
    terms, counts = (
        np.array([np.ones(grid.size), east, north, east**2, east * north, north**2]),
        grid.total(cells),
    )
    # A cell's samples share their error, so a full one counts once.
    each = 1 / np.maximum(counts, RULES.least_samples).ravel()
    doubts = np.diag([1e-9, 1e-6, 1e-6, *[(RULES.same_soil_m / RULES.usual_dome_m) ** 2] * 3])
    normal, sums = terms * (each * counts.ravel()) @ terms.T, grid.total(cells, difference).ravel()
    return (np.linalg.solve(normal + doubts, terms @ (each * sums)) @ terms).reshape(grid.shape)


def _through(grid: Grid, cells: np.ndarray, difference: np.ndarray) -> np.ndarray:
    counts, dome = grid.total(cells), _dome(grid, cells, difference)
    left = grid.total(cells, difference) / np.maximum(counts, 1) - dome
    return dome + grid.through(left, counts, 2 * grid.steps[0])


def _follow(grid: Grid, cells: np.ndarray, difference: np.ndarray) -> np.ndarray:
    """The underside of the bare ground, grown outward from level 0. A canopy's edge is too high a step."""
    lows = np.full(grid.shape, np.inf)
    plausible = difference > -3 * RULES.level_m
    np.minimum.at(lows.ravel(), cells[plausible], difference[plausible])
    known = np.isfinite(lows)
    lows[~known] = 0
    values, bare = np.zeros(grid.shape), np.zeros(grid.shape, bool)
    for _ in range(sum(grid.shape)):
        joining = known & ~bare & (lows - values < RULES.level_m)
        if not joining.any():
            break
        bare |= joining
        values = grid.through(lows, bare * 1.0, grid.steps[0])
    return values
