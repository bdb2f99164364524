"""Smooth fields on a grid, worked out at knots about one deviation apart and drawn between them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from uavlai.compiled import kernel

# The bell ends at this many deviations, where it has 2 % of its peak.
_BELL_DEVIATIONS = 3


@dataclass(frozen=True)
class Knots:
    """Every so many nodes of a grid of some `shape`, each with a bell of these deviations in steps.

    The bell is (1 + d) exp(-d) at d half deviations. A deviation of 0 leaves that direction as it is.
    """

    shape: tuple[int, int]
    along: float
    across: float

    def sums(self, values: np.ndarray) -> np.ndarray:
        """The weighted sum of the nodes' values around each knot, with the axes swapped."""
        return _to_knots(_to_knots(values, self.along).T, self.across)

    def at_nodes(self, values: np.ndarray) -> np.ndarray:
        """Interpolate between the knots' values."""
        rows, columns = self.shape
        return _to_nodes(_to_nodes(values, self.across, columns).T, self.along, rows)


def _to_knots(values: np.ndarray, deviation: float) -> np.ndarray:
    if not deviation:
        return np.asarray(values, np.float32)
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
        last = min((place + reach) // apart, len(values) - 1)
        # Three lines at a time, since each pass over the total costs more than the arithmetic.
        for i in range(max(-((reach - place) // apart), 0), last + 1, 3):
            j, k = min(i + 1, last), min(i + 2, last)
            first = weights[abs(i * apart - place)]
            second = weights[abs(j * apart - place)] * (j > i)
            third = weights[abs(k * apart - place)] * (k > j)
            for node in range(len(total)):
                total[node] += first * values[i, node] + second * values[j, node] + third * values[k, node]
