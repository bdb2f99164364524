"""Which pixels lie in a polygon, and which hold data."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from uavlai.compiled import kernel

# Up to this many bands, a pass over the pixels for each is quicker than a pass over the bands for each pixel.
FEW_BANDS = 12


class Marks(NamedTuple):
    """The pixels of some polygons, each in a box of one image.

    `boxes` are rows of left, top, right and bottom in the image. The pixels of box n, row by row, start at
    `marked[starts[n]]`. `counts` says how many of each are marked, and `any` marks them all in the image.
    """

    boxes: np.ndarray
    starts: np.ndarray
    marked: np.ndarray
    counts: np.ndarray
    any: np.ndarray

    @classmethod
    def single(cls, marked: np.ndarray) -> "Marks":
        """One box, which is the whole image."""
        box, starts = np.array([[0, 0, *marked.shape[::-1]]]), np.array([0, marked.size])
        return cls(box, starts, marked.ravel(), np.array([np.count_nonzero(marked)]), marked)

    def of(self, number: int) -> np.ndarray:
        """One box's marks as (rows, cols)."""
        left, top, right, bottom = self.boxes[number].tolist()
        return self.marked[self.starts[number] : self.starts[number + 1]].reshape(bottom - top, right - left)


Outlines = tuple[np.ndarray, np.ndarray]
"""Polygons in pixel coordinates, as `all_edges` gives them."""


def mark_polygons(
    outlines: Outlines,
    polygons: np.ndarray,
    cores: np.ndarray,
    boxes: np.ndarray,
    corner: tuple[int, int],
    valid: np.ndarray,
) -> Marks:
    """Mark the `valid` pixels whose centres lie in each of these polygons, and in its box among `cores`.

    `boxes` may reach past the cores. The image starts at the column and row `corner` of their coordinates. A
    centre on a shared edge goes to one of the two polygons.
    """
    within = boxes - np.array(corner * 2)
    starts = np.concatenate([[0], np.cumsum(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1))])
    marks = Marks(within, starts, np.zeros(starts[-1], bool), np.zeros(len(boxes), int), np.zeros_like(valid))
    _mark(outlines, polygons, cores, boxes, marks, valid, np.empty(len(boxes), int))
    return marks


def pixel_counts(outlines: Outlines, polygons: np.ndarray, reach: int) -> np.ndarray:
    """How many pixel centres each of these polygons holds, within `reach` rows of the first."""
    # Boxes without width: the rows are scanned, and nothing is marked.
    rows, starts = np.tile([0, -reach, 0, reach], (len(polygons), 1)), np.zeros(len(polygons) + 1, int)
    nothing, scanned = np.zeros((0, 0), bool), np.empty(len(polygons), int)
    marks = Marks(rows, starts, nothing.ravel(), np.zeros(len(polygons), int), nothing)
    _mark(outlines, polygons, rows, rows, marks, nothing, scanned)
    return scanned


@kernel
def _mark(
    outlines: Outlines,
    polygons: np.ndarray,
    cores: np.ndarray,
    boxes: np.ndarray,
    marks: Marks,
    valid: np.ndarray,
    scanned: np.ndarray,
) -> None:
    """Fill the marks. `scanned` gets how many pixel centres each polygon holds in the rows of its core."""
    (edges, firsts), (within, starts, marked, counts, union) = outlines, marks
    for part in range(len(polygons)):
        polygon = polygons[part]
        left, top, right, bottom = cores[part, 0], cores[part, 1], cores[part, 2], cores[part, 3]
        width = boxes[part, 2] - boxes[part, 0]
        own, area = marked[starts[part] + (top - boxes[part, 1]) * width + left - boxes[part, 0] :], 0
        for edge in range(firsts[polygon], firsts[polygon + 1]):
            x0, y0, x1, y1, sign = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 3], 1
            if y0 > y1:
                x0, y0, x1, y1, sign = x1, y1, x0, y0, -1
            for row in range(max(top, math.ceil(y0 - 0.5)), min(bottom, math.ceil(y1 - 0.5))):
                crossing = math.floor(x0 + (row + 0.5 - y0) * (x1 - x0) / (y1 - y0) + 0.5)
                area += sign * crossing
                if max(crossing, left) < right:
                    own[(row - top) * width + max(crossing - left, 0)] ^= True
        count, x, y = 0, left - boxes[part, 0] + within[part, 0], top - boxes[part, 1] + within[part, 1]
        for row in range(bottom - top if width else 0):
            run, has_data, all_marks = own[row * width :], valid[y + row, x:], union[y + row, x:]
            inside = False
            for col in range(right - left):
                inside ^= run[col]
                run[col] = inside
            for col in range(right - left):
                run[col] &= has_data[col]
                all_marks[col] |= run[col]
                count += run[col]
        counts[part], scanned[part] = count, abs(area)


class Flat(NamedTuple):
    """The `memory` behind a (rows, cols, bands) view, and its steps between rows, columns and bands.

    Kernels slice runs of neighbours out of it, which lets the compiler use vector instructions on a
    window of a larger array.
    """

    memory: np.ndarray
    row_step: int
    col_step: int
    band_step: int

    def from_pixel(self, row: int, col: int) -> "Flat":
        return Flat(self.memory[row * self.row_step + col * self.col_step :], *self[1:])


def flat_view(values: np.ndarray) -> Flat:
    """Either bands or columns must be neighbours in memory."""
    row, col, band = (stride // values.itemsize for stride in values.strides)
    if values.flags.c_contiguous:
        flat = values.reshape(-1)
        flat.flags.writeable = False
        return Flat(flat, row, col, band)
    length = 1 + sum((size - 1) * step for size, step in zip(values.shape, (row, col, band), strict=True))
    return Flat(as_strided(values, (length,), (values.itemsize,), writeable=False), row, col, band)


class FillRule(NamedTuple):
    """A pixel has no data if any band is NaN or outside `possible`.

    Nor has it if all its bands hold one value, and that is one of the two `fills` or is outside `usual`.
    """

    fills: tuple[float, float]
    possible: tuple[float, float]
    usual: tuple[float, float] = (-math.inf, math.inf)


def has_data(
    values: np.ndarray,
    bands: np.ndarray,
    rule: FillRule,
    gaps: np.ndarray,
    alpha: int | None,
    wanted: np.ndarray | None,
) -> np.ndarray:
    """Whether each pixel of (rows, cols, bands) holds data, judged on `bands`.

    `gaps` are rows of a band and a value that means no data in it. The band `alpha` must be above 0. Pixels
    that are not `wanted` have no data, and are not read.
    """
    data = np.ones(values.shape[:2], bool) if wanted is None else wanted.astype(bool, order="C")
    limits: Any = np.finfo(values.dtype) if values.dtype.kind == "f" else np.iinfo(values.dtype)
    low, high = rule.possible
    ends = np.array([max(low, limits.min), min(high, limits.max)], values.dtype)
    bounded = np.zeros(values.shape[2], bool)
    bounded[bands] = values.dtype.kind == "f" or low > limits.min or high < limits.max
    rows = np.arange(len(data))
    if wanted is None and values.shape[2] <= FEW_BANDS and data.size:
        # Most rows hold no value that could mean anything but data, and their extremes show that at once.
        least, most = values.min(axis=(1, 2)), values.max(axis=(1, 2))
        plain = (least >= max(low, rule.usual[0])) & (most <= min(high, rule.usual[1])) & (least > 0)
        for fill in (*rule.fills, *gaps[:, 1]):
            plain &= ~((least <= fill) & (fill <= most))
        rows = rows[~plain]
    numbers = np.array([rule.fills, rule.usual], float), ends, gaps, rows
    _keep_data(flat_view(values), bands, bounded, -1 if alpha is None else alpha, numbers, data)
    return data


@kernel
def _keep_data(
    image: Flat, bands: np.ndarray, bounded: np.ndarray, alpha: int, rule: tuple[Any, ...], data: np.ndarray
) -> None:
    flat, row_step, col_step, band_step = image
    ((fill_a, fill_b), (usual_low, usual_high)), (low, high), gaps, rows = rule
    by_pixel = band_step == 1 and len(bounded) > FEW_BANDS and bounded[bands[0]]
    for row in rows:
        kept, line, first = data[row], flat[row * row_step :], bands[0] * band_step
        for col in range(len(kept)):
            if not kept[col]:
                continue
            # The first band settles nearly every pixel with data, so the others are seldom touched.
            pixel = col * col_step
            value, band = line[np.uint64(pixel + first)], 1
            sound = (value != fill_a) & (value != fill_b) & (value >= usual_low) & (value <= usual_high)
            while not sound and band < len(bands):
                sound = line[np.uint64(pixel + bands[band] * band_step)] != value
                band += 1
            if alpha >= 0:
                sound &= line[np.uint64(pixel + alpha * band_step)] > 0
            if by_pixel:
                for band in range(len(bounded)):
                    value = line[np.uint64(pixel + band)]
                    sound &= ((value >= low) & (value <= high)) | (not bounded[band])
            kept[col] = sound
        for band in range(0 if by_pixel else len(bounded)):
            if bounded[band]:
                for col in range(len(kept)):
                    value = line[np.uint64(band * band_step + col * col_step)]
                    kept[col] &= (value >= low) & (value <= high)
        for gap in range(len(gaps)):
            start, fill = int(gaps[gap, 0]) * band_step, gaps[gap, 1]
            for col in range(len(kept)):
                kept[col] &= line[np.uint64(start + col * col_step)] != fill
