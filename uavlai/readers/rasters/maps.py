"""One-band maps of any quantity."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import geopandas as gpd
import numpy as np

from uavlai.errors import InputError
from uavlai.files import PathLike
from uavlai.readers.rasters.mosaic import Mosaic
from uavlai.readers.rasters.placement import Placement
from uavlai.readers.rasters.preview import find_alpha, sample_pixels
from uavlai.readers.rasters.raster import HIGHEST, LOWEST, Raster, open_raster
from uavlai.settings import Settings

# A map with more values than this is of a quantity, not of classes or counts.
_MOST_CLASSES = 32
# 0 or -1 stands apart from a map's values if none comes nearer to it than this share of their range.
_APART = 0.05
# The usual fill values that are within the possible range. One is fill if it is this many times as far from
# zero as any other value of the map.
_FILLS, _FAR = (-999.0, -99.0, 255.0, 999.0, 9999.0, 32767.0, 65535.0), 3
# Tiles of one map may differ this much in pixel size, as those in degrees do.
_SAME_PIXEL = 1.05


def open_map(paths: Sequence[PathLike], plots: gpd.GeoDataFrame, settings: Settings) -> Mosaic:
    """Check a map or its tiles, and place the plots on them."""
    placements = []
    for path in paths:
        raster = open_raster(path, settings)
        placed = Placement(raster, plots)
        if raster.count == 2 and raster.alpha is None:
            raster = find_alpha(raster, sample_pixels(raster, placed))[0]
        if len(raster.bands) != 1:
            raise InputError(
                f"{raster.path}: has {len(raster.bands)} bands, and --raster takes one. Export the map's "
                "values, not its colours. Reflectance goes to --cube, and colour to --rgb."
            )
        raster = raster.noting(unit=raster.units[0]) if raster.units[0] else raster
        placements.append(placed.on(_with_fill(raster, placed)))
        raster.close()
    sizes = [max(placed.raster.pixel_size_m) for placed in placements]
    if max(sizes) > _SAME_PIXEL * min(sizes):
        raise InputError(
            f"{paths[0]}: the files of one map differ in pixel size. Give each a name of its own, or "
            "resample them."
        )
    return Mosaic(placements, plots)


def _with_fill(raster: Raster, placed: Placement) -> Raster:
    """Zero is a value, unless the file has no other way to say "no data" and no value comes near it."""
    raster = raster.filled(possible=(LOWEST, HIGHEST))
    if raster.nodata is not None:
        return raster.filled(fills=(raster.nodata, raster.nodata))
    is_wide_integer = raster.dtype.kind in "iu" and raster.dtype.itemsize > 1
    full = float(np.iinfo(raster.dtype).max) if is_wide_integer else np.nan
    values = np.unique(sample_pixels(raster.filled(fills=(0.0, full)), placed)[:, 0]).astype(float)
    if len(others := values[~np.isin(values, (*_FILLS, -1))]) > _MOST_CLASSES:
        # The sample need not hold the fill, so every usual value that stands apart from the map's is fill.
        fills = [fill for fill in _FILLS if abs(fill) > _FAR * np.abs(others).max()]
        fills += [-1.0] * bool(others.min() + 1 > _APART * np.ptp(others))
        raster = replace(raster, gaps=tuple((0, fill) for fill in fills))
        for fill in np.intersect1d(values, fills):
            raster = raster.noting(
                f"{raster.path.name}: {fill:g} is far from its other values, and is no data."
            )
        values = np.setdiff1d(values, fills)
    apart = len(values) > _MOST_CLASSES and np.abs(values).min() > _APART * np.ptp(values)
    if apart and raster.alpha is None:
        return raster.filled(fills=(0.0, full)).noting(zero="no data")
    return raster.filled(fills=(np.nan, full))
