"""Which pixels lie in a polygon, and which hold data."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from uavlai.compiled import kernel
from uavlai.methods.geometry.polygon import all_edges


def polygon_edges(polygons: np.ndarray) -> list[np.ndarray]:
    """For each polygon, its edges as rows of x0, y0, x1, y1, with holes running against their shells."""
    edges, firsts = all_edges(polygons)
    return np.split(edges, firsts[1:-1])


@kernel
def scan_polygon(edges: np.ndarray, top: int, bottom: int, left: int, inside: np.ndarray) -> int:
    """Count the pixel centres of rows `top` to `bottom` that lie in a polygon given in pixel coordinates.

    Unless `inside` is empty, those from column `left` on are also marked in it; it must start as all false.
    A centre on a shared edge goes to one of the two polygons.
    """
    rows, cols = inside.shape
    count = 0
    for edge in range(len(edges)):
        x0, y0, x1, y1 = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 3]
        sign = 1
        if y0 > y1:
            x0, y0, x1, y1, sign = x1, y1, x0, y0, -1
        for row in range(max(top, math.ceil(y0 - 0.5)), min(bottom, math.ceil(y1 - 0.5))):
            crossing = math.floor(x0 + (row + 0.5 - y0) * (x1 - x0) / (y1 - y0) + 0.5)
            count += sign * crossing
            col = max(crossing - left, 0)
            if col < cols:
                inside[row - top, col] ^= True
    for row in range(rows):
        within = False
        for col in range(cols):
            within ^= inside[row, col]
            inside[row, col] = within
    return abs(count)


def flat_view(values: np.ndarray) -> tuple[np.ndarray, int, int, int]:
    """The memory behind a (rows, cols, bands) view, and its steps between rows, columns and bands.

    Kernels slice runs of neighbours out of it, which lets the compiler use vector instructions on a
    window of a larger array. Either bands or columns must be neighbours in memory.
    """
    row, col, band = (stride // values.itemsize for stride in values.strides)
    if values.flags.c_contiguous:
        flat = values.reshape(-1)
        flat.flags.writeable = False
        return flat, row, col, band
    length = 1 + sum((size - 1) * step for size, step in zip(values.shape, (row, col, band), strict=True))
    return as_strided(values, (length,), (values.itemsize,), writeable=False), row, col, band


class FillRule(NamedTuple):
    """A pixel has no data if any band is NaN or outside `possible`.

    Nor has it if all its bands hold one value, and that is one of the two `fills` or is outside `usual`.
    """

    fills: tuple[float, float]
    possible: tuple[float, float]
    usual: tuple[float, float] = (-math.inf, math.inf)


def has_data(values: np.ndarray, bands: np.ndarray, rule: FillRule) -> np.ndarray:
    """Whether each pixel of (rows, cols, bands) holds data, judged on `bands`, which must ascend."""
    data = np.empty(values.shape[:2], bool)
    flat, *steps = flat_view(values)
    _mark_filled(flat, *steps, bands, np.array([*rule.fills, *rule.usual], float), data)
    low, high = rule.possible
    limits: Any = np.finfo(values.dtype) if values.dtype.kind == "f" else np.iinfo(values.dtype)
    if values.dtype.kind == "f" or low > limits.min or high < limits.max:
        ends = np.array([max(low, limits.min), min(high, limits.max)], values.dtype)
        for run in np.split(bands, np.flatnonzero(np.diff(bands) != 1) + 1):
            _mark_out_of_range(flat, *steps, int(run[0]), len(run), ends, data)
    return data


@kernel
def _mark_filled(
    flat: np.ndarray,
    row_step: int,
    col_step: int,
    band_step: int,
    bands: np.ndarray,
    marks: np.ndarray,
    data: np.ndarray,
) -> None:
    # The first band settles nearly every pixel with data, so the others are seldom touched.
    first, fill_a, fill_b, low, high = bands[0] * band_step, marks[0], marks[1], marks[2], marks[3]
    for row in range(data.shape[0]):
        for col in range(data.shape[1]):
            pixel = row * row_step + col * col_step
            value = flat[np.uint64(pixel + first)]
            differs = (value != fill_a) & (value != fill_b) & (value >= low) & (value <= high)
            band = 1
            while not differs and band < len(bands):
                differs = flat[np.uint64(pixel + bands[band] * band_step)] != value
                band += 1
            data[row, col] = differs


@kernel
def _mark_out_of_range(
    flat: np.ndarray,
    row_step: int,
    col_step: int,
    band_step: int,
    first: int,
    count: int,
    ends: np.ndarray,
    data: np.ndarray,
) -> None:
    low, high = ends[0], ends[1]
    rows, cols = data.shape
    for row in range(rows):
        if col_step == 1:
            for band in range(first, first + count):
                start = np.uint64(row * row_step + band * band_step)
                for col in range(cols):
                    value = flat[start + np.uint64(col)]
                    data[row, col] &= (value >= low) & (value <= high)
        else:
            for col in range(cols):
                start = np.uint64(row * row_step + col * col_step + first)
                sound = data[row, col]
                for band in range(count):
                    value = flat[start + np.uint64(band)]
                    sound &= (value >= low) & (value <= high)
                data[row, col] = sound
