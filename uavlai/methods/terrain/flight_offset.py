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
    x: np.ndarray,
    y: np.ndarray,
    difference: np.ndarray,
    *,
    all_soil: bool = False,
    among: np.ndarray | None = None,
) -> Offset | None:
    """The offset from samples of this flight minus the other, or None if too few of them agree.

    Unless they are `all_soil`, samples may also lie on plants. Bare ground is then the lowest level that
    many share, and is followed from there across the field. Those `among` the plots are most at risk.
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
    samples = np.array([x, y, left])
    dome = _dome(grid, cells, samples)[0]
    if all_soil or np.mean(abs(left - grid.read(dome, x, y)) < RULES.level_m / 2) > RULES.dome_share:
        bare = np.ones(len(x), bool)
        values = _through(grid, cells, samples)
    else:
        bare = abs(left) < RULES.level_m
        values = _follow(grid, cells, left) + RULES.level_m / 2
    for _ in range(_ROUNDS):
        above = left - grid.read(values, x, y)
        near = abs(above) < RULES.level_m
        # Where many lie far off, vines or weeds have passed for soil, and have lifted some by less.
        if among is not None and near[among].sum() < RULES.dome_share * among.sum():
            near &= above < RULES.level_m / 2
        bare = near if near.any() else bare
        values = _through(grid, cells[bare], samples[:, bare])
    counts = grid.total(cells[bare])
    means = grid.total(cells[bare], left[bare]) / np.maximum(counts, 1)
    misfit = np.sqrt(np.average((means - values) ** 2, weights=counts))
    # Far from soil the offset can stray, but hardly by more than it varies where it is known.
    known = np.where(counts > 0, values - grid.plane(values, counts), np.nan)
    far = np.minimum(bridge(grid, known)[1], values[counts > 0].std())
    error = np.sqrt(far**2 + misfit**2 + RULES.least_offset_error_m**2)
    return Offset(grid, level + values, error, bare, float(np.median(difference[bare])))


def _dome(grid: Grid, cells: np.ndarray, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At the nodes: the one bulge that the samples (rows of x, y and m) show, and what it leaves of them."""
    counts, nodes = grid.total(cells).ravel(), np.array(grid.nodes())
    # A cell's samples share their error, so a full one counts once, at their middle.
    means = np.array([grid.total(cells, row).ravel() for row in samples]) / np.maximum(counts, 1)
    middle, half = nodes.mean(axis=1, keepdims=True), np.ptp(nodes, axis=1).max() / 2
    at_nodes, terms = (
        np.array([np.ones(grid.size), east, north, east**2, east * north, north**2])
        for east, north in ((nodes - middle) / half, (means[:2] - middle) / half * (counts > 0))
    )
    weighted = terms * np.minimum(counts / RULES.least_samples, 1)
    doubts = np.diag([1e-9, *[(RULES.joining_m / RULES.usual_dome_m) ** 2] * 5])
    shape = np.linalg.solve(weighted @ terms.T + doubts, weighted @ means[2])
    return (shape @ at_nodes).reshape(grid.shape), (means[2] - shape @ terms).reshape(grid.shape)


def _through(grid: Grid, cells: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """The dome carries on across the trial, where no soil shows."""
    dome, left = _dome(grid, cells, samples)
    return dome + grid.through(left, grid.total(cells), 2 * grid.steps[0])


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
