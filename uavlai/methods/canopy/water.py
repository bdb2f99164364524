"""Notice ground that sends no return, as standing water does, by the density of the pulses that came back."""

import numpy as np

from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.patches import running

# A cell is open if under this share of its returns are plants. Open cells are compared over this many m.
_OPEN_SHARE, _REACH_M = 0.1, 1.0
# Where two strips overlap, density doubles. That alone gives ratios down to 0.67 beside the overlap's edge.
_LEAST_DENSITY_RATIO = 0.58
# Over so many plots such edges cancel, and the logarithm of the ratio stays within this much (simulated).
_TRIAL_PLOTS, _TRIAL_EXCESS = 4, 0.13
# A crop shades the ground beside it from slanting beams. In alleys half a metre wide, each m of shadow raises
# that logarithm by about this much.
_EXCESS_PER_M = 1.3
# Open ground this many m from any crop is in no shadow worth allowing for, and counts so many times as much.
_CLEAR_M, _CLEAR_WEIGHT = 0.5, 20


def open_density(grid: Grid, pulses: np.ndarray, plants: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Around each cell, the logarithm of the pulses per m2 on open ground, or NaN if there is none near.

    `pulses` and `plants` count each cell's pulses, and those of them that met a plant. Also returns the
    share of that ground which lies close enough to a crop to be in its shadow.
    """
    whole = running(np.minimum, np.pad(pulses > 0, 1), (1, 1))[1:-1, 1:-1]
    bare = whole & (plants < _OPEN_SHARE * pulses)
    # In a thin crop, a cell with few pulses may miss every plant by chance. A line of three hardly does.
    around = np.lib.stride_tricks.sliding_window_view(np.pad(bare, 1), (3, 3))
    ends = (0, 0), (0, 1), (0, 2), (1, 0)
    bare &= np.any([around[..., i, j] & around[..., 2 - i, 2 - j] for i, j in ends], axis=0)
    clear = bare & running(np.minimum, plants < _OPEN_SHARE * pulses, grid.reach(_CLEAR_M))
    reach, weights = max(_REACH_M, grid.steps[0]), bare + clear * (_CLEAR_WEIGHT - 1.0)
    logs = grid.mean(weights * np.log(np.maximum(pulses, 1) / grid.cell_area), weights, reach)
    enough = grid.blur(bare, reach) * grid.cell_area > reach**2 / 4
    return np.where(enough, logs, np.nan), grid.mean(bare & ~clear, weights, reach)


def missing_returns(
    excess: np.ndarray, shadows: np.ndarray, shaded: np.ndarray, cropped: np.ndarray
) -> np.ndarray:
    """Which of the `cropped` plots lost pulses, by their own density or by that of the whole trial.

    `excess` is the logarithm of a plot's pulses per m2 over those on the open ground beside it, or NaN
    without any. `shadows` are those that the crop casts at the mean scan angle, in m, and `shaded` is the
    share of that ground which lies close to the crop.
    """
    known = cropped & np.isfinite(excess)
    excess = excess - excess.clip(0, _EXCESS_PER_M * (shadows - (1 - shaded) * np.minimum(shadows, _CLEAR_M)))
    # The plots beside a headland tell most.
    telling = known & (shaded < 1 / 2)
    trial = excess[telling if np.count_nonzero(telling) >= _TRIAL_PLOTS else known]
    if len(trial) >= _TRIAL_PLOTS and abs(np.median(trial)) > _TRIAL_EXCESS:
        return cropped
    return known & (abs(excess) > -np.log(_LEAST_DENSITY_RATIO))
