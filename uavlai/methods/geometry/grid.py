"""Regular grids at any angle: gathering points into them, smoothing them, and reading them back."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uavlai.compiled import kernel

Bounds = tuple[float, float, float, float]

_BLOCKS_PER_DEVIATION = 1.7


def whole_metres(west: float, south: float, east: float, north: float) -> Bounds:
    """A box grown to whole metres, so that grids stay in place when its corners move a little."""
    return (
        math.floor(west + 1e-5),
        math.floor(south + 1e-5),
        math.floor(east + 1e-5) + 1,
        math.floor(north + 1e-5) + 1,
    )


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

    @classmethod
    def around(cls, x: np.ndarray, y: np.ndarray, along: float, across: float, angle: float) -> Grid:
        """The smallest grid at an angle that holds the points, with its cells tied to whole metres."""
        cos, sin = math.cos(angle), math.sin(angle)
        west, south = math.floor(x.min()), math.floor(y.min())
        u0, u1, v0, v1 = _turned_extent(x, y, west, south, cos, sin)
        u0, v0 = math.floor(u0 / along) * along, math.floor(v0 / across) * across
        shape = max(math.ceil((u1 - u0) / along), 3), max(math.ceil((v1 - v0) / across), 3)
        u0, v0 = u0 + along / 2 - 1.37e-5, v0 + across / 2 - 1.37e-5
        return cls((west + u0 * cos - v0 * sin, south + u0 * sin + v0 * cos), (along, across), shape, angle)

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
        cells = np.empty(len(x), np.int64)
        _cells(self.frame, *self.shape, x, y, cells)
        return cells

    def total(self, cells: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """The sum of the values in each cell, or the number of points."""
        return np.bincount(cells, values, self.size).astype(float, copy=False).reshape(self.shape)

    def read(self, values: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Interpolate between the nodes' values, and continue their slope to the edge of the outer cells."""
        found = np.empty(len(x))
        _read(self.frame, np.ascontiguousarray(values, float), x, y, found)
        return found

    def blur(self, values: np.ndarray, along: float, across: float | None = None) -> np.ndarray:
        """Weighted sums around each node, with a bell of these deviations in metres and a peak of 1."""
        deviations = along / self.steps[0], (across or along) / self.steps[1]
        # A wide bell is drawn as well on blocks of nodes, which is several times faster.
        down, over = (max(int(deviation / _BLOCKS_PER_DEVIATION), 1) for deviation in deviations)
        sums = np.zeros((-(-self.shape[1] // over), -(-self.shape[0] // down)))
        _add_blocks(np.ascontiguousarray(values, float), down, over, sums)
        _blur(sums, deviations[1] / over)
        sums = np.ascontiguousarray(sums.T)
        _blur(sums, deviations[0] / down)
        if down == over == 1:
            return sums
        found = np.empty(self.shape)
        _enlarge(sums, down, over, found)
        return found

    def mean(self, sums: np.ndarray, counts: np.ndarray, along: float, across: float) -> np.ndarray:
        """The mean around each node, from the cells' sums and counts. It is 0 far from any data."""
        return self.blur(sums, along, across) / (self.blur(counts, along, across) + 1e-9)

    def spread(self, values: np.ndarray, weights: np.ndarray, reach: float) -> np.ndarray:
        """A smooth surface through weighted values, which draws on ever wider surroundings across gaps."""
        sums = values * weights
        top, bottom = np.zeros(self.shape), np.full(self.shape, 1e-30)
        for level in range(4):
            top += self.blur(sums, reach * 3**level) / 300**level
            bottom += self.blur(weights, reach * 3**level) / 300**level
        return top / bottom

    def through(self, values: np.ndarray, weights: np.ndarray, reach: float) -> np.ndarray:
        """As `spread`, with a second pass that restores the slope at the edge of the data."""
        first = self.spread(values, weights, reach)
        return first + self.spread(values - first, weights, reach)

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
def _turned_extent(
    x: np.ndarray, y: np.ndarray, west: int, south: int, cos: float, sin: float
) -> tuple[float, float, float, float]:
    u0, u1, v0, v1 = np.inf, -np.inf, np.inf, -np.inf
    for point in range(len(x)):
        east, north = x[point] - west, y[point] - south
        u, v = east * cos + north * sin, north * cos - east * sin
        u0, u1, v0, v1 = min(u0, u), max(u1, u), min(v0, v), max(v1, v)
    return u0, u1, v0, v1


@kernel
def _cells(frame: np.ndarray, rows: int, columns: int, x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    x0, y0, a, b, c, d = frame[0], frame[1], frame[2], frame[3], frame[4], frame[5]
    for point in range(len(x)):
        east, north = x[point] - x0, y[point] - y0
        i = int(min(max(a * east + b * north + 0.5, 0.0), rows - 1.0))
        j = int(min(max(c * east + d * north + 0.5, 0.0), columns - 1.0))
        out[point] = i * columns + j


@kernel
def _read(frame: np.ndarray, values: np.ndarray, x: np.ndarray, y: np.ndarray, out: np.ndarray) -> None:
    rows, columns = values.shape
    x0, y0, a, b, c, d = frame[0], frame[1], frame[2], frame[3], frame[4], frame[5]
    for point in range(len(x)):
        east, north = x[point] - x0, y[point] - y0
        u = min(max(a * east + b * north, -0.5), rows - 0.5)
        v = min(max(c * east + d * north, -0.5), columns - 0.5)
        i, j = min(int(u), rows - 2), min(int(v), columns - 2)
        u, v = u - i, v - j
        # Unsigned indices spare the check for negative ones.
        i0, j0, i1, j1 = np.uint32(i), np.uint32(j), np.uint32(i + 1), np.uint32(j + 1)
        near = values[i0, j0] + v * (values[i0, j1] - values[i0, j0])
        far = values[i1, j0] + v * (values[i1, j1] - values[i1, j0])
        out[point] = near + u * (far - near)


@kernel
def _blur(values: np.ndarray, deviation: float) -> None:
    """Convolve the first axis with (1 + b|n|) a^|n| in place: a bell, at a cost that ignores its width."""
    rows, columns = values.shape
    rate = 2.0 / deviation
    decay = math.exp(-rate)
    before = np.empty((rows, columns))
    plain, ramp = np.zeros(columns), np.zeros(columns)
    for i in range(rows):
        for j in range(columns):
            ramp[j] = decay * (ramp[j] + plain[j])
            plain[j] = decay * plain[j] + values[i, j]
            before[i, j] = plain[j] + rate * ramp[j]
    plain, ramp = np.zeros(columns), np.zeros(columns)
    for back in range(rows):
        row = np.uint32(rows - 1 - back)
        for j in range(columns):
            ramp[j] = decay * (ramp[j] + plain[j])
            after = decay * plain[j]
            plain[j] = after + values[row, j]
            values[row, j] = before[row, j] + after + rate * ramp[j]


@kernel
def _add_blocks(values: np.ndarray, down: int, over: int, sums: np.ndarray) -> None:
    """Sum blocks of nodes into the transposed array."""
    rows, columns = values.shape
    for i in range(rows):
        row = np.uint32(i // down)
        for block in range(sums.shape[0]):
            total = 0.0
            for j in range(block * over, min(block * over + over, columns)):
                total += values[i, np.uint32(j)]
            sums[block, row] += total


@kernel
def _enlarge(blocks: np.ndarray, down: int, over: int, out: np.ndarray) -> None:
    """Interpolate from the middles of the blocks to every node."""
    rows, columns = out.shape
    wide = np.empty((blocks.shape[0], columns))
    for j in range(columns):
        place = min(max((j + 0.5) / over - 0.5, 0.0), blocks.shape[1] - 1.0)
        left, right = np.uint32(place), np.uint32(min(place + 1, blocks.shape[1] - 1.0))
        for i in range(blocks.shape[0]):
            wide[i, j] = blocks[i, left] + (place - left) * (blocks[i, right] - blocks[i, left])
    for i in range(rows):
        place = min(max((i + 0.5) / down - 0.5, 0.0), blocks.shape[0] - 1.0)
        near, far = np.uint32(place), np.uint32(min(place + 1, blocks.shape[0] - 1.0))
        part = place - near
        for j in range(columns):
            out[i, j] = wide[near, j] + part * (wide[far, j] - wide[near, j])
