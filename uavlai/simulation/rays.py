"""Where rays from above first meet a leaf. Each leaf visits only the rays that pass near it."""

import math

import numpy as np

from uavlai.compiled import kernel
from uavlai.simulation.foliage import LEAF_RADIUS, NX, NY, NZ, X, Y, Z


@kernel
def cast_parallel(
    leaves: np.ndarray,
    west: float,
    north: float,
    pixel: float,
    lean: tuple[float, float],
    top: np.ndarray,
    hit: np.ndarray,
    layers: np.ndarray,
) -> None:
    """Rays through a grid of pixels at height 0, moving `lean` metres east and north per metre of height.

    Raises `top` to the highest leaf on each ray, stores its row in `hit`, and counts all leaves in `layers`.
    """
    reach = LEAF_RADIUS * math.sqrt(1 + lean[0] ** 2 + lean[1] ** 2) / pixel
    for leaf in range(len(leaves)):
        z, nx, ny, nz = leaves[leaf, Z], leaves[leaf, NX], leaves[leaf, NY], leaves[leaf, NZ]
        column = (leaves[leaf, X] - lean[0] * z - west) / pixel - 0.5
        row = (north - leaves[leaf, Y] + lean[1] * z) / pixel - 0.5
        steepness = -1 / (nx * lean[0] + ny * lean[1] + nz)
        for i in range(max(math.ceil(row - reach), 0), min(math.floor(row + reach) + 1, top.shape[0])):
            dy = (row - i) * pixel
            for j in range(
                max(math.ceil(column - reach), 0), min(math.floor(column + reach) + 1, top.shape[1])
            ):
                dx = (j - column) * pixel
                dz = (nx * dx + ny * dy) * steepness
                if (dx + lean[0] * dz) ** 2 + (dy + lean[1] * dz) ** 2 + dz * dz < LEAF_RADIUS**2:
                    layers[i, j] += 1
                    if z + dz > top[i, j]:
                        top[i, j] = z + dz
                        hit[i, j] = leaf


@kernel
def cast_fan(
    leaves: np.ndarray,
    track: float,
    altitude: float,
    grid: tuple[float, float, float, int],
    starts: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    beam: float,
    top: np.ndarray,
) -> None:
    """Rays from a scanner flying north along x = `track`, aimed at (x, y) at height 0. Raises `top`.

    The aims are sorted into the cells of `grid` (west, south, cell, columns), and `starts` is each cell's
    first. `x`, `y` and `top` have a row per pulse and a column per ray of its beam.
    """
    west, south, cell, columns = grid
    rows = (len(starts) - 1) // columns
    reach = (1.5 * LEAF_RADIUS + beam / 2 + 0.008) / cell  # allows for slant and for the width of the beam
    for leaf in range(len(leaves)):
        z, nx, ny, nz = leaves[leaf, Z], leaves[leaf, NX], leaves[leaf, NY], leaves[leaf, NZ]
        column = (track + (leaves[leaf, X] - track) * altitude / (altitude - z) - west) / cell
        row = (leaves[leaf, Y] - south) / cell
        left, right = max(math.floor(column - reach), 0), min(math.floor(column + reach) + 1, columns)
        if left >= right:
            continue
        for i in range(max(math.floor(row - reach), 0), min(math.floor(row + reach) + 1, rows)):
            for pulse in range(starts[i * columns + left], starts[i * columns + right]):
                for ray in range(x.shape[1]):
                    lean = (track - x[pulse, ray]) / altitude
                    dx, dy = x[pulse, ray] + lean * z - leaves[leaf, X], y[pulse, ray] - leaves[leaf, Y]
                    dz = -(nx * dx + ny * dy) / (nx * lean + nz)
                    if (dx + lean * dz) ** 2 + dy * dy + dz * dz < LEAF_RADIUS**2:
                        top[pulse, ray] = max(top[pulse, ray], z + dz)
