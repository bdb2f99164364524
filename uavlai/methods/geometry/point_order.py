"""Put points in an order that does not depend on the file's, find duplicates, and look points up by place."""

import math
from dataclasses import dataclass

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.grid import Grid


@dataclass(frozen=True)
class PointIndex:
    """For points sorted by cell: those of cell n are `starts[n]` up to `starts[n + 1]`."""

    grid: Grid
    starts: np.ndarray

    def keeping(self, kept: np.ndarray) -> "PointIndex":
        """The index of those points alone that are at these ascending positions."""
        return PointIndex(self.grid, np.searchsorted(kept, self.starts))

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.starts).reshape(self.grid.shape)


def sort_points(grid: Grid, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, PointIndex]:
    """The order that sorts points by cell and then by height to the millimetre, and their index."""
    cell_count = math.prod(grid.shape)
    point_bits = len(x).bit_length()
    height_bits = 63 - cell_count.bit_length() - point_bits
    # One plain sort of packed keys is several times faster than an argsort.
    keys = grid.cells(x, y)
    _pack(keys, z, height_bits, point_bits)
    keys.sort()
    starts = np.searchsorted(keys, np.arange(cell_count + 1) << (height_bits + point_bits))
    keys &= (1 << point_bits) - 1
    return keys, PointIndex(grid, starts)


@kernel
def _pack(cells: np.ndarray, z: np.ndarray, height_bits: int, point_bits: int) -> None:
    for point in range(len(cells)):
        millimetres = int(z[point] * 1000 + 1_000_000.5) & ((1 << height_bits) - 1)
        cells[point] = (((cells[point] << height_bits) | millimetres) << point_bits) | point


def duplicates(
    x: np.ndarray, y: np.ndarray, z: np.ndarray, order: np.ndarray, time: np.ndarray, number: np.ndarray
) -> np.ndarray:
    """Which of the sorted points repeat another's coordinates. The earliest return of each set is not marked.

    `time` and the return `number` are in the file's order, which `order` leads back to.
    """
    repeated = np.zeros(len(x), bool)
    _mark_repeats(x, y, z, order, np.ascontiguousarray(time), np.ascontiguousarray(number), repeated)
    return repeated


@kernel
def _mark_repeats(
    x: np.ndarray,
    y: np.ndarray,
    z: np.ndarray,
    order: np.ndarray,
    time: np.ndarray,
    number: np.ndarray,
    repeated: np.ndarray,
) -> None:
    for point in range(1, len(x)):
        other = point - 1
        # The second test ends the search at the cell's edge where a whole area has one height.
        while other >= 0 and abs(z[other] - z[point]) < 0.001 and point - other < 1024:
            if x[other] == x[point] and y[other] == y[point] and z[other] == z[point] and not repeated[other]:
                a, b = order[point], order[other]
                earlier = time[a] < time[b] or (time[a] == time[b] and number[a] < number[b])
                repeated[other if earlier else point] = True
                break
            other -= 1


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
