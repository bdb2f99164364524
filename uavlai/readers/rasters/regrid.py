"""Bring windows of pixels onto one grid."""

import math
from typing import Any

import numpy as np
from rasterio.transform import Affine

from uavlai.readers.rasters.lookup import move_points
from uavlai.readers.rasters.placement import pixels_at
from uavlai.readers.rasters.raster import Raster, apply, shifted


def paste_into(target: np.ndarray, row: int, col: int, values: np.ndarray, where: np.ndarray) -> None:
    """Copy the marked values to this row and column of the target. What falls off its edge is dropped."""
    region = target[max(row, 0) : max(row + len(where), 0), max(col, 0) : max(col + where.shape[1], 0)]
    part = np.s_[max(-row, 0) : max(-row, 0) + len(region), max(-col, 0) : max(-col, 0) + region.shape[1]]
    marked = where[part] if values.ndim == 2 else where[part][..., None]
    np.copyto(region, values[part], where=marked, casting="unsafe")


def common_grid(rasters: list[Raster]) -> tuple[Affine, tuple[int, int]]:
    """The first raster's grid, extended to hold the others: its transform, and its rows and columns."""
    first = rasters[0]
    rings = [np.array(raster.footprint.exterior.xy) for raster in rasters]
    corners = [move_points(x, y, r.crs, first.crs) for (x, y), r in zip(rings, rasters, strict=True)]
    cols, rows = np.round(pixels_at(first, *np.hstack(corners)), 3)
    left, top = math.floor(cols.min()), math.floor(rows.min())
    return shifted(first.transform, left, top), (math.ceil(rows.max()) - top, math.ceil(cols.max()) - left)


def onto_grid(
    source: Affine, source_crs: Any, target: Affine, target_crs: Any, values: np.ndarray, where: np.ndarray
) -> tuple[int, int, np.ndarray, np.ndarray]:
    """A window as row, column, values and mask on another grid: the nearest pixels, if the grids differ."""
    height, width = where.shape
    outline = np.array([0, width, 0, width]), np.array([0, 0, height, height])
    cols, rows = np.round(apply(~target, *move_points(*apply(source, *outline), source_crs, target_crs)), 3)
    left, top = math.floor(cols.min()), math.floor(rows.min())
    if np.array_equal([cols - left, rows - top], outline):
        return top, left, values, where
    centres = np.meshgrid(np.arange(left, cols.max()) + 0.5, np.arange(top, rows.max()) + 0.5)
    found = apply(~source, *move_points(*apply(target, *centres), target_crs, source_crs))
    col, row = np.floor(found).astype(int)
    within = (col >= 0) & (col < width) & (row >= 0) & (row < height)
    nearest = row.clip(0, height - 1), col.clip(0, width - 1)
    return top, left, values[nearest], where[nearest] & within
