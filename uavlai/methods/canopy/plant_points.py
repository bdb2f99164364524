"""Tell plants from soil and from strays, by height above the terrain."""

import math

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.rules import RULES

# The ASPRS classes.
UNCLASSIFIED, GROUND, PLANT, LOW_STRAY, HIGH_STRAY = 1, 2, 3, 7, 18

# Clods and stones reach this high, however precise the sensor.
LEAST_THRESHOLD_M = 0.025
_LAYERS = 64
_STEPS = np.linspace(1.0, 3.5, 51)
_TAIL = np.array([math.erfc(step / math.sqrt(2)) / 2 for step in _STEPS])


def strays(grid: Grid, x: np.ndarray, y: np.ndarray, height: np.ndarray, noise: float) -> np.ndarray:
    """Which points lie well below the soil, or are among a few that float above all around them."""
    layer_m = 0.25 * max(grid.steps[0], 1.0)
    cells = grid.cells(x, y)
    counts = np.zeros((*grid.shape, _LAYERS), np.int32)
    _count_layers(cells, height, layer_m, counts.reshape(-1, _LAYERS))
    counts = np.pad(counts, ((1, 1), (1, 1), (0, 0)))
    counts = counts[:-2] + counts[1:-1] + counts[2:]
    below = (counts[:, :-2] + counts[:, 1:-1] + counts[:, 2:]).cumsum(axis=2).reshape(-1, _LAYERS)
    # The ceiling is the first stretch of three layers, above nearly all points, that is as good as empty.
    total = below[:, -1:]
    gap = (below[:, 3:-1] == below[:, :-4]) & (below[:, :-4] >= 0.9 * total)
    ceiling = np.where(gap.any(axis=1), (gap.argmax(axis=1) + 2) * layer_m, np.inf)
    return (height > ceiling[cells]) | (height < -max(5 * noise, 0.1))


@kernel
def _count_layers(cells: np.ndarray, height: np.ndarray, layer_m: float, counts: np.ndarray) -> None:
    for point in range(len(cells)):
        layer = height[point] / layer_m
        counts[cells[point], int(min(layer, _LAYERS - 1.0)) if layer > 0 else 0] += 1


def plant_thresholds(height: np.ndarray, starts: np.ndarray, noise: float) -> np.ndarray:
    """For each plot, the height in m at which as much soil is taken for leaves as leaves for soil.

    Plot n has the heights from `starts[n]` up to `starts[n + 1]`. The soil's scatter is normal, and it is
    counted by its lower half. Leaves reach down into it at the density seen just above. On bare soil this
    gives 3.5 deviations, and under dense low leaves about 1.3.
    """
    noise = max(noise, RULES.least_noise_m)
    below, near, far = bands = np.zeros((3, len(starts) - 1))
    _count_bands(height, starts, noise, bands)
    # Per deviation of height. The nearer band says more, but 4.4 % as much soil as is below strays into it.
    leaves = 0.8 * np.minimum((near - 0.0443 * below) / 1.25, far / 2.75).clip(0)
    excess = 2 * below[:, None] * _TAIL - leaves[:, None] * _STEPS
    return np.maximum(_STEPS[np.count_nonzero(excess[:, :-1] > 0, axis=1)] * noise, LEAST_THRESHOLD_M)


@kernel
def _count_bands(height: np.ndarray, starts: np.ndarray, noise: float, bands: np.ndarray) -> None:
    """The points below the terrain, 2 to 3.25 deviations above it, and the excess from there up to 6."""
    for plot in range(len(starts) - 1):
        below, near, far = 0, 0, 0
        for scaled in height[starts[plot] : starts[plot + 1]] * (1 / noise):
            below += scaled < 0
            near += (scaled > 2) & (scaled <= 3.25)
            far += int((scaled > 3.25) & (scaled < 6)) - int((scaled < -3.25) & (scaled > -6))
        bands[0, plot], bands[1, plot], bands[2, plot] = below, near, far
