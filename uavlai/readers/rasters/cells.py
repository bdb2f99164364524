"""Cut the plots on a raster into cells that follow the file's blocks, and read each block once.

Pieces reach a halo past the pixels that they count. In a file that must be decoded, a cell therefore counts
the pixels a halo above and left of its own blocks. It then needs only a border from cells that were begun
before it, and those hand it over.
"""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import shapely

from uavlai.methods.geometry.pixels import Marks, mark_polygons
from uavlai.readers.rasters.piece import Piece
from uavlai.readers.rasters.placement import Box, Placement, window_of
from uavlai.readers.rasters.raster import Raster

_PIECE_PIXELS = 2**20
_PIECE_BYTES = 2**25
_MAPPED_BYTES = 2**26
_CELL_SIDE = 512  # Pixels, where the blocks and the limits above allow it.
_FEW_CELLS = 4  # A plot across more is tested against each, since its box may be mostly empty.


class Cell(NamedTuple):
    """Parts of several plots that were read together, so that their pixels can be worked at once.

    `whole` holds them all, and belongs to no plot. `plots` and `marks` give each part's plot and pixels.
    """

    whole: Piece
    plots: np.ndarray
    marks: Marks

    def pieces(self) -> Iterator[tuple[Piece, tuple[slice, slice]]]:
        """Each part that has pixels to count, and its rows and columns in the whole."""
        whole, x, y = self.whole, self.whole.window.col_off, self.whole.window.row_off
        for part in np.flatnonzero(self.marks.counts).tolist():
            left, top, right, bottom = self.marks.boxes[part].tolist()
            window, at = window_of((x + left, y + top, x + right, y + bottom)), np.s_[top:bottom, left:right]
            pixels = whole.values[at], whole.valid[at].copy(), self.marks.of(part)
            yield Piece(int(self.plots[part]), whole.raster, window, *pixels, whole.weight), at

    def apart(self) -> list[Cell]:
        """A cell for each part, whose `whole` belongs to its plot."""
        return [Cell(piece, np.array([piece.plot]), Marks.single(piece.inside)) for piece, _ in self.pieces()]


Border = tuple[Box, "Future[tuple[np.ndarray, np.ndarray]]"]
"""Some values and their valid pixels, which one cell decodes for another."""


@dataclass
class Plan:
    """How to read a cell. Each part has its plot, its core of counted pixels, and its box with the halo.

    `decoded` is what it must decode, unless the file is mapped. It `gives` borders of that to later cells,
    and `takes` others from earlier ones.
    """

    plots: np.ndarray
    cores: np.ndarray
    boxes: np.ndarray
    decoded: Box | None = None
    gives: list[Border] = field(default_factory=list)
    takes: list[Border] = field(default_factory=list)


def plan_cells(placed: Placement, plots: np.ndarray, halo: int) -> list[Plan]:
    """The cells of these plots, in the file's order. They must be begun in that order.

    The cuts depend on the file and on each plot alone, so the order of plots cannot change a sum.
    """
    raster, shape = placed.raster, _cell_shape(placed.raster)
    plots, cores, cells = _cut(placed, plots, placed.boxes[plots], shape, 0 if raster.mapped else halo)
    parts, cores = _bounded(cores, raster)
    plots, cells = plots[parts], cells[parts]
    boxes = (cores + np.array([-halo, -halo, halo, halo])).clip(0, [raster.width, raster.height] * 2)
    if raster.mapped:
        # Small parts are worked in groups, since giving each to a thread would cost more than reading it.
        rows = max(min(_mapped_rows(raster), _CELL_SIDE) // 2, 1)
        cols = int(np.clip(_most_pixels(raster) // (2 * rows), 1, 2 * _CELL_SIDE))
        cells = np.column_stack([cells, cores[:, 1] // rows, cores[:, 0] // cols])
    plans = {cell: Plan(plots[own], cores[own], boxes[own]) for cell, own in _grouped(cells)}
    if raster.mapped:
        return list(plans.values())

    _, needed, cells = _cut(placed, np.full(len(boxes), -1), boxes, shape, 0)
    for cell, own in _grouped(cells):
        plans.setdefault(cell, Plan(plots[:0], cores[:0], boxes[:0])).decoded = _around(needed[own])
    for cell, plan in plans.items():
        if not (halo and len(plan.plots)):
            continue
        left, top, right, bottom = _around(plan.boxes)
        for row in range(top // shape[0], cell[0] + 1):
            for col in range(left // shape[1], cell[1] + 1):
                if (row, col) != cell and (giver := plans.get((row, col))) and giver.decoded:
                    x0, y0, x1, y1 = giver.decoded
                    box = max(left, x0), max(top, y0), min(right, x1), min(bottom, y1)
                    if box[0] < box[2] and box[1] < box[3]:
                        plan.takes.append((box, Future()))
                        giver.gives.append(plan.takes[-1])
    return [plans[cell] for cell in sorted(plans)]


def read_cell(placed: Placement, plan: Plan, weight: float) -> Cell:
    """Read a cell, once. It may have no parts, if it is decoded only for others."""
    raster = placed.raster
    box = _around(np.vstack([plan.boxes, *([plan.decoded] if plan.decoded else [])]))
    values, valid = _decoded(raster, plan, plan.decoded, box) if plan.decoded else _viewed(raster, plan, box)
    marks = mark_polygons(placed.outlines, plan.plots, plan.cores, plan.boxes, box[:2], valid)
    return Cell(Piece(-1, raster, window_of(box), values, valid, marks.any, weight), plan.plots, marks)


def _viewed(raster: Raster, plan: Plan, box: Box) -> tuple[np.ndarray, np.ndarray]:
    """Only the parts' pixels are valid, so that the pages between them are never touched."""
    values, mask = raster.read(window_of(box))
    wanted = np.zeros(values.shape[:2], bool)
    for own in plan.boxes.tolist():
        wanted[_slices(own, box)] = True
    return values, raster.valid(values, wanted if mask is None else wanted & (mask > 0))


def _decoded(raster: Raster, plan: Plan, own: Box, box: Box) -> tuple[np.ndarray, np.ndarray]:
    try:
        values = raster.room(box[3] - box[1], box[2] - box[0])
        valid, at = np.zeros(values.shape[:2], bool), _slices(own, box)
        valid[at] = raster.valid(*raster.read(window_of(own), None, values[at]))
        while plan.gives:
            at = _slices(plan.gives[-1][0], box)
            plan.gives[-1][1].set_result((values[at].copy(), valid[at].copy()))
            plan.gives.pop()
    except BaseException as error:
        for _, border in plan.gives:
            border.set_exception(error)
        raise
    while plan.takes:
        place, border = plan.takes.pop()
        values[_slices(place, box)], valid[_slices(place, box)] = border.result()
    return values, valid


def _slices(box: Box, within: Box) -> tuple[slice, slice]:
    return np.s_[box[1] - within[1] : box[3] - within[1], box[0] - within[0] : box[2] - within[0]]


def _around(boxes: np.ndarray) -> Box:
    (left, top), (right, bottom) = boxes[:, :2].min(axis=0).tolist(), boxes[:, 2:].max(axis=0).tolist()
    return left, top, right, bottom


def _grouped(keys: np.ndarray) -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
    """Each distinct row in rising order, with its positions."""
    order = np.lexsort(keys.T[::-1])
    for own in np.split(order, np.flatnonzero(np.diff(keys[order], axis=0).any(axis=1)) + 1):
        if len(own):
            yield tuple(keys[own[0]].tolist()), own


def _repeated(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each position as often as its count, and the number of each copy."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]


def _cut(
    placed: Placement, plots: np.ndarray, boxes: np.ndarray, shape: tuple[int, int], shift: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut boxes by cells of this shape, moved up and left by `shift`. Plot -1 stands for a box as it is.

    Returns each part's plot, its box, and its cell's row and column.
    """
    step, size = np.array(shape[::-1]), np.array([placed.raster.width, placed.raster.height])
    # The last cells reach to the raster's edge.
    end = (size - 1) // step
    first, last = (np.minimum((ends + shift) // step, end) for ends in (boxes[:, :2], boxes[:, 2:] - 1))
    spans = last - first + 1
    owners, copies = _repeated(spans.prod(axis=1))
    cells = first[owners] + np.column_stack(np.divmod(copies, spans[owners, 0])[::-1])
    low = np.maximum(boxes[owners, :2], cells * step - shift)
    high = np.minimum(boxes[owners, 2:], np.where(cells == end, size, (cells + 1) * step - shift))
    plots, parts = plots[owners], np.hstack([low, high])
    kept = (spans.prod(axis=1)[owners] <= _FEW_CELLS) | (plots < 0)
    kept[~kept] = shapely.intersects(placed.polygons[plots[~kept]], shapely.box(*parts[~kept].T))
    return plots[kept], parts[kept], cells[kept, ::-1]


def _bounded(boxes: np.ndarray, raster: Raster) -> tuple[np.ndarray, np.ndarray]:
    """Cut boxes across into pieces that bound memory. Returns the position of each one's box, and its own."""
    rows = np.maximum(_most_pixels(raster) // (boxes[:, 2] - boxes[:, 0]), 1)
    rows = np.minimum(rows, _mapped_rows(raster)) if raster.mapped else rows
    owners, copies = _repeated(-((boxes[:, 1] - boxes[:, 3]) // rows))
    pieces = boxes[owners]
    pieces[:, 1] += copies * rows[owners]
    pieces[:, 3] = np.minimum(pieces[:, 3], pieces[:, 1] + rows[owners])
    return owners, pieces


def _most_pixels(raster: Raster) -> int:
    return min(_PIECE_PIXELS, _PIECE_BYTES // (raster.count * raster.dtype.itemsize))


def _mapped_rows(raster: Raster) -> int:
    """The system may bring in the whole of each row that a window touches."""
    return max(1, _MAPPED_BYTES // (raster.block[1] * raster.count * raster.dtype.itemsize))


def _cell_shape(raster: Raster) -> tuple[int, int]:
    """Whole blocks, so that each is decoded once, and few enough to bound memory."""
    rows, cols = raster.block
    if raster.mapped:
        return rows, cols
    blocks = max(1, _most_pixels(raster) // (rows * cols))
    if cols >= raster.width:
        return rows * min(blocks, max(1, _CELL_SIDE // rows)), cols
    across = min(blocks, max(2, _CELL_SIDE // cols))
    return rows * min(blocks // across, max(1, _CELL_SIDE // rows)), cols * across
