"""Order points whatever their order in the file, drop duplicates, and look points up by place."""

from dataclasses import dataclass

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.grid import Grid

# Duplicates are sought among so many points of one cell and height. A whole area may have one height.
_MOST_ALIKE = 1024


@dataclass(frozen=True)
class PointIndex:
    """For points sorted by cell: those of cell n are `starts[n]` up to `starts[n + 1]`."""

    grid: Grid
    starts: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.starts).reshape(self.grid.shape)


def sort_points(
    grid: Grid, x: np.ndarray, y: np.ndarray, z: np.ndarray, time: np.ndarray, number: np.ndarray
) -> tuple[np.ndarray, PointIndex, np.ndarray]:
    """Sort points by cell and then by height to the millimetre: their order, index, and rows of x, y and z.

    Of points with the same coordinates only the earliest is kept, by `time` and then by return `number`.
    """
    point_bits = len(x).bit_length()
    height_bits = 63 - grid.size.bit_length() - point_bits
    # One plain sort of packed keys is several times faster than an argsort.
    keys = grid.cells(x, y)
    _pack(keys, z, height_bits, point_bits)
    keys.sort()
    starts, xyz = np.zeros(grid.size + 1, np.int64), np.empty((3, len(x)))
    kept = _unpack(keys, height_bits, point_bits, x, y, z, time, number, starts, *xyz)
    # A cell without points starts where the one before it ends.
    return keys[:kept], PointIndex(grid, np.maximum.accumulate(starts)), xyz[:, :kept]


@kernel
def _pack(cells: np.ndarray, z: np.ndarray, height_bits: int, point_bits: int) -> None:
    for point in range(len(cells)):
        millimetres = int(z[point] * 1000 + 1_000_000.5) & ((1 << height_bits) - 1)
        cells[point] = (((cells[point] << height_bits) | millimetres) << point_bits) | point


@kernel
def _unpack(
    keys: np.ndarray, height_bits: int, point_bits: int, x: np.ndarray, y: np.ndarray, z: np.ndarray,
    time: np.ndarray, number: np.ndarray, starts: np.ndarray, xs: np.ndarray, ys: np.ndarray, zs: np.ndarray,
) -> int:  # fmt: skip
    """Turn sorted keys into the positions of the points that are kept, and count those."""
    kept, first_alike, last_level = 0, 0, -1
    for rank in range(len(keys)):
        level, point = keys[rank] >> point_bits, np.uint64(keys[rank] & ((1 << point_bits) - 1))
        first_alike, last_level = first_alike if level == last_level else kept, level
        for twin in range(max(first_alike, kept - _MOST_ALIKE), kept):
            if xs[twin] == x[point] and ys[twin] == y[point] and zs[twin] == z[point]:
                if (time[point], number[point]) < (time[keys[twin]], number[keys[twin]]):
                    keys[twin] = point
                break
        else:
            keys[kept], xs[kept], ys[kept], zs[kept] = point, x[point], y[point], z[point]
            kept += 1
            starts[(level >> height_bits) + 1] = kept
    return kept


def thinned(x: np.ndarray, y: np.ndarray, stride: int) -> np.ndarray:
    """The positions of about one point in `stride`, picked by a hash of its place and not by its turn."""
    kept = np.empty(len(x), np.int64)
    return kept[: _pick(x, y, stride, kept)]


@kernel
def _pick(x: np.ndarray, y: np.ndarray, stride: int, kept: np.ndarray) -> int:
    count, limit = 0, np.uint64(2**32 // stride)
    for point in range(len(x)):
        place = np.uint64(np.int64(x[point] * 1000 + 0.37) * 1_000_003 + np.int64(y[point] * 1000 + 0.37))
        mixed = place * np.uint64(0x9E3779B97F4A7C15)
        mixed = (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        kept[count] = point
        count += int(mixed >> np.uint64(32) < limit)
    return count
