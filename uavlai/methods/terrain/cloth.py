"""The cloth simulation filter of Zhang et al. 2016, Remote Sensing 8, 501.

The paper turns the cloud over and lets a cloth fall on it. Here it rises from below, which is the same.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from uavlai.compiled import kernel
from uavlai.errors import InputError
from uavlai.methods.geometry.grid import Grid
from uavlai.methods.terrain.rules import RULES

_DAMPING, _MOST_STEPS, _AT_REST = RULES.cloth_damping, RULES.cloth_steps, RULES.cloth_at_rest
MOST_NODES = 25_000_000
# A particle is tied to the next two in each of the eight directions.
_TIES = np.array([(i * n, j * n) for n in (1, 2) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j])


def cloth_filter(
    xyz: ArrayLike,
    resolution: float = 0.5,
    rigidness: int = 3,
    threshold: float = 0.5,
    slope_smoothing: bool = False,
) -> np.ndarray:
    """Find the ground in a point cloud with the cloth simulation filter.

    A cloth of linked particles settles against the underside of the cloud (Zhang et al. 2016, Remote
    Sensing 8, 501), and a point is ground if |z - cloth(x, y)| < threshold. The defaults suit buildings
    and trees; for crops, `uavlai.extract` goes on to find ridges and a threshold of a few centimetres.

    Parameters
    ----------
    xyz : array_like
        One row of x, y and z for each point, in m, in any order. Rows with NaN are never ground.
    resolution : float
        The spacing of the cloth's particles, in m.
    rigidness : {1, 2, 3}
        1 for steep terrain, 2 for rolling and 3 for flat.
    threshold : float
        How far from the cloth a ground point may lie, in m.
    slope_smoothing : bool
        Whether to lay the cloth onto steep slopes that it would otherwise span.

    Returns
    -------
    ndarray
        True for each ground point.

    Examples
    --------
    >>> import numpy as np
    >>> from uavlai import cloth_filter
    >>> x, y = np.mgrid[0:20:0.5, 0:20:0.5].reshape(2, -1)
    >>> shed = (abs(x - 10) < 2) & (abs(y - 10) < 2)
    >>> bool((cloth_filter(np.c_[x, y, 3.0 * shed]) == ~shed).all())
    True
    """
    points = np.asarray(xyz, float)
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"xyz has shape {points.shape}. Give one row of x, y and z for each point.")
    if not (0 < resolution < math.inf and threshold >= 0 and rigidness in (1, 2, 3)):
        raise InputError("Give a resolution above 0, a threshold of 0 or more and a rigidness of 1, 2 or 3.")
    ground = np.isfinite(points).all(axis=1)
    if ground.any():
        x, y, z = np.ascontiguousarray(points[ground].T)
        sound = ~_in_pits(x, y, z, resolution)
        grid, cloth = drape(x[sound], y[sound], z[sound], resolution, rigidness, slope_smoothing)
        ground[ground] = np.abs(z - grid.read(cloth, x, y)) < threshold
    return ground


def drape(
    x: np.ndarray, y: np.ndarray, z: np.ndarray, resolution: float, rigidness: int, slope_smoothing: bool
) -> tuple[Grid, np.ndarray]:
    """The heights of a cloth that has settled against the underside of the points."""
    grid = _grid_around(x, y, resolution)
    obstacle = _nearest_heights(grid, x, y, z)
    cloth = settle(obstacle, int(rigidness), RULES.filter_gravity)
    if slope_smoothing:
        _follow_slopes(cloth, obstacle)
    return grid, cloth


def _grid_around(x: np.ndarray, y: np.ndarray, resolution: float) -> Grid:
    rim = 2.5 * resolution
    grid = Grid.over((x.min() - rim, y.min() - rim, x.max() + rim, y.max() + rim), resolution)
    if math.prod(grid.shape) > MOST_NODES:
        raise InputError(
            f"A cloth over {np.ptp(x):.0f} x {np.ptp(y):.0f} m needs more than {MOST_NODES:,} particles. "
            "Use a coarser resolution, or remove far-off points."
        )
    return grid


def _in_pits(x: np.ndarray, y: np.ndarray, z: np.ndarray, resolution: float) -> np.ndarray:
    """Points far below nearly all around them. One such stray would hold down many metres of cloth."""
    grid = _grid_around(x, y, RULES.pit_cell * resolution)
    cells, lows = grid.cells(x, y), np.full(grid.shape, np.inf)
    np.minimum.at(lows.ravel(), cells, z)
    return z < common_floor(lows).ravel()[cells] - RULES.pit_depth * resolution


def common_floor(lows: np.ndarray) -> np.ndarray:
    """The fourth lowest value among each cell's 5 x 5 neighbours, or minus infinity with fewer than four."""
    around = np.lib.stride_tricks.sliding_window_view(np.pad(lows, 2, constant_values=np.inf), (5, 5))
    fourth = np.partition(around.reshape(*lows.shape, 25), 3)[..., 3]
    return np.where(np.isfinite(fourth), fourth, -np.inf)


def settle(obstacle: np.ndarray, rigidness: int, gravity: float) -> np.ndarray:
    """Let a cloth rise until it hangs from the obstacle heights. It passes freely where they are infinite."""
    cloth = np.full(obstacle.shape, obstacle.min() - RULES.cloth_start_m)
    pinned = np.zeros(obstacle.shape, bool)
    # A tie acts from both ends, but only loose particles are visited.
    to_pinned = 1 - (1 - RULES.cloth_pull) ** (2 * rigidness)
    to_loose = (1 - (1 - 2 * RULES.cloth_pull) ** rigidness) / 2
    _rise(cloth, cloth.copy(), obstacle, pinned, np.arange(cloth.size), _TIES, to_pinned, to_loose, gravity)
    return cloth


def _nearest_heights(grid: Grid, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The height of the point nearest to each node; of two as near, the lower."""
    from scipy.spatial import KDTree

    order = np.lexsort((z, y, x))
    x, y, z = x[order], y[order], z[order]
    cells = grid.cells(x, y)
    node_x, node_y = grid.nodes()
    distance = np.hypot(x - node_x[cells], y - node_y[cells])
    least = np.full(len(node_x), np.inf)
    np.minimum.at(least, cells, distance)
    closest = np.flatnonzero(distance == least[cells])
    heights = np.full(len(node_x), np.inf)
    np.minimum.at(heights, cells[closest], z[closest])
    empty = np.isinf(heights)
    tree = KDTree(np.c_[x[closest], y[closest]], balanced_tree=False)
    nearest = tree.query(np.c_[node_x[empty], node_y[empty]])[1]
    heights[empty] = heights[cells[closest[nearest]]]
    return heights.reshape(grid.shape)


def _follow_slopes(cloth: np.ndarray, obstacle: np.ndarray) -> None:
    """Pin, ring by ring around the pinned particles, those whose obstacle is at most a small step higher."""
    from scipy.ndimage import maximum_filter

    pinned = cloth == obstacle
    for _ in range(RULES.slope_rounds):
        pinned |= obstacle - maximum_filter(np.where(pinned, obstacle, -np.inf), 3) < RULES.slope_step_m
    cloth[pinned] = obstacle[pinned]


@kernel
def _rise(
    cloth: np.ndarray,
    before: np.ndarray,
    obstacle: np.ndarray,
    pinned: np.ndarray,
    loose: np.ndarray,
    ties: np.ndarray,
    pull_pinned: float,
    pull_loose: float,
    gravity: float,
) -> None:
    rows, columns = cloth.shape
    count = len(loose)
    for _ in range(_MOST_STEPS):
        for n in range(count):
            i, j = divmod(loose[n], columns)
            height = cloth[i, j]
            cloth[i, j] += (height - before[i, j]) * (1 - _DAMPING) + gravity
            before[i, j] = height
        for n in range(count):
            i, j = divmod(loose[n], columns)
            height = cloth[i, j]
            for tie in range(len(ties)):
                k, m = i + ties[tie, 0], j + ties[tie, 1]
                if 0 <= k < rows and 0 <= m < columns:
                    gap = cloth[k, m] - height
                    if pinned[k, m]:
                        height += pull_pinned * gap
                    else:
                        height += pull_loose * gap
                        cloth[k, m] -= pull_loose * gap
            cloth[i, j] = height
        moved, kept = 0.0, 0
        for n in range(count):
            i, j = divmod(loose[n], columns)
            moved = max(moved, abs(cloth[i, j] - before[i, j]))
            if cloth[i, j] >= obstacle[i, j]:
                cloth[i, j], pinned[i, j] = obstacle[i, j], True
            else:
                loose[kept] = loose[n]
                kept += 1
        count = kept
        if moved < _AT_REST * gravity:
            break
