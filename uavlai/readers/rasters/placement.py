"""Put plots on a raster's grid."""

from __future__ import annotations

from copy import copy
from functools import cached_property

import geopandas as gpd
import numpy as np
import shapely
from rasterio.windows import Window

from uavlai.errors import InputError
from uavlai.methods.geometry.pixels import Outlines, pixel_counts
from uavlai.methods.geometry.polygon import all_edges
from uavlai.readers.crs import reproject
from uavlai.readers.rasters.raster import Raster, apply

Box = tuple[int, int, int, int]
"""Left, top, right and bottom in pixels, the last two exclusive."""

# Counting a plot's pixels takes a step per row. For one that runs far off the grid, its area will do.
_MOST_COUNTED_ROWS = 10**6


class Placement:
    """The plots in a raster's pixel coordinates. `boxes` are their windows, cut at the grid's edge."""

    def __init__(self, raster: Raster, plots: gpd.GeoDataFrame | gpd.GeoSeries) -> None:
        if raster.transform.is_identity or raster.transform.is_degenerate:
            raise InputError(
                f"{raster.path}: is not georeferenced, so plots cannot be placed on it. "
                "Give the orthorectified mosaic, not a raw frame or scan."
            )
        if raster.crs is None:
            raise InputError(f"{raster.path}: states no CRS. Give it with --crs, such as --crs EPSG:32616.")
        self.raster = raster
        origin, to_pixels = np.array([raster.transform.c, raster.transform.f]), ~raster.transform
        linear = np.array([[to_pixels.a, to_pixels.d], [to_pixels.b, to_pixels.e]])
        # Rounding keeps an edge drawn through pixel centres on the same side in every tile of a mosaic.
        self.polygons = shapely.transform(
            reproject(plots, raster.crs), lambda points: np.round((points - origin) @ linear, 5)
        )
        bounds = np.nan_to_num(shapely.bounds(self.polygons))
        whole = np.hstack([np.floor(bounds[:, :2]), np.ceil(bounds[:, 2:])])
        self.boxes = whole.clip(0, [raster.width, raster.height] * 2).astype(int)
        self.touching = (self.boxes[:, 2:] > self.boxes[:, :2]).all(axis=1)
        self.touching &= shapely.intersects(self.polygons, shapely.box(0, 0, raster.width, raster.height))
        # A mosaic may have hundreds of tiles, so each keeps only its own plots.
        self.polygons[~self.touching] = None

    def on(self, raster: Raster) -> Placement:
        """The same placement, for a copy of the raster that is read by other rules."""
        placed = copy(self)
        placed.raster = raster
        return placed

    @cached_property
    def outlines(self) -> Outlines:
        return all_edges(self.polygons)

    @cached_property
    def pixel_counts(self) -> np.ndarray:
        """How many pixels each plot that touches the grid would have if that had no edge."""
        counts = np.nan_to_num(shapely.area(self.polygons))
        near = np.flatnonzero(np.abs(shapely.bounds(self.polygons)).max(axis=1) <= _MOST_COUNTED_ROWS)
        counts[near] = pixel_counts(self.outlines, near, _MOST_COUNTED_ROWS)
        return counts


def window_of(box: Box) -> Window:
    return Window(box[0], box[1], box[2] - box[0], box[3] - box[1])


def pixels_at(raster: Raster, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The fractional columns and rows of points in the raster's CRS."""
    return apply(~raster.transform, x, y)
