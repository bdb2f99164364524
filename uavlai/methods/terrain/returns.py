"""Points placed on a grid, and the passes over them that the terrain's steps need.

Heights are float32, which is several times quicker, and are taken above a plane to keep their precision.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.rules import RULES

# Returns are counted by their height above a surface, in so many bins to a width of the layer.
_PER_WIDTH, _DEEPEST, _END = 16, RULES.noise_widths, RULES.biweight
_, _NEAR, _, _FAR = _BANDS = np.array(RULES.leaf_bands)
_BINS = np.arange(-_FAR * _PER_WIDTH, _FAR * _PER_WIDTH + 1) / _PER_WIDTH
# The median of a normal distribution's lower half, in deviations.
HALF_MEDIAN = 0.6745
_VOTE_STEPS = 8
_VOTES = np.interp(
    np.arange(RULES.vote_at[0], RULES.vote_at[-1] + 0.5, 1 / _VOTE_STEPS), RULES.vote_at, RULES.votes
)
# A return's height, its nearest node, the first of the four nodes around it, and the shares of a step along
# and across from that.
_RETURN = np.dtype([("z", "f4"), ("cell", "u4"), ("corner", "u4"), ("along", "f4"), ("across", "f4")], True)


class Plane(NamedTuple):
    """Its height in m at a grid's first node, and its rise over one step along and across."""

    height: float = 0.0
    along: float = 0.0
    across: float = 0.0

    def over(self, shape: tuple[int, ...]) -> np.ndarray:
        return (self.height + self.along * np.arange(shape[0]))[:, None] + self.across * np.arange(shape[1])


_ZERO = Plane()


class Nodes(NamedTuple):
    """Per node: its points' number and range, the surface through them, and their variance about it.

    The last two are NaN where there are too few points.
    """

    counts: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    tops: np.ndarray
    variance: np.ndarray


class Layer(NamedTuple):
    """Per node, what the returns near a surface say: their weight and their summed offset.

    `above` counts the returns in an equally wide band above it, and `beneath` all those well below it.
    `noise` is their deviation in m, and `width` the one that was expected. `thinning` is the density of the
    foliage next to the layer over that at the top of the band, and at most 1.
    """

    weight: np.ndarray
    pull: np.ndarray
    above: np.ndarray
    beneath: np.ndarray
    width: float
    noise: float
    thinning: float


@dataclass(frozen=True)
class Returns:
    """Records of the returns, each with its height `z` and its nearest node, `cell`."""

    grid: Grid
    points: np.ndarray

    @classmethod
    def on(cls, grid: Grid, x: np.ndarray, y: np.ndarray, z: np.ndarray, base: Plane = _ZERO) -> Returns:
        points = np.empty(len(x), _RETURN)
        _place(grid.frame, *grid.shape, x, y, z, *base, points)
        return cls(grid, points)

    def below(self, ceiling: np.ndarray, most: np.ndarray, counts: np.ndarray) -> Returns:
        """The returns under their node's `ceiling`. Of its `counts`, about `most` are picked by place."""
        kept = np.empty_like(self.points)
        shares = most / np.maximum(counts, 1)
        return Returns(self.grid, kept[: _pick(self.points, _flat(ceiling), _flat(shares), kept)])

    def at(self, nodes: np.ndarray) -> Returns:
        """The returns of the marked nodes."""
        return Returns(self.grid, self.points[nodes.take(self.points["cell"])])

    def by_node(self, sharing: float) -> Nodes:
        """A node's two neighbours along the rows count towards its surface with the weight `sharing`."""

        def shared(sums: np.ndarray) -> np.ndarray:
            total, part = sums.copy(), sharing * sums
            total[1:] += part[:-1]
            total[:-1] += part[1:]
            return total

        counts, total, left, squares = np.zeros((4, *self.grid.shape), np.float32)
        lowest, highest = (np.full(self.grid.shape, start, np.float32) for start in (np.inf, -np.inf))
        _add_heights(self.points, *map(_flat, (counts, total, lowest, highest)))
        weight = shared(counts)
        weight[weight == 0] = np.nan
        rough = shared(total) / weight
        # Points lie off their node, which matters on a slope. A second look at what is left corrects that.
        _add_remainders(self.points, self._columns, *map(_flat, (rough, left, squares)))
        mean = shared(left) / weight
        variance = shared(squares) / weight - mean**2
        variance[weight <= 1.5] = np.nan
        return Nodes(counts, lowest, highest, rough + mean, variance)

    def layer(self, surface: np.ndarray, width: float) -> Layer:
        """The layer at a surface, whose deviation is expected to be `width` m."""
        weight, pull, above, beneath = sums = np.zeros((4, *surface.shape), np.float32)
        counts = np.zeros(len(_BINS) + 1, np.int32)
        _weigh(self.points, self._columns, _flat(surface), np.float32(width), *map(_flat, sums), counts)
        up_to = counts[:-1].cumsum()
        # Only soil lies below the surface, so that half of its scatter is free of leaves.
        deepest, middle = np.interp([-_DEEPEST, 0], _BINS, up_to)
        half = -float(np.interp((deepest + middle) / 2, up_to, _BINS))
        noise = width * half / HALF_MEDIAN if middle > deepest else width
        # In each band, the soil is as much as in its mirror image below the surface.
        leaves = np.diff(np.interp(_BANDS, _BINS, up_to) + np.interp(-_BANDS, _BINS, up_to)).clip(0)
        density = leaves / np.diff(_BANDS) + RULES.few_leaves
        thinning = np.minimum(density[:-1] / density[1:], 1).prod()
        return Layer(weight, pull, above, beneath, width, noise, float(thinning))

    def gain(self, surface: np.ndarray, other: np.ndarray, nodes: np.ndarray, width: float) -> np.ndarray:
        """At the marked nodes, how many more votes the returns give to a surface than to another."""
        gain, step = np.zeros(self.grid.shape, np.float32), width / _VOTE_STEPS
        offset, surfaces = 0.5 - RULES.vote_at[0] * _VOTE_STEPS, map(_flat, (surface, other))
        _vote(self.points, self._columns, *surfaces, nodes.ravel(), step, offset, _VOTES, gain.ravel())
        return gain

    @property
    def _columns(self) -> np.uint32:
        return np.uint32(self.grid.shape[1])


def _flat(values: np.ndarray) -> np.ndarray:
    return np.asarray(values, np.float32).ravel()


@kernel
def _place(
    frame: np.ndarray, rows: int, columns: int, x: np.ndarray, y: np.ndarray, z: np.ndarray,
    base: float, rise_along: float, rise_across: float, points: np.ndarray,
) -> None:  # fmt: skip
    x0, y0, a, b, c, d = frame[0], frame[1], frame[2], frame[3], frame[4], frame[5]
    for rank in range(len(x)):
        point, east, north = points[rank], x[rank] - x0, y[rank] - y0
        u = min(max(a * east + b * north, -0.49), rows - 0.51)
        v = min(max(c * east + d * north, -0.49), columns - 0.51)
        i, j = int(min(u, rows - 2.0)), int(min(v, columns - 2.0))
        point.cell, point.corner = int(u + 0.5) * columns + int(v + 0.5), i * columns + j
        point.along, point.across = u - i, v - j
        point.z = z[rank] - (base + rise_along * u + rise_across * v)


@kernel
def _pick(points: np.ndarray, ceiling: np.ndarray, shares: np.ndarray, kept: np.ndarray) -> int:
    count = np.uint64(0)
    for point in points:
        # The later digits of a place are as good as a lot, and do not depend on the order of the points.
        lot = np.float32(np.int32(point.along * np.float32(1000 * 256)) & 255) * np.float32(1 / 256)
        kept[count] = point
        count += np.uint64((point.z < ceiling[point.cell]) & (lot < shares[point.cell]))
    return int(count)


@kernel
def _above(point: np.record, surface: np.ndarray, columns: int) -> float:
    first, third, one = point.corner, point.corner + columns, np.uint32(1)
    near = surface[first] + point.across * (surface[first + one] - surface[first])
    far = surface[third] + point.across * (surface[third + one] - surface[third])
    return point.z - (near + point.along * (far - near))


@kernel
def _add_heights(
    points: np.ndarray, counts: np.ndarray, total: np.ndarray, lowest: np.ndarray, highest: np.ndarray
) -> None:
    for point in points:
        cell, z = point.cell, point.z
        counts[cell] += np.float32(1)
        total[cell] += z
        lowest[cell], highest[cell] = min(lowest[cell], z), max(highest[cell], z)


@kernel
def _add_remainders(
    points: np.ndarray, columns: int, surface: np.ndarray, total: np.ndarray, squares: np.ndarray
) -> None:
    for point in points:
        cell, left = point.cell, _above(point, surface, columns)
        if np.isnan(left):
            left = point.z - surface[cell]
        total[cell] += left
        squares[cell] += left * left


@kernel
def _weigh(
    points: np.ndarray, columns: int, surface: np.ndarray, width: float, weights: np.ndarray,
    pull: np.ndarray, above: np.ndarray, beneath: np.ndarray, counts: np.ndarray,
) -> None:  # fmt: skip
    """Sum Tukey's biweights, and count the returns in the bands beside them."""
    zero, one, per_m = np.float32(0), np.float32(1), np.float32(1 / width)
    near, far, end = np.float32(_NEAR), np.float32(_FAR), np.float32(_END)
    for point in points:
        cell, offset = point.cell, _above(point, surface, columns)
        scaled = offset * per_m
        if scaled < far:
            root = max(one - scaled * scaled * (one / (end * end)), zero)
            weights[cell] += root * root
            pull[cell] += root * root * offset
            above[cell] += one if scaled > near else zero
            if scaled < -end:
                beneath[cell] += one
            counts[np.uint32(max((scaled + far) * np.float32(_PER_WIDTH) + one, zero))] += 1


@kernel
def _vote(
    points: np.ndarray, columns: int, first: np.ndarray, second: np.ndarray, nodes: np.ndarray, step: float,
    offset: float, votes: np.ndarray, gain: np.ndarray,
) -> None:  # fmt: skip
    last = len(votes) - 1.0
    for point in points:
        if nodes[point.cell]:
            one = min(max(_above(point, first, columns) * (1 / step) + offset, 0.0), last)
            two = min(max(_above(point, second, columns) * (1 / step) + offset, 0.0), last)
            gain[point.cell] += votes[np.uint32(one)] - votes[np.uint32(two)]
