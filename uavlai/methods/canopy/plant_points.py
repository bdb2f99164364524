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
# Leaves are counted in two bands between these deviations above the soil. The lower one also holds so many
# soil returns for each that lies below the terrain.
_NEAR, _MIDWAY, _FAR = 2.0, 3.25, 6.0
_STRAYING = math.erfc(_NEAR / math.sqrt(2)) - math.erfc(_MIDWAY / math.sqrt(2))
# Foliage is this much as dense at the soil as in the bands, times this power of their ratio. That ratio
# starts from so many leaves per deviation, so that it is steady where there are few (simulated).
_AT_SOIL, _THINNING_POWER, _FEW_LEAVES = 0.85, 1.3, 3.0
# Strays lie this many deviations and m below the soil. Or they float above this share of the points around
# them, across three empty layers of this many m. So many layers are counted.
_STRAY_DEVIATIONS, _STRAY_M = 5, 0.1
_BELOW_GAP, _LAYER_M, _LAYERS = 0.9, 0.25, 64
# The thresholds that are tried, in deviations, and the share of the soil's returns above each.
_STEPS = np.linspace(1.0, 3.5, 51)
_TAIL = np.array([math.erfc(step / math.sqrt(2)) / 2 for step in _STEPS])


def strays(grid: Grid, x: np.ndarray, y: np.ndarray, height: np.ndarray, noise: float) -> np.ndarray:
    """Which points lie well below the soil, or are among a few that float above all around them."""
    layer_m = _LAYER_M * max(grid.steps[0], 1.0)
    cells = grid.cells(x, y)
    counts = np.zeros((*grid.shape, _LAYERS), np.int32)
    _count_layers(cells, height, layer_m, counts.reshape(-1, _LAYERS))
    counts = np.pad(counts, ((1, 1), (1, 1), (0, 0)))
    counts = counts[:-2] + counts[1:-1] + counts[2:]
    below = (counts[:, :-2] + counts[:, 1:-1] + counts[:, 2:]).cumsum(axis=2).reshape(-1, _LAYERS)
    # The ceiling is the first stretch of three layers, above nearly all points, that is as good as empty.
    total = below[:, -1:]
    gap = (below[:, 3:-1] == below[:, :-4]) & (below[:, :-4] >= _BELOW_GAP * total)
    ceiling = np.where(gap.any(axis=1), (gap.argmax(axis=1) + 2) * layer_m, np.inf)
    return (height > ceiling[cells]) | (height < -max(_STRAY_DEVIATIONS * noise, _STRAY_M))


@kernel
def _count_layers(cells: np.ndarray, height: np.ndarray, layer_m: float, counts: np.ndarray) -> None:
    for point in range(len(cells)):
        layer = height[point] / layer_m
        counts[cells[point], int(min(layer, _LAYERS - 1.0)) if layer > 0 else 0] += 1


def plant_thresholds(height: np.ndarray, starts: np.ndarray, noise: float) -> np.ndarray:
    """For each plot, the height in m at which as much soil is taken for leaves as leaves for soil.

    Plot n has the heights from `starts[n]` up to `starts[n + 1]`. The soil's scatter is normal, and it is
    counted by its lower half. Leaves reach down into it, thinning out as they do just above. On bare soil
    this gives 3.5 deviations, and under dense low leaves about 1.3.
    """
    noise = max(noise, RULES.least_noise_m)
    below, near, far = bands = np.zeros((3, len(starts) - 1))
    _count_bands(height, starts, noise, bands)
    # Leaves per deviation of height, in each band. Some of the soil strays into the nearer one.
    near = (near - _STRAYING * below).clip(0) / (_MIDWAY - _NEAR)
    far = far.clip(0) / (_FAR - _MIDWAY)
    thinning = np.minimum((near + _FEW_LEAVES) / (far + _FEW_LEAVES), 1)
    leaves = _AT_SOIL * np.minimum(near, far) * thinning**_THINNING_POWER
    excess = 2 * below[:, None] * _TAIL - leaves[:, None] * _STEPS
    return np.maximum(_STEPS[np.count_nonzero(excess[:, :-1] > 0, axis=1)] * noise, LEAST_THRESHOLD_M)


@kernel
def _count_bands(height: np.ndarray, starts: np.ndarray, noise: float, bands: np.ndarray) -> None:
    """The points below the terrain, those in the lower band, and the excess in the upper one."""
    for plot in range(len(starts) - 1):
        below, near, far = 0, 0, 0
        for scaled in height[starts[plot] : starts[plot + 1]] * (1 / noise):
            below += scaled < 0
            near += (scaled > _NEAR) & (scaled <= _MIDWAY)
            far += int((scaled > _MIDWAY) & (scaled < _FAR)) - int((scaled < -_MIDWAY) & (scaled > -_FAR))
        bands[0, plot], bands[1, plot], bands[2, plot] = below, near, far
