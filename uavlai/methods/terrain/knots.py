"""Smooth fields on a grid, worked out at knots about one deviation apart and drawn between them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.grid import Grid

# The bell ends at this many deviations, where it has 0.3 % of its peak.
_BELL_DEVIATIONS = 4


@dataclass(frozen=True)
class Knots:
    """Every so many nodes of a `grid`. Around each, the bell of `Grid.blur` has these deviations in m.

    A deviation of 0 leaves that direction as it is.
    """

    grid: Grid
    along_m: float
    across_m: float

    def sums(self, values: np.ndarray) -> np.ndarray:
        """The weighted sum of the nodes' values around each knot, with the axes swapped."""
        along, across = self._deviations
        return _to_knots(_to_knots(values, along).T, across)

    def at_nodes(self, values: np.ndarray) -> np.ndarray:
        """Interpolate between the knots' values."""
        (along, across), (rows, columns) = self._deviations, self.grid.shape
        return _to_nodes(_to_nodes(values, across, columns).T, along, rows)

    def around(self, values: np.ndarray) -> np.ndarray:
        """The weighted sum around each node."""
        return self.at_nodes(self.sums(values))

    def mean(self, sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The mean around each node, from the nodes' weighted sums and weights. It is 0 far from any."""
        return self.at_nodes(self.sums(sums) / (self.sums(weights) + 1e-9))

    @property
    def _deviations(self) -> tuple[float, float]:
        return self.along_m / self.grid.steps[0], self.across_m / self.grid.steps[1]


def _to_knots(values: np.ndarray, deviation: float) -> np.ndarray:
    if not deviation:
        return values.astype(np.float32, copy=False)
    stride = max(int(deviation), 1)
    knots = np.zeros((-((1 - len(values)) // stride) + 1, values.shape[1]), np.float32)
    _resample(np.ascontiguousarray(values, np.float32), 1, _bell(deviation), stride, knots)
    return knots


@lru_cache
def _bell(deviation: float) -> np.ndarray:
    apart = np.arange(math.ceil(_BELL_DEVIATIONS * deviation)) * 2 / deviation
    return ((1 + apart) * np.exp(-apart)).astype(np.float32)


def _to_nodes(values: np.ndarray, deviation: float, count: int) -> np.ndarray:
    values, stride = np.ascontiguousarray(values, np.float32), int(deviation)
    if stride <= 1:
        return values
    nodes = np.zeros((count, values.shape[1]), np.float32)
    _resample(values, stride, 1 - np.arange(stride, dtype=np.float32) / stride, 1, nodes)
    return nodes


@kernel
def _resample(values: np.ndarray, apart: int, weights: np.ndarray, out_apart: int, out: np.ndarray) -> None:
    """Add lines that lie `apart` nodes from each other to those of `out`, with `weights` by distance."""
    reach = len(weights) - 1
    for line in range(len(out)):
        place, total = line * out_apart, out[line]
        for other in range(
            max(-((reach - place) // apart), 0), min((place + reach) // apart + 1, len(values))
        ):
            weight, added = weights[abs(other * apart - place)], values[other]
            for node in range(len(total)):
                total[node] += weight * added[node]
