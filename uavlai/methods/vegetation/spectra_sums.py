"""Sums over the chosen pixels of many plots, band by band, in one pass and without copies."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from uavlai.compiled import kernel
from uavlai.methods.geometry.pixels import FEW_BANDS, Flat, Marks, flat_view


class BandSums(NamedTuple):
    """By polygon: the number of `pixels`, and as (polygons, bands) the sums of their values and squares."""

    pixels: np.ndarray
    total: np.ndarray
    squares: np.ndarray


def band_sums(values: np.ndarray, marks: Marks, chosen: np.ndarray) -> BandSums:
    """Of (rows, cols, bands), over each polygon's marked pixels that are `chosen`."""
    shape = len(marks.boxes), values.shape[2]
    sums = BandSums(np.zeros(shape[0], int), np.zeros(shape), np.zeros(shape))
    # Room for where the chosen pixels of the largest box lie in memory.
    places, chosen = np.empty(np.diff(marks.starts).max(), np.uint64), np.ascontiguousarray(chosen)
    _add(flat_view(values), marks, chosen, places, sums)
    return sums


def add_parts(totals: Iterable[np.ndarray], plots: np.ndarray, parts: Iterable[np.ndarray]) -> None:
    """Add each row of `parts` to its plot's row of `totals`, array by array. A plot may have several."""
    for total, part in zip(totals, parts, strict=True):
        # NumPy does this six times as fast in one dimension as in two.
        width = total[0].size
        np.add.at(total.reshape(-1), (plots[:, None] * width + np.arange(width)).ravel(), part.ravel())


def share_sums(shares: np.ndarray, marks: Marks, chosen: np.ndarray) -> BandSums:
    """The same of one (rows, cols) image, which is several times quicker than `band_sums` makes it."""
    sums = BandSums(np.zeros(len(marks.boxes), int), *np.zeros((2, len(marks.boxes))))
    _add_shares(np.ascontiguousarray(shares, np.float32), marks, np.ascontiguousarray(chosen), sums)
    return sums


@kernel(fastmath={"reassoc", "contract"})
def _add(image: Flat, marks: Marks, chosen: np.ndarray, places: np.ndarray, sums: BandSums) -> None:
    (flat, row_step, col_step, band_step), (pixels, totals, squares) = image, sums
    boxes, starts, marked = marks.boxes, marks.starts, marks.marked
    bands = totals.shape[1]
    for part in range(len(boxes)):
        left, top, right, bottom = boxes[part, 0], boxes[part, 1], boxes[part, 2], boxes[part, 3]
        count = 0
        for row in range(top, bottom):
            run, wanted = marked[starts[part] + (row - top) * (right - left) :], chosen[row, left:]
            start = row * row_step + left * col_step
            for col in range(right - left):
                places[np.uint64(count)] = start + col * col_step
                count += run[col] & wanted[col]
        pixels[part], total, square = count, totals[part], squares[part]
        done = 0
        if band_step == 1 and bands > FEW_BANDS:
            # Four pixels at a time spare most loads and stores of the sums.
            for pixel in range(0, count - 3, 4):
                a, b = flat[places[pixel] :], flat[places[pixel + 1] :]
                c, d = flat[places[pixel + 2] :], flat[places[pixel + 3] :]
                for band in range(bands):
                    w, x = np.float64(a[band]), np.float64(b[band])
                    y, z = np.float64(c[band]), np.float64(d[band])
                    total[band] += w + x + y + z
                    square[band] += w * w + x * x + y * y + z * z
            done = count - count % 4
        for band in range(bands):
            start, band_total, band_square = np.uint64(band * band_step), total[band], square[band]
            for pixel in range(done, count):
                value = np.float64(flat[start + places[pixel]])
                band_total += value
                band_square += value * value
            total[band], square[band] = band_total, band_square


@kernel(fastmath={"reassoc", "contract"})
def _add_shares(values: np.ndarray, marks: Marks, chosen: np.ndarray, sums: BandSums) -> None:
    boxes, starts, marked = marks.boxes, marks.starts, marks.marked
    for part in range(len(boxes)):
        left, top, right, bottom = boxes[part, 0], boxes[part, 1], boxes[part, 2], boxes[part, 3]
        count, total, square = 0, 0.0, 0.0
        for row in range(top, bottom):
            run, wanted = marked[starts[part] + (row - top) * (right - left) :], chosen[row, left:]
            line = values[row, left:]
            for col in range(right - left):
                counted, share = run[col] & wanted[col], np.float64(line[col])
                value = share if counted else 0.0
                count, total, square = count + counted, total + value, square + value * value
        sums.pixels[part], sums.total[part], sums.squares[part] = count, total, square
