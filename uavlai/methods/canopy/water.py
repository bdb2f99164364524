"""Notice ground that sends no return, as standing water does, by the density of the pulses that came back."""

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.patches import running

# A cell is open if under this share of its returns are plants. Open cells are compared over this many m.
_OPEN_SHARE, _REACH_M = 0.1, 1.0
# Where two strips overlap, density doubles. That alone gives ratios down to 0.67 beside the overlap's edge.
LEAST_DENSITY_RATIO = 0.58


def open_density(grid: Grid, pulses: np.ndarray, plants: np.ndarray) -> np.ndarray:
    """Around each cell, the logarithm of the pulses per m2 on open ground, or NaN if there is none near.

    `pulses` and `plants` count each cell's pulses, and those of them that met a plant.
    """
    whole = running(np.minimum, np.pad(pulses > 0, 1), (1, 1))[1:-1, 1:-1]
    bare = whole & (plants < _OPEN_SHARE * pulses)
    reach = max(_REACH_M, grid.steps[0])
    weight = grid.blur(bare, reach)
    logs = grid.blur(bare * np.log(np.maximum(pulses, 1) / grid.cell_area), reach)
    return np.where(weight * grid.cell_area > reach**2 / 4, logs / (weight + 1e-9), np.nan)
