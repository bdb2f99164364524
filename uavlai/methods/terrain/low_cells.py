"""A laser's cloud reduced to the lowest layer in each small cell, and the furrow level that those show."""

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.floor import usual_tilt
from uavlai.methods.terrain.furrows import furrow_level
from uavlai.methods.terrain.patches import patch_mean, patches, running
from uavlai.methods.terrain.rules import RULES


def low_cells(grid: Grid, x: np.ndarray, y: np.ndarray, z: np.ndarray, depth: float) -> np.ndarray:
    """Per cell, the mean height of the points within `depth` m of its lowest, or infinity."""
    lows, (sums, counts) = np.full(grid.size, np.inf), np.zeros((2, grid.size))
    _add_lowest_layer(grid.cells(x, y), z, depth, lows, sums, counts)
    return np.divide(sums, counts, out=lows, where=counts > 0).reshape(grid.shape)


def stepped_level(grid: Grid, lows: np.ndarray, cloth: Grid, points: int, scale: float) -> np.ndarray:
    """The furrow level in each cell, from the `lows` of so many `points` and the cells of a `cloth`.

    The cloth hangs well below the soil beside a step or a ditch. There the floor of the cells is taken,
    as far as it runs on without a break from where the cloth touches it.
    """
    known, (x, y) = np.isfinite(lows), grid.nodes()
    cells = np.flatnonzero(known)
    level = furrow_level(cloth, x[cells], y[cells], lows.take(cells), scale, points / len(cells))
    level = cloth.read(level, x, y).reshape(grid.shape)
    tilt = usual_tilt(np.where(known, lows, np.nan), RULES.sag_m * scale).over(grid.shape)
    deep = lows < level - RULES.sag_m * scale
    ditch = deep & (grid.blur(deep, *grid.steps) > RULES.ditch_cells)
    lows = np.where(deep & ~ditch, np.inf, lows - tilt).astype(np.float32)
    reach = grid.reach(RULES.tread_m * scale / 2)
    floor = running(np.maximum, running(np.minimum, lows, reach), reach)
    known = np.isfinite(floor)
    rise = np.where(known, floor + tilt - level, 0)
    sagging = rise > RULES.sag_m * scale
    floor[~known] = 0
    treads = patches(
        known, *(abs(np.diff(floor, axis=axis)) < RULES.tread_break_m * scale for axis in (0, 1))
    )
    touched = patch_mean(treads, ~sagging)[treads] > RULES.touched_share
    return level + rise * (touched & sagging | ditch)


@kernel
def _add_lowest_layer(
    cells: np.ndarray, z: np.ndarray, depth: float, lows: np.ndarray, sums: np.ndarray, counts: np.ndarray
) -> None:
    for point in range(len(z)):
        cell = np.uint32(cells[point])
        lows[cell] = min(lows[cell], z[point])
    for point in range(len(z)):
        cell = np.uint32(cells[point])
        inside = 1.0 if z[point] < lows[cell] + depth else 0.0
        sums[cell] += inside * z[point]
        counts[cell] += inside
