"""The classes of points, and the false returns among them."""

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.rules import RULES

# The ASPRS classes.
UNCLASSIFIED, GROUND, PLANT, LOW_STRAY, HIGH_STRAY = 1, 2, 3, 7, 18
_MOST_LAYERS = 64


def strays(grid: Grid, x: np.ndarray, y: np.ndarray, height: np.ndarray, noise: float) -> np.ndarray:
    """Which points lie well below the soil, or are among a few that float above all around them."""
    found = height < -max(RULES.stray_deviations * noise, RULES.stray_m)
    layer_m = RULES.stray_layer_m * max(grid.steps[0], 1.0)
    layers = int(min(np.fmax.reduce(height, initial=0) / layer_m + 1, _MOST_LAYERS))
    # It takes a layer of soil and three empty ones to float above.
    if layers <= 4:
        return found
    cells, layer = grid.cells(x, y), np.fmax(height / layer_m, 0).clip(0, layers - 1).astype(int)
    counts = np.bincount(cells * layers + layer, minlength=grid.size * layers).reshape(*grid.shape, layers)
    counts = np.pad(counts, ((1, 1), (1, 1), (0, 0)))
    counts = counts[:-2] + counts[1:-1] + counts[2:]
    below = (counts[:, :-2] + counts[:, 1:-1] + counts[:, 2:]).cumsum(axis=2).reshape(-1, layers)
    # The ceiling is the first stretch of three empty layers above nearly all points.
    gap = (below[:, 3:-1] == below[:, :-4]) & (below[:, :-4] >= RULES.below_strays * below[:, -1:])
    ceiling = np.where(gap.any(axis=1), (gap.argmax(axis=1) + 2) * layer_m, np.inf)
    return found | (height > ceiling.take(cells))
