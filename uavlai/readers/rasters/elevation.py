"""Surface and terrain models, with their heights in metres."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import geopandas as gpd
import numpy as np
from rasterio.windows import Window

from uavlai.compiled import kernel
from uavlai.errors import InputError
from uavlai.files import PathLike
from uavlai.readers.height_units import METRES, HeightUnit, vertical_unit_m
from uavlai.readers.rasters.head_start import forget
from uavlai.readers.rasters.lookup import move_points, windows_around
from uavlai.readers.rasters.mosaic import Mosaic, small_cache
from uavlai.readers.rasters.piece import Piece, read_piece
from uavlai.readers.rasters.placement import Box, Placement, pixels_at, window_of
from uavlai.readers.rasters.preview import find_alpha, sample_pixels
from uavlai.readers.rasters.raster import Raster, open_raster
from uavlai.settings import Settings
from uavlai.threads import thread_map

# Tags in which programs state the unit of height.
_UNIT_TAGS = ("units", "unit", "unittype", "z_units", "zunits", "vertical_units")
# Zero is a height, and not fill, on a surface that comes this close to it.
_NEAR_ZERO_M = 3.0
_ON_EARTH_M = (-500.0, 9000.0)
# A surface and its terrain may each hold 200 MB. They are decoded in bands of about this many rows.
_MOST_HELD_PIXELS, _BAND_ROWS, _DECODING_CACHE_BYTES = 50_000_000, 256, 2**24


def open_elevation(paths: Sequence[PathLike], plots: gpd.GeoDataFrame, settings: Settings) -> Mosaic:
    """Check the files of a surface or terrain model, and place the plots on them."""
    placements = []
    for path in paths:
        raster = open_raster(path, settings)
        placed = Placement(raster, plots)
        if raster.count <= 2:
            raster, sample = find_alpha(raster, sample_pixels(raster, placed))
        if len(raster.bands) != 1 or (raster.dtype == np.uint8 and raster.gain[0] == 1):
            raise InputError(
                f"{raster.path}: holds {len(raster.bands)} of {raster.dtype} bands, which is a picture and "
                "not heights. Export the elevation model as one band of floating-point numbers."
            )
        unit = _height_unit(raster, settings.height_unit)
        typical = float(np.median(sample[:, 0]) * raster.gain[0] + raster.offset[0]) if len(sample) else None
        metres = unit.metres
        raster = replace(raster, gain=raster.gain * metres, offset=raster.offset * metres)
        if not len(sample) or np.abs(sample[:, 0] * raster.gain[0]).min() < _NEAR_ZERO_M:
            raster = raster.filled(fills=(np.nan if raster.nodata is None else raster.nodata,) * 2)
        # Whole numbers with a scale and offset use the negative half of their range too.
        packed = raster.dtype.kind != "f" and raster.gain[0] != 1
        raster = raster.filled(possible=(-32766, np.inf)) if packed else raster.expecting(*_ON_EARTH_M)
        raster.close()
        found = {"metres_per_height_unit": metres, "height_unit_origin": unit.origin}
        raster = raster.noting(*unit.notes(raster.path.name), **found, typical_height=typical)
        placements.append(placed.on(raster))
    return Mosaic(placements, plots)


def heights(piece: Piece) -> np.ndarray:
    """The piece in metres as float32 (rows, cols), with NaN where there is no data."""
    if isinstance(piece.raster, HeldHeights):
        return piece.values[..., 0]
    return np.where(piece.valid, piece.raster.scaled(piece.values)[..., 0], np.float32(np.nan))


@dataclass(frozen=True, eq=False)
class HeldHeights(Raster):
    """A raster whose pixels in a `box` are `held` in memory, as `heights` gives them. It has no others."""

    box: Box = (0, 0, 0, 0)
    held: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))

    @property
    def mapped(self) -> bool:
        return True

    def read(self, window: Window, *_: Any, **__: Any) -> tuple[np.ndarray, None]:
        top, left = window.row_off - self.box[1], window.col_off - self.box[0]
        return self.held[top : top + window.height, left : left + window.width, None], None

    def valid(self, values: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        return np.isfinite(values[..., 0]) & (True if mask is None else mask)


def in_memory(surface: Mosaic, plots: gpd.GeoDataFrame, margin_m: float, workers: int | None) -> Mosaic:
    """The same heights, decoded once for the plots and so many m around them, if one modest file has them.

    The soil is sought in one pass and the plots are measured in a second, and decoding is slower than both.
    """
    placed, *others = (placed for placed in surface.placements if placed.touching.any())
    raster, windows = placed.raster, placed.boxes[placed.touching]
    rim = math.ceil(margin_m / min(raster.pixel_size_m))
    box = np.r_[windows[:, :2].min(axis=0) - rim, windows[:, 2:].max(axis=0) + rim]
    left, top, right, bottom = box.clip(0, [raster.width, raster.height] * 2).tolist()
    if others or (right - left) * (bottom - top) > _MOST_HELD_PIXELS:
        return surface
    held = np.empty((bottom - top, right - left), np.float32)
    rows = raster.block[0] * max(_BAND_ROWS // raster.block[0], 1) if not raster.mapped else _BAND_ROWS

    def decode(row: int) -> None:
        first, last = max(row, top), min(row + rows, bottom)
        window, band = window_of((left, first, right, last)), held[first - top : last - top]
        # Floating-point heights are decoded straight into place.
        direct = raster.count == 1 and raster.dtype == band.dtype
        values, mask = raster.read(window, None, band[..., None] if direct else raster.room(*band.shape))
        missing = ~raster.valid(values, mask)
        if not direct or raster.gain[0] != 1 or raster.offset[0]:
            band[:] = raster.scaled(values)[..., 0]
        band[missing] = np.nan

    try:
        with small_cache(_DECODING_CACHE_BYTES):
            list(thread_map(decode, range(top - top % rows, bottom, rows), workers))
    finally:
        raster.close()
        forget([raster.path])
    parts = {part.name: getattr(raster, part.name) for part in fields(raster)}
    parts |= {"block": (raster.height, raster.width), "box": (left, top, right, bottom), "held": held}
    return Mosaic([placed.on(HeldHeights(**parts))], plots)


def sample_heights(surface: Mosaic, x: np.ndarray, y: np.ndarray, crs: Any) -> np.ndarray:
    """Heights at points, interpolated between pixel centres. NaN where the pixel beneath has no data."""
    found = np.full(len(x), np.nan)
    for raster in surface.rasters:
        east, north = (np.ascontiguousarray(axis, float) for axis in move_points(x, y, crs, raster.crs))
        to_pixels = (~raster.transform)[:6]
        if isinstance(raster, HeldHeights):
            _interpolate(raster.held, to_pixels, raster.box[:2], east, north, found)
            continue
        missing = np.flatnonzero(np.isnan(found))
        for points, box in windows_around(
            raster, *pixels_at(raster, east[missing], north[missing]), margin=1
        ):
            points, part = missing[points], np.full(len(points), np.nan)
            grid = heights(read_piece(raster, window_of(box)))
            _interpolate(grid, to_pixels, box[:2], east[points], north[points], part)
            found[points] = part
    return found


@kernel
def _interpolate(
    grid: np.ndarray, to_pixels: tuple[float, ...], corner: tuple[int, int], x: np.ndarray, y: np.ndarray,
    found: np.ndarray,
) -> None:  # fmt: skip
    """Neighbours without data are left out, and the others weigh more."""
    rows, cols = grid.shape
    a, b, c, d, e, f = to_pixels
    for point in range(len(x)):
        col, row = a * x[point] + b * y[point] + c - corner[0], d * x[point] + e * y[point] + f - corner[1]
        if not (0 <= col < cols and 0 <= row < rows) or np.isnan(grid[np.uint32(row), np.uint32(col)]):
            continue
        col, row = max(col - 0.5, 0.0), max(row - 0.5, 0.0)
        left, top = np.uint32(col), np.uint32(row)
        right, bottom = np.uint32(min(col + 1, cols - 1.0)), np.uint32(min(row + 1, rows - 1.0))
        across, down = col - left, row - top
        upper = grid[top, left] + across * (grid[top, right] - grid[top, left])
        lower = grid[bottom, left] + across * (grid[bottom, right] - grid[bottom, left])
        found[point] = upper + down * (lower - upper)
        if not np.isnan(found[point]):
            continue
        total = weight = 0.0
        for height, share in (
            (grid[top, left], (1 - down) * (1 - across)),
            (grid[top, right], (1 - down) * across),
            (grid[bottom, left], down * (1 - across)),
            (grid[bottom, right], down * across),
        ):
            if not np.isnan(height):
                total, weight = total + share * height, weight + share
        found[point] = total / weight


def _height_unit(raster: Raster, given: str | None) -> HeightUnit:
    """From the user, else the band's unit or tags, else the vertical axis of the CRS, else its map unit."""
    assert raster.crs is not None
    with raster.dataset() as dataset:
        unit = (dataset.units[0] or "").strip().lower()
        tags = [
            value.strip().lower() for name, value in dataset.tags(1).items() if name.lower() in _UNIT_TAGS
        ]
    stated = next((METRES[name] for name in (unit, *tags) if name in METRES), vertical_unit_m(raster.crs))
    if not (given or stated) and unit not in ("", "unknown", "unspecified"):
        raise InputError(f"{raster.path}: its heights are in '{unit}'. Name a known unit with --height-unit.")
    map_unit = 1.0 if raster.crs.is_geographic else raster.crs.axis_info[0].unit_conversion_factor
    return HeightUnit.of(given, stated, map_unit)
