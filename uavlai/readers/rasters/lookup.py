"""Look up a raster's pixels at points, a bounded window at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from uavlai.readers.crs import mover
from uavlai.readers.rasters.piece import Piece, read_piece
from uavlai.readers.rasters.placement import Box, pixels_at, window_of
from uavlai.readers.rasters.raster import Raster


def move_points(x: np.ndarray, y: np.ndarray, source: Any, target: Any) -> tuple[np.ndarray, np.ndarray]:
    """Coordinates in another CRS."""
    return move(x, y) if (move := mover(source, target)) else (x, y)


def windows_around(
    raster: Raster, cols: np.ndarray, rows: np.ndarray, margin: int = 0
) -> Iterator[tuple[np.ndarray, Box]]:
    """Group the points that lie on the grid: the positions of each group, and a box that holds it."""
    points = np.flatnonzero((cols >= 0) & (cols < raster.width) & (rows >= 0) & (rows < raster.height))
    if not len(points):
        return
    side = 1024 if raster.count < 16 else 128
    col, row = cols[points].astype(int), rows[points].astype(int)
    groups = [np.arange(len(points))]
    if max(np.ptp(col), np.ptp(row)) > side:
        cell = row // side * raster.width + col // side
        order = np.argsort(cell, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(cell[order])) + 1)
    for group in groups:
        left, top = (max(int(axis[group].min()) - margin, 0) for axis in (col, row))
        right, bottom = (int(axis[group].max()) + 1 + margin for axis in (col, row))
        yield points[group], (left, top, min(right, raster.width), min(bottom, raster.height))


def values_at(
    rasters: Sequence[Raster],
    read: Callable[[Piece], np.ndarray],
    x: np.ndarray,
    y: np.ndarray,
    crs: Any,
    halo: int = 0,
) -> np.ndarray:
    """Under each point, the pixel of `read(piece)` from the first raster with data there, or else NaN.

    The pieces belong to no plot, which is written as plot -1, and reach `halo` pixels past the points.
    """
    found = np.full(len(x), np.nan)
    for raster in rasters:
        unknown = np.flatnonzero(np.isnan(found))
        cols, rows = pixels_at(raster, *move_points(x[unknown], y[unknown], crs, raster.crs))
        for points, box in windows_around(raster, cols, rows, halo):
            piece = read_piece(raster, window_of(box))
            at = rows[points].astype(int) - box[1], cols[points].astype(int) - box[0]
            found[unknown[points]] = np.where(piece.valid[at], read(piece)[at], np.nan)
    return found


def has_data_at(raster: Raster, x: np.ndarray, y: np.ndarray, crs: Any) -> np.ndarray:
    """Whether the pixel under each point has data."""
    return values_at([raster], lambda piece: piece.valid, x, y, crs) == 1
