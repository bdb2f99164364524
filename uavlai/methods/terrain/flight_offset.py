"""How far one flight lies above another, measured on ground that is bare in both."""

import math
from dataclasses import dataclass

import numpy as np

from uavlai.methods.geometry.grid import Grid, whole_metres

_LEAST_SAMPLES, _MOST_SAMPLES = 8, 500_000
_TOLERANCE_M = 0.04
_REACH_CELLS = 2.0


@dataclass(frozen=True)
class Offset:
    """A smooth surface, since flights also tilt and bulge. `bare` marks the samples that it rests on."""

    grid: Grid
    values: np.ndarray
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
    if len(x) < _LEAST_SAMPLES:
        return None
    ranked = np.sort(difference)
    company = ranked.searchsorted(ranked + _TOLERANCE_M) - np.arange(len(ranked))
    if company.max() < _LEAST_SAMPLES:
        return None
    level = ranked[np.argmax(company >= max(_LEAST_SAMPLES, 0.1 * company.max()))] + _TOLERANCE_M / 2

    bounds = whole_metres(x.min(), y.min(), x.max(), y.max())
    area = (bounds[2] - bounds[0]) * (bounds[3] - bounds[1])
    grid = Grid.over(bounds, max(2.0, math.sqrt(area / 10_000)))
    cells, left = grid.cells(x, y), difference - level
    if all_soil:
        bare = np.ones(len(x), bool)
        values = _through(grid, cells, left)
    else:
        bare = abs(left) < _TOLERANCE_M
        values = _follow(grid, cells, left) + _TOLERANCE_M / 2
    for _ in range(3):
        near = abs(left - grid.read(values, x, y)) < _TOLERANCE_M
        bare = near if near.any() else bare
        values = _through(grid, cells[bare], left[bare])
    return Offset(grid, level + values, bare, float(np.median(difference[bare])))


def thinned(samples: np.ndarray, tiles: int) -> np.ndarray:
    """One tile's samples (columns), evenly thinned so that a field of any size gives a bounded number."""
    return samples[:, :: samples.shape[1] * tiles // _MOST_SAMPLES + 1].copy()


def _through(grid: Grid, cells: np.ndarray, difference: np.ndarray) -> np.ndarray:
    counts = grid.total(cells)
    return _smooth(grid, grid.total(cells, difference) / np.maximum(counts, 1), counts, _REACH_CELLS)


def _follow(grid: Grid, cells: np.ndarray, difference: np.ndarray) -> np.ndarray:
    """The underside of the bare ground, grown outward from level 0. A canopy's edge is too high a step."""
    lows = np.full(grid.shape, np.inf)
    plausible = difference > -3 * _TOLERANCE_M
    np.minimum.at(lows.ravel(), cells[plausible], difference[plausible])
    known = np.isfinite(lows)
    lows[~known] = 0
    values, bare = np.zeros(grid.shape), np.zeros(grid.shape, bool)
    for _ in range(sum(grid.shape)):
        joining = known & ~bare & (lows - values < _TOLERANCE_M)
        if not joining.any():
            break
        bare |= joining
        values = _smooth(grid, lows, bare * 1.0, 1)
    return values


def _smooth(grid: Grid, values: np.ndarray, weights: np.ndarray, reach_cells: float) -> np.ndarray:
    """The second pass restores the slope that the first flattens at the edge of the data."""
    first = grid.spread(values, weights, reach_cells * grid.steps[0])
    return first + grid.spread(values - first, weights, reach_cells * grid.steps[0])
