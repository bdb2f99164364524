"""A few of a raster's pixels: a thinned picture of it, or a sample that tells what its numbers are."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from uavlai.readers.rasters.piece import Piece, read_piece
from uavlai.readers.rasters.placement import Box, Placement, pixels_at, window_of
from uavlai.readers.rasters.raster import Raster

_PATCH_SIDE = 32
_PATCHES = 16
_MOST_PATCHES = 400
_ENOUGH_PIXELS = 500
_DECODED_BYTES = 2**25


def preview(raster: Raster, longest: int = 1024, bounds: Sequence[float] | None = None) -> Piece:
    """The raster, or its part within `bounds` (in its CRS), thinned to at most `longest` pixels a side."""
    box = box_within(raster, bounds) if bounds is not None else None
    window = window_of(box or (0, 0, raster.width, raster.height))
    step = math.ceil(max(window.width, window.height) / longest)
    piece = read_piece(raster, window, (math.ceil(window.height / step), math.ceil(window.width / step)))
    raster.close()
    return piece


def box_within(raster: Raster, bounds: Sequence[float]) -> Box | None:
    """The pixels that the bounds (in the raster's CRS) touch, or None if they miss the grid."""
    west, south, east, north = bounds
    cols, rows = pixels_at(raster, np.array([west, west, east, east]), np.array([south, north, south, north]))
    if not np.isfinite([cols, rows]).all():
        return None
    left, top = max(math.floor(cols.min()), 0), max(math.floor(rows.min()), 0)
    right, bottom = min(math.ceil(cols.max()), raster.width), min(math.ceil(rows.max()), raster.height)
    return (left, top, right, bottom) if left < right and top < bottom else None


def sample_pixels(raster: Raster, placed: Placement | None) -> np.ndarray:
    """Stored values as (pixels, bands), from patches spread over the plots, or failing that the grid.

    Pixels that are empty in every band are left out. Alpha and single bad bands are not yet known here.
    """
    steps = (np.arange(12) + 0.5) / 12
    places = [np.array([(x * raster.width, y * raster.height) for y in steps for x in steps])]
    if placed is not None and placed.touching.any():
        grid = shapely.box(0, 0, raster.width, raster.height)
        outlines = placed.polygons[placed.touching]
        points = shapely.get_coordinates(shapely.centroid(shapely.clip_by_rect(outlines, *grid.bounds)))
        places.insert(0, np.unique(points, axis=0))
    # A patch is decoded in whole blocks, so files with large blocks get fewer patches.
    rows = _PATCHES * _PATCH_SIDE if raster.mapped else _DECODED_BYTES // raster.block_bytes * raster.block[0]
    height = _PATCH_SIDE if raster.block[0] >= _PATCH_SIDE else min(max(rows, 2), _PATCH_SIDE)
    wanted = min(max(rows // max(height, 1 if raster.mapped else raster.block[0]), 1), _PATCHES)
    found = [np.empty((0, raster.count), raster.dtype)]
    level = found.copy()
    for points in places:
        # Stepping by the golden ratio spreads any number of first points over the whole list.
        order = np.argsort((np.arange(len(points)) * 0.618034 + 0.5) % 1)
        for box in dict.fromkeys(_patch(raster, height, *point) for point in points[order[:_MOST_PATCHES]]):
            values, mask = raster.read(window_of(box))
            pixels = values[::2, ::2][mask[::2, ::2] > 0 if mask is not None else np.s_[:]]
            pixels = pixels.reshape(-1, raster.count)
            data = pixels[:, raster.bands]
            low, high = raster.fill.possible
            known = (data >= low) & (data <= high) & ~np.isin(data, raster.fill.fills)
            pixels = pixels[known.any(axis=1)]
            # One value in every band is most likely fill, so such pixels serve only if there are no others.
            varied = (pixels[:, raster.bands] != pixels[:, raster.bands[:1]]).any(axis=1) | (raster.count < 3)
            level += [pixels[~varied][:16]]
            found += [pixels[varied]] if varied.any() else []
            if len(found) > wanted and sum(map(len, found)) >= min(_ENOUGH_PIXELS, 100 * wanted):
                return np.concatenate(found)
        if len(found) > 1:
            return np.concatenate(found)
    return np.concatenate(level)


def _patch(raster: Raster, height: int, x: float, y: float) -> Box:
    """The box of a fixed lattice under a point, which seldom crosses blocks."""
    left = min(int(x), raster.width - 1) // _PATCH_SIDE * _PATCH_SIDE
    top = min(int(y), raster.height - 1) // height * height
    return left, top, min(left + _PATCH_SIDE, raster.width), min(top + height, raster.height)


def looks_like_alpha(sample: np.ndarray) -> bool:
    """Whether the last band is nearly all 0 or one of the values that mean opaque."""
    last = sample[:, -1]
    opaque = np.isin(last, (1, 255, 65535, 32767 if sample.dtype == np.int16 else 1))
    return bool(opaque.any() and (opaque | (last == 0)).mean() > 0.7)


def find_alpha(raster: Raster, sample: np.ndarray) -> tuple[Raster, np.ndarray]:
    """The raster with an untagged last band as alpha if it looks like it, and the sample's opaque pixels."""
    if raster.alpha is None and raster.count > 1 and looks_like_alpha(sample):
        raster = replace(raster, alpha=raster.count - 1, bands=np.arange(raster.count - 1))
    return raster, sample if raster.alpha is None else sample[sample[:, -1] > 0]
