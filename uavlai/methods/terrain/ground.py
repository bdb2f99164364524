"""The soil surface under a crop: from the cloth, through the ridges, to the middle of the soil's returns."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.grid import Bounds, Grid
from uavlai.methods.terrain.furrows import furrow_level
from uavlai.methods.terrain.ridges import find_ridges

# Points per m2 below which ridges cannot be told from noise.
_RIDGE_DENSITY = 30
# A cloth with smaller cells would have too few points in each to tell soil from strays.
_LEAST_CELL_M = 0.5
_DEPTH_BINS = 60


@dataclass(frozen=True)
class Ground:
    """Soil heights on a grid, where soil was really seen, and the deviation of its returns in m.

    `ridge_m` is how high the ridges rise above the furrows.
    """

    grid: Grid
    heights: np.ndarray
    seen: np.ndarray
    noise: float
    ridge_m: float = 0.0

    def at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.grid.read(self.heights, x, y)

    def seen_at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.seen.ravel()[self.grid.cells(x, y)]


class _Near(NamedTuple):
    """The points that could be soil, with their cells."""

    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    cells: np.ndarray


class _Term(NamedTuple):
    """A smooth factor on `shape`, with its reach along and across the rows, and its expected size."""

    shape: np.ndarray | float
    along: float
    across: float
    size: float


class _Layer(NamedTuple):
    """Per node, what the points near a surface say: their weight and their summed offset.

    `above` counts the points in a wide band above it. `touching` is the excess of those just above it over
    those just below.
    """

    weight: np.ndarray
    pull: np.ndarray
    above: np.ndarray
    touching: np.ndarray
    noise: float


def cloth_cell(density: float) -> float:
    """A cell, in metres, that is wide enough for a furrow and for a few returns through dense leaves."""
    return max(1.0, math.sqrt(30 / density))


def find_ground(
    bounds: Bounds,
    x: np.ndarray,
    y: np.ndarray,
    z: np.ndarray,
    density: float,
    *,
    cell: float | None = None,
    opaque: bool = False,
) -> Ground:
    """The soil under points in a box, at `density` points per m2. `cell` is the spacing of the cloth.

    A surface made from photographs is `opaque`: a row of plants looks like a ridge, so none is sought.
    """
    cell = max(cell or cloth_cell(density), _LEAST_CELL_M)
    # The sparser the points, the more relief lies between them, and the wider all tolerances must be.
    scale = cloth_cell(density)
    coarse = Grid.over(bounds, cell)
    height, level, noise = _centred(coarse, furrow_level(coarse, x, y, z, scale), x, y, z, scale)
    if not opaque and density >= _RIDGE_DENSITY:
        ridges = find_ridges(bounds, x, y, height, noise, density)
        grid, relief = ridges.grid, ridges.heights
    else:
        grid = Grid.over(bounds, cell / 2)
        relief = np.zeros(grid.shape)
    nodes = grid.nodes()
    surface = coarse.read(level, *nodes).reshape(grid.shape) + relief
    cells = grid.cells(x, y)
    low = np.flatnonzero(height - relief.ravel()[cells] < 0.15 * scale + 6 * noise)
    near = _Near(x[low], y[low], z[low], cells[low])
    if not opaque:
        surface, noise = _refine(grid, surface, relief, near, noise, scale)
    layer = _measure(grid, surface, near, max(noise, 0.01))

    cells = coarse.cells(*nodes)
    on, above = (coarse.total(cells, sums.ravel()) for sums in (layer.weight, layer.above))
    if opaque:
        seen = coarse.blur(on, 1.5 * cell) > 0.3 * density * cell**2
    else:
        seen = coarse.blur(on - above, 0.7 * cell) > 2 * np.sqrt(coarse.blur(on + above, 0.7 * cell))
    # Where no thin layer shows, the surface may rest on the lowest leaves: span such places instead.
    if seen.any() and not seen.all():
        level = grid.read(surface - relief, *coarse.nodes()).reshape(coarse.shape)
        plane = coarse.plane(level, seen)
        spanned = coarse.read(plane + coarse.spread(level - plane, seen, cell), *nodes).reshape(grid.shape)
        surface += (spanned + relief - surface) * coarse.read(~seen, *nodes).reshape(grid.shape).clip(0, 1)
    ridge_m = float(np.quantile(relief[layer.weight > 0], 0.97)) if layer.weight.any() else 0.0
    return Ground(grid, surface, seen.ravel()[cells].reshape(grid.shape), layer.noise, ridge_m)


def _centred(
    grid: Grid, level: np.ndarray, x: np.ndarray, y: np.ndarray, z: np.ndarray, scale: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Lift the level from the lowest returns to the middle of their scatter: heights, level and noise."""
    low = np.flatnonzero(z - grid.read(level, x, y) < 0.2 * scale)
    near_x, near_y = x[low], y[low]
    near = _Near(near_x, near_y, z[low], grid.cells(near_x, near_y))
    level, noise, reach = level + 0.015 * scale, 0.02 * scale, grid.steps[0]
    for _ in range(3):
        width = min(max(noise, 0.015), 0.04 * scale)
        layer = _measure(grid, level, near, width)
        pull = layer.pull - 0.5 * _upward_bias(grid, layer, width, 0.5 * reach, 0.5 * reach)
        level += grid.spread(pull / (layer.weight + 1e-9), np.minimum(layer.weight, 30), 0.7 * reach)
        noise = layer.noise
    return z - grid.read(level, x, y), level, noise


def _refine(
    grid: Grid, surface: np.ndarray, relief: np.ndarray, near: _Near, noise: float, scale: float
) -> tuple[np.ndarray, float]:
    """Add smooth corrections, from broad to fine, each as far as the points support it (backfitting)."""
    terms = [_Term(1.0, 0.7 * scale, 0.7 * scale, 0.02 * scale)]
    if relief.any():
        terms += [
            _Term(relief.mean() - relief, 1.2, 1.2, 0.2),  # the ridges' height, as a share
            _Term(np.gradient(relief, grid.steps[1], axis=1), 0.6, 0.5, 0.03),  # their sideways shift
            _Term(1.0, 1.2, 0.04, 0.012),  # their shape, and wheel tracks
            _Term(1.0, 0.25, 0.06, 0.005),
        ]
    else:
        terms.append(_Term(1.0, 0.25 * scale, 0.25 * scale, 0.005 * scale**2))
    parts = [np.zeros(grid.shape) for _ in terms]
    # A wide view first, to catch soil that the first guess missed, and then an ever closer one.
    for step, widening in enumerate((0.02, 0.012, 0.008, 0.005)):
        width = math.hypot(min(noise, 0.06 * scale), widening)
        layer = _measure(grid, surface, near, width)
        # The weights shorten each step; this lengthens it again.
        noise, pull = layer.noise, layer.pull * 1.3
        if step:
            pull -= _upward_bias(grid, layer, width, 0.6 * scale, 0.15 * scale)
        for part, (shape, along, across, size) in zip(parts, terms, strict=True):
            weight, doubt = layer.weight * shape, (width / size) ** 2
            change = grid.blur(pull * shape, along, across) - doubt * part
            change /= grid.blur(weight * shape, along, across) + doubt
            part += change
            surface += change * shape
            pull -= change * weight
    return surface, noise


def _upward_bias(grid: Grid, layer: _Layer, width: float, along: float, across: float) -> np.ndarray:
    """Leaves that reach down to the soil pull the surface up, by an amount that those just above betray."""
    leaves = grid.mean(0.2 * layer.above + 0.6 * layer.touching, layer.weight, along, across)
    return width * layer.weight * leaves.clip(0, 0.7)


def _measure(grid: Grid, surface: np.ndarray, near: _Near, width: float) -> _Layer:
    sums, depths = np.zeros((4, math.prod(grid.shape))), np.zeros(_DEPTH_BINS)
    _weigh(near.cells, near.z, grid.read(surface, near.x, near.y), width, sums, depths)
    # Only soil lies below the surface, so that half of its scatter is free of leaves.
    half = np.interp(depths.sum() / 2, np.r_[0, depths.cumsum()], np.linspace(0, 4 * width, _DEPTH_BINS + 1))
    weight, pull, above, touching = sums.reshape(4, *grid.shape)
    return _Layer(weight, pull, above, touching, half / 0.6745 if depths.any() else width)


@kernel
def _weigh(
    cells: np.ndarray, z: np.ndarray, surface: np.ndarray, width: float, sums: np.ndarray, depths: np.ndarray
) -> None:
    """Sum Tukey's biweights, which end at 3.3 widths, and count the points in the band above."""
    for point in range(len(cells)):
        cell, offset = np.uint32(cells[point]), z[point] - surface[point]
        scaled = offset * (1 / width)
        if -4 < scaled < 6.5:
            weight = max(1 - scaled**2 * (1 / 3.3**2), 0.0) ** 2
            sums[0, cell] += weight
            sums[1, cell] += weight * offset
            sums[2, cell] += scaled > 2.7
            sums[3, cell] += (1.8 < abs(scaled) < 3.3) * math.copysign(1.0, scaled)
            depths[np.uint32(max(-scaled, 0.0) * (_DEPTH_BINS / 4))] += scaled < 0
