"""Points placed on a grid, and the passes over them that the terrain's steps need."""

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
    `noise` is their deviation in m. `thinning` is the density of the foliage next to the layer over that
    at the top of the band, and at most 1.
    """

    weight: np.ndarray
    pull: np.ndarray
    above: np.ndarray
    beneath: np.ndarray
    noise: float
    thinning: float


@dataclass(frozen=True)
class Returns:
    """Heights `z`, each with its nearest node (`cells`) and its `places` between four nodes.

    `corners` are the first of those four, and `places` the shares of a step along and across from it.
    """

    grid: Grid
    z: np.ndarray
    cells: np.ndarray
    corners: np.ndarray
    places: np.ndarray

    @classmethod
    def on(cls, grid: Grid, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> Returns:
        cells, corners = np.empty((2, len(x)), np.uint32)
        places = np.empty((len(x), 2), np.float32)
        _place(grid.frame, *grid.shape, x, y, cells, corners, places)
        return cls(grid, z, cells, corners, places)

    @property
    def _points(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.uint32]:
        return self.z, self.cells, self.corners, self.places, np.uint32(self.grid.shape[1])

    def below(self, ceiling: np.ndarray, shares: np.ndarray) -> Returns:
        """The returns under their node's `ceiling`, and of those only its share, picked by their places."""
        kept = np.empty(len(self.z), np.int64)
        kept = kept[: _pick(self.z, self.cells, self.places, ceiling.ravel(), shares.ravel(), kept)]
        # A pair of places is moved fastest as one number.
        places = self.places.view(np.float64).take(kept).view(np.float32).reshape(-1, 2)
        return Returns(self.grid, self.z.take(kept), self.cells.take(kept), self.corners.take(kept), places)

    def above(self, surface: np.ndarray) -> np.ndarray:
        """Each point's height above a surface given at the nodes."""
        heights = np.empty(len(self.z))
        _above(*self._points, surface.ravel(), heights)
        return heights

    def by_node(self, sharing: float) -> Nodes:
        """A node's two neighbours along the rows count towards its surface with the weight `sharing`."""

        def shared(sums: np.ndarray) -> np.ndarray:
            total = sums.copy()
            total[1:] += sharing * sums[:-1]
            total[:-1] += sharing * sums[1:]
            return total

        sums = np.zeros((6, self.grid.size))
        sums[2], sums[3] = np.inf, -np.inf
        _add_heights(self.z, self.cells, sums)
        counts, total, lowest, highest, left, squares = sums.reshape(6, *self.grid.shape)
        weight = shared(counts)
        weight[weight == 0] = np.nan
        rough = shared(total) / weight
        # Points lie off their node, which matters on a slope. A second look at what is left corrects that.
        _add_remainders(*self._points, rough.ravel(), sums[4:])
        mean = shared(left) / weight
        variance = np.where(weight > 1.5, shared(squares) / weight - mean**2, np.nan)
        return Nodes(counts, lowest, highest, rough + mean, variance)

    def layer(self, surface: np.ndarray, width: float) -> Layer:
        """The layer at a surface, whose deviation is expected to be `width` m."""
        sums, counts = np.zeros((4, self.grid.size), np.float32), np.zeros(len(_BINS) + 1)
        _weigh(*self._points, surface.ravel(), width, sums, counts)
        up_to = counts[:-1].cumsum()
        # Only soil lies below the surface, so that half of its scatter is free of leaves.
        deepest, middle = np.interp([-_DEEPEST, 0], _BINS, up_to)
        half = -float(np.interp((deepest + middle) / 2, up_to, _BINS))
        noise = width * half / HALF_MEDIAN if middle > deepest else width
        # In each band, the soil is as much as in its mirror image below the surface.
        leaves = np.diff(np.interp(_BANDS, _BINS, up_to) + np.interp(-_BANDS, _BINS, up_to)).clip(0)
        density = leaves / np.diff(_BANDS) + RULES.few_leaves
        thinning = np.minimum(density[:-1] / density[1:], 1).prod()
        weight, pull, above, beneath = sums.reshape(4, *surface.shape)
        return Layer(weight, pull, above, beneath, noise, float(thinning))

    def gain(self, surface: np.ndarray, other: np.ndarray, nodes: np.ndarray, width: float) -> np.ndarray:
        """At the marked nodes, how many more votes the returns give to a surface than to another."""
        gain, step = np.zeros(self.grid.size), width / _VOTE_STEPS
        offset = 0.5 - RULES.vote_at[0] * _VOTE_STEPS
        _vote(*self._points, surface.ravel(), other.ravel(), nodes.ravel(), step, offset, _VOTES, gain)
        return gain.reshape(self.grid.shape)


@kernel
def _place(
    frame: np.ndarray, rows: int, columns: int, x: np.ndarray, y: np.ndarray,
    cells: np.ndarray, corners: np.ndarray, places: np.ndarray,
) -> None:  # fmt: skip
    x0, y0, a, b, c, d = frame[0], frame[1], frame[2], frame[3], frame[4], frame[5]
    for point in range(len(x)):
        east, north = x[point] - x0, y[point] - y0
        u = min(max(a * east + b * north, -0.49), rows - 0.51)
        v = min(max(c * east + d * north, -0.49), columns - 0.51)
        i, j = min(int(u), rows - 2), min(int(v), columns - 2)
        cells[point], corners[point] = int(u + 0.5) * columns + int(v + 0.5), i * columns + j
        places[point, 0], places[point, 1] = u - i, v - j


@kernel
def _pick(
    z: np.ndarray, cells: np.ndarray, places: np.ndarray, ceiling: np.ndarray, shares: np.ndarray,
    kept: np.ndarray,
) -> int:  # fmt: skip
    count = 0
    for point in range(len(z)):
        # The later digits of a place are as good as a lot, and do not depend on the order of the points.
        lot = abs(places[point, 0]) * 1000
        kept[count] = point
        count += (z[point] < ceiling[cells[point]]) & (lot - int(lot) < shares[cells[point]])
    return count


@kernel(inline="always")
def _between(surface: np.ndarray, corner: int, columns: int, along: float, across: float) -> float:
    one = np.uint32(1)
    near = surface[corner] + across * (surface[corner + one] - surface[corner])
    far = surface[corner + columns] + across * (surface[corner + columns + one] - surface[corner + columns])
    return near + along * (far - near)


@kernel
def _above(
    z: np.ndarray, cells: np.ndarray, corners: np.ndarray, places: np.ndarray, columns: int,
    surface: np.ndarray, heights: np.ndarray,
) -> None:  # fmt: skip
    for point in range(len(z)):
        heights[point] = z[point] - _between(
            surface, corners[point], columns, places[point, 0], places[point, 1]
        )


@kernel
def _add_heights(z: np.ndarray, cells: np.ndarray, sums: np.ndarray) -> None:
    for point in range(len(z)):
        cell = cells[point]
        sums[0, cell] += 1
        sums[1, cell] += z[point]
        sums[2, cell] = min(sums[2, cell], z[point])
        sums[3, cell] = max(sums[3, cell], z[point])


@kernel
def _add_remainders(
    z: np.ndarray, cells: np.ndarray, corners: np.ndarray, places: np.ndarray, columns: int,
    surface: np.ndarray, sums: np.ndarray,
) -> None:  # fmt: skip
    for point in range(len(z)):
        left = z[point] - _between(surface, corners[point], columns, places[point, 0], places[point, 1])
        if np.isnan(left):
            left = z[point] - surface[cells[point]]
        sums[0, cells[point]] += left
        sums[1, cells[point]] += left * left


@kernel
def _weigh(
    z: np.ndarray, cells: np.ndarray, corners: np.ndarray, places: np.ndarray, columns: int,
    surface: np.ndarray, width: float, sums: np.ndarray, counts: np.ndarray,
) -> None:  # fmt: skip
    """Sum Tukey's biweights, and count the returns in the bands beside them."""
    for point in range(len(z)):
        offset = z[point] - _between(surface, corners[point], columns, places[point, 0], places[point, 1])
        cell, scaled = cells[point], offset * (1 / width)
        if scaled < _FAR:
            weight = max(1 - scaled**2 * _END**-2, 0.0) ** 2
            sums[0, cell] += weight
            sums[1, cell] += weight * offset
            sums[2, cell] += scaled > _NEAR
            sums[3, cell] += scaled < -_END
            counts[np.uint32(max((scaled + _FAR) * _PER_WIDTH + 1, 0.0))] += 1


@kernel
def _vote(
    z: np.ndarray, cells: np.ndarray, corners: np.ndarray, places: np.ndarray, columns: int,
    first: np.ndarray, second: np.ndarray, nodes: np.ndarray, step: float, offset: float,
    votes: np.ndarray, gain: np.ndarray,
) -> None:  # fmt: skip
    for point in range(len(z)):
        if nodes[cells[point]]:
            corner, along, across = corners[point], places[point, 0], places[point, 1]
            one = (z[point] - _between(first, corner, columns, along, across)) * (1 / step) + offset
            two = (z[point] - _between(second, corner, columns, along, across)) * (1 / step) + offset
            last = len(votes) - 1.0
            gain[cells[point]] += votes[np.uint32(min(max(one, 0.0), last))]
            gain[cells[point]] -= votes[np.uint32(min(max(two, 0.0), last))]
