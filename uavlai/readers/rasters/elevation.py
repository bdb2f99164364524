"""Surface and terrain models, with their heights in metres."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import geopandas as gpd
import numpy as np

from uavlai.errors import InputError
from uavlai.files import PathLike
from uavlai.readers.height_units import METRES, HeightUnit, vertical_unit_m
from uavlai.readers.rasters.lookup import move_points, windows_around
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.readers.rasters.piece import Piece, read_piece
from uavlai.readers.rasters.placement import Placement, pixels_at, window_of
from uavlai.readers.rasters.preview import find_alpha, sample_pixels
from uavlai.readers.rasters.raster import Raster, open_raster
from uavlai.settings import Settings

# Tags in which programs state the unit of height.
_UNIT_TAGS = ("units", "unit", "unittype", "z_units", "zunits", "vertical_units")
# Zero is a height, and not fill, on a surface that comes this close to it.
_NEAR_ZERO_M = 3.0
_ON_EARTH_M = (-500.0, 9000.0)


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
        found = {
            "metres_per_height_unit": metres,
            "height_unit_origin": unit.origin,
            "typical_height": typical,
        }
        placements.append(placed.on(raster.noting(*unit.notes(raster.path.name), **found)))
    return Mosaic(placements, plots)


def heights(piece: Piece) -> np.ndarray:
    """The piece in metres as float32 (rows, cols), with NaN where there is no data."""
    return np.where(piece.valid, piece.raster.scaled(piece.values)[..., 0], np.float32(np.nan))


def sample_heights(surface: Mosaic, x: np.ndarray, y: np.ndarray, crs: Any) -> np.ndarray:
    """Heights at points, interpolated between pixel centres. NaN where the pixel beneath has no data."""
    x, y = np.broadcast_arrays(np.asarray(x, float), np.asarray(y, float))
    found = np.full(x.size, np.nan)
    for raster in surface.rasters:
        missing = np.flatnonzero(np.isnan(found))
        cols, rows = pixels_at(raster, *move_points(x.ravel()[missing], y.ravel()[missing], crs, raster.crs))
        for points, box in windows_around(raster, cols, rows, margin=1):
            grid = heights(read_piece(raster, window_of(box)))
            found[missing[points]] = _bilinear(grid, cols[points] - box[0], rows[points] - box[1])
    return found.reshape(x.shape)


def _bilinear(grid: np.ndarray, cols: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Neighbours without data are left out, and the others weigh more."""
    padded = np.pad(grid, 1, constant_values=np.nan)
    (left, across), (top, down) = np.divmod(cols + 0.5, 1), np.divmod(rows + 0.5, 1)
    corner = top.astype(int) * padded.shape[1] + left.astype(int)
    total, weight = np.zeros((2, len(cols)))
    for row, row_share in ((0, 1 - down), (padded.shape[1], down)):
        for col, col_share in ((0, 1 - across), (1, across)):
            height = padded.take(corner + row + col)
            known = height == height
            share = row_share * col_share * known
            total += share * np.where(known, height, 0)
            weight += share
    return total / np.where(np.isnan(grid[rows.astype(int), cols.astype(int)]), np.nan, weight)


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
