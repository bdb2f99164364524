"""Regular grids at any angle: gathering points into them, smoothing them, and reading them back."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.knots import Knots

Bounds = tuple[float, float, float, float]


def whole_metres(west: float, south: float, east: float, north: float) -> Bounds:
    """A box grown to whole metres, so that grids stay in place when its corners move a little."""
    left, bottom, right, top = (math.floor(edge + 1e-5) for edge in (west, south, east, north))
    return left, bottom, right + 1, top + 1


class Places(NamedTuple):
    """Each point's nearest node, the first of the four nodes around it, and the steps from that to it."""

    cells: np.ndarray
    corners: np.ndarray
    along: np.ndarray
    across: np.ndarray

    def read(self, values: np.ndarray) -> np.ndarray:
        found, columns = np.empty(len(self.cells)), np.uint32(values.shape[1])
        _read(np.asarray(values, float).ravel(), columns, self.corners, self.along, self.across, found)
        return found


@dataclass(frozen=True)
class Grid:
    """Node (i, j) lies i steps along `angle` (radians from east) and j steps to the left of the origin."""

    origin: tuple[float, float]
    steps: tuple[float, float]
    shape: tuple[int, int]
    angle: float = 0.0

    @classmethod
    def over(cls, bounds: Bounds, along: float, across: float | None = None, angle: float = 0.0) -> Grid:
        """The grid whose cells, one around each node, cover a box."""
        across = across or along
        cos, sin = math.cos(angle), math.sin(angle)
        corners = [(x, y) for x in (0, bounds[2] - bounds[0]) for y in (0, bounds[3] - bounds[1])]
        u, v = sorted(x * cos + y * sin for x, y in corners), sorted(y * cos - x * sin for x, y in corners)
        # Coordinates are stored in whole millimetres; the odd start keeps them off the cells' edges.
        u0, v0 = u[0] + along / 2 - 1.37e-5, v[0] + across / 2 - 1.37e-5
        rows, columns = math.ceil((u[3] - u[0]) / along - 1e-6), math.ceil((v[3] - v[0]) / across - 1e-6)
        origin = (bounds[0] + u0 * cos - v0 * sin, bounds[1] + u0 * sin + v0 * cos)
        return cls(origin, (along, across), (max(rows, 2), max(columns, 2)), angle)

    def around(self, cells: np.ndarray, along: float, across: float, angle: float) -> Grid:
        """The smallest grid at another angle that holds the marked cells of this one."""
        cos, sin = math.cos(angle), math.sin(angle)
        x, y = (axis[cells.ravel()] - start for axis, start in zip(self.nodes(), self.origin, strict=True))
        u, v, rim = x * cos + y * sin, y * cos - x * sin, max(self.steps) * (abs(cos) + abs(sin)) / 2
        # Whole steps from this grid's origin, so that a few cells more or less leave the nodes in place.
        u0, v0 = round((u.min() - rim) / along) * along, round((v.min() - rim) / across) * across
        rows, columns = round((u.max() + rim - u0) / along) + 1, round((v.max() + rim - v0) / across) + 1
        origin = self.origin[0] + u0 * cos - v0 * sin, self.origin[1] + u0 * sin + v0 * cos
        return Grid(origin, (along, across), (max(rows, 3), max(columns, 3)), angle)

    @cached_property
    def frame(self) -> np.ndarray:
        """The origin, and the matrix that takes map offsets to node positions."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        along, across = self.steps
        return np.array([*self.origin, cos / along, sin / along, -sin / across, cos / across])

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def cell_area(self) -> float:
        return self.steps[0] * self.steps[1]

    def reach(self, metres: float) -> tuple[int, int]:
        """The steps along and across that make a distance, and at least one."""
        return max(round(metres / self.steps[0]), 1), max(round(metres / self.steps[1]), 1)

    def nodes(self) -> tuple[np.ndarray, np.ndarray]:
        """The map coordinates of all nodes, flattened."""
        u = np.arange(self.shape[0])[:, None] * self.steps[0]
        v = np.arange(self.shape[1]) * self.steps[1]
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return (self.origin[0] + u * cos - v * sin).ravel(), (self.origin[1] + u * sin + v * cos).ravel()

    def cells(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The flat index of each point's nearest node."""
        return self.places(x, y).cells.astype(np.int64)

    def places(self, x: np.ndarray, y: np.ndarray, beyond: float = math.inf) -> Places:
        """Points outside are drawn in to the edge. Those over `beyond` steps from a node read as NaN."""
        places = Places(*np.empty((2, len(x)), np.uint32), *np.empty((2, len(x)), np.float32))
        _locate(self.frame, *self.shape, float(beyond), x, y, *places)
        return places

    def total(self, cells: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """The sum of the values in each cell, or the number of points."""
        return np.bincount(cells, values, self.size).astype(float, copy=False).reshape(self.shape)

    def read(self, values: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Interpolate between the nodes' values, and continue their slope to the edge of the outer cells."""
        return self.places(x, y).read(values)

    def knots(self, along: float, across: float | None = None) -> Knots:
        """For smoothing with a bell of these deviations in metres."""
        return Knots(self.shape, along / self.steps[0], (along if across is None else across) / self.steps[1])

    def blur(self, values: np.ndarray, along: float, across: float | None = None) -> np.ndarray:
        """Weighted sums around each node, with a bell of these deviations in metres and a peak of 1."""
        knots = self.knots(along, across)
        return knots.at_nodes(knots.sums(values))

    def mean(
        self, sums: np.ndarray, counts: np.ndarray, along: float, across: float | None = None
    ) -> np.ndarray:
        """The mean around each node, from the cells' sums and counts. It is 0 far from any data."""
        knots = self.knots(along, across)
        return knots.at_nodes(knots.sums(sums) / (knots.sums(counts) + 1e-9))

    def through(self, values: np.ndarray, weights: np.ndarray, reach: float) -> np.ndarray:
        """A smooth surface through weighted values, which draws on ever wider surroundings across gaps."""

        def widening(sums: np.ndarray) -> np.ndarray:
            return np.sum([self.blur(sums, reach * 3**level) / 300**level for level in range(4)], axis=0)

        total = widening(weights) + 1e-30
        first = widening(values * weights) / total
        # A second pass restores the slope at the edge of the data.
        return first + widening((values - first) * weights) / total

    def plane(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The least-squares plane through weighted values, level in any direction that they do not span."""
        by_row, by_column, sums = weights.sum(axis=1), weights.sum(axis=0), values * weights
        total = by_row.sum()
        i, j = np.arange(self.shape[0], dtype=float), np.arange(self.shape[1], dtype=float)
        i, j = i - i @ by_row / total, j - j @ by_column / total
        ii, jj, ij = i**2 @ by_row + 1e-3 * total, j**2 @ by_column + 1e-3 * total, i @ weights @ j
        mean = sums.sum() / total
        iz, jz = i @ (sums.sum(axis=1) - mean * by_row), j @ (sums.sum(axis=0) - mean * by_column)
        determinant = ii * jj - ij**2
        return (mean + (jj * iz - ij * jz) / determinant * i)[:, None] + (ii * jz - ij * iz) / determinant * j


@kernel
def _locate(
    frame: np.ndarray, rows: int, columns: int, beyond: float, x: np.ndarray, y: np.ndarray,
    cells: np.ndarray, corners: np.ndarray, along: np.ndarray, across: np.ndarray,
) -> None:  # fmt: skip
    """Without look-ups and in 32-bit integers, this takes several points at a time."""
    x0, y0, a, b, c, d = frame[0], frame[1], frame[2], frame[3], frame[4], frame[5]
    for point in range(len(x)):
        east, north = x[point] - x0, y[point] - y0
        far_u, far_v = a * east + b * north, c * east + d * north
        u, v = min(max(-0.5, far_u), rows - 0.500001), min(max(-0.5, far_v), columns - 0.500001)
        i, j = np.int32(min(u, rows - 2.0)), np.int32(min(v, columns - 2.0))
        cells[point], corners[point] = np.int32(u + 0.5) * columns + np.int32(v + 0.5), i * columns + j
        inside = (abs(far_u - u) <= beyond - 0.5) & (abs(far_v - v) <= beyond - 0.5)
        along[point], across[point] = u - i if inside else np.nan, v - j


@kernel
def _read(
    values: np.ndarray, columns: int, corners: np.ndarray, along: np.ndarray, across: np.ndarray,
    out: np.ndarray,
) -> None:  # fmt: skip
    # Unsigned indices spare the check for negative ones.
    one = np.uint32(1)
    for point in range(len(out)):
        first, third = corners[point], corners[point] + columns
        near = values[first] + across[point] * (values[first + one] - values[first])
        far = values[third] + across[point] * (values[third + one] - values[third])
        out[point] = near + along[point] * (far - near)
