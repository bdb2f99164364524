"""A plot's canopy from heights above the terrain, in sums that add up over the parts of a large plot."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.grid import Bounds, Grid

PERCENTILES = (50, 75, 90, 95)
TALLEST_M = 150.0
# The cells of the height model hold this many points, so that the model does not follow point density.
_POINTS_PER_CELL = 6


@dataclass(frozen=True)
class Canopy:
    """`counts` and `weights` are those of the plant points, by height in whole millimetres."""

    points: float
    ground_weight: float
    counts: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, height: np.ndarray, plant: np.ndarray, weight: np.ndarray) -> Canopy:
        size = int(min(max(height.max(), 0), TALLEST_M) * 1000) + 2
        counts, weights = np.zeros(size), np.zeros(size)
        ground_weight = _count(height, plant, weight, counts, weights)
        return cls(len(height), ground_weight, counts, weights)

    def scaled(self, factor: float) -> Canopy:
        """As if every point stood for `factor` points."""
        return Canopy(*(value * factor for value in vars(self).values()))

    def __add__(self, other: Canopy) -> Canopy:
        short, long = sorted((self, other), key=lambda canopy: len(canopy.counts))
        counts, weights = long.counts.copy(), long.weights.copy()
        counts[: len(short.counts)] += short.counts
        weights[: len(short.counts)] += short.weights
        return Canopy(self.points + other.points, self.ground_weight + other.ground_weight, counts, weights)

    @property
    def plant_points(self) -> float:
        return float(self.counts.sum())

    @property
    def summed_height(self) -> float:
        return float((self.counts * np.arange(len(self.counts))).sum()) / 1000

    def percentiles(self) -> list[float]:
        """The heights in metres at `PERCENTILES` of the plant points, interpolated as NumPy does."""
        below = self.counts.cumsum()
        if not below[-1]:
            return [0.0] * len(PERCENTILES)
        ranks = [(below[-1] - 1) * percent / 100 for percent in PERCENTILES]
        sides = [side(rank) for rank in ranks for side in (math.floor, math.ceil)]
        found = below.searchsorted(sides, side="right").tolist()
        return [
            round((low + (high - low) * (rank % 1)) / 1000, 5)
            for rank, low, high in zip(ranks, found[::2], found[1::2], strict=True)
        ]

    def area_density(self, cos_angle: float, extinction: float, layer_m: float) -> np.ndarray:
        """Plant area density in m2/m3, in layers from the ground up. The plot must have ground returns.

        PAD = cos_angle / extinction * ln(weight below the layer's top / weight below its bottom) / layer_m,
        so the layers add up to PAI = -cos_angle / extinction * ln(ground weight / all weight).
        """
        filled = np.flatnonzero(self.weights)
        layers = np.bincount((filled / (1000 * layer_m) + 1e-9).astype(int), self.weights[filled])
        below = self.ground_weight + layers.cumsum()
        return -cos_angle / extinction / layer_m * np.log1p(-layers / below)


@kernel
def _count(
    height: np.ndarray, plant: np.ndarray, weight: np.ndarray, counts: np.ndarray, weights: np.ndarray
) -> float:
    ground = 0.0
    for point in range(len(height)):
        millimetres = np.uint32(min(max(height[point], 0.0), TALLEST_M) * 1000 + 0.5)
        counts[millimetres] += plant[point]
        weights[millimetres] += weight[point] * plant[point]
        ground += weight[point] * (not plant[point])
    return ground


def model_cell(density: float) -> float:
    """The side in metres of a height model's cells, at this many points per m2."""
    return math.sqrt(_POINTS_PER_CELL / density)


def highest(grid: Grid, x: np.ndarray, y: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The greatest value in each cell, or NaN."""
    tops = np.full(grid.shape, -np.inf)
    np.maximum.at(tops.ravel(), grid.cells(x, y), values)
    tops[tops == -np.inf] = np.nan
    return tops


def height_model(
    bounds: Bounds, x: np.ndarray, y: np.ndarray, plant_height: np.ndarray, density: float
) -> tuple[float, float]:
    """The mean of the canopy height model, and its top after a median filter. Soil has a height of 0."""
    tops = highest(Grid.over(bounds, model_cell(density)), x, y, plant_height)
    filled = tops[tops >= 0]
    return float(filled.mean()), median_range(tops, 0.0)[1]


def median_range(values: np.ndarray, floor: float) -> tuple[float, float]:
    """The least and greatest 3 x 3 median of the cells above `floor`. A median needs three such cells."""
    return _median_range(values, floor, np.empty(9))


@kernel
def _median_range(values: np.ndarray, floor: float, window: np.ndarray) -> tuple[float, float]:
    rows, columns = values.shape
    least, greatest = np.inf, -np.inf
    for i in range(rows):
        for j in range(columns):
            # A cell well inside the range so far hardly ever has a median outside it.
            if not values[i, j] > floor or least < values[i, j] < greatest:
                continue
            count = 0
            for k in range(max(i - 1, 0), min(i + 2, rows)):
                for m in range(max(j - 1, 0), min(j + 2, columns)):
                    if values[k, m] > floor:
                        rank = count
                        while rank > 0 and window[rank - 1] > values[k, m]:
                            window[rank] = window[rank - 1]
                            rank -= 1
                        window[rank] = values[k, m]
                        count += 1
            if count >= 3:
                median = (window[(count - 1) // 2] + window[count // 2]) / 2
                least, greatest = min(least, median), max(greatest, median)
    return least, greatest
